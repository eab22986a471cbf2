#include "capture/inference/stop.h"

/* Where the capture missed a message's last packet, its ACK seems to complete nothing. What follows it tells. */
static void allow_for_holes(const struct lh_trace *trace, const struct lh_burst *burst, const struct lh_ack *held,
                            struct lh_stop *stop)
{
    const struct lh_burst *oldest = lh_trace_burst_of(trace, held->position);
    if (!oldest || oldest == trace->bursts || oldest >= burst || lh_step_end(oldest[-1].step) >= held->position)
        return;
    int64_t ended_in_hole = oldest->step->messages - (oldest->step->flags & LH_STEP_CLOSES ? 1 : 0);
    if (ended_in_hole > 0 && oldest->step->position >= held->position) {
        stop->packets = stop->unacked;
        stop->messages = LH_MAX(stop->messages - ended_in_hole, 0);
    }
}

/* The ACKs that count are those that the sender had in the middle of the gap. One that reached it within a quarter of
 * the gap of its end released it. */
struct lh_stop lh_stop_before(const struct lh_trace *trace, const struct lh_burst *burst, int64_t upstream_ns)
{
    const struct lh_step *before = burst[-1].step, *step = burst->step;
    int64_t resumed_ns = step->start_ns - upstream_ns, slack_ns = burst->gap_ns / 4;
    const struct lh_ack *held = lh_trace_ack_at(trace, resumed_ns - 2 * slack_ns);
    const struct lh_ack *early = lh_trace_ack_at(trace, resumed_ns - slack_ns - 1);
    const struct lh_ack *late = lh_trace_ack_at(trace, resumed_ns + LH_MIN(slack_ns, upstream_ns));
    struct lh_stop stop = {
        .gap_ns = burst->gap_ns,
        .unacked = LH_MAX(step->position - held->position, 0),
        .messages = LH_MAX(burst[-1].messages - held->messages, 0),
        .unsure = step->position - lh_step_end(before),
        .mid_message = !(before->flags & LH_STEP_CLOSES) && !(step->flags & LH_STEP_OPENS),
        .release = late > early ? early + 1 : NULL,
        .completes = late->messages > early->messages,
    };
    stop.packets = stop.mid_message ? stop.unacked : LH_MAX(step->position - held->completed, 0);
    if (trace->flow->hole_end && stop.packets > stop.unacked)
        allow_for_holes(trace, burst, held, &stop);
    if (!stop.unacked || (stop.release && stop.release->position > step->position)) /* the burst's own ACK */
        stop.release = NULL;
    return stop;
}

/* The ACK that completes the oldest message still open before `ack`, or NULL. */
static const struct lh_ack *next_completion(const struct lh_trace *trace, const struct lh_burst *burst,
                                            const struct lh_ack *ack)
{
    const struct lh_burst *oldest = lh_trace_burst_of(trace, ack[-1].position);
    while (oldest && oldest < burst && !oldest->step->messages)
        oldest++;
    return oldest ? lh_trace_ack_of(trace, lh_step_end(oldest->step) - 1) : NULL;
}

/* Between messages the sender waits for a completion, if there was one in time, and not for any ACK. */
int64_t lh_stop_lag_ns(const struct lh_trace *trace, const struct lh_burst *burst, const struct lh_stop *stop)
{
    const struct lh_ack *ack = stop->release;
    const struct lh_ack *completion = !stop->mid_message && stop->completes ? next_completion(trace, burst, ack) : NULL;
    if (completion && completion > ack && completion->time_ns <= burst->step->start_ns)
        ack = completion;
    return LH_MAX(burst->step->start_ns - ack->time_ns, 0);
}
