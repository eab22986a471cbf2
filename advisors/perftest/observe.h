/* What one pasted result shows of the path that it was measured on. */
#pragma once

#include "advisors/diagnosis/observation.h"
#include "advisors/perftest/output.h"

/*
 * `pick` has a run, and a row if there is one. The round trip and the rate are the user's, and either may be 0.
 * The observation borrows from the run.
 */
struct lh_observation lh_perftest_observe(struct lh_perftest_pick pick, int64_t rtt_ns, double rate_bps);

/*
 * The same, without the last round trip of a counted run, in which it only waits for ACKs. That is the true rate of a
 * sender that never waited before, and too high for any other. It is the average, where the run's length is not known.
 */
struct lh_observation lh_perftest_observe_while_sending(struct lh_perftest_pick pick, int64_t rtt_ns, double rate_bps);

/* On all QPs together, on average. */
double lh_perftest_in_flight_bytes(const struct lh_evidence *evidence);

/* Unknown for a timed run, which leaves out its start and its end, and prints no peak. */
double lh_perftest_duration_ns(struct lh_perftest_pick pick);
