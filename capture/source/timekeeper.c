#include "capture/source/timekeeper.h"

#include <stdlib.h>

#include "core/base/numbers.h"

/* A longer silence is taken for a clock that was set. */
#define SILENCE_MAX_NS (LH_NS_PER_S * 30 * 86400)

static int64_t hold(struct lh_timekeeper *keeper)
{
    keeper->retimed_packets++;
    return keeper->now_ns;
}

static int64_t start(struct lh_timekeeper *keeper, int64_t stamp_ns, int64_t following_ns)
{
    bool wild = following_ns != LH_NO_STAMP && llabs(following_ns - stamp_ns) > SILENCE_MAX_NS;
    keeper->started = true;
    keeper->now_ns = wild ? following_ns : stamp_ns;
    return wild ? hold(keeper) : stamp_ns;
}

int64_t lh_timekeeper_judge(struct lh_timekeeper *keeper, int64_t stamp_ns, int64_t following_ns)
{
    if (!keeper->started)
        return start(keeper, stamp_ns, following_ns);
    int64_t expected_ns = keeper->now_ns - keeper->offset_ns;
    int64_t step_ns = stamp_ns - expected_ns;
    bool jump = llabs(step_ns) > LH_TIME_STEP_NS;
    if (jump && following_ns != LH_NO_STAMP && llabs(following_ns - expected_ns) < llabs(step_ns) / 2)
        return hold(keeper);

    if (jump && llabs(stamp_ns - keeper->now_ns) <= LH_TIME_STEP_NS) { /* the earlier clock is back */
        keeper->offset_ns = 0;
        step_ns = stamp_ns - keeper->now_ns;
    } else if (step_ns < -LH_TIME_STEP_NS || step_ns > SILENCE_MAX_NS) {
        keeper->offset_ns = keeper->now_ns - stamp_ns;
    }
    keeper->largest_step_back_ns = LH_MAX(keeper->largest_step_back_ns, -step_ns);
    if (step_ns < 0 || step_ns > SILENCE_MAX_NS || step_ns > LH_TIME_MAX_NS - keeper->now_ns)
        return hold(keeper);
    keeper->now_ns += step_ns;
    return keeper->now_ns;
}
