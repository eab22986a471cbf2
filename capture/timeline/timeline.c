#include "capture/timeline/timeline.h"

#include <stdlib.h>

#include "core/base/numbers.h"

static const struct lh_slice blank = {LH_UNKNOWN, LH_UNKNOWN, LH_UNKNOWN, 0, NAN, NAN, NAN, NAN};

struct lh_timeline *lh_timeline_new(int64_t start_ns)
{
    struct lh_timeline *timeline = malloc(sizeof *timeline);
    if (!timeline)
        return NULL;
    timeline->start_ns = start_ns;
    timeline->slice_ns = 64;
    timeline->count = 0;
    return timeline;
}

/* fmin() and fmax() pass over what is unknown. */
static void merge(struct lh_slice *into, const struct lh_slice *slice)
{
    into->sent = fmax(into->sent, slice->sent);
    into->acked = fmax(into->acked, slice->acked);
    into->resent = fmin(into->resent, slice->resent);
    into->acked_packets += slice->acked_packets;
    into->in_flight_low = fminf(into->in_flight_low, slice->in_flight_low);
    into->in_flight_high = fmaxf(into->in_flight_high, slice->in_flight_high);
    into->rtt_low_ns = fminf(into->rtt_low_ns, slice->rtt_low_ns);
    into->rtt_high_ns = fmaxf(into->rtt_high_ns, slice->rtt_high_ns);
    for (size_t cause = 0; cause < LH_WAIT_COUNT; cause++)
        into->held_ns[cause] += slice->held_ns[cause];
}

static void halve(struct lh_timeline *timeline)
{
    for (size_t i = 0; i < timeline->count; i++) {
        if (i % 2)
            merge(&timeline->slices[i / 2], &timeline->slices[i]);
        else
            timeline->slices[i / 2] = timeline->slices[i];
    }
    timeline->count = (timeline->count + 1) / 2;
    timeline->slice_ns *= 2;
}

static struct lh_slice *slice_at(struct lh_timeline *timeline, int64_t time_ns)
{
    int64_t since_ns = LH_MAX(time_ns - timeline->start_ns, 0);
    while (since_ns >> __builtin_ctzll((uint64_t)timeline->slice_ns) >= LH_TIMELINE_SLICES)
        halve(timeline);
    size_t at = (size_t)(since_ns >> __builtin_ctzll((uint64_t)timeline->slice_ns));
    while (timeline->count <= at)
        timeline->slices[timeline->count++] = blank;
    return &timeline->slices[at];
}

/* As fminf() and fmaxf() together, without two calls for every event. */
static void widen(float *low, float *high, double value)
{
    if (!lh_known(value))
        return;
    *low = *low <= (float)value ? *low : (float)value;
    *high = *high >= (float)value ? *high : (float)value;
}

void lh_timeline_add(struct lh_timeline *timeline, const struct lh_event *event)
{
    if (event->kind == LH_EVENT_WAIT)
        return;
    struct lh_slice *slice = slice_at(timeline, event->kind == LH_EVENT_BURST ? event->end_ns : event->start_ns);
    widen(&slice->in_flight_low, &slice->in_flight_high, event->in_flight);
    widen(&slice->rtt_low_ns, &slice->rtt_high_ns, event->rtt_ns);
    if (event->kind == LH_EVENT_BURST) {
        slice->sent = (double)(event->position + event->packets);
    } else if (event->kind == LH_EVENT_RESEND) {
        slice->resent = fmin(slice->resent, (double)event->position);
    } else if (event->packets) {
        slice->acked = (double)event->position;
        slice->acked_packets += (float)event->packets;
    }
}

void lh_timeline_hold(struct lh_timeline *timeline, int64_t from_ns, int64_t to_ns, enum lh_wait cause)
{
    slice_at(timeline, to_ns);
    int64_t end_ns = to_ns - timeline->start_ns;
    for (int64_t at_ns = LH_MAX(from_ns - timeline->start_ns, 0); at_ns < end_ns;) {
        int64_t part_ns = LH_MIN(timeline->slice_ns - at_ns % timeline->slice_ns, end_ns - at_ns);
        timeline->slices[at_ns / timeline->slice_ns].held_ns[cause] += (float)part_ns;
        at_ns += part_ns;
    }
}
