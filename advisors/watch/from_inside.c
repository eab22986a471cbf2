#include "advisors/watch/from_inside.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "advisors/watch/boosted.h"
#include "core/wire/overhead.h"
#include "core/wire/status.h"
#include "core/wire/timers.h"
#include "core/wire/usual.h"

/* The error that the clock and the program's polling leave in a time or a rate. */
#define TIMING_ERROR 0.01

/* In fewer round trips than this, no rate is steady. */
enum { LEAST_ROUND_TRIPS = 4 };

/* A program that posts within this share of the gap after a completion was waiting for that completion. */
#define PROMPT_SHARE 0.05

/* How far a timer's first few periods may be from its mean. */
#define SAME_PACE 0.1

/* False if the library wrote to it meanwhile. */
static bool copy_timing(const struct lh_timing *timing, uint64_t number, struct lh_timed_request *request)
{
    if (timing->number != number)
        return false;
    *request = (struct lh_timed_request){
        .number = number,
        .counts = timing->counts,
        .bytes = timing->bytes,
        .posted_ns = timing->posted_ns,
        .completed_ns = timing->completed_ns,
        .gap_ns = timing->gap_ns,
        .busy_ns = timing->busy_ns,
        .outstanding = timing->outstanding,
        .waits_when_posted = timing->waits_when_posted,
        .waits_when_completed = timing->waits_when_completed,
    };
    return timing->number == number;
}

bool lh_record_reader_look(struct lh_record_reader *reader, const struct lh_qp_record *record)
{
    uint64_t timed = record->completed.timed;
    if (timed == 0)
        return true;
    if (!reader->history) {
        reader->history = calloc(1, sizeof *reader->history);
        if (!reader->history)
            return false;
        reader->history->start_ns = record->posted.first_ns;
    }
    uint64_t unread = LH_MIN(timed - reader->timed, (uint64_t)LH_TIMINGS);
    for (uint64_t number = timed - unread + 1; unread > 0; number++, unread--) {
        struct lh_timed_request request;
        if (number != 0 && copy_timing(&record->timings[number % LH_TIMINGS], number, &request)) {
            lh_history_add(reader->history, &request);
            reader->timed = number;
        }
    }
    reader->history->totals.looks++;
    reader->history->totals.idle_looks += lh_total_of(&record->posted.counts) == record->completed.counts;
    return true;
}

void lh_record_reader_close(struct lh_record_reader *reader)
{
    free(reader->history);
    *reader = (struct lh_record_reader){0};
}

static double setting(int32_t value)
{
    return value < 0 ? LH_UNKNOWN : value;
}

static void read_identity(const struct lh_qp_settings *settings, struct lh_watched_qp *qp)
{
    static const char *const types[] = {[LH_QP_RC] = "RC", [LH_QP_UC] = "UC", [LH_QP_UD] = "UD", [LH_QP_XRC] = "XRC"};
    snprintf(qp->device, sizeof qp->device, "%.*s", (int)sizeof settings->device - 1, settings->device);
    snprintf(qp->command, sizeof qp->command, "%.*s", (int)sizeof settings->command - 1, settings->command);
    qp->port = lh_to_u32(settings->port);
    qp->qp = settings->qp;
    qp->type = settings->type < LH_COUNT_OF(types) ? types[settings->type] : NULL;
    qp->pid = lh_to_u32(settings->pid);
    qp->peer = settings->peer;
    qp->peer_lid = setting(settings->peer_lid);
    qp->peer_qp = setting(settings->peer_qp);
}

static void read_settings(const struct lh_qp_settings *settings, struct lh_watched_qp *qp)
{
    qp->send_queue = settings->send_queue;
    qp->receive_queue = settings->shared_receive_queue ? LH_UNKNOWN : settings->receive_queue;
    qp->retry_count = setting(settings->retry_count);
    qp->rnr_retry = setting(settings->rnr_retry);
    qp->min_rnr_timer = setting(settings->min_rnr_timer);

    struct lh_evidence *evidence = &qp->observation.evidence;
    evidence->by_cm = settings->by_cm;
    evidence->gid_index = setting(settings->gid_index);
    evidence->unreliable = settings->type == LH_QP_UC || settings->type == LH_QP_UD;
    if (settings->mtu >= LH_MTU_MIN && settings->mtu <= LH_MTU_MAX)
        evidence->path.mtu = (uint32_t)settings->mtu;
    if (settings->ack_timeout > 0 && settings->ack_timeout <= LH_ACK_TIMEOUT_MAX)
        evidence->ack_timeout_ns = (double)lh_ack_timeout_ns((uint32_t)settings->ack_timeout);
    if (evidence->workload.op == LH_OP_READ || evidence->workload.op == LH_OP_ATOMIC)
        evidence->workload.read_depth = LH_MIN(lh_to_u32(settings->read_depth), (uint32_t)UINT8_MAX);
}

static enum lh_op main_op(const struct lh_qp_record *record)
{
    enum lh_op most = LH_OP_WRITE;
    for (enum lh_op op = LH_OP_READ; op <= LH_OP_ATOMIC; op++)
        most = record->posted.op_bytes[op] > record->posted.op_bytes[most] ? op : most;
    return most;
}

static double packets_in(double bytes, const struct lh_evidence *evidence)
{
    double size_bytes = fmax((double)evidence->workload.size_bytes, 1);
    return bytes / size_bytes * ceil(size_bytes / lh_unless_zero(evidence->path.mtu));
}

/* The goodput that a link has for each of its bits. The framing is not known yet, and this is the usual one. */
static double efficiency(const struct lh_evidence *evidence)
{
    struct lh_path path = {.rate_bps = 1, .mtu = evidence->path.mtu ? evidence->path.mtu : LH_MTU_MAX};
    return lh_line_goodput_bps(&path, evidence->workload.op, evidence->workload.size_bytes);
}

/*
 * A program that posts by a timer seems to wait for completions too, since it polls between its posts. But it was as
 * slow over its first posts, which no completion held back. One that posts promptly after each completion was only slow
 * to start, unless it has kept that very pace.
 */
static double paced_share(const struct lh_history *history, const struct lh_totals *rise)
{
    double first_to_later = history->free_gap_ns / history->free_posts / (rise->posting_ns / rise->signalled);
    bool prompt = rise->busy_ns <= PROMPT_SHARE * rise->unqueued_gap_ns;
    if (!lh_known(first_to_later) || (prompt && fabs(first_to_later - 1) > SAME_PACE))
        return 0;
    return rise->unqueued_gap_ns / rise->gap_ns * fmin(first_to_later, 1);
}

/* The time for which the QP waited for the program: the program's own time before each request that met no queue. */
static struct lh_range sender_share(const struct lh_history *history, const struct lh_totals *rise)
{
    /* A count varies by its square root, so the share of idle looks is at least this. */
    double idle = fmax((rise->idle_looks - 2 * sqrt(rise->idle_looks)) / rise->looks, 0);
    if (!(rise->gap_ns > 0 && rise->posting_ns > 0))
        return (struct lh_range){idle, rise->signalled > 1 || idle > 0 ? 1 : 0};
    /*
     * Where few requests are timed, the gaps before them add up to more or less than the time that passed. A gap that
     * was missed can be the program's only as far as the QP had fewer requests outstanding than its ceiling.
     */
    double passed_ns = rise->posting_ns * rise->sampled / rise->signalled;
    double mean_outstanding = rise->awaited_ns / rise->sampled * rise->requests / rise->time_ns;
    double unseen = fmax(fmin(1 - rise->gap_ns / passed_ns, 1 - mean_outstanding / rise->most_outstanding), 0);
    double paced = paced_share(history, rise);
    double low = fmax(rise->busy_ns / fmax(passed_ns, rise->gap_ns), paced);
    double high = fmax(rise->maybe_busy_ns / passed_ns, paced) + unseen;
    /* Requests may go on completing after the last post, and for that time the sender held nothing up. */
    double posting = fmin(rise->posting_ns / rise->time_ns, 1);
    return (struct lh_range){fmin(fmax(low * posting, idle), 1), fmin(fmax(high * posting, idle), 1)};
}

static bool quickest_fits_a_window(const struct lh_qp_record *record, const struct lh_evidence *evidence)
{
    return record->completed.shortest_bytes <= LH_USUAL_WINDOW_LEAST_PACKETS * LH_MAX(evidence->path.mtu, LH_MTU_MIN);
}

/* The quickest request took a round trip and its time on the wire, or more if it was larger than a window. */
static struct lh_range rtt_of(const struct lh_qp_record *record, const struct lh_evidence *evidence, double fastest_bps)
{
    double taken_ns = (double)record->completed.shortest_ns, bytes = (double)record->completed.shortest_bytes;
    if (!(taken_ns > 0) || evidence->unreliable)
        return LH_RANGE_UNKNOWN;
    bool one_flight = quickest_fits_a_window(record, evidence);
    double least_ns = (1 - TIMING_ERROR) * taken_ns - 8e9 * bytes / fastest_bps;
    return (struct lh_range){one_flight && record->completed.shortest_was_awaited ? fmax(least_ns, 0) : 0, taken_ns};
}

static void read_history(const struct lh_history *history, const struct lh_qp_record *record, struct lh_watched_qp *qp)
{
    struct lh_stretch stretch = lh_history_stretch(history);
    const struct lh_totals *rise = &stretch.rise;
    struct lh_observation *seen = &qp->observation;
    struct lh_evidence *evidence = &seen->evidence;
    qp->end_ns = history->last.completed_ns;
    qp->longest_wait_ns = history->longest_wait_ns;
    qp->completion_ns = rise->sampled > 0 ? rise->completion_ns / rise->sampled : history->shortest_ns;
    if (!(rise->time_ns > 0 && rise->requests > 0 && rise->bytes >= 0)) {
        seen->obstacle = "The record of this QP is damaged.";
        return;
    }

    evidence->workload.size_bytes = (uint64_t)fmin(fmax(round(rise->bytes / rise->requests), 1), LH_SIZE_MAX_BYTES);
    evidence->workload.depth = LH_MIN(lh_to_u32(rise->most_outstanding), (uint32_t)LH_DEPTH_MAX);
    evidence->goodput_bps = 8e9 * rise->bytes / rise->time_ns;
    evidence->events.data_packets = packets_in(qp->payload_bytes, evidence);
    evidence->rate_limit_bps = 1e3 * lh_unless_zero(record->settings.rate_limit_kbps) * efficiency(evidence);
    qp->packets_per_second = 1e9 * packets_in(rise->bytes, evidence) / rise->time_ns;

    /* The wait after an RNR NAK is the peer's setting, which is likely to be ours if the QP ever waited so long. */
    if (qp->min_rnr_timer < LH_RNR_TIMER_CODES &&
        (double)lh_rnr_timer_ns(lh_to_u32(qp->min_rnr_timer)) <= qp->longest_wait_ns)
        evidence->rnr_wait_ns = (double)lh_rnr_timer_ns(lh_to_u32(qp->min_rnr_timer));

    /* Completions come in bursts, and the stretch may begin and end anywhere in one. */
    double error = fmin(stretch.ripple_ns, history->shortest_ns) / rise->time_ns;
    seen->goodput_bps = lh_range_around(evidence->goodput_bps, fmin(fmax(error, TIMING_ERROR), 1));
    double burst_bps = (1 - TIMING_ERROR) * 8e9 * rise->burst_bytes / rise->burst_ns;
    seen->rtt_ns = rtt_of(record, evidence, fmax(burst_bps, evidence->goodput_bps));
    seen->time_share[LH_LIMIT_SENDER] = sender_share(history, rise);
    /* What was acknowledged within two round trips of a start from idle was all in flight at once. */
    if (history->flight_ns < 2 * seen->rtt_ns.low)
        seen->in_flight_packets.low = fmax(history->flight_bytes / lh_unless_zero(evidence->path.mtu), 0);
    seen->in_flight_messages.high = fmax(history->most_outstanding, 1);
    if (evidence->unreliable)
        seen->stops = LH_STOPS_NEVER;
    else if (lh_known(burst_bps))
        seen->link_bps.low = burst_bps / efficiency(evidence);
    if (quickest_fits_a_window(record, evidence) && history->totals.time_ns < LEAST_ROUND_TRIPS * history->shortest_ns)
        seen->obstacle = "The program sent for too few round trips to reach a steady rate.";
}

static void read_silence(const struct lh_qp_record *record, struct lh_watched_qp *qp)
{
    struct lh_observation *seen = &qp->observation;
    qp->longest_wait_ns = (double)qp->end_ns - (double)qp->start_ns;
    if (lh_counts_signalled(lh_total_of(&record->posted.counts)) == 0)
        seen->obstacle = "The program asked for no completion, so nothing shows when its requests ended.";
    else if (qp->error == LH_STATUS_RETRY_EXCEEDED)
        seen->unanswered = true;
    else if (qp->error == LH_STATUS_RNR_RETRY_EXCEEDED)
        seen->time_share[LH_LIMIT_RECEIVER_NOT_READY] = lh_range_exactly(1);
    else
        seen->obstacle = "No request completed.";
}

struct lh_watched_qp lh_record_reader_qp(const struct lh_record_reader *reader, const struct lh_qp_record *record,
                                         int64_t now_ns)
{
    struct lh_qp_settings settings = record->settings;
    struct lh_watched_qp qp = lh_watched_qp_blank();
    qp.observation.evidence.workload.op = main_op(record);
    read_identity(&settings, &qp);
    read_settings(&settings, &qp);
    qp.error = record->completed.error;
    qp.payload_bytes = (double)record->completed.bytes;
    qp.received_bytes = (double)record->received.bytes;
    qp.fewest_receives_left = record->received.fewest_left < 0 ? LH_UNKNOWN : (double)record->received.fewest_left;
    if (record->posted.first_ns <= 0 || record->posted.first_ns > now_ns) {
        lh_boosted_read(&record->boost, &qp);
        return qp;
    }
    qp.start_ns = record->posted.first_ns;
    qp.end_ns = now_ns;
    if (reader->history && reader->history->checkpoint_count > 0)
        read_history(reader->history, record, &qp);
    else
        read_silence(record, &qp);
    qp.end_ns = LH_MIN(LH_MAX(qp.end_ns, qp.start_ns), now_ns);
    lh_boosted_read(&record->boost, &qp);
    return qp;
}
