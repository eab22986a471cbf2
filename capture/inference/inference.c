#include "capture/inference/inference.h"

#include <string.h>

#include "capture/inference/resends.h"
#include "capture/inference/round_trip.h"
#include "capture/inference/waits.h"
#include "core/base/numbers.h"
#include "core/wire/psn.h"

/* A stall is worth an alarm from so many round trips on, unless a host's scheduler could explain it. */
enum { ALARMING_ROUND_TRIPS = 4 };
#define ALARMING_NS (10 * LH_NS_PER_MS)

struct walk {
    struct lh_wait_judge judge;
    struct lh_account *account;
    const struct lh_listeners *listeners;
    int64_t until_ns;
    int64_t sending_since_ns; /* where the time that no cause has claimed yet starts */
    bool throttled;
    const struct lh_burst *burst; /* the latest, or NULL */
    const struct lh_ack *known;   /* the latest ACK that its sender had */
    const struct lh_ack *ack;     /* the latest at the tap */
    const struct lh_recovery_span *span;
    struct lh_ceiling_seen ceiling; /* the latest */
};

static void tell(const struct walk *walk, const struct lh_event *event)
{
    if (walk->listeners->timeline)
        lh_timeline_add(walk->listeners->timeline, event);
    if (walk->listeners->observer)
        walk->listeners->observer->hear(walk->listeners->observer->context, event);
}

static bool is_heard(const struct walk *walk)
{
    return walk->listeners->timeline || walk->listeners->observer;
}

static void hold(struct walk *walk, int64_t to_ns, unsigned cause)
{
    if (to_ns <= walk->sending_since_ns)
        return;
    const struct lh_route *route = lh_flow_data_route(walk->judge.trace->flow);
    if (walk->throttled && to_ns >= route->first_cnp_ns && (cause == LH_LIMIT_LINK || cause == LH_LIMIT_UNKNOWN))
        cause = LH_LIMIT_CONGESTION;
    walk->account->held_ns[cause] += to_ns - walk->sending_since_ns;
    if (walk->listeners->timeline)
        lh_timeline_hold(walk->listeners->timeline, walk->sending_since_ns, to_ns, cause);
    walk->sending_since_ns = to_ns;
}

/* A sender that idles for a twentieth of each round trip does not fill the link, so that wait answers for the whole
 * round. Sending that no wait answers for is the link's. */
static void hold_for_wait(struct walk *walk, int64_t from_ns, int64_t to_ns, unsigned cause)
{
    double gap_ns = (double)(to_ns - from_ns);
    double rtt_ns = (double)(walk->judge.downstream_ns + walk->judge.loop->upstream_ns);
    double claim_ns = cause == LH_LIMIT_UNKNOWN ? 0 : fmin(19 * gap_ns, fmax(1.25 * rtt_ns, 4 * gap_ns));
    int64_t sent_ns = from_ns - walk->sending_since_ns;
    if (cause == LH_LIMIT_UNKNOWN && gap_ns < rtt_ns / 8 && !walk->throttled) /* a hiccup */
        return;
    if (claim_ns < (double)sent_ns && gap_ns < rtt_ns / 20 && cause != LH_LIMIT_PAUSE) /* a later wait may claim it */
        return;
    if (claim_ns < (double)sent_ns)
        hold(walk, from_ns - (int64_t)claim_ns,
             (double)sent_ns > rtt_ns || cause != LH_LIMIT_UNKNOWN ? LH_LIMIT_LINK : cause);
    hold(walk, to_ns, cause);
}

static void note_stall(struct lh_account *account, const struct lh_stall *stall)
{
    size_t at = LH_FLOW_STALLS;
    while (at > 0 && account->stalls[at - 1].length_ns < stall->length_ns)
        at--;
    if (at == LH_FLOW_STALLS)
        return;
    memmove(&account->stalls[at + 1], &account->stalls[at], (LH_FLOW_STALLS - at - 1) * sizeof *stall);
    account->stalls[at] = *stall;
}

static void note_ceiling(struct walk *walk, const struct lh_wait *wait)
{
    const struct lh_stop *usual = &walk->judge.loop->usual;
    const struct lh_stop *stop = lh_stops_agree(walk->judge.trace, &wait->stop, usual) ? usual : &wait->stop;
    struct lh_ceiling_seen *most = &walk->account->ceiling;
    struct lh_ceiling_seen *seen = most->packets == stop->packets ? most : &walk->ceiling;
    if (seen->packets != stop->packets)
        *seen = (struct lh_ceiling_seen){stop->packets, stop->messages + stop->mid_message};
    seen->waited_ns += wait->stop.gap_ns;
    seen->stops++;
    if (seen->waited_ns > most->waited_ns)
        *most = *seen;
}

static double in_flight(const struct walk *walk, const struct lh_ack *ack)
{
    if (!walk->burst || walk->judge.trace->ack_count < 2 || !(ack->step || walk->judge.trace->opening))
        return LH_UNKNOWN;
    return (double)LH_MAX(lh_step_end(walk->burst->step) - ack->position, 0);
}

/* An ACK may be slow because it stands in a queue: the flow's own, or that of far busier flows. */
static bool is_alarming(const struct walk *walk, const struct lh_wait *wait, int64_t length_ns)
{
    const struct lh_flow *flow = walk->judge.trace->flow;
    bool by_timer = wait->ended_by == LH_ENDED_BY_TIMEOUT, by_answer = wait->ended_by <= LH_ENDED_BY_ACK;
    if (!wait->stalled || length_ns < ALARMING_NS || (by_answer && flow->packets < flow->route->packets / 16))
        return false;
    if (!walk->judge.loop->known && !by_timer && lh_was_routed(flow->ttl))
        return false;
    int64_t downstream_ns = LH_MAX(walk->account->downstream_ns, by_answer ? walk->ack->sample_ns : 0);
    return length_ns / ALARMING_ROUND_TRIPS > downstream_ns + walk->judge.loop->upstream_ns;
}

static void account_for_wait(struct walk *walk, const struct lh_wait *wait, int64_t to_ns, uint32_t last_frame)
{
    struct lh_account *account = walk->account;
    const struct lh_step *before = walk->burst->step;
    int64_t from_ns = LH_MIN(lh_step_end_ns(before), to_ns), length_ns = to_ns - from_ns;
    account->spent_ns[wait->cause] += length_ns;
    account->queued_ns += wait->queued ? length_ns : 0;
    if (wait->cause == LH_CAUSE_SENDING)
        return;
    account->waits[wait->cause]++;
    if (wait->at_ceiling)
        note_ceiling(walk, wait);
    if (wait->cause != LH_LIMIT_LINK)
        hold_for_wait(walk, from_ns, to_ns, wait->cause);

    struct lh_stall stall = {from_ns,
                             length_ns,
                             before->last_frame,
                             last_frame,
                             wait->cause,
                             wait->ended_by,
                             is_alarming(walk, wait, length_ns)};
    if (wait->stalled)
        note_stall(account, &stall);
    if (is_heard(walk))
        tell(walk,
             &(struct lh_event){LH_EVENT_WAIT, from_ns, to_ns, before->last_frame, last_frame, lh_step_end(before),
                                .in_flight = in_flight(walk, walk->known), .rtt_ns = LH_UNKNOWN, .cause = wait->cause,
                                .ended_by = wait->ended_by, .stall = stall.alarming});
}

/* What the hosts' traffic came to while the link did not idle. Before the first ACK, a queue may only be filling. */
static void note_full_link(struct walk *walk, const struct lh_burst *next)
{
    const struct lh_step *from = walk->burst->step, *to = next->step;
    double bytes = (double)(to->route_bytes - from->route_bytes);
    if (from->flags & LH_STEP_READ) {
        const struct lh_ack *later = lh_trace_ack_at(walk->judge.trace, to->start_ns);
        const struct lh_ack *earlier = lh_trace_ack_at(walk->judge.trace, from->start_ns);
        bytes = earlier->step ? (double)(later->step->route_bytes - earlier->step->route_bytes) : 0;
    }
    if (walk->ack->step) {
        walk->account->full_bytes += bytes;
        walk->account->full_ns += (double)(to->start_ns - from->start_ns);
    }
}

static void account_for_burst(struct walk *walk)
{
    const struct lh_trace *trace = walk->judge.trace;
    const struct lh_burst *burst = walk->burst;
    struct lh_account *account = walk->account;
    account->spent_ns[LH_CAUSE_SENDING] += burst->step->length_ns;
    double packets = in_flight(walk, walk->known);
    if (lh_known(packets)) {
        account->most_packets = LH_MAX(account->most_packets, (int64_t)packets);
        int64_t messages = burst->messages - walk->known->messages + !(burst->step->flags & LH_STEP_CLOSES);
        account->most_messages = LH_MAX(account->most_messages, messages);
    }
    if (burst + 1 < trace->bursts + trace->burst_count) {
        struct lh_wait wait = lh_wait_before(&walk->judge, burst + 1);
        if (wait.cause == LH_CAUSE_SENDING || wait.cause == LH_LIMIT_LINK)
            note_full_link(walk, burst + 1);
        account_for_wait(walk, &wait, burst[1].step->start_ns, burst[1].step->first_frame);
    } else if (walk->until_ns == INT64_MAX) {
        const struct lh_step *last = &trace->flow->steps[trace->flow->step_count - 1];
        struct lh_wait wait = lh_wait_at_end(&walk->judge, lh_step_end_ns(last));
        if (wait.cause != LH_CAUSE_COUNT)
            account_for_wait(walk, &wait, lh_step_end_ns(last), last->last_frame);
        if (wait.cause == LH_LIMIT_LINK)
            hold(walk, lh_step_end_ns(last), LH_LIMIT_LINK);
    }
}

static void tell_step(const struct walk *walk, const struct lh_step *step)
{
    static const enum lh_event_kind kinds[] = {
        [LH_STEP_NEW] = LH_EVENT_BURST, [LH_STEP_AGAIN] = LH_EVENT_RESEND,    [LH_STEP_ACK] = LH_EVENT_ACK,
        [LH_STEP_NAK] = LH_EVENT_NAK,   [LH_STEP_RNR_NAK] = LH_EVENT_RNR_NAK, [LH_STEP_GAP] = LH_EVENT_NAK,
    };
    struct lh_event event = {kinds[step->kind], step->start_ns, lh_step_end_ns(step),   step->first_frame,
                             step->last_frame,  step->position, .packets = step->count, .rtt_ns = LH_UNKNOWN};
    event.psn = lh_psn_add(walk->judge.trace->flow->first_psn, step->position - (step->kind == LH_STEP_ACK));
    event.in_flight = in_flight(walk, step->kind == LH_STEP_NEW ? walk->known : walk->ack);
    if (step == walk->ack->step) {
        event.packets = lh_to_u32((double)(step->position - walk->ack[-1].position));
        if (walk->ack->sample_ns >= 0)
            event.rtt_ns = (double)(walk->ack->sample_ns + walk->judge.loop->upstream_ns);
    }
    if (step->kind == LH_STEP_AGAIN)
        event.cause = walk->span->cause;
    if (step->kind != LH_STEP_GAP && event.cause != LH_CAUSE_SENDING)
        tell(walk, &event);
}

/* Moves the walk's pointers up to `step`. */
static void advance(struct walk *walk, const struct lh_step *step)
{
    const struct lh_trace *trace = walk->judge.trace;
    const struct lh_ack *last_ack = &trace->acks[trace->ack_count - 1];
    if (step->kind == LH_STEP_NEW) {
        walk->burst = walk->burst ? walk->burst + 1 : trace->bursts;
        int64_t upstream_ns = walk->judge.loop->upstream_ns,
                sent_ns = lh_step_end_ns(step) - upstream_ns + upstream_ns / 64;
        while (walk->known < last_ack && walk->known[1].time_ns <= sent_ns)
            walk->known++;
    } else if (step->kind == LH_STEP_AGAIN) {
        while (walk->span + 1 < trace->recoveries + trace->recovery_count && walk->span[1].step <= step)
            walk->span++;
    } else if (walk->ack < last_ack && walk->ack[1].step == step) {
        walk->ack++;
    }
}

static void walk_log(struct walk *walk)
{
    const struct lh_trace *trace = walk->judge.trace;
    const struct lh_step *step = trace->flow->steps, *end = step + trace->flow->step_count;
    struct lh_account *account = walk->account;
    for (; step < end && step->start_ns < walk->until_ns; step++) {
        advance(walk, step);
        if (step->start_ns < account->settled_ns)
            continue;
        if (is_heard(walk))
            tell_step(walk, step);
        if (step->kind == LH_STEP_NEW) {
            account_for_burst(walk);
        } else if (step == walk->ack->step && walk->ack->sample_ns >= 0) {
            account->rtt_samples++;
            account->downstream_sum_ns += (double)walk->ack->sample_ns;
        }
    }
    /* Up to a round trip of sending at the end may be a burst whose wait the capture did not see. */
    int64_t rtt_ns = account->downstream_ns + account->upstream_ns;
    if (walk->burst && lh_step_end_ns(walk->burst->step) - walk->sending_since_ns > rtt_ns + rtt_ns / 4)
        hold(walk, lh_step_end_ns(walk->burst->step), trace->ack_count > 1 ? LH_LIMIT_LINK : LH_LIMIT_UNKNOWN);
    account->held_until_ns = walk->sending_since_ns;
}

/* CNPs set the rate if they keep coming and it is not the most that the path was seen to take. */
static bool is_throttled(const struct lh_trace *trace, const struct lh_pace *pace)
{
    enum { CNPS_LEAST = 3 };
    const struct lh_flow *flow = trace->flow;
    if (lh_flow_data_route(flow)->cnps < CNPS_LEAST || trace->ack_count < 3)
        return false;
    const struct lh_ack *first = &trace->acks[1], *last = &trace->acks[trace->ack_count - 1];
    double rate = (double)(last->step->route_bytes - first->step->route_bytes) /
                  (double)LH_MAX(last->time_ns - first->time_ns, 1);
    return !lh_is_link_rate(rate * 8e9) && !(rate > 0.95 * pace->peak_rate && lh_is_link_rate(pace->peak_rate * 8e9));
}

bool lh_infer(struct lh_trace *trace, const struct lh_flow *flow, int64_t until_ns, struct lh_account *account,
              const struct lh_listeners *listeners)
{
    if (!flow->step_count)
        return true;
    if (!lh_trace_load(trace, flow))
        return false;
    struct lh_pace pace = lh_pace_measure(trace);
    lh_account_note_downstream(account, trace, pace.downstream_ns);
    struct lh_loop loop =
        lh_loop_find(trace, account->downstream_ns, account->upstream_known ? account->upstream_ns : -1);
    lh_pace_measure_delivery(&pace, trace, loop.upstream_ns);
    lh_account_note_upstream(account, trace, &loop, &pace);
    if (flow->route->upstream_sure && account->upstream_loaded)
        loop.upstream_ns = LH_MIN(loop.upstream_ns, flow->route->upstream_ns);
    if (trace->opening)
        account->bare_downstream_ns = lh_pace_bare_downstream_ns(&pace, trace);
    double peak_rate = lh_flow_op(flow) == LH_OP_READ ? pace.delivery_rate : pace.peak_rate;
    account->peak_rate_bps = fmax(account->peak_rate_bps, peak_rate * 8e9);
    lh_resends_judge(trace, &loop, until_ns, account);

    struct walk walk = {{trace, &loop, &pace, account->downstream_ns},
                        account,
                        listeners,
                        until_ns,
                        LH_MAX(account->held_until_ns, flow->first_ns),
                        is_throttled(trace, &pace),
                        .known = trace->acks,
                        .ack = trace->acks,
                        .span = trace->recoveries};
    walk_log(&walk);
    account->settled_ns = until_ns;
    return true;
}
