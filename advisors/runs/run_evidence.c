#include "advisors/runs/run_evidence.h"

#include "advisors/doctor/quick.h"

#include "core/base/numbers.h"
#include "core/engine/plan.h"
#include "core/wire/timers.h"

/* A thread that has work for more of the time than this may be what holds the rate. */
#define BUSY_FRACTION 0.9

double lh_run_counted(const struct lh_counters *rises, enum lh_counted counted)
{
    double sum = LH_UNKNOWN;
    for (size_t i = 0; i < rises->count; i++)
        if (lh_counter_meaning(rises->items[i].name)->counted == counted)
            sum = fmax(sum, 0) + (double)rises->items[i].value;
    return sum;
}

double lh_run_uc_loss(const struct lh_transfer *transfer)
{
    double loss = 1 - transfer->arrived_messages / lh_unless_zero(transfer->messages);
    return loss < 0 ? 0 : loss;
}

/* fmax() passes over what is unknown, so this is unknown only if both are. */
static double sum_of_known(double first, double second)
{
    return lh_known(first + second) ? first + second : fmax(first, second);
}

static double less(double count, double explained)
{
    return lh_known(count) ? fmax(count - fmax(explained, 0), 0) : count;
}

/*
 * The counters are the whole port's, and Soft-RoCE's timer also fires on a QP that is often idle, such as the spare
 * one, which then sends one packet twice. A timeout that held up the data made a QP wait for that long.
 */
static double real_timeouts(double timeouts, double duplicates, double longest_wait_ns,
                            const struct lh_evidence *evidence)
{
    if (longest_wait_ns + (double)evidence->path.rtt_ns < evidence->ack_timeout_ns)
        return lh_known(timeouts) ? 0 : timeouts;
    return evidence->nic == LH_NIC_SOFT_ROCE && duplicates <= timeouts ? timeouts - duplicates : timeouts;
}

static double sequence_naks(const struct lh_counters *own, const struct lh_counters *peer)
{
    return fmax(lh_run_counted(own, LH_COUNTED_SEQUENCE_NAK), lh_run_counted(peer, LH_COUNTED_PSN_GAP));
}

double lh_run_rnr_naks(const struct lh_counters *own, const struct lh_counters *peer)
{
    return fmax(lh_run_counted(own, LH_COUNTED_RNR_NAK), lh_run_counted(peer, LH_COUNTED_NO_RECEIVE));
}

double lh_run_timeouts(const struct lh_counters *own, const struct lh_counters *peer)
{
    double naks = sum_of_known(sequence_naks(own, peer), lh_run_rnr_naks(own, peer));
    return fmax(lh_run_counted(own, LH_COUNTED_ACK_TIMEOUT), less(lh_run_counted(own, LH_COUNTED_GO_BACK), naks));
}

/* Soft-RoCE counts only how often it went back. It ignores a NAK that comes between going back and the next ACK, and
 * the timeout that follows then looks like the answer to that NAK. */
static double most_timeouts(const struct lh_counters *own)
{
    double timeouts = lh_run_counted(own, LH_COUNTED_ACK_TIMEOUT);
    return lh_known(timeouts) ? timeouts : lh_run_counted(own, LH_COUNTED_GO_BACK);
}

/* Counters tell that the sender went back, and only together do they tell why. */
void lh_run_read_recoveries(const struct lh_counters *own, const struct lh_counters *peer, double longest_wait_ns,
                            struct lh_evidence *evidence)
{
    struct lh_events *events = &evidence->events;
    events->rnr_naks = lh_run_rnr_naks(own, peer);
    events->adaptive_resends = lh_run_counted(own, LH_COUNTED_ADAPTIVE_RESEND);

    /* What follows an RNR NAK is out of sequence too, and no sign of loss. */
    double gaps =
        sum_of_known(less(sequence_naks(own, peer), events->rnr_naks), lh_run_counted(own, LH_COUNTED_READ_GAP));
    double timeouts = lh_run_timeouts(own, peer);
    double duplicates = lh_run_counted(peer, LH_COUNTED_DUPLICATE);
    timeouts = real_timeouts(timeouts, duplicates, longest_wait_ns, evidence);

    /* A timer that fires for nothing makes the receiver see packets twice. */
    double queued_rtt_ns = gaps > 0 ? LH_UNKNOWN : evidence->loaded_rtt_ns; /* a lost ping waits for the timer too */
    bool timer_is_short = evidence->ack_timeout_ns < fmax((double)evidence->path.rtt_ns, queued_rtt_ns);
    bool adaptive_is_early = events->adaptive_resends > 0 && !(duplicates < events->adaptive_resends / 2);
    double timer_resends = sum_of_known(timeouts, events->adaptive_resends);
    if (lh_known(timer_resends))
        events->early_resends =
            fmax(timer_is_short ? timeouts : 0, 0) + (adaptive_is_early ? events->adaptive_resends : 0);
    double late_resends = less(timer_resends, events->early_resends);

    /* So does a packet that was only late: it is taken when it comes, and its copy is then a duplicate. */
    bool only_late = evidence->workload.op != LH_OP_READ && gaps > 0 && less(duplicates, most_timeouts(own)) > 0 &&
                     !(timer_resends > 0) && !(events->rnr_naks > 0);
    events->reorderings = only_late ? gaps : LH_UNKNOWN;
    events->losses = sum_of_known(only_late ? 0 : gaps, late_resends);
    events->timeouts = less(timeouts, events->early_resends);
}

static void read_counters(const struct lh_run_result *result, enum lh_end poster, struct lh_evidence *evidence)
{
    enum lh_end sink = lh_run_data_sink(&result->settings, poster);
    const struct lh_counters *at_sink = &result->counters[sink], *at_source = &result->counters[lh_other_end(sink)];
    struct lh_events *events = &evidence->events;
    lh_run_read_recoveries(&result->counters[poster], &result->counters[lh_other_end(poster)],
                           result->transfers[poster].longest_wait_ns, evidence);
    events->ecn_marks = lh_run_counted(at_sink, LH_COUNTED_ECN_MARK);
    events->cnps = lh_run_counted(at_source, LH_COUNTED_CNP_RECEIVED);
    events->pause_frames = lh_run_counted(at_source, LH_COUNTED_PAUSE);
    if (events->rnr_naks > 0)
        evidence->rnr_wait_ns = (double)lh_rnr_timer_ns(LH_RNR_TIMER);
    if (events->losses > 0 && events->data_packets > 0)
        evidence->path.loss = fmin(events->losses / events->data_packets, 1);
}

struct lh_evidence lh_run_evidence(const struct lh_session_facts *facts, const struct lh_run_result *result,
                                   enum lh_end poster)
{
    const struct lh_run_settings *settings = &result->settings;
    const struct lh_transfer *transfer = &result->transfers[poster];
    const struct lh_end_facts *own = &facts->ends[poster], *peer = &facts->ends[lh_other_end(poster)];

    struct lh_evidence evidence = lh_evidence_blank(LH_ORIGIN_RUN);
    evidence.nic = facts->needs_cm ? LH_NIC_IWARP : lh_doctor_nic(&own->host);
    evidence.device = facts->simulated ? NULL : own->port.device;
    evidence.ib_port = facts->simulated ? 0 : own->port.port;
    evidence.gid_index = facts->simulated || facts->needs_cm ? LH_UNKNOWN : own->port.gid_index;
    evidence.far_end_posts = poster == LH_END_SERVER;
    evidence.tos = facts->marking.tos;
    evidence.by_cm = settings->by_cm;
    evidence.path = (struct lh_path){.rtt_ns = facts->rtt_ns, .mtu = settings->mtu, .framing = own->port.framing};
    evidence.workload = settings->workload;
    evidence.port_rate_bps = fmin(lh_unless_zero(own->port.rate_bps), lh_unless_zero(peer->port.rate_bps));
    evidence.member_rate_bps = fmin(own->host.member_rate_bps, peer->host.member_rate_bps);
    evidence.pcie_goodput_bps = fmin(own->host.pcie_goodput_bps, peer->host.pcie_goodput_bps);
    evidence.rate_limit_bps = lh_unless_zero(settings->rate_limit_bps);
    evidence.goodput_bps = transfer->goodput_bps;
    evidence.loaded_rtt_ns = transfer->loaded_rtt_ns;
    if (!result->started)
        return evidence;

    evidence.events.data_packets =
        transfer->messages * (double)lh_message_packets(settings->workload.size_bytes, settings->mtu);
    if (!facts->needs_cm && evidence.nic != LH_NIC_IRDMA)
        evidence.ack_timeout_ns = (double)lh_ack_timeout_ns(settings->ack_timeout);
    if (!settings->uc)
        read_counters(result, poster, &evidence);
    return evidence;
}

uint32_t lh_run_lookalikes_of_loss(const struct lh_run_result *result, enum lh_end poster,
                                   const struct lh_observation *seen, bool stalled)
{
    const struct lh_counters *own = &result->counters[poster], *peer = &result->counters[lh_other_end(poster)];
    double duplicates = lh_run_counted(peer, LH_COUNTED_DUPLICATE);
    const struct lh_events *events = &seen->evidence.events;
    bool queue_stands = seen->loaded_rtt_ns.low > seen->rtt_ns.high; /* and so may overflow */
    bool timer_may_have_fired =
        most_timeouts(own) > 0 && result->transfers[poster].longest_wait_ns >= seen->evidence.ack_timeout_ns;
    enum lh_limit other = LH_LIMIT_UNKNOWN;
    if (events->rnr_naks > 0) /* which hide the sequence NAKs of a loss */
        other = stalled && sequence_naks(own, peer) > 0 ? LH_LIMIT_RECEIVER_NOT_READY : other;
    else if (events->adaptive_resends > 0)
        other = events->losses > 0 && duplicates > 0 ? LH_LIMIT_EARLY_RESEND : other;
    else if (events->reorderings > 0) /* a late packet leaves no duplicate if the sender has already gone back */
        other = duplicates < events->reorderings || queue_stands || timer_may_have_fired ? LH_LIMIT_REORDERING : other;
    else if (events->losses > fmax(events->timeouts, 0) && !(events->early_resends > 0)) /* a repeated READ is one */
        other = result->settings.workload.op == LH_OP_READ || less(duplicates, lh_run_timeouts(own, peer)) > 0
                    ? LH_LIMIT_REORDERING
                    : other;
    return other == LH_LIMIT_UNKNOWN ? 0 : lh_limit_bit(LH_LIMIT_LOSS) | lh_limit_bit(other);
}

/* A run that is too short for a margin can be off by a message for each QP that took turns, and amid loss by all of it.
 */
static double goodput_error(const struct lh_transfer *transfer, const struct lh_evidence *evidence)
{
    if (lh_known(transfer->margin_bps) || !transfer->steady)
        return transfer->margin_bps / transfer->goodput_bps;
    return evidence->events.losses > 0 ? 1 : (evidence->workload.qps - 1) / transfer->messages;
}

struct lh_observation lh_run_observation(const struct lh_session_facts *facts, const struct lh_run_result *result,
                                         enum lh_end poster)
{
    const struct lh_transfer *transfer = &result->transfers[poster];
    struct lh_evidence evidence = lh_run_evidence(facts, result, poster);
    struct lh_observation observation = lh_observation_of(&evidence, LH_METER_ERROR);
    double error = goodput_error(transfer, &evidence);
    if (error > LH_METER_ERROR)
        observation.goodput_bps = lh_range_around(transfer->goodput_bps, fmin(error, 1));
    observation.counted_ns = transfer->elapsed_ns;
    observation.longest_wait_ns = transfer->longest_wait_ns;
    /* QPs that lost a packet and then waited for most of the run have not yet counted their timeouts. */
    struct lh_events *events = &observation.evidence.events;
    double naks = events->losses - fmax(events->timeouts, 0);
    bool stalled = transfer->longest_wait_ns > transfer->elapsed_ns / 2;
    if (events->losses > 0 && stalled)
        events->timeouts = fmax(events->timeouts, fmin(events->losses, result->settings.workload.qps));
    observation.lookalikes =
        lh_run_lookalikes_of_loss(result, poster, &observation, stalled || observation.goodput_bps.low == 0);
    /* longhaul posts as soon as it may, unless its own thread never gets to wait. */
    observation.time_share[LH_LIMIT_SENDER] =
        transfer->busy_fraction > BUSY_FRACTION ? LH_RANGE_UNKNOWN : lh_range_exactly(0);
    if (result->settings.uc) {
        observation.stops = LH_STOPS_NEVER;
        observation.time_share[LH_LIMIT_LOSS] = (struct lh_range){0, lh_run_uc_loss(transfer)};
        observation.time_share[LH_LIMIT_SENDER] = (struct lh_range){0, transfer->busy_fraction > BUSY_FRACTION};
    }

    /* A queue that overflows can starve every QP and the pings too, but then NAKs come, and few messages. */
    bool starved = result->unreachable ? naks > transfer->messages : events->losses > 0 && !(transfer->goodput_bps > 0);
    observation.unanswered = result->unreachable && !starved;
    if (result->retries_exceeded || starved) { /* all of the time went to resends */
        bool too_soon = events->early_resends > fmax(events->losses, 0);
        observation.time_share[too_soon ? LH_LIMIT_EARLY_RESEND : LH_LIMIT_LOSS] = lh_range_exactly(1);
    } else if (!result->unreachable && !lh_known(transfer->goodput_bps)) {
        observation.obstacle = "No message completed.";
    } else if (!transfer->steady && events->timeouts > 0) {
        observation.goodput_bps.high = INFINITY; /* a QP that waits for its timer keeps the run from settling */
    } else if (!result->unreachable && !transfer->steady) {
        observation.obstacle =
            "The run ended before it reached a steady rate: it needs five round trips, and a few messages.";
    }
    return observation;
}

/* A tap at one end misses some of what counters see, so the capture only adds what they lack. */
void lh_run_add_capture(struct lh_observation *run, const struct lh_observation *captured)
{
    struct lh_evidence *own = &run->evidence;
    const struct lh_evidence *seen = &captured->evidence;
    own->events.resent_packets = seen->events.resent_packets;
    own->resend_after_ns = seen->resend_after_ns;
    own->resend_growth = seen->resend_growth;
    own->paused_priorities = seen->paused_priorities;
    if (!lh_known(own->events.losses)) {
        own->events.losses = seen->events.losses;
        own->events.reorderings = seen->events.reorderings;
        own->events.early_resends = seen->events.early_resends;
        run->lookalikes = captured->lookalikes;
    }
    own->events.rnr_naks = fmax(own->events.rnr_naks, seen->events.rnr_naks);
    own->events.ecn_marks = fmax(own->events.ecn_marks, seen->events.ecn_marks);
    own->events.cnps = fmax(own->events.cnps, seen->events.cnps);
    own->events.pause_frames = fmax(own->events.pause_frames, seen->events.pause_frames);
    own->path.ack_every = seen->path.ack_every;
    if (own->workload.op != LH_OP_READ) /* READs overshoot a window */
        run->in_flight_packets.low = captured->in_flight_packets.low;
    if (captured->stops == LH_STOPS_WITHIN_MESSAGES)
        run->stops = captured->stops;
}
