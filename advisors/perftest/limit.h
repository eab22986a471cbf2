/* Holds one result of perftest against the path that it was measured on. */
#pragma once

#include "advisors/findings/evidence.h"
#include "advisors/findings/finding.h"
#include "advisors/perftest/output.h"

/* What the run says, with the round trip and the rate that the user gave; either may be 0. It borrows from the run. */
struct lh_evidence lh_perftest_evidence(const struct lh_perftest_run *run, const struct lh_perftest_row *row,
                                        int64_t rtt_ns, double rate_bps);

/* On all QPs together, on average. */
double lh_perftest_in_flight_bytes(const struct lh_evidence *evidence);

/* Names the limit of a bandwidth row, where the run allows that, and completes `evidence`. */
struct lh_verdict lh_perftest_judge(struct lh_perftest_pick pick, struct lh_evidence *evidence);

/* Adds what the round trip shows to be wrong with the run itself: its length and its ACK timeout. `row` may be NULL. */
void lh_perftest_check_run(const struct lh_perftest_run *run, const struct lh_perftest_row *row, int64_t rtt_ns,
                           struct lh_findings *findings);
