/* Advice for programs whose settings are the workload itself: QPs, depth and message size. */
#pragma once

#include "advisors/findings/evidence.h"
#include "advisors/findings/finding.h"

void lh_plain_advise_perftest(const struct lh_evidence *evidence, struct lh_finding *finding);
void lh_plain_advise_verbs(const struct lh_evidence *evidence, struct lh_finding *finding);
