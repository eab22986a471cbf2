/* What a sender had outstanding while it sent nothing, and which ACK let it go on. */
#pragma once

#include <stdlib.h>

#include "capture/inference/trace.h"
#include "core/base/numbers.h"

/* With fewer outstanding, packets that the wire spaces out only seem to wait for each ACK. */
enum { LH_WINDOW_LEAST_PACKETS = 8 };

struct lh_stop {
    int64_t gap_ns;
    int64_t unacked;           /* packets */
    int64_t packets, messages; /* the same, but between messages all of each one that is not complete counts */
    int64_t unsure;            /* so many of the packets are in a hole, and may have left after the gap */
    bool mid_message;
    const struct lh_ack *release; /* that reached the sender as the gap ended, or NULL */
    bool completes;               /* a message was completed then */
};

/* The gap before `burst`, if an ACK takes `upstream_ns` from the tap to the sender and its packets back. */
struct lh_stop lh_stop_before(const struct lh_trace *trace, const struct lh_burst *burst, int64_t upstream_ns);

/* From the ACK that released the stop to `burst`, which ends it. The stop must have a release. */
int64_t lh_stop_lag_ns(const struct lh_trace *trace, const struct lh_burst *burst, const struct lh_stop *stop);

/* Whether the same amount was outstanding. */
static inline bool lh_stops_agree(const struct lh_trace *trace, const struct lh_stop *a, const struct lh_stop *b)
{
    int64_t apart = llabs(a->unacked - b->unacked);
    if (trace->flow->transport == LH_OVER_IWARP) /* TCP's window is no whole number of segments */
        return apart <= LH_MAX(a->unacked, b->unacked) / 4;
    return apart <= LH_MAX(a->unsure, b->unsure) ||
           (!a->mid_message && !b->mid_message && (a->messages == b->messages || a->packets == b->packets));
}

/* Whether the gap before a burst has no other explanation than the sender's own: no turn, repair or pause. */
static inline bool lh_burst_follows_a_stop(const struct lh_burst *burst)
{
    return !burst->busy && !burst->repairing && !burst->paused;
}
