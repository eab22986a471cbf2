#include "capture/flows/tracker.h"

#include <stdlib.h>

#include "capture/flows/table.h"
#include "capture/inference/inference.h"
#include "capture/inference/round_trip.h"
#include "core/base/numbers.h"
#include "core/wire/overhead.h"

/* A log grows to the usual size while all logs together are within the budget, and past it only to span enough
 * round trips. So memory follows what is in flight, and never the length of the capture. */
enum {
    LOG_FIRST_STEPS = 8,
    LOG_LEAST_STEPS = 512,
    LOG_USUAL_STEPS = 1 << 16,
    LOG_MOST_STEPS = 1 << 21,
    LOG_ROUND_TRIPS = 10,
    LOG_BUDGET_BYTES = 12 << 20,
};

struct lh_tracker *lh_tracker_new(uint64_t seed, const struct lh_observer *observer)
{
    struct lh_tracker *tracker = calloc(1, sizeof *tracker);
    if (!tracker)
        return NULL;
    tracker->routes.seed = tracker->keys.seed = seed;
    tracker->observer = observer;
    for (size_t framing = 0; framing < LH_COUNT_OF(tracker->overhead_bytes); framing++)
        tracker->overhead_bytes[framing] = lh_packet_overhead_bytes((enum lh_framing)framing);
    return tracker;
}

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

static bool grow_log(struct lh_tracker *tracker, struct lh_flow *flow)
{
    uint32_t capacity = LH_MAX(LOG_FIRST_STEPS, 2 * flow->step_capacity);
    struct lh_step *steps = reallocarray(flow->steps, capacity, sizeof *steps);
    if (!steps)
        return false;
    tracker->log_bytes += (capacity - flow->step_capacity) * sizeof *steps;
    flow->steps = steps;
    flow->step_capacity = capacity;
    return true;
}

/* The last eighth waits for its answers, and the eighth before that stays as its past. */
static bool settle_older_part(struct lh_tracker *tracker, struct lh_flow *flow)
{
    if (!flow->account) {
        flow->account = lh_table_allocate(tracker, sizeof *flow->account);
        flow->timeline = lh_timeline_new(flow->first_ns);
    }
    uint32_t kept = flow->step_count / 4;
    int64_t until_ns = flow->steps[flow->step_count - kept / 2].start_ns;
    struct lh_listeners listeners = listeners_of(tracker, flow);
    if (!flow->account || !flow->timeline || !lh_infer(&tracker->trace, flow, until_ns, flow->account, &listeners))
        return false;
    memmove(flow->steps, flow->steps + flow->step_count - kept, kept * sizeof *flow->steps);
    flow->step_count = kept;
    flow->forgetful = true;
    return true;
}

bool lh_log_make_room(struct lh_tracker *tracker, struct lh_flow *flow)
{
    flow->run = NULL;
    if (should_grow(tracker, flow) ? grow_log(tracker, flow) : settle_older_part(tracker, flow))
        return true;
    tracker->state = LH_OUT_OF_MEMORY;
    return false;
}

bool lh_tracker_add(struct lh_tracker *tracker, const struct lh_batch *batch, struct lh_error *err)
{
    static void (*const track[])(struct lh_tracker *, const struct lh_packet *) = {
        [LH_PACKET_RDMA] = lh_track_rdma,   [LH_PACKET_CM] = lh_track_cm,           [LH_PACKET_TCP] = lh_track_tcp,
        [LH_PACKET_PAUSE] = lh_track_pause, [LH_PACKET_TOO_BIG] = lh_track_too_big,
    };
    for (size_t i = 0; i < batch->count && tracker->state == LH_TRACKING;) {
        i += lh_track_runs(tracker, batch->packets + i, batch->count - i);
        if (i < batch->count) {
            track[batch->packets[i].kind](tracker, &batch->packets[i]);
            i++;
        }
    }
    if (tracker->state == LH_TOO_MANY_FLOWS)
        return lh_fail(err, "keep only the hosts that matter: tcpdump -r FILE -w PART host ADDRESS",
                       "the capture has more than the limit of 1,000,000 flows");
    return tracker->state == LH_TRACKING || lh_fail_memory(err);
}

const struct lh_notes *lh_tracker_notes(const struct lh_tracker *tracker)
{
    return &tracker->notes;
}

struct lh_flow *const *lh_tracker_flows(const struct lh_tracker *tracker, size_t *count)
{
    *count = tracker->flow_count;
    return tracker->flows;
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
    if (timeline && !flow->timeline) {
        flow->timeline = lh_timeline_new(flow->first_ns);
        if (!flow->timeline)
            return lh_fail_memory(err);
    }
    struct lh_listeners listeners = listeners_of(tracker, flow);
    if (!lh_infer(&tracker->trace, flow, INT64_MAX, account, &listeners))
        return lh_fail_memory(err);
    if (timeline) {
        *timeline = flow->timeline;
        flow->timeline = NULL;
    }
    return true;
}

void lh_tracker_free(struct lh_tracker *tracker)
{
    if (!tracker)
        return;
    lh_trace_free(&tracker->trace);
    lh_table_free(tracker);
    free(tracker);
}
