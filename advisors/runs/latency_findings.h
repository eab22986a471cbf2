/* What the spikes of a latency run point to. */
#pragma once

#include "advisors/findings/finding.h"
#include "core/engine/latency.h"

enum lh_spike_cause { LH_SPIKE_UNKNOWN, LH_SPIKE_ACK_TIMEOUT, LH_SPIKE_RNR_TIMER };

/* The names of the values above, in order. The first is NULL. */
extern const char *const lh_spike_cause_names[];

/* The timer that explains a spike's excess over the median, by its length and by the counters. */
enum lh_spike_cause lh_spike_cause(const struct lh_session_facts *facts, const struct lh_latency *latency,
                                   int64_t spike_ns);

/* `stall` for spikes that match a timer or are long, and the settings that were lowered. */
void lh_latency_findings(const struct lh_session_facts *facts, const struct lh_latency *latency,
                         struct lh_findings *findings);
