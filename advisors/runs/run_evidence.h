/* Turns what a run measured into evidence. */
#pragma once

#include "advisors/diagnosis/observation.h"
#include "core/engine/session.h"

/* The meter's bins put a steady rate this far off at most. */
#define LH_METER_ERROR 0.01

/* Of the requests that `poster` made. It borrows the device's name from `facts`; the caller may set the host. */
struct lh_evidence lh_run_evidence(const struct lh_session_facts *facts, const struct lh_run_result *result,
                                   enum lh_end poster);

/* The same, as the diagnosis takes it. */
struct lh_observation lh_run_observation(const struct lh_session_facts *facts, const struct lh_run_result *result,
                                         enum lh_end poster);

/* The causes that the counters cannot tell from loss. `stalled` is whether QPs stood still for part of the run. */
uint32_t lh_run_lookalikes_of_loss(const struct lh_run_result *result, enum lh_end poster,
                                   const struct lh_observation *seen, bool stalled);

/* Adds to the observation of a run what a capture of the same run showed. */
void lh_run_add_capture(struct lh_observation *run, const struct lh_observation *captured);

/* How far the counters of one meaning rose, together. Unknown if the driver has none. */
double lh_run_counted(const struct lh_counters *rises, enum lh_counted counted);

/* How often these befell the sender, by the rises at its own end and at its peer's; or unknown. */
double lh_run_rnr_naks(const struct lh_counters *own, const struct lh_counters *peer);
double lh_run_timeouts(const struct lh_counters *own, const struct lh_counters *peer);

/* Sets the counts of losses, resends and RNR NAKs. `longest_wait_ns` is the longest that a QP had no completion. */
void lh_run_read_recoveries(const struct lh_counters *own, const struct lh_counters *peer, double longest_wait_ns,
                            struct lh_evidence *evidence);

/* The fraction of UC messages that never arrived, or unknown. */
double lh_run_uc_loss(const struct lh_transfer *transfer);
