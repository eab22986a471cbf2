#include "capture/flows/tracker.h"

#include <stdlib.h>

#include "capture/flows/control.h"
#include "capture/flows/iwarp.h"
#include "capture/flows/rc.h"
#include "capture/flows/runs.h"
#include "core/base/numbers.h"
#include "core/wire/overhead.h"

/* A year and a bit, after which nothing is taken for the same connection or path. So however absurd the timestamps,
 * a reader of logs can multiply any span of a flow's time by 255. */
#define ERA_NS (INT64_C(1) << 55)

struct lh_tracker *lh_tracker_new(uint64_t seed, const struct lh_log_reader *reader)
{
    struct lh_tracker *tracker = calloc(1, sizeof *tracker);
    if (!tracker)
        return NULL;
    tracker->routes.seed = tracker->keys.seed = seed;
    if (reader)
        tracker->reader = *reader;
    for (size_t framing = 0; framing < LH_COUNT_OF(tracker->overhead_bytes); framing++)
        tracker->overhead_bytes[framing] = lh_packet_overhead_bytes((enum lh_framing)framing);
    return tracker;
}

static void track(struct lh_tracker *tracker, const struct lh_packet *packet)
{
    static void (*const by_kind[])(struct lh_tracker *, const struct lh_packet *) = {
        [LH_PACKET_RDMA] = lh_track_rdma,   [LH_PACKET_CM] = lh_track_cm,           [LH_PACKET_TCP] = lh_track_tcp,
        [LH_PACKET_PAUSE] = lh_track_pause, [LH_PACKET_TOO_BIG] = lh_track_too_big,
    };
    if (packet->time_ns >= tracker->era_end_ns) {
        lh_table_forget(tracker);
        tracker->pause = (struct lh_pause_state){0};
        tracker->era_end_ns = packet->time_ns + ERA_NS;
    }
    by_kind[packet->kind](tracker, packet);
}

static void track_repeats(struct lh_tracker *tracker, const struct lh_packet *model, const struct lh_passage *repeats)
{
    for (uint32_t done = 0; done < model->repeats && tracker->state == LH_TRACKING; done++) {
        done +=
            lh_runs_extend(tracker, model, lh_psn_add(model->bth.psn, 1 + done), repeats + done, model->repeats - done);
        if (done < model->repeats) {
            struct lh_packet packet = lh_packet_repeated(model, repeats, done);
            track(tracker, &packet);
        }
    }
}

bool lh_tracker_add(struct lh_tracker *tracker, const struct lh_batch *batch, struct lh_error *err)
{
    enum { PACKETS_AHEAD = 16 };
    size_t repeats_done = 0;
    for (size_t i = 0; i < batch->count && tracker->state == LH_TRACKING; i++) {
        const struct lh_packet *packet = &batch->packets[i];
        __builtin_prefetch(&batch->packets[LH_MIN(i + PACKETS_AHEAD, batch->count - 1)]); /* another core wrote it */
        struct lh_passage passage = lh_passage_of(packet);
        if (packet->kind != LH_PACKET_RDMA || !lh_runs_extend(tracker, packet, packet->bth.psn, &passage, 1))
            track(tracker, packet);
        if (packet->repeats)
            track_repeats(tracker, packet, &batch->repeats[repeats_done]);
        repeats_done += packet->repeats;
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

void lh_tracker_free(struct lh_tracker *tracker)
{
    if (!tracker)
        return;
    lh_table_free(tracker);
    free(tracker);
}
