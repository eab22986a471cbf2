/*
 * Finds out whether the program's own QP is faster than the lanes.
 *
 * No verb tells a NIC's window, and many NICs have none. Striping then costs each WRITE a round trip and gains nothing,
 * which shows wherever the program keeps too little outstanding to fill the link. So if the lanes stay below their
 * pace, one stretch of requests is left on the program's QP, and timed. Under a small window that stretch is slow, so
 * it comes only after the lanes have worked for as long as it would then take.
 *
 * Rates are of payload, in bytes per nanosecond.
 */
#pragma once

#include "preload/stripe/throttle.h"

enum lh_fallback_state {
    LH_FALLBACK_STARTING, /* the lanes' rate is still rising */
    LH_FALLBACK_TIMING_LANES,
    LH_FALLBACK_TIMING_OWN_QP,
    LH_FALLBACK_LANES_WON,
    LH_FALLBACK_OWN_QP_WON,
};

/* How far the large requests have got, in bytes since the first. */
struct lh_large_bytes {
    uint64_t posted, released, completed;
};

/* Starts as zeros. */
struct lh_fallback {
    enum lh_fallback_state state;
    int64_t updated_ns, busy_ns; /* the second is of the stretch that is being timed */
    uint64_t from_bytes, to_bytes, most_outstanding_bytes;
    double lanes_rate;
};

/* Call it whenever requests may have been released or completed. */
void lh_fallback_update(struct lh_fallback *fallback, struct lh_large_bytes bytes, const struct lh_throttle *throttle,
                        int64_t now_ns);

/* Whether the large request that follows `posted_bytes` is to stay on the program's QP, and be timed. */
static inline bool lh_fallback_times(const struct lh_fallback *fallback, uint64_t posted_bytes)
{
    return fallback->state == LH_FALLBACK_TIMING_OWN_QP && posted_bytes < fallback->to_bytes;
}
