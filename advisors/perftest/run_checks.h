/* What the round trip shows to be wrong with a run itself: its length and its ACK timeout. */
#pragma once

#include "advisors/findings/evidence.h"
#include "advisors/findings/finding.h"
#include "advisors/perftest/output.h"

/* `evidence` is that of `pick`, whose row may be NULL. */
void lh_perftest_check_run(struct lh_perftest_pick pick, const struct lh_evidence *evidence,
                           struct lh_findings *findings);
