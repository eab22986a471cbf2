#include "capture/inference/waits.h"

#include "core/wire/usual.h"

/* A round trip this much above the least one has waited in a queue. Busy hosts alone add up to a fifth. */
#define QUEUED 0.3

/* With a queue in sight, this much of the bottleneck's rate shows that the queue is the flow's own. */
#define NEARLY_FULL 0.6

/* A host may take so long from a completion to the first packet of a long list of requests. */
#define POSTING_NS (200 * LH_NS_PER_US)

/* The recoveries that hold the sender up between two times: those that resend then, or whose ACK it awaits. */
struct recoveries {
    const struct lh_recovery_span *repair, *early;
    size_t repeats; /* of the repair, by its timer */
    bool timed_out; /* one of those came between the two times */
};

static struct recoveries recoveries_within(struct lh_wait_judge *judge, int64_t from_ns, int64_t to_ns)
{
    enum { OVERLAPPING_MAX = 16 };
    const struct lh_trace *trace = judge->reading->trace;
    while (judge->recovery < trace->recovery_count && trace->recoveries[judge->recovery].end_ns < from_ns)
        judge->recovery++;
    struct recoveries found = {0};
    int64_t waiting_ns = from_ns + (to_ns - from_ns) / 2 - judge->reading->loop.upstream_ns;
    for (size_t i = judge->recovery - LH_MIN(judge->recovery, OVERLAPPING_MAX);
         i < trace->recovery_count && trace->recoveries[i].step->start_ns <= to_ns; i++) {
        const struct lh_recovery_span *span = &trace->recoveries[i];
        bool resends_now = span->end_ns >= from_ns;
        if (span->cause == LH_LIMIT_EARLY_RESEND || span->cause == LH_LIMIT_UNKNOWN) {
            found.early = resends_now ? span : found.early;
        } else if (span->cause != LH_CAUSE_SENDING && (resends_now || span->mended_ns > waiting_ns)) {
            found.repair = span;
            found.repeats += span->trigger == LH_ENDED_BY_TIMEOUT;
            found.timed_out |= span->trigger == LH_ENDED_BY_TIMEOUT && span->step->start_ns >= from_ns;
        }
    }
    return found;
}

/* A wait for the timer is by far the longest part of a recovery, whatever NAKs follow it. */
static enum lh_wait_end trigger_of(const struct recoveries *recoveries)
{
    return recoveries->timed_out ? LH_ENDED_BY_TIMEOUT : recoveries->repair->trigger;
}

/* NICs round the READ depth up to a power of two, and a READ that starts inside the window may end outside it. */
static unsigned cause_for_reads(const struct lh_flow *flow, const struct lh_stop *stop)
{
    if (flow->read_depth && stop->messages == flow->read_depth)
        return LH_LIMIT_READ_DEPTH;
    bool could_be_window = stop->packets >= LH_USUAL_WINDOW_LEAST_PACKETS && stop->messages > 1;
    if (could_be_window && (!stop->completes || !lh_is_power_of_two((uint64_t)stop->messages) || flow->read_depth))
        return LH_CAUSE_WINDOW_OR_QUEUE;
    return stop->messages < flow->read_depth ? LH_LIMIT_SEND_QUEUE : LH_LIMIT_READ_DEPTH;
}

static unsigned cause_over_tcp(const struct lh_flow *flow, const struct lh_stop *stop)
{
    uint64_t offered_bytes = lh_flow_tcp_window_bytes(flow);
    if (stop->mid_message || (offered_bytes && (uint64_t)stop->unacked >= offered_bytes / 4 * 3))
        return LH_LIMIT_TCP_WINDOW;
    return lh_flow_op(flow) == LH_OP_READ ? LH_LIMIT_READ_DEPTH : LH_LIMIT_SEND_QUEUE;
}

static unsigned cause_of_stop(const struct lh_flow *flow, const struct lh_step *before, const struct lh_stop *stop)
{
    if (flow->transport == LH_OVER_IWARP)
        return cause_over_tcp(flow, stop);
    if (stop->mid_message)
        return stop->unacked < LH_WINDOW_LEAST_PACKETS ? LH_LIMIT_UNKNOWN : LH_LIMIT_NIC_WINDOW;
    if (before->flags & LH_STEP_READ)
        return cause_for_reads(flow, stop);
    bool could_be_window = lh_is_usual_window(stop->unacked) || lh_is_usual_window(stop->packets) || !stop->completes;
    return could_be_window ? LH_CAUSE_WINDOW_OR_QUEUE : LH_LIMIT_SEND_QUEUE;
}

static unsigned cause_of_ceiling(const struct lh_trace_reading *reading, const struct lh_burst *burst,
                                 const struct lh_stop *stop)
{
    const struct lh_stop *usual = &reading->loop.usual;
    if (lh_stops_agree(reading->trace, stop, usual) && (usual->mid_message || stop->gap_ns < usual->gap_ns / 4))
        stop = usual; /* one ceiling has one cause, wherever in a message it happens to fall */
    unsigned cause = cause_of_stop(reading->trace->flow, burst[-1].step, stop);
    bool by_queue = cause == LH_LIMIT_SEND_QUEUE || cause == LH_LIMIT_READ_DEPTH;
    return by_queue && reading->loop.clocking == LH_CLOCKED_MAYBE ? LH_CAUSE_QUEUE_OR_SENDER : cause;
}

/* A ceiling comes again: it is the flow's usual one, or after a change that of the stops just before. */
static bool is_ceiling(struct lh_wait_judge *judge, const struct lh_stop *stop)
{
    const struct lh_trace_reading *reading = judge->reading;
    if (!stop->release || reading->loop.clocking == LH_CLOCKED_NOT)
        return false;
    size_t alike = 0;
    for (size_t i = 0; i < LH_MIN(judge->stop_count, LH_STOPS_REMEMBERED); i++)
        alike += lh_stops_agree(reading->trace, stop, &judge->latest[i]);
    if (stop->gap_ns >= reading->rtt_ns / 8)
        judge->latest[judge->stop_count++ % LH_STOPS_REMEMBERED] = *stop;
    return alike >= 2 || lh_stops_agree(reading->trace, stop, &reading->loop.usual);
}

/* Whether the bottleneck ran dry during a gap shows in the ACKs of the packets that end it. At the end of a capture
 * there are none, and the gap is taken to be like the one before. */
static void look_at_bottleneck(struct lh_wait_judge *judge, const struct lh_burst *burst, const struct lh_ack *first)
{
    const struct lh_trace_reading *reading = judge->reading;
    const struct lh_step *step = burst->step;
    const struct lh_ack *last =
        step->flags & LH_STEP_READ ? lh_trace_ack_of(reading->trace, lh_step_end(step) - 1) : first;
    if (!last) {
        bool like_before = burst->gap_ns <= 2 * judge->looked_gap_ns;
        judge->queued &= like_before;
        judge->kept_up &= like_before || reading->pace.unbroken;
        return;
    }
    double use = lh_pace_use(&reading->pace, first - 1, last);
    int64_t queue_ns = first->sample_ns - reading->downstream_ns;
    bool steady = lh_known(use) ? use >= NEARLY_FULL
                                : first[-1].step && first->time_ns - first[-1].time_ns <= first->sample_ns / 4 * 3;
    judge->looked_gap_ns = burst->gap_ns;
    judge->kept_up = use >= LH_FULL || (reading->pace.unbroken && !(use < NEARLY_FULL));
    judge->queued = reading->loop.queue_upstream ? burst->gap_ns < reading->rtt_ns
                                                 : steady && (double)queue_ns >= QUEUED * (double)reading->rtt_ns;
}

/* The application's own wait falls between messages, below the ceiling, and not in the wake of a loss. */
static bool is_senders_own(const struct lh_wait_judge *judge, const struct lh_burst *burst, const struct lh_wait *wait)
{
    enum { SETTLING_ROUND_TRIPS = 4 };
    const struct lh_trace_reading *reading = judge->reading;
    const struct lh_recovery_span *before = judge->recovery ? &reading->trace->recoveries[judge->recovery - 1] : NULL;
    bool settling = before && before->cause == LH_LIMIT_LOSS &&
                    burst->step->start_ns - before->end_ns < SETTLING_ROUND_TRIPS * reading->rtt_ns;
    bool below = wait->ended_by != LH_ENDED_BY_ACK || wait->stop.messages < reading->loop.usual.messages;
    return !wait->stop.mid_message && !wait->stop.unsure && below && !settling;
}

/* A sender that asks for a completion only now and then lets many ACKs pass, and goes on at once after the one that it
 * waits for, with as many messages outstanding as the last time. */
static bool awaits_completion(struct lh_wait_judge *judge, const struct lh_burst *burst)
{
    const struct lh_trace_reading *reading = judge->reading;
    if (!reading->loop.known || reading->loop.unprompted || burst->gap_ns < reading->rtt_ns / 8)
        return false;
    int64_t resumed_ns = burst->step->start_ns - reading->loop.upstream_ns;
    const struct lh_ack *before = lh_trace_ack_at(reading->trace, resumed_ns - burst->gap_ns);
    const struct lh_ack *last = lh_trace_ack_at(reading->trace, resumed_ns);
    if (last - before < 2)
        return false;
    int64_t outstanding = burst[-1].messages - last->messages, batch = last->messages - before->messages;
    bool as_before = llabs(outstanding - judge->resumed_with) <= 1 + batch / 16;
    judge->resumed_with = outstanding;
    int64_t reaction_ns = LH_MAX((last->time_ns - last[-1].time_ns) / 4, LH_MIN(POSTING_NS, burst->gap_ns / 8));
    return as_before && resumed_ns - last->time_ns <= reaction_ns;
}

/* The first cause that fits, in the order of the table in docs/analyzing.md. */
static unsigned cause_of_idling(struct lh_wait_judge *judge, const struct lh_burst *burst, const struct lh_wait *wait,
                                bool early_resends)
{
    const struct lh_trace_reading *reading = judge->reading;
    bool clocked = wait->ended_by == LH_ENDED_BY_ACK;
    bool fetching = burst[-1].step->flags & LH_STEP_READ && wait->stop.unacked && !reading->loop.known;
    if (burst->step->flags & LH_STEP_PAUSED && !(wait->at_ceiling && burst->gap_ns > reading->rtt_ns / 2))
        return LH_LIMIT_PAUSE;
    if (wait->queued)
        return early_resends ? LH_LIMIT_EARLY_RESEND : LH_LIMIT_LINK;
    if ((clocked || fetching) && judge->kept_up)
        return early_resends ? LH_LIMIT_EARLY_RESEND : LH_CAUSE_SENDING;
    if (wait->at_ceiling)
        return cause_of_ceiling(reading, burst, &wait->stop);
    if (early_resends && !clocked)
        return LH_LIMIT_EARLY_RESEND;
    if (clocked && wait->stop.mid_message && reading->trace->flow->transport == LH_OVER_IWARP)
        return LH_LIMIT_TCP_WINDOW; /* the congestion window, which keeps changing */
    if (!is_senders_own(judge, burst, wait))
        return LH_LIMIT_UNKNOWN;
    return awaits_completion(judge, burst) ? LH_CAUSE_QUEUE_OR_SENDER : LH_LIMIT_SENDER;
}

/* Whether no ACK reached the sender in the middle half of the gap. */
static bool is_silent(const struct lh_trace_reading *reading, const struct lh_burst *burst)
{
    int64_t quarter_ns = burst->gap_ns / 4;
    int64_t from_ns = burst->step->start_ns - burst->gap_ns - reading->loop.upstream_ns + quarter_ns;
    return lh_trace_ack_at(reading->trace, from_ns) == lh_trace_ack_at(reading->trace, from_ns + 2 * quarter_ns);
}

static void judge_idling(struct lh_wait_judge *judge, const struct lh_burst *burst, bool early_resends,
                         struct lh_wait *wait)
{
    const struct lh_stop *stop = &wait->stop;
    bool clocked = stop->release && (judge->reading->loop.clocking != LH_CLOCKED_NOT || stop->mid_message);
    const struct lh_trace *trace = judge->reading->trace;
    const struct lh_ack *first = lh_trace_ack_of(trace, burst->step->position);
    look_at_bottleneck(judge, burst, first);
    wait->queued = judge->queued || lh_pace_bridges(&judge->reading->pace, trace, first, burst->gap_ns);
    wait->at_ceiling = is_ceiling(judge, stop);
    wait->ended_by = clocked ? LH_ENDED_BY_ACK : LH_ENDED_BY_SENDER;
    wait->cause = cause_of_idling(judge, burst, wait, early_resends);
    if (wait->cause == LH_LIMIT_PAUSE)
        wait->ended_by = LH_ENDED_BY_RESUME;
    wait->stalled = wait->cause != LH_LIMIT_SENDER && wait->cause != LH_LIMIT_LINK &&
                    (stop->unacked > 0 || stop->mid_message) && is_silent(judge->reading, burst);
}

struct lh_wait lh_wait_before(struct lh_wait_judge *judge, const struct lh_burst *burst)
{
    const struct lh_trace *trace = judge->reading->trace;
    struct lh_wait wait = {.cause = LH_CAUSE_SENDING};
    int64_t to_ns = burst->step->start_ns, from_ns = to_ns - burst->gap_ns;
    struct recoveries recoveries =
        trace->recovery_count ? recoveries_within(judge, from_ns, to_ns) : (struct recoveries){0};
    bool resends_now = recoveries.early || (recoveries.repair && recoveries.repair->end_ns >= from_ns);
    if (burst->busy && !resends_now)
        return wait;

    wait.stop = lh_stop_before(trace, burst, judge->reading->loop.upstream_ns);
    if (recoveries.repair) {
        wait.cause = recoveries.repair->cause;
        wait.ended_by = resends_now ? trigger_of(&recoveries) : LH_ENDED_BY_ACK;
        wait.stalled = true;
    } else if (trace->ack_count < 2 || (recoveries.early && recoveries.early->cause == LH_LIMIT_UNKNOWN)) {
        wait.cause = LH_LIMIT_UNKNOWN;
    } else if (burst->busy) {
        wait.cause = LH_LIMIT_EARLY_RESEND;
    } else {
        judge_idling(judge, burst, recoveries.early, &wait);
    }
    return wait;
}

bool lh_wait_at_end(struct lh_wait_judge *judge, int64_t end_ns, struct lh_wait *wait)
{
    const struct lh_trace *trace = judge->reading->trace;
    const struct lh_step *last = trace->bursts[trace->burst_count - 1].step;
    const struct lh_ack *last_ack = &trace->acks[trace->ack_count - 1];
    struct recoveries recoveries = recoveries_within(judge, lh_step_end_ns(last), end_ns);
    if (recoveries.repair) {
        bool dead = recoveries.repair->mended_ns == INT64_MAX;
        bool unanswered = dead && recoveries.repeats >= 2 && !trace->flow->rnr_naks;
        *wait = (struct lh_wait){
            .cause = unanswered ? LH_LIMIT_UNREACHABLE : recoveries.repair->cause,
            .ended_by = dead ? LH_ENDED_BY_NOTHING : trigger_of(&recoveries),
            .stalled = true,
        };
        return true;
    }
    if (!(last->flags & LH_STEP_READ) || !last_ack->step)
        return false;
    /* Long READs are all asked for well before the end, while their data may fill the link. */
    const struct lh_ack *from = LH_MAX(lh_trace_ack_at(trace, last->start_ns), &trace->acks[1]);
    *wait = (struct lh_wait){.cause = LH_LIMIT_LINK, .ended_by = LH_ENDED_BY_NOTHING};
    return lh_pace_use(&judge->reading->pace, from, last_ack) >= LH_FULL;
}
