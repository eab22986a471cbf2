#include "capture/flows/room.h"

#include <stdlib.h>
#include <string.h>

#include "core/base/numbers.h"

/* A log grows to the usual size while all logs together are within the budget, and past it only to span enough
 * round trips. So memory follows what is in flight, and never the length of the capture. */
enum {
    LOG_FIRST_STEPS = 2,
    LOG_LEAST_STEPS = 512,
    LOG_USUAL_STEPS = 1 << 16,
    LOG_MOST_STEPS = 1 << 21,
    LOG_ROUND_TRIPS = 10,
    LOG_BUDGET_BYTES = 12 << 20,
};

static bool should_grow(const struct lh_tracker *tracker, const struct lh_flow *flow)
{
    if (flow->step_capacity < LOG_LEAST_STEPS)
        return true;
    if (flow->step_capacity < LOG_USUAL_STEPS && tracker->log_bytes < LOG_BUDGET_BYTES)
        return true;
    int64_t span_ns = flow->steps[flow->step_count - 1].start_ns - flow->steps[0].start_ns;
    bool awaits_first_ack = !flow->answers && span_ns < LH_NS_PER_S / 2 && tracker->log_bytes < 2 * LOG_BUDGET_BYTES;
    return flow->step_capacity < LOG_MOST_STEPS && (span_ns / LOG_ROUND_TRIPS < flow->loop_ns || awaits_first_ack);
}

/* The QPs of one transfer run in step. With logs of one size they would all be read at the same moment, while the
 * thread that reads waits, or a live capture drops packets. So past the least size they differ, by up to a half. */
static uint32_t larger_capacity(const struct lh_flow *flow)
{
    enum { SPREAD_STEPS = 197 }; /* the golden section of the least size, which sets neighbours far apart */
    if (flow->step_capacity < LOG_LEAST_STEPS)
        return LH_MAX(LOG_FIRST_STEPS, 4 * flow->step_capacity);
    if (flow->step_capacity == LOG_LEAST_STEPS)
        return 2 * LOG_LEAST_STEPS - flow->id * SPREAD_STEPS % LOG_LEAST_STEPS;
    return LH_MIN(2 * flow->step_capacity, LOG_MOST_STEPS);
}

static bool grow_log(struct lh_tracker *tracker, struct lh_flow *flow)
{
    uint32_t capacity = larger_capacity(flow);
    struct lh_step *steps = reallocarray(flow->steps, capacity, sizeof *steps);
    if (!steps)
        return false;
    tracker->log_bytes += (capacity - flow->step_capacity) * sizeof *steps;
    flow->steps = steps;
    flow->step_capacity = capacity;
    return true;
}

/* The last eighth is not read yet, as its answers are still to come. The eighth before that stays as its past. */
static bool drop_older_part(const struct lh_log_reader *reader, struct lh_flow *flow)
{
    uint32_t kept = flow->step_count / 4;
    if (reader->read)
        flow->loop_ns = reader->read(reader->context, flow, flow->steps[flow->step_count - kept / 2].start_ns);
    memmove(flow->steps, flow->steps + flow->step_count - kept, kept * sizeof *flow->steps);
    flow->step_count = kept;
    flow->trimmed = true;
    return flow->loop_ns >= 0;
}

bool lh_log_make_room(struct lh_tracker *tracker, struct lh_flow *flow)
{
    flow->run = NULL;
    if (should_grow(tracker, flow) ? grow_log(tracker, flow) : drop_older_part(&tracker->reader, flow))
        return true;
    tracker->state = LH_OUT_OF_MEMORY;
    return false;
}
