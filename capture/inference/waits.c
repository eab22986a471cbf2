#include "capture/inference/waits.h"

#include <stdlib.h>

#include "core/base/numbers.h"

/* No path on Earth has a longer round trip, by satellite or otherwise. */
#define LONGEST_RTT_NS LH_NS_PER_S

/* The recoveries that hold the sender up between two times: those that resend then, or whose ACK it awaits. */
struct recoveries {
    const struct lh_recovery_span *repair, *early;
    size_t repeats; /* of the repair, by its timer */
    bool timed_out; /* one of those came between the two times */
};

static struct recoveries recoveries_within(struct lh_gap_reader *reader, int64_t from_ns, int64_t to_ns)
{
    enum { OVERLAPPING_MAX = 16 };
    const struct lh_log_index *log = reader->log;
    while (reader->recovery < log->recovery_count && log->recoveries[reader->recovery].end_ns < from_ns)
        reader->recovery++;
    struct recoveries found = {0};
    int64_t waiting_ns = from_ns + (to_ns - from_ns) / 2 - reader->loops.upstream_ns;
    for (size_t i = reader->recovery - LH_MIN(reader->recovery, OVERLAPPING_MAX);
         i < log->recovery_count && log->recoveries[i].step->start_ns <= to_ns; i++) {
        const struct lh_recovery_span *span = &log->recoveries[i];
        bool resends_now = span->end_ns >= from_ns;
        if (span->cause == LH_WAIT_EARLY_TIMER || span->cause == LH_WAIT_UNKNOWN) {
            found.early = resends_now ? span : found.early;
        } else if (span->cause != LH_WAIT_NONE && (resends_now || span->mended_ns > waiting_ns)) {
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

/* Whether the first packets after the gap found a queue beyond the tap. */
static bool finds_queue(const struct lh_gap_reader *reader, const struct lh_log_burst *burst)
{
    const struct lh_log_ack *ack = lh_index_ack_of(reader->log, burst->step->position);
    return ack && (double)(ack->sample_ns - reader->loops.downstream_ns) > 4 * reader->noise_ns;
}

/* An application stops only between messages, and a timer keeps no fixed lag behind the ACKs unless by chance. That
 * chance is small if the stop is long against the slack. */
static enum lh_wait cause_between_messages(const struct lh_gap_reader *reader, const struct lh_log_burst *burst,
                                           const struct lh_stop *stop, bool repeated)
{
    if (reader->has_timer || burst->gap_ns > LONGEST_RTT_NS + reader->loops.downstream_ns * 2)
        return stop->by_completion && stop->messages == 1 && !reader->has_timer ? LH_WAIT_UNCLEAR
                                                                                : LH_WAIT_NOTHING_POSTED;
    if (reader->may_be_paced)
        return LH_WAIT_UNCLEAR;
    if (reader->log->flow->transport == LH_OVER_IWARP && stop->after_ack &&
        stop->packets > reader->previous.packets / 2 && reader->previous.mid_message)
        return LH_WAIT_PACKETS;
    if (reader->log->reads && stop->after_ack && !stop->by_completion && !stop->by_batch && repeated)
        return LH_WAIT_PACKETS; /* a window lets a READ go in the middle of another's data */
    if (!stop->by_ack && !stop->by_completion)
        return stop->by_batch || (reader->log->reads && stop->after_ack) ? LH_WAIT_UNCLEAR : LH_WAIT_NOTHING_POSTED;
    if (!repeated && stop->messages < reader->previous.messages)
        return LH_WAIT_UNCLEAR;
    if ((double)llabs(stop->lag_ns - reader->loops.upstream_ns) > (double)burst->gap_ns / 8)
        return LH_WAIT_UNCLEAR;
    if (!stop->by_ack && !reader->log->reads)
        return LH_WAIT_MESSAGES;
    /* The two directions may be stamped a little apart, so a completion just after the burst may have come first. */
    const struct lh_log_ack *ack =
        lh_index_ack_at(reader->log, burst->step->start_ns - reader->loops.upstream_ns + burst->gap_ns / 32);
    return stop->by_completion || burst[-1].messages - ack->messages < stop->messages ? LH_WAIT_EITHER
                                                                                      : LH_WAIT_PACKETS;
}

/* Hosts take a moment to react, and a QP may have to wait for its turn. */
static struct lh_stop stop_before(const struct lh_gap_reader *reader, const struct lh_log_burst *burst)
{
    int64_t slack_ns = burst->gap_ns / 4;
    if (burst->step->flags & LH_STEP_OPENS)
        slack_ns = LH_MIN(slack_ns, burst->gap_ns / 16 + 2 * (int64_t)reader->noise_ns);
    int64_t turn_ns = LH_MIN(burst->gap_ns - burst->quiet_ns, burst->gap_ns / 4);
    return lh_stop_before(reader->log, burst, reader->loops.upstream_ns, slack_ns, slack_ns + turn_ns);
}

static void read_stop(struct lh_gap_reader *reader, const struct lh_log_burst *burst, bool resends_early,
                      struct lh_gap *gap)
{
    const struct lh_stop *stop = &gap->stop;
    gap->stop = stop_before(reader, burst);
    bool released = stop->by_ack || stop->by_completion || stop->by_batch || (reader->log->reads && stop->after_ack);
    bool repeated =
        stop->mid_message ? stop->packets == reader->previous.packets : stop->messages == reader->previous.messages;
    bool paused = burst->step->flags & LH_STEP_PAUSED;
    gap->idle_ns = burst->idle_ns;
    if (resends_early && (!burst->quiet_ns || !released || finds_queue(reader, burst))) {
        gap->cause = LH_WAIT_EARLY_TIMER;
    } else if (!burst->idle_ns) {
        gap->cause = finds_queue(reader, burst) ? LH_WAIT_QUEUE : LH_WAIT_NONE;
    } else if (paused && !(released && repeated && burst->gap_ns > reader->loops.downstream_ns / 2)) {
        gap->cause = LH_WAIT_PAUSE;
    } else if (!stop->mid_message) {
        gap->cause = cause_between_messages(reader, burst, stop, repeated);
    } else if (stop->by_ack && (repeated || reader->log->flow->transport == LH_OVER_IWARP ||
                                (double)burst->idle_ns > 8 * reader->noise_ns)) {
        gap->cause = LH_WAIT_PACKETS;
    }
    gap->at_ceiling = released && gap->cause != LH_WAIT_NOTHING_POSTED && gap->cause != LH_WAIT_PAUSE;
    gap->ended_by = gap->cause == LH_WAIT_PAUSE ? LH_ENDED_BY_RESUME
                    : gap->at_ceiling           ? LH_ENDED_BY_ACK
                                                : LH_ENDED_BY_SENDER;
    gap->stalled = burst->idle_ns && gap->cause != LH_WAIT_NOTHING_POSTED && (stop->packets > 0 || stop->mid_message) &&
                   !stop->by_batch;
    if (burst->idle_ns)
        reader->previous = *stop;
}

/* Whether a gap is like those between the packets on either side of it. */
static bool keeps_pace(const struct lh_log_index *log, const struct lh_log_burst *burst)
{
    const struct lh_step *step = burst->step;
    int64_t spacing_ns = step->count > 1 ? step->length_ns / (step->count - 1) : burst[-1].gap_ns;
    return !log->reads && burst->gap_ns < 3 * spacing_ns;
}

struct lh_gap lh_gap_before(struct lh_gap_reader *reader, const struct lh_log_burst *burst)
{
    const struct lh_log_index *log = reader->log;
    struct lh_gap gap = {.cause = LH_WAIT_UNKNOWN};
    int64_t to_ns = burst->step->start_ns, from_ns = to_ns - burst->gap_ns;
    struct recoveries recoveries =
        log->recovery_count ? recoveries_within(reader, from_ns, to_ns) : (struct recoveries){0};
    bool resends_now = recoveries.early || (recoveries.repair && recoveries.repair->end_ns >= from_ns);
    if ((!burst->quiet_ns && !resends_now) ||
        (to_ns >= reader->slowed_from_ns && !recoveries.repair && keeps_pace(log, burst))) {
        gap.cause = LH_WAIT_NONE;
    } else if (recoveries.repair) {
        gap.cause = recoveries.repair->cause;
        gap.ended_by = resends_now ? trigger_of(&recoveries) : LH_ENDED_BY_ACK;
        gap.idle_ns = burst->idle_ns;
        gap.stalled = true;
    } else if (log->ack_count > 1 && !(recoveries.early && recoveries.early->cause == LH_WAIT_UNKNOWN)) {
        read_stop(reader, burst, recoveries.early, &gap);
    }
    bool spaced_out = gap.cause == LH_WAIT_NONE || gap.cause == LH_WAIT_UNKNOWN || gap.cause == LH_WAIT_QUEUE;
    if (spaced_out && to_ns >= reader->slowed_from_ns)
        gap.cause = LH_WAIT_SLOWED;
    return gap;
}

bool lh_gap_at_end(struct lh_gap_reader *reader, int64_t end_ns, struct lh_gap *gap)
{
    const struct lh_log_index *log = reader->log;
    int64_t from_ns = lh_step_end_ns(log->bursts[log->burst_count - 1].step);
    struct recoveries recoveries = recoveries_within(reader, from_ns, end_ns);
    if (!recoveries.repair)
        return false;
    bool dead = recoveries.repair->mended_ns == INT64_MAX;
    *gap = (struct lh_gap){
        .cause = dead && recoveries.repeats >= 2 && !log->flow->rnr_naks ? LH_WAIT_NO_ANSWER : recoveries.repair->cause,
        .ended_by = dead ? LH_ENDED_BY_NOTHING : trigger_of(&recoveries),
        .idle_ns = LH_MAX(end_ns - from_ns, 0),
        .stalled = true,
    };
    return true;
}
