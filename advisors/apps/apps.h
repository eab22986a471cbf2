/* Says a remedy in the settings of the program that the user runs. */
#pragma once

#include "advisors/findings/evidence.h"
#include "advisors/findings/finding.h"

enum lh_app {
    LH_APP_NONE,
    LH_APP_PERFTEST,
    LH_APP_VERBS,
    LH_APP_LUSTRE,
    LH_APP_NCCL,
    LH_APP_UCX,
    LH_APP_NVMEOF,
    LH_APP_NFS,
};

/* The names of the values above, in order, then NULL. */
extern const char *const lh_app_names[];

/*
 * Adds to `finding` up to three remedies that fill evidence->path with `app`, within the program's own constraints,
 * or that come as near as they allow and say so. The path's RTT, MTU and rate are set, and its window if one is known.
 */
void lh_app_advise(enum lh_app app, const struct lh_evidence *evidence, struct lh_finding *finding);
