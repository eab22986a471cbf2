/* Advice for programs whose settings are the workload itself: QPs, depth and message size. */
#pragma once

#include "advisors/apps/apps.h"

extern const struct lh_bounds lh_plain_bounds;

void lh_plain_advise_perftest(const struct lh_evidence *evidence, const struct lh_app_limits *limits,
                              struct lh_finding *finding);
void lh_plain_advise_verbs(const struct lh_evidence *evidence, const struct lh_app_limits *limits,
                           struct lh_finding *finding);
