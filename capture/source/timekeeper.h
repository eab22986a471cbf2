/* Mends the timestamps of one file or interface, so that time never runs backwards and one wild stamp does not
 * become a stall of years. */
#pragma once

#include <stdbool.h>

#include "capture/decode/record.h"
#include "core/base/clock.h"

/* Within this, a step forwards is not questioned, and a step back is frames out of order and not a clock reset. */
#define LH_TIME_STEP_NS LH_NS_PER_S

/* In place of the following frame's stamp, if there is none. */
enum { LH_NO_STAMP = -1 };

/* Starts as zeros. */
struct lh_timekeeper {
    bool started;
    int64_t now_ns;
    int64_t offset_ns; /* added to the stamps since the capture's clock was reset */
    uint64_t retimed_packets;
    int64_t largest_step_back_ns;
};

/* Gives a frame its time if the stamp needs no thought, as nearly all do. Else false: call lh_timekeeper_judge(). */
static inline bool lh_timekeeper_accept(struct lh_timekeeper *keeper, int64_t *stamp_ns)
{
    int64_t time_ns = *stamp_ns + keeper->offset_ns;
    if (time_ns < keeper->now_ns || time_ns - keeper->now_ns > LH_TIME_STEP_NS || time_ns > LH_TIME_MAX_NS ||
        !keeper->started)
        return false;
    *stamp_ns = keeper->now_ns = time_ns;
    return true;
}

/* The time for any frame. The following frame's stamp tells a wild stamp from a jump that lasts. */
int64_t lh_timekeeper_judge(struct lh_timekeeper *keeper, int64_t stamp_ns, int64_t following_ns);
