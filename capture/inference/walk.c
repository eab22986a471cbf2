#include "capture/inference/walk.h"

#include <string.h>

#include "capture/inference/signs.h"
#include "core/wire/psn.h"

/* A stall is worth an alarm from so many round trips on, unless a host's scheduler could explain it. */
enum { ALARMING_ROUND_TRIPS = 4 };
#define ALARMING_NS (10 * LH_NS_PER_MS)

struct walk {
    const struct lh_trace_reading *reading;
    const struct lh_trace *trace;
    struct lh_wait_judge judge;
    struct lh_account *account;
    const struct lh_listeners *listeners;
    int64_t until_ns;
    int64_t sending_since_ns;            /* where the time that no cause has claimed yet starts */
    const struct lh_burst *burst;        /* the latest, or NULL */
    const struct lh_ack *known;          /* the latest ACK that its sender had */
    const struct lh_ack *ack;            /* the latest at the tap */
    const struct lh_recovery_span *span; /* the latest */
    struct lh_ceiling_seen ceiling;      /* the latest, unless that is the account's */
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

/* Gives all time up to `to_ns` that no cause has claimed yet to this one. */
static void hold(struct walk *walk, int64_t to_ns, unsigned cause)
{
    if (to_ns <= walk->sending_since_ns)
        return;
    const struct lh_route *route = lh_flow_data_route(walk->trace->flow);
    if (walk->reading->throttled && to_ns >= route->first_cnp_ns &&
        (cause == LH_LIMIT_LINK || cause == LH_LIMIT_UNKNOWN))
        cause = LH_LIMIT_CONGESTION;
    walk->account->held_ns[cause] += to_ns - walk->sending_since_ns;
    if (walk->listeners->timeline)
        lh_timeline_hold(walk->listeners->timeline, walk->sending_since_ns, to_ns, cause);
    walk->sending_since_ns = to_ns;
}

/* How much of the sending before it a wait answers for. A sender that idles for a twentieth of each round trip does
 * not fill the link, so such a wait answers for the whole round, but no wait for much more than one. */
static double claim_of_ns(double wait_ns, double rtt_ns)
{
    return fmin(19 * wait_ns, fmax(1.25 * rtt_ns, 4 * wait_ns));
}

/* Gives a wait, and the sending that it answers for, to its cause. Sending that no wait answers for is the link's. */
static void hold_for_wait(struct walk *walk, int64_t from_ns, int64_t to_ns, unsigned cause)
{
    double wait_ns = (double)(to_ns - from_ns), rtt_ns = (double)walk->reading->rtt_ns;
    double sent_ns = (double)(from_ns - walk->sending_since_ns);
    bool unexplained = cause == LH_LIMIT_UNKNOWN;
    if (unexplained && wait_ns < rtt_ns / 8 && !walk->reading->throttled) /* a hiccup */
        return;
    double claim_ns = unexplained ? 0 : claim_of_ns(wait_ns, rtt_ns);
    if (claim_ns < sent_ns) {
        if (wait_ns < rtt_ns / 20 && cause != LH_LIMIT_PAUSE) /* a later wait may claim it all */
            return;
        hold(walk, from_ns - (int64_t)claim_ns, unexplained && sent_ns <= rtt_ns ? LH_LIMIT_UNKNOWN : LH_LIMIT_LINK);
    }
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

/* The account keeps the ceiling that was waited at longest, and the walk a rival that may overtake it. */
static void note_ceiling(struct walk *walk, const struct lh_wait *wait)
{
    const struct lh_stop *usual = &walk->reading->loop.usual;
    const struct lh_stop *stop = lh_stops_agree(walk->trace, &wait->stop, usual) ? usual : &wait->stop;
    struct lh_ceiling_seen *most = &walk->account->ceiling;
    struct lh_ceiling_seen *seen = most->packets == stop->packets ? most : &walk->ceiling;
    if (seen->packets != stop->packets)
        *seen = (struct lh_ceiling_seen){.packets = stop->packets, .messages = stop->messages + stop->mid_message};
    seen->waited_ns += wait->stop.gap_ns;
    seen->stops++;
    if (seen->waited_ns > most->waited_ns)
        *most = *seen;
}

/* After the latest burst, for one who has `ack`. Before the first ACK of a log in mid-flow, it is unknown. */
static double in_flight(const struct walk *walk, const struct lh_ack *ack)
{
    if (!walk->burst || walk->trace->ack_count < 2 || !(ack->step || walk->trace->opening))
        return LH_UNKNOWN;
    return (double)LH_MAX(lh_step_end(walk->burst->step) - ack->position, 0);
}

/* An ACK may be slow because it stands in a queue: the flow's own, or that of far busier flows. */
static bool is_alarming(const struct walk *walk, const struct lh_wait *wait, int64_t length_ns)
{
    const struct lh_flow *flow = walk->trace->flow;
    bool by_timer = wait->ended_by == LH_ENDED_BY_TIMEOUT;
    bool by_answer = wait->ended_by == LH_ENDED_BY_ACK || wait->ended_by == LH_ENDED_BY_SENDER;
    bool behind_others = by_answer && flow->packets < flow->route->packets / 16;
    bool rtt_unseen = !walk->reading->loop.known && lh_was_routed(flow->ttl);
    if (!wait->stalled || length_ns < ALARMING_NS || behind_others || (rtt_unseen && !by_timer))
        return false;
    int64_t downstream_ns = LH_MAX(walk->account->downstream_ns, by_answer ? walk->ack->sample_ns : 0);
    return length_ns / ALARMING_ROUND_TRIPS > downstream_ns + walk->reading->loop.upstream_ns;
}

static void tell_wait(const struct walk *walk, const struct lh_stall *wait)
{
    struct lh_event event = {
        .kind = LH_EVENT_WAIT,
        .start_ns = wait->start_ns,
        .end_ns = wait->start_ns + wait->length_ns,
        .first_frame = wait->first_frame,
        .last_frame = wait->last_frame,
        .position = lh_step_end(walk->burst->step),
        .in_flight = in_flight(walk, walk->known),
        .rtt_ns = LH_UNKNOWN,
        .cause = wait->cause,
        .ended_by = wait->ended_by,
        .stall = wait->alarming,
    };
    tell(walk, &event);
}

static void account_for_wait(struct walk *walk, const struct lh_wait *wait, int64_t to_ns, uint32_t last_frame)
{
    struct lh_account *account = walk->account;
    const struct lh_step *before = walk->burst->step;
    int64_t from_ns = LH_MIN(lh_step_end_ns(before), to_ns), length_ns = to_ns - from_ns;
    account->spent_ns[wait->cause] += length_ns;
    account->queued_ns += wait->queued || walk->reading->pace.saturated ? length_ns : 0;
    if (wait->cause == LH_CAUSE_SENDING)
        return;
    account->waits[wait->cause]++;
    if (wait->at_ceiling)
        note_ceiling(walk, wait);
    if (wait->cause != LH_LIMIT_LINK)
        hold_for_wait(walk, from_ns, to_ns, wait->cause);

    struct lh_stall stall = {
        .start_ns = from_ns,
        .length_ns = length_ns,
        .first_frame = before->last_frame,
        .last_frame = last_frame,
        .cause = wait->cause,
        .ended_by = wait->ended_by,
        .alarming = is_alarming(walk, wait, length_ns),
    };
    if (wait->stalled)
        note_stall(account, &stall);
    if (is_heard(walk))
        tell_wait(walk, &stall);
}

/* What the hosts' traffic came to while the link did not idle. Before the first ACK, a queue may only be filling. */
static void note_full_link(struct walk *walk, const struct lh_burst *next)
{
    const struct lh_step *from = walk->burst->step, *to = next->step;
    double bytes = (double)(to->route_bytes - from->route_bytes);
    if (from->flags & LH_STEP_READ) {
        const struct lh_ack *later = lh_trace_ack_at(walk->trace, to->start_ns);
        const struct lh_ack *earlier = lh_trace_ack_at(walk->trace, from->start_ns);
        bytes = earlier->step ? (double)(later->step->route_bytes - earlier->step->route_bytes) : 0;
    }
    if (walk->ack->step) {
        walk->account->full_bytes += bytes;
        walk->account->full_ns += (double)(to->start_ns - from->start_ns);
    }
}

static void account_for_end(struct walk *walk)
{
    const struct lh_flow *flow = walk->trace->flow;
    const struct lh_step *last = &flow->steps[flow->step_count - 1];
    struct lh_wait wait;
    if (!lh_wait_at_end(&walk->judge, lh_step_end_ns(last), &wait))
        return;
    account_for_wait(walk, &wait, lh_step_end_ns(last), last->last_frame);
    if (wait.cause == LH_LIMIT_LINK)
        hold(walk, lh_step_end_ns(last), LH_LIMIT_LINK);
}

/* The latest burst, and the gap after it. */
static void account_for_burst(struct walk *walk)
{
    const struct lh_trace *trace = walk->trace;
    const struct lh_burst *burst = walk->burst;
    struct lh_account *account = walk->account;
    account->spent_ns[LH_CAUSE_SENDING] += burst->step->length_ns;
    account->queued_ns += walk->reading->pace.saturated ? burst->step->length_ns : 0;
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
        account_for_end(walk);
    }
}

static void tell_step(const struct walk *walk, const struct lh_step *step)
{
    static const enum lh_event_kind kinds[] = {
        [LH_STEP_NEW] = LH_EVENT_BURST, [LH_STEP_AGAIN] = LH_EVENT_RESEND,    [LH_STEP_ACK] = LH_EVENT_ACK,
        [LH_STEP_NAK] = LH_EVENT_NAK,   [LH_STEP_RNR_NAK] = LH_EVENT_RNR_NAK, [LH_STEP_GAP] = LH_EVENT_NAK,
    };
    struct lh_event event = {
        .kind = kinds[step->kind],
        .start_ns = step->start_ns,
        .end_ns = lh_step_end_ns(step),
        .first_frame = step->first_frame,
        .last_frame = step->last_frame,
        .position = step->position,
        .psn = lh_psn_add(walk->trace->flow->first_psn, step->position - (step->kind == LH_STEP_ACK)),
        .packets = step->count,
        .in_flight = in_flight(walk, step->kind == LH_STEP_NEW ? walk->known : walk->ack),
        .rtt_ns = LH_UNKNOWN,
    };
    if (step == walk->ack->step) {
        event.packets = lh_to_u32((double)(step->position - walk->ack[-1].position));
        if (walk->ack->sample_ns >= 0)
            event.rtt_ns = (double)(walk->ack->sample_ns + walk->reading->loop.upstream_ns);
    }
    if (step->kind == LH_STEP_AGAIN)
        event.cause = walk->span->cause;
    if (step->kind != LH_STEP_GAP && event.cause != LH_CAUSE_SENDING)
        tell(walk, &event);
}

/* Moves the walk's pointers up to `step`. */
static void advance(struct walk *walk, const struct lh_step *step)
{
    const struct lh_trace *trace = walk->trace;
    const struct lh_ack *last_ack = &trace->acks[trace->ack_count - 1];
    if (step->kind == LH_STEP_NEW) {
        walk->burst = walk->burst ? walk->burst + 1 : trace->bursts;
        int64_t upstream_ns = walk->reading->loop.upstream_ns;
        int64_t sent_ns = lh_step_end_ns(step) - upstream_ns + upstream_ns / 64; /* with slack for jitter */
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
    const struct lh_trace *trace = walk->trace;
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
}

void lh_walk(const struct lh_trace_reading *reading, int64_t until_ns, struct lh_account *account,
             const struct lh_listeners *listeners)
{
    const struct lh_trace *trace = reading->trace;
    struct walk walk = {
        .reading = reading,
        .trace = trace,
        .judge = {.reading = reading},
        .account = account,
        .listeners = listeners,
        .until_ns = until_ns,
        .sending_since_ns = LH_MAX(account->held_until_ns, trace->flow->first_ns),
        .known = trace->acks,
        .ack = trace->acks,
        .span = trace->recoveries,
    };
    walk_log(&walk);

    /* Up to a round trip of sending at the end may be a burst whose wait the capture did not see. */
    int64_t rtt_ns = account->downstream_ns + account->upstream_ns;
    if (walk.burst && lh_step_end_ns(walk.burst->step) - walk.sending_since_ns > rtt_ns + rtt_ns / 4)
        hold(&walk, lh_step_end_ns(walk.burst->step), trace->ack_count > 1 ? LH_LIMIT_LINK : LH_LIMIT_UNKNOWN);
    account->held_until_ns = walk.sending_since_ns;
}
