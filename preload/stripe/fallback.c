#include "preload/stripe/fallback.h"

#include "core/base/numbers.h"
#include "core/wire/limit.h"

/* The throttle has found the link's rate within ten round trips. */
enum { LEAST_RTTS = 16 };

/* The first lot of requests still comes at the pace of the lanes' completions, so a second is timed with it. */
enum { LOTS = 2 };

/* A QP that carries this many assumed windows in a round trip has a larger one, whatever the noise. */
#define LARGER_WINDOW 1.25

static void start_stretch(struct lh_fallback *fallback, enum lh_fallback_state state, uint64_t from_bytes)
{
    fallback->state = state;
    fallback->from_bytes = from_bytes;
    fallback->busy_ns = 0;
}

static void time_lanes(struct lh_fallback *fallback, struct lh_large_bytes bytes, const struct lh_throttle *throttle)
{
    uint64_t trial_bytes = LOTS * fallback->most_outstanding_bytes;
    uint64_t rtts = LH_MAX(trial_bytes / throttle->window_bytes, LEAST_RTTS);
    if ((uint64_t)(fallback->busy_ns / LH_MAX(throttle->rtt_ns, 1)) < rtts)
        return;
    fallback->lanes_rate = (double)(bytes.completed - fallback->from_bytes) / (double)fallback->busy_ns;
    if (throttle->full_rate > 0 && fallback->lanes_rate >= LH_FULL_SHARE * throttle->rate) {
        start_stretch(fallback, LH_FALLBACK_TIMING_LANES, bytes.completed);
    } else {
        start_stretch(fallback, LH_FALLBACK_TIMING_OWN_QP, bytes.posted);
        fallback->to_bytes = bytes.posted + trial_bytes;
    }
}

static void time_own_qp(struct lh_fallback *fallback, struct lh_large_bytes bytes, const struct lh_throttle *throttle)
{
    if (bytes.completed < fallback->to_bytes)
        return;
    double own_rate = (double)(fallback->to_bytes - fallback->from_bytes) / (double)LH_MAX(fallback->busy_ns, 1);
    bool larger_window = own_rate * (double)throttle->rtt_ns > LARGER_WINDOW * (double)throttle->window_bytes;
    bool faster = own_rate > fallback->lanes_rate;
    fallback->state = larger_window && faster ? LH_FALLBACK_OWN_QP_WON : LH_FALLBACK_LANES_WON;
}

void lh_fallback_update(struct lh_fallback *fallback, struct lh_large_bytes bytes, const struct lh_throttle *throttle,
                        int64_t now_ns)
{
    int64_t passed_ns = now_ns - fallback->updated_ns;
    fallback->updated_ns = now_ns;
    if (fallback->state == LH_FALLBACK_TIMING_OWN_QP) {
        /* Its clock starts with its first request, and runs on through any pause, which can only favour the lanes. */
        if (fallback->busy_ns > 0)
            fallback->busy_ns += passed_ns;
        else
            fallback->busy_ns = bytes.released > fallback->from_bytes;
        time_own_qp(fallback, bytes, throttle);
        return;
    }
    if (fallback->state > LH_FALLBACK_TIMING_OWN_QP || throttle->sent_bytes == 0)
        return;
    /* Lanes that work bring an update in each round trip, so the rest of a longer time is the program's pause. */
    fallback->busy_ns += LH_MIN(passed_ns, 2 * throttle->rtt_ns);
    fallback->most_outstanding_bytes = LH_MAX(fallback->most_outstanding_bytes, bytes.posted - bytes.completed);
    if (fallback->state == LH_FALLBACK_TIMING_LANES)
        time_lanes(fallback, bytes, throttle);
    else if (fallback->busy_ns >= LEAST_RTTS * throttle->rtt_ns)
        start_stretch(fallback, LH_FALLBACK_TIMING_LANES, bytes.completed);
}
