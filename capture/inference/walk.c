#include "capture/inference/walk.h"

#include <string.h>

#include "core/wire/limit.h"
#include "core/wire/psn.h"

/* A stall is worth an alarm from so many round trips on, unless a host's scheduler could explain it. */
enum { ALARMING_ROUND_TRIPS = 4 };
#define ALARMING_NS (10 * LH_NS_PER_MS)

/* A sender that has nothing to do for so many round trips, and for as long as a person would notice, is at rest. */
enum { RESTING_ROUND_TRIPS = 10 };
#define RESTING_NS (100 * LH_NS_PER_MS)

struct walk {
    const struct lh_log_index *log;
    struct lh_gap_reader *reader;
    struct lh_flow_stats *stats;
    const struct lh_listeners *listeners;
    int64_t until_ns;
    const struct lh_log_burst *burst;    /* the latest, or NULL */
    const struct lh_log_ack *known;      /* the latest ACK that its sender had */
    const struct lh_log_ack *ack;        /* the latest at the tap */
    const struct lh_log_ack *timed;      /* the latest that shows what the link had carried, or NULL */
    const struct lh_recovery_span *span; /* the latest */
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

/* In the timeline a wait also stands for the sending that led up to it, unless the link was full all the same. */
static void extend_timeline(struct walk *walk, int64_t to_ns, enum lh_wait cause, int64_t idle_ns)
{
    int64_t from_ns = LH_MAX(walk->stats->timeline_until_ns, walk->log->flow->first_ns);
    if (!walk->listeners->timeline || to_ns <= from_ns)
        return;
    bool full = (double)idle_ns < (1 - LH_FULL_SHARE) * (double)(to_ns - from_ns);
    if (full)
        cause = to_ns >= walk->reader->slowed_from_ns ? LH_WAIT_SLOWED : LH_WAIT_QUEUE;
    lh_timeline_hold(walk->listeners->timeline, from_ns, to_ns, cause);
    walk->stats->timeline_until_ns = to_ns;
}

static void note_stall(struct lh_flow_stats *stats, const struct lh_stall *stall)
{
    size_t at = LH_FLOW_STALLS;
    while (at > 0 && stats->stalls[at - 1].length_ns < stall->length_ns)
        at--;
    if (at == LH_FLOW_STALLS)
        return;
    memmove(&stats->stalls[at + 1], &stats->stalls[at], (LH_FLOW_STALLS - at - 1) * sizeof *stall);
    stats->stalls[at] = *stall;
}

/* A majority vote, in which each stop counts by its length. */
static void count_stop(struct lh_stop_count *count, const struct lh_stop *stop, int64_t length_ns, bool is_tcp)
{
    if (is_tcp) { /* its window changes, and is no whole number of segments: take the most of late */
        *count = (struct lh_stop_count){LH_MAX(stop->packets, count->packets - count->packets / 64), stop->messages,
                                        count->lead_ns + length_ns, count->stops + 1};
    } else if (stop->packets == count->packets) {
        count->lead_ns += length_ns;
        count->stops++;
    } else if ((count->lead_ns -= length_ns) < 0) {
        *count = (struct lh_stop_count){stop->packets, stop->messages, -count->lead_ns, 1};
    }
}

/* After the latest burst, for one who has `ack`. Before the first ACK of a log in mid-flow, it is unknown. */
static double in_flight(const struct walk *walk, const struct lh_log_ack *ack)
{
    if (!walk->burst || walk->log->ack_count < 2 || !(ack->step || walk->log->opening))
        return LH_UNKNOWN;
    return (double)LH_MAX(lh_step_end(walk->burst->step) - ack->position, 0);
}

/* An ACK may be slow because it stands in a queue: the flow's own, or that of far busier flows. */
static bool is_alarming(const struct walk *walk, const struct lh_gap *wait, int64_t length_ns)
{
    const struct lh_flow *flow = walk->log->flow;
    bool by_timer = wait->ended_by == LH_ENDED_BY_TIMEOUT;
    bool by_answer = wait->ended_by == LH_ENDED_BY_ACK || wait->ended_by == LH_ENDED_BY_SENDER;
    bool behind_others = by_answer && flow->packets < flow->route->packets / 16;
    bool rtt_unseen = !walk->reader->loops.upstream_known;
    if (!wait->stalled || length_ns < ALARMING_NS || behind_others || (rtt_unseen && !by_timer))
        return false;
    int64_t downstream_ns = LH_MAX(walk->reader->loops.downstream_ns, by_answer ? walk->ack->sample_ns : 0);
    return length_ns / ALARMING_ROUND_TRIPS > downstream_ns + walk->reader->loops.upstream_ns;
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

static int64_t rested_ns(const struct walk *walk, int64_t to_ns)
{
    const struct lh_loops *loops = &walk->reader->loops;
    const struct lh_log_ack *drained = lh_index_ack_of(walk->log, lh_step_end(walk->burst->step) - 1);
    int64_t length_ns = drained ? to_ns - drained->time_ns - loops->upstream_ns : 0;
    bool long_spell =
        length_ns > RESTING_NS && length_ns / RESTING_ROUND_TRIPS > loops->downstream_ns + loops->upstream_ns;
    return long_spell ? length_ns : 0;
}

static void add_gap(struct walk *walk, const struct lh_gap *gap, int64_t to_ns, uint32_t last_frame)
{
    struct lh_flow_stats *stats = walk->stats;
    const struct lh_step *before = walk->burst->step;
    int64_t from_ns = LH_MIN(lh_step_end_ns(before), to_ns), length_ns = to_ns - from_ns;
    stats->spent_ns[gap->cause] += length_ns;
    if (gap->at_ceiling)
        count_stop(gap->stop.mid_message ? &stats->within_messages : &stats->between_messages, &gap->stop, length_ns,
                   walk->log->flow->transport == LH_OVER_IWARP);
    if (gap->cause == LH_WAIT_NONE || (gap->cause == LH_WAIT_SLOWED && !gap->idle_ns))
        return;
    bool recovers = lh_wait_bit(gap->cause) & LH_WAITS_RECOVERING;
    if (gap->idle_ns || recovers) {
        stats->idle_ns[gap->cause] += gap->idle_ns;
        stats->waits[gap->cause]++;
        stats->rested_ns += gap->cause == LH_WAIT_NOTHING_POSTED ? rested_ns(walk, to_ns) : 0;
        extend_timeline(walk, to_ns, gap->cause, recovers ? length_ns : gap->idle_ns);
    }
    struct lh_stall stall = {
        .start_ns = from_ns,
        .length_ns = length_ns,
        .first_frame = before->last_frame,
        .last_frame = last_frame,
        .cause = gap->cause,
        .ended_by = gap->ended_by,
        .alarming = is_alarming(walk, gap, length_ns),
    };
    if (gap->stalled)
        note_stall(stats, &stall);
    if (is_heard(walk))
        tell_wait(walk, &stall);
}

/* The latest burst, and the gap after it. */
static void add_burst(struct walk *walk)
{
    const struct lh_log_index *log = walk->log;
    const struct lh_log_burst *burst = walk->burst;
    struct lh_flow_stats *stats = walk->stats;
    stats->spent_ns[burst->step->start_ns >= walk->reader->slowed_from_ns ? LH_WAIT_SLOWED : LH_WAIT_NONE] +=
        burst->step->length_ns;
    double packets = in_flight(walk, walk->known);
    if (lh_known(packets)) {
        stats->most_packets = LH_MAX(stats->most_packets, (int64_t)packets);
        int64_t messages = burst->messages - walk->known->messages + !(burst->step->flags & LH_STEP_CLOSES);
        stats->most_messages = LH_MAX(stats->most_messages, messages);
    }
    const struct lh_step *last = &log->flow->steps[log->flow->step_count - 1];
    struct lh_gap gap;
    if (burst + 1 < log->bursts + log->burst_count) {
        gap = lh_gap_before(walk->reader, burst + 1);
        add_gap(walk, &gap, burst[1].step->start_ns, burst[1].step->first_frame);
    } else if (walk->until_ns == INT64_MAX && lh_gap_at_end(walk->reader, lh_step_end_ns(last), &gap)) {
        add_gap(walk, &gap, lh_step_end_ns(last), last->last_frame);
    }
}

static void add_ack(struct walk *walk, double each_bytes)
{
    struct lh_flow_stats *stats = walk->stats;
    const struct lh_log_ack *ack = walk->ack, *before = walk->timed;
    if (ack->sample_ns >= 0) {
        stats->samples++;
        stats->samples_ns += (double)ack->sample_ns;
    }
    if (ack->carried_bytes && before) {
        stats->acking_ns += (double)(ack->time_ns - before->time_ns);
        stats->own_bytes += (double)(ack->position - before->position) * each_bytes;
        stats->route_bytes += (double)ack->carried_bytes - (double)before->carried_bytes;
    }
    walk->timed = ack->carried_bytes ? ack : before;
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
        .psn = lh_psn_add(walk->log->flow->first_psn, step->position - (step->kind == LH_STEP_ACK)),
        .packets = step->count,
        .in_flight = in_flight(walk, step->kind == LH_STEP_NEW ? walk->known : walk->ack),
        .rtt_ns = LH_UNKNOWN,
    };
    if (step == walk->ack->step) {
        event.packets = lh_to_u32((double)(step->position - walk->ack[-1].position));
        if (walk->ack->sample_ns >= 0)
            event.rtt_ns = (double)(walk->ack->sample_ns + walk->reader->loops.upstream_ns);
    }
    if (step->kind == LH_STEP_AGAIN)
        event.cause = walk->span->cause;
    if (step->kind != LH_STEP_GAP && event.cause != LH_WAIT_NONE)
        tell(walk, &event);
}

/* Moves the walk's pointers up to `step`. */
static void advance(struct walk *walk, const struct lh_step *step)
{
    const struct lh_log_index *log = walk->log;
    const struct lh_log_ack *last_ack = &log->acks[log->ack_count - 1];
    if (step->kind == LH_STEP_NEW) {
        walk->burst = walk->burst ? walk->burst + 1 : log->bursts;
        int64_t upstream_ns = walk->reader->loops.upstream_ns;
        int64_t sent_ns = lh_step_end_ns(step) - upstream_ns + upstream_ns / 64; /* with slack for jitter */
        while (walk->known < last_ack && walk->known[1].time_ns <= sent_ns)
            walk->known++;
    } else if (step->kind == LH_STEP_AGAIN) {
        while (walk->span + 1 < log->recoveries + log->recovery_count && walk->span[1].step <= step)
            walk->span++;
    } else if (walk->ack < last_ack && walk->ack[1].step == step) {
        walk->ack++;
    }
}

void lh_walk(struct lh_gap_reader *reader, int64_t until_ns, struct lh_flow_stats *stats,
             const struct lh_listeners *listeners)
{
    const struct lh_log_index *log = reader->log;
    struct walk walk = {
        log, reader, stats, listeners, until_ns, .known = log->acks, .ack = log->acks, .span = log->recoveries};
    double each_bytes = lh_flow_wire_bytes_each(log->flow);
    const struct lh_step *step = log->flow->steps, *end = step + log->flow->step_count;
    for (; step < end && step->start_ns < until_ns; step++) {
        advance(&walk, step);
        if (step->start_ns < stats->read_until_ns)
            continue;
        if (is_heard(&walk))
            tell_step(&walk, step);
        if (step->kind == LH_STEP_NEW) {
            add_burst(&walk);
        } else if (step == walk.ack->step) {
            add_ack(&walk, each_bytes);
        }
    }

    /* Up to a round trip of sending at the end may be a burst whose wait the log does not hold. */
    int64_t sent_ns = walk.burst ? lh_step_end_ns(walk.burst->step) : 0;
    if ((sent_ns - stats->timeline_until_ns) / 2 > reader->loops.downstream_ns + reader->loops.upstream_ns)
        extend_timeline(&walk, sent_ns, LH_WAIT_QUEUE, 0);
}
