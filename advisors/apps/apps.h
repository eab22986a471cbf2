/* Says a remedy in the settings of the program that the user runs. */
#pragma once

#include "advisors/findings/evidence.h"
#include "advisors/findings/finding.h"
#include "bdp/recommend.h"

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

/* The most QPs, depth per QP and message size that `app` can be set to. All zero for LH_APP_NONE. */
struct lh_bounds lh_app_bounds(enum lh_app app);

/* Whether the workload keeps those bounds, and the application's cap on messages over all its QPs. */
bool lh_app_allows(enum lh_app app, const struct lh_workload *workload);

enum lh_app_connection { LH_APP_EITHER_WAY, LH_APP_BY_CM, LH_APP_WITHOUT_CM };

/* How the application connects its QPs. */
enum lh_app_connection lh_app_connection(enum lh_app app);

/* What the user or the path asks of the sender. A zero is "none", or "not known". */
struct lh_app_limits {
    uint32_t max_qps;
    double in_flight_bytes;       /* on all QPs together; more overflows the bottleneck's queue */
    double rate_limit_bps;        /* the goodput at which the sender must be paced */
    double goodput_bps;           /* what was measured within these limits; no remedy promises more */
    double unlimited_goodput_bps; /* what a sender gets that does not keep them */
};

/*
 * Adds to `finding` up to three remedies that fill evidence->path with `app`, within the program's own constraints
 * and `limits`, or that come as near as those allow and say so. Where the program has no setting that keeps a limit,
 * the remedy says that too. The path's RTT, MTU and rate are set, and its window if one is known.
 */
void lh_app_advise_within(enum lh_app app, const struct lh_evidence *evidence, const struct lh_app_limits *limits,
                          struct lh_finding *finding);

/* The same, with no limits. */
void lh_app_advise(enum lh_app app, const struct lh_evidence *evidence, struct lh_finding *finding);
