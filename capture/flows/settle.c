#include "capture/flows/settle.h"

#include <stdlib.h>

#include "capture/inference/inference.h"
#include "capture/inference/round_trip.h"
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

static struct lh_listeners listeners_of(const struct lh_tracker *tracker, const struct lh_flow *flow)
{
    bool observed = tracker->observer && tracker->observer->flow_id == flow->id;
    return (struct lh_listeners){flow->timeline, observed ? tracker->observer : NULL};
}

static bool should_grow(const struct lh_tracker *tracker, const struct lh_flow *flow)
{
    if (flow->step_capacity < LOG_LEAST_STEPS)
        return true;
    if (flow->step_capacity < LOG_USUAL_STEPS && tracker->log_bytes < LOG_BUDGET_BYTES)
        return true;
    int64_t span_ns = flow->steps[flow->step_count - 1].start_ns - flow->steps[0].start_ns;
    int64_t rtt_ns = flow->account ? flow->account->downstream_ns + flow->account->upstream_ns : flow->route->loop_ns;
    bool awaits_first_ack = !flow->answers && span_ns < LH_NS_PER_S / 2 && tracker->log_bytes < 2 * LOG_BUDGET_BYTES;
    return flow->step_capacity < LOG_MOST_STEPS && (span_ns / LOG_ROUND_TRIPS < rtt_ns || awaits_first_ack);
}

/* The QPs of one transfer run in step. With logs of one size they would all be settled at the same moment, while the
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

/* It starts where the log has been settled to. */
static bool start_timeline(struct lh_flow *flow)
{
    flow->timeline = lh_timeline_new(LH_MAX(flow->first_ns, flow->account ? flow->account->settled_ns : 0));
    return flow->timeline != NULL;
}

/* A timeline is large, and only the busiest flow's is shown. Of very many flows the first get one, and then only a
 * flow that has carried twice as much as any of those had. */
static bool offer_timeline(struct lh_tracker *tracker, struct lh_flow *flow)
{
    enum { TIMELINES_FOR_ALL = 256 };
    uint64_t payload_bytes = lh_flow_payload_bytes(flow);
    if (flow->timeline ||
        (tracker->timelines >= TIMELINES_FOR_ALL && payload_bytes / 2 <= tracker->timeline_payload_bytes))
        return true;
    tracker->timelines++;
    tracker->timeline_payload_bytes = LH_MAX(tracker->timeline_payload_bytes, payload_bytes);
    return start_timeline(flow);
}

/* The last eighth waits for its answers, and the eighth before that stays as its past. */
static bool settle_older_part(struct lh_tracker *tracker, struct lh_flow *flow)
{
    if (!flow->account)
        flow->account = lh_table_allocate(tracker, sizeof *flow->account);
    if (!flow->account || !offer_timeline(tracker, flow))
        return false;
    uint32_t kept = flow->step_count / 4;
    int64_t until_ns = flow->steps[flow->step_count - kept / 2].start_ns;
    struct lh_listeners listeners = listeners_of(tracker, flow);
    if (!lh_infer(&tracker->trace, flow, until_ns, flow->account, &listeners))
        return false;
    memmove(flow->steps, flow->steps + flow->step_count - kept, kept * sizeof *flow->steps);
    flow->step_count = kept;
    flow->forgetful = true;
    return true;
}

bool lh_settle_make_room(struct lh_tracker *tracker, struct lh_flow *flow)
{
    flow->run = NULL;
    if (should_grow(tracker, flow) ? grow_log(tracker, flow) : settle_older_part(tracker, flow))
        return true;
    tracker->state = LH_OUT_OF_MEMORY;
    return false;
}

bool lh_tracker_finish(struct lh_tracker *tracker, struct lh_error *err)
{
    enum { FLOWS_ASKED_MAX = 1024 };
    for (size_t i = 0; tracker->flow_count > 1 && i < LH_MIN(tracker->flow_count, FLOWS_ASKED_MAX); i++)
        if (tracker->flows[i]->answers && !lh_infer_for_route(&tracker->trace, tracker->flows[i]))
            return lh_fail_memory(err);
    return true;
}

bool lh_tracker_settle(struct lh_tracker *tracker, struct lh_flow *flow, struct lh_account *account,
                       struct lh_timeline **timeline, struct lh_error *err)
{
    *account = flow->account ? *flow->account : (struct lh_account){0};
    if (timeline && !flow->timeline && !start_timeline(flow))
        return lh_fail_memory(err);
    struct lh_listeners listeners = listeners_of(tracker, flow);
    if (!lh_infer(&tracker->trace, flow, INT64_MAX, account, &listeners))
        return lh_fail_memory(err);
    if (timeline) {
        *timeline = flow->timeline;
        flow->timeline = NULL;
    }
    return true;
}
