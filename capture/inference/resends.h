/*
 * Why packets were sent again, judged by the first packet of each burst of resends.
 *
 * After an RNR NAK the receiver was not ready, whatever sequence NAKs follow it. After a sequence NAK the packet was
 * lost, unless it came late: then it is acknowledged before its resend could be, or its NAK closely follows one for the
 * packet before it, which was not resent.
 *
 * With no NAK, the timer fired early if the ACK was already on its way, and otherwise the packet was lost. It was also
 * lost if the resend asks for the rest of a READ, or if most of the flow's READ resends are losses.
 */
#pragma once

#include "capture/inference/index.h"
#include "capture/inference/stats.h"

/* The half-loops by which one log is judged. Either is 0 if nothing shows it. */
struct lh_loops {
    int64_t downstream_ns, upstream_ns;
    bool upstream_known; /* apart from stops that an application's timer could have made */
};

/* Fills the log's recoveries, and counts in `stats` what happened since it was last read, up to `until_ns`. */
void lh_resends_judge(struct lh_log_index *log, const struct lh_loops *loops, int64_t until_ns,
                      struct lh_flow_stats *stats);
