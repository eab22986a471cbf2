#include "advisors/analysis/verdict.h"

#include "capture/inference/pace.h"
#include "core/wire/overhead.h"
#include "core/wire/usual.h"

/* Shares of the time. */
#define DOMINATES 0.8
#define LEADS 0.55
#define DECIDES 0.4
#define CONTENDS 0.3
#define WORTH_NAMING 0.2

/* A rate this near what a ceiling or the wire allows may be set by it, whatever the waits seem to say. */
#define NEAR 0.88

#define LINK_LEAST_BPS 100e3

#define LINK lh_limit_bit(LH_LIMIT_LINK)
#define SENDER lh_limit_bit(LH_LIMIT_SENDER)

struct inquiry {
    const struct lh_tally *tally;
    const struct lh_evidence *evidence;
    double link_bps;               /* what the route carried while no flow waited; or unknown */
    double paused;                 /* the fraction of the time that pause frames held; or unknown */
    double shares[LH_CAUSE_COUNT]; /* of the time, by what held the sender */
};

static struct lh_verdict unknown(uint32_t candidates, const char *doubt)
{
    return (struct lh_verdict){.limit = LH_LIMIT_UNKNOWN, .candidates = candidates, .doubt = doubt};
}

static bool is_recovery(unsigned cause)
{
    return cause == LH_LIMIT_LOSS || cause == LH_LIMIT_REORDERING || cause == LH_LIMIT_RECEIVER_NOT_READY;
}

static bool reads(const struct lh_evidence *evidence)
{
    return evidence->workload.op == LH_OP_READ;
}

static enum lh_limit queue_of(const struct lh_evidence *evidence)
{
    return reads(evidence) ? LH_LIMIT_READ_DEPTH : LH_LIMIT_SEND_QUEUE;
}

/* With a packet or two to a message, no burst shows what the wire can carry. */
static bool has_small_messages(const struct lh_evidence *evidence)
{
    return evidence->workload.size_bytes <= 2 * (uint64_t)(evidence->path.mtu ? evidence->path.mtu : LH_MTU_MAX);
}

/* A ceiling that falls between messages fits every cap that could have that value. */
static uint32_t caps_that_fit(const struct lh_evidence *evidence)
{
    enum { WINDOW_LEAST_PACKETS = 16 };
    uint32_t caps = lh_limit_bit(queue_of(evidence));
    if (reads(evidence) && evidence->workload.read_depth == evidence->in_flight.messages)
        return caps;
    bool cuts_messages = evidence->in_flight.bytes < (double)evidence->workload.size_bytes;
    if (cuts_messages || !(evidence->in_flight.packets < WINDOW_LEAST_PACKETS))
        caps |= lh_limit_bit(evidence->nic == LH_NIC_IWARP ? LH_LIMIT_TCP_WINDOW : LH_LIMIT_NIC_WINDOW);
    return caps | lh_limit_bit(LH_LIMIT_SEND_QUEUE);
}

/* The limits that would show as this cause. */
static uint32_t limits_of(unsigned cause, const struct lh_evidence *evidence)
{
    if (cause == LH_CAUSE_WINDOW_OR_QUEUE)
        return caps_that_fit(evidence) | lh_limit_bit(LH_LIMIT_NIC_WINDOW);
    if (cause == LH_CAUSE_QUEUE_OR_SENDER)
        return caps_that_fit(evidence) | SENDER;
    if (cause == LH_LIMIT_SEND_QUEUE || cause == LH_LIMIT_READ_DEPTH)
        return caps_that_fit(evidence) | lh_limit_bit((enum lh_limit)cause);
    if (cause == LH_LIMIT_LOSS && reads(evidence)) /* no NAK tells of READ data that came late */
        return lh_limit_bit(LH_LIMIT_LOSS) | lh_limit_bit(LH_LIMIT_REORDERING);
    return cause == LH_LIMIT_UNKNOWN || cause >= LH_LIMIT_COUNT ? 0 : lh_limit_bit((enum lh_limit)cause);
}

/* The limits that would explain `least` of the time, under whichever causes it was counted. */
static uint32_t limits_above(const struct inquiry *inquiry, double least)
{
    double explained[LH_LIMIT_COUNT] = {0};
    uint32_t above = 0;
    for (unsigned cause = 0; cause < LH_CAUSE_COUNT; cause++) {
        uint32_t limits = inquiry->shares[cause] > 0 ? limits_of(cause, inquiry->evidence) : 0;
        for (enum lh_limit limit = 0; limits >> limit; limit++) {
            explained[limit] += limits & lh_limit_bit(limit) ? inquiry->shares[cause] : 0;
            above |= explained[limit] >= least ? lh_limit_bit(limit) : 0;
        }
    }
    return above;
}

/* The goodput, over what the wire could carry at the rate of the bursts; or unknown. */
static double use_of_wire(const struct inquiry *inquiry)
{
    const struct lh_evidence *evidence = inquiry->evidence;
    struct lh_path path = evidence->path;
    path.rate_bps = inquiry->tally->peak_rate_bps;
    path.mtu = path.mtu ? path.mtu : LH_MTU_MAX;
    return evidence->goodput_bps / lh_line_goodput_bps(&path, evidence->workload.op, evidence->workload.size_bytes);
}

/* Whether the goodput alone shows that nothing is left to gain. */
static bool is_wire_full(const struct inquiry *inquiry)
{
    return use_of_wire(inquiry) >= LH_FULL && !has_small_messages(inquiry->evidence);
}

/* Whether the wire carries all that it can between pauses, and these take much of the time. */
static bool is_full_between_pauses(const struct inquiry *inquiry)
{
    return inquiry->paused >= 1 - NEAR && fabs(use_of_wire(inquiry) / (1 - inquiry->paused) - 1) < 1 - NEAR;
}

/* The goodput, over what the ceiling allows in each round trip; or unknown. */
static double use_of_ceiling(const struct lh_evidence *evidence)
{
    double allowed_bytes = evidence->in_flight.bytes * evidence->workload.qps;
    return evidence->goodput_bps * lh_unless_zero((double)evidence->path.rtt_ns) / (8e9 * allowed_bytes);
}

/* Recovery wins from a lower share on: while it lasts, no other setting gives what it should. */
static unsigned main_cause(const struct inquiry *inquiry)
{
    const double *shares = inquiry->shares;
    unsigned most = LH_LIMIT_UNKNOWN, recovery = LH_LIMIT_LOSS;
    double recovering = 0;
    for (unsigned cause = 0; cause < LH_CAUSE_COUNT; cause++) {
        most = shares[cause] > shares[most] ? cause : most;
        if (is_recovery(cause)) {
            recovering += shares[cause];
            recovery = shares[cause] > shares[recovery] ? cause : recovery;
        }
    }
    return recovering >= CONTENDS ? recovery : most;
}

/* Too few of these, and the share may be chance. */
static uint32_t waits_needed(unsigned cause)
{
    if (cause == LH_LIMIT_LINK || cause == LH_LIMIT_CONGESTION)
        return 0;
    if (is_recovery(cause) || cause == LH_LIMIT_UNREACHABLE)
        return 1;
    return cause == LH_LIMIT_SENDER || cause == LH_CAUSE_QUEUE_OR_SENDER ? 3 : 2;
}

static struct lh_verdict name(const struct inquiry *inquiry, enum lh_limit limit)
{
    bool often = inquiry->tally->most_waits[limit] >= 3 * waits_needed(limit);
    bool timed = inquiry->evidence->path.rtt_ns > 0 || limit == LH_LIMIT_LINK;
    struct lh_verdict verdict = {.limit = limit, .candidates = limits_of(limit, inquiry->evidence)};
    if (inquiry->shares[limit] >= LEADS)
        verdict.confidence =
            inquiry->shares[limit] >= DOMINATES && often && timed ? LH_CONFIDENCE_HIGH : LH_CONFIDENCE_MEDIUM;
    return verdict;
}

static struct lh_verdict doubted(struct lh_verdict verdict, const char *doubt)
{
    verdict.confidence = LH_MIN(verdict.confidence, LH_CONFIDENCE_MEDIUM);
    verdict.doubt = doubt;
    return verdict;
}

static struct lh_verdict judge_link(const struct inquiry *inquiry)
{
    enum { PACKETS_LEAST = 100, PACKETS_LEAST_UNTIMED = 1000, ROUND_TRIPS_LEAST = 3 };
    const struct lh_tally *tally = inquiry->tally;
    const struct lh_evidence *evidence = inquiry->evidence;
    int64_t rtt_ns = evidence->path.rtt_ns;
    if (lh_flow_data_route(tally->busiest)->packets < (rtt_ns ? PACKETS_LEAST : PACKETS_LEAST_UNTIMED) ||
        (tally->last_ns - tally->first_ns) / ROUND_TRIPS_LEAST < rtt_ns)
        return unknown(0, "The sender did not stop, but the capture may hold no more than its first burst.");
    if (inquiry->link_bps < LINK_LEAST_BPS || evidence->goodput_bps > LH_RATE_MAX_BPS)
        return unknown(0, "The packets come evenly, but no link that carries RDMA has such a rate.");

    struct lh_verdict verdict = name(inquiry, LH_LIMIT_LINK);
    if (lh_is_link_rate(inquiry->link_bps))
        return verdict;
    if (!rtt_ns && reads(evidence)) {
        verdict.candidates |= caps_that_fit(evidence);
        verdict = doubted(verdict, "Without a round trip, nothing shows whether READs wait for their data.");
    }
    if (tally->queued > tally->weight / 2)
        return verdict;
    if (has_small_messages(evidence))
        return unknown(
            LINK | SENDER,
            "Small messages come evenly and no queue shows, as on a full link or from a sender that is busy.");
    /* Gaps that are each too short to count may add up. Far below the peak, the tap is rather on a faster hop. */
    double of_peak = inquiry->link_bps / tally->peak_rate_bps;
    if (of_peak > 2.0 / 3 && of_peak < LH_FULL)
        verdict.candidates |= caps_that_fit(evidence);
    return doubted(verdict, "The packets never stop, but no queue shows and the rate is not that of a common link. A "
                            "rate limiter, a slow bus or a busy host before the tap would look the same.");
}

static struct lh_verdict judge_rhythm(const struct inquiry *inquiry)
{
    struct lh_verdict verdict = unknown(limits_of(LH_CAUSE_QUEUE_OR_SENDER, inquiry->evidence),
                                        "This far from the sender, an application that posts on a timer looks the same "
                                        "as a full queue. A capture at the sender tells them apart.");
    if (inquiry->evidence->in_flight.messages > 1 || inquiry->tally->tap == LH_TAP_PATH)
        verdict.limit = queue_of(inquiry->evidence);
    return verdict;
}

/* Away from the sender, a wait that the method cannot explain is the application's only if no ACK can have ended it.
 * So too among READs that overlap: a window lets one go in the middle of another's data, at no steady count. */
static struct lh_verdict judge_sender(const struct inquiry *inquiry)
{
    const struct lh_tally *tally = inquiry->tally;
    bool reads_overlap = reads(inquiry->evidence) && inquiry->evidence->in_flight.messages != 1;
    bool much_unexplained = inquiry->shares[LH_LIMIT_UNKNOWN] >= WORTH_NAMING;
    if (tally->at_requester && !reads_overlap && !much_unexplained)
        return name(inquiry, LH_LIMIT_SENDER);
    struct lh_verdict verdict =
        unknown(limits_of(LH_CAUSE_QUEUE_OR_SENDER, inquiry->evidence),
                tally->at_requester ? "The sender stops with data outstanding, at no steady ceiling."
                                    : "The sender stops between messages. A capture at the sender shows why.");
    verdict.limit = tally->unprompted ? LH_LIMIT_SENDER : LH_LIMIT_UNKNOWN;
    return verdict;
}

static struct lh_verdict judge_read_depth(const struct inquiry *inquiry)
{
    struct lh_verdict verdict = name(inquiry, LH_LIMIT_READ_DEPTH);
    if (verdict.candidates == lh_limit_bit(LH_LIMIT_READ_DEPTH))
        return verdict;
    return doubted(verdict, "An application that posts no more READs than this looks the same. Only the handshake of "
                            "rdma_cm shows the read depth that was agreed.");
}

static struct lh_verdict judge_shares(const struct inquiry *inquiry)
{
    unsigned cause = main_cause(inquiry);
    if (is_recovery(cause) && is_wire_full(inquiry)) /* the other QPs take up what one leaves */
        return judge_link(inquiry);
    /* Paused READ data looks like a queue, and so do the answers that a pause holds up. */
    if (cause != LH_LIMIT_PAUSE && is_full_between_pauses(inquiry))
        return name(inquiry, LH_LIMIT_PAUSE);
    if (cause == LH_LIMIT_UNKNOWN || inquiry->tally->most_waits[cause] < waits_needed(cause))
        return unknown(0, NULL);
    if (inquiry->shares[cause] < DECIDES && !is_recovery(cause))
        return unknown(limits_above(inquiry, WORTH_NAMING), "No one cause holds the sender for long.");
    switch (cause) {
    case LH_LIMIT_LINK:
        return judge_link(inquiry);
    case LH_LIMIT_SENDER:
        return judge_sender(inquiry);
    case LH_LIMIT_READ_DEPTH:
        return judge_read_depth(inquiry);
    case LH_CAUSE_QUEUE_OR_SENDER:
        return judge_rhythm(inquiry);
    case LH_CAUSE_WINDOW_OR_QUEUE:
        return unknown(limits_of(cause, inquiry->evidence),
                       "The sender always stops between two messages, as it would for either.");
    default:
        return name(inquiry, (enum lh_limit)cause);
    }
}

/* Whether the link may be full, though the flows seem to wait for `limit`. */
static bool may_be_link(const struct inquiry *inquiry, enum lh_limit limit)
{
    const struct lh_tally *tally = inquiry->tally;
    const struct lh_evidence *evidence = inquiry->evidence;
    if (use_of_wire(inquiry) > NEAR)
        return true;
    /* QPs of one message each queue behind one another, and no ACK of their own shows the bottleneck's pace. */
    if (tally->bulk_flows > 1 && evidence->in_flight.messages == 1 &&
        evidence->loaded_rtt_ns > 1.15 * (double)evidence->path.rtt_ns && evidence->events.resent_packets == 0)
        return true;
    /* Where READ data sets out, a queue ahead of it only makes the requests come later. The first stop tells, unless
     * there is none to be found or resends confuse it. */
    bool opening_tells = limit != LH_LIMIT_UNKNOWN && evidence->events.resent_packets == 0;
    if (reads(evidence) && tally->tap == LH_TAP_SENDER && !evidence->path.rtt_ns && !opening_tells)
        return true;
    /* A turn behind other QPs looks like a wait, and so does a packet's own time if no burst shows the rate. */
    bool untimed = tally->peak_rate_bps == 0;
    bool takes_turns = tally->bulk_flows > 1 && (has_small_messages(evidence) || tally->crowded);
    if (!tally->at_requester)
        return takes_turns || (untimed && (tally->bulk_flows > 1 || !(evidence->in_flight.packets > 2)));
    return takes_turns && (evidence->events.cnps > 0 || (limit == LH_LIMIT_SENDER && (tally->crowded || untimed)));
}

/* Whether a cap on what is in flight may set the rate, though the flows seem to wait for `limit`. */
static bool may_be_capped(const struct inquiry *inquiry, enum lh_limit limit)
{
    const struct lh_evidence *evidence = inquiry->evidence;
    if (limit == LH_LIMIT_SENDER)
        return lh_is_usual_window(lh_to_u32(evidence->in_flight.packets));
    if (limit != LH_LIMIT_PAUSE && limit != LH_LIMIT_CONGESTION)
        return false;
    /* Holding back a sender that would have waited for an ACK anyway costs nothing. */
    if (evidence->path.rtt_ns)
        return inquiry->tally->met_ceiling && use_of_ceiling(evidence) > NEAR;
    if (limit == LH_LIMIT_CONGESTION) /* its time is what would otherwise be the link's */
        return use_of_wire(inquiry) > 0.75;
    return use_of_wire(inquiry) < NEAR * (1 - inquiry->paused); /* it also idles when it may send */
}

/* Repeated signals to hold back. A sender that heeds them delays its answers as well, which can pass for any ceiling.
 */
static uint32_t limits_signalled(const struct lh_events *events, enum lh_limit limit)
{
    enum { SIGNALS_LEAST = 3 };
    uint32_t limits = 0;
    if (events->pause_frames >= SIGNALS_LEAST)
        limits |= lh_limit_bit(LH_LIMIT_PAUSE);
    if (events->cnps >= SIGNALS_LEAST)
        limits |= lh_limit_bit(LH_LIMIT_CONGESTION);
    if (events->rnr_naks >= (limit == LH_LIMIT_LOSS ? 1 : SIGNALS_LEAST))
        limits |= lh_limit_bit(LH_LIMIT_RECEIVER_NOT_READY);
    if (limit == LH_LIMIT_LOSS && events->reorderings > 0)
        limits |= lh_limit_bit(LH_LIMIT_REORDERING);
    return limits;
}

/* All else that fits. A recovery counts from a small share on, since the flows that it holds longest weigh least. */
static uint32_t rivals_of(const struct inquiry *inquiry, const struct lh_verdict *verdict)
{
    const uint32_t recoveries =
        lh_limit_bit(LH_LIMIT_LOSS) | lh_limit_bit(LH_LIMIT_REORDERING) | lh_limit_bit(LH_LIMIT_RECEIVER_NOT_READY);
    uint32_t rivals = limits_above(inquiry, verdict->confidence == LH_CONFIDENCE_LOW ? WORTH_NAMING : CONTENDS);
    if (!is_wire_full(inquiry))
        rivals |= limits_above(inquiry, CONTENDS / 2) & recoveries;
    rivals |= limits_signalled(&inquiry->evidence->events, verdict->limit);
    rivals |= may_be_link(inquiry, verdict->limit) ? LINK : 0;
    rivals |= may_be_capped(inquiry, verdict->limit) ? caps_that_fit(inquiry->evidence) : 0;
    return rivals & ~verdict->candidates;
}

static struct lh_verdict with_rivals(const struct inquiry *inquiry, struct lh_verdict verdict)
{
    uint32_t rivals = verdict.candidates ? rivals_of(inquiry, &verdict) : 0;
    /* The application is blamed only for want of another cause, so that claim gives way. */
    bool weak = verdict.limit == LH_LIMIT_SENDER || (verdict.candidates & SENDER && inquiry->tally->crowded);
    if (rivals && weak)
        return unknown(verdict.candidates | rivals, verdict.doubt);
    verdict.candidates |= rivals;
    return rivals ? doubted(verdict, verdict.doubt) : verdict;
}

/* A switch either lifts each pause with another frame, or asks for just as long as it needs. */
static double paused_fraction(const struct lh_tally *tally, const struct lh_notes *notes)
{
    uint64_t quanta = LH_MAX(notes->pause_quanta[0], notes->pause_quanta[1]);
    double asked_ns = 1e9 * LH_PAUSE_QUANTUM_BITS * (double)quanta / tally->peak_rate_bps;
    double fraction =
        (notes->paused_ns ? (double)notes->paused_ns : asked_ns) / (double)(tally->last_ns - tally->first_ns);
    return fraction > 0 && fraction < 1 ? fraction : LH_UNKNOWN;
}

struct lh_verdict lh_verdict_of(const struct lh_tally *tally, const struct lh_evidence *evidence,
                                const struct lh_notes *notes)
{
    const struct lh_route *route = tally->busiest->route;
    if (!lh_flow_is_reliable(tally->busiest))
        return unknown(0, "Only RC, XRC and iWARP show what is in flight; UC, UD and DC are counted and not judged.");
    if (tally->unreachable_bytes > tally->weight + tally->unanswered_bytes) {
        bool both_ways = route->too_big || route->reverse->packets || route->heard;
        return (struct lh_verdict){.limit = LH_LIMIT_UNREACHABLE,
                                   .confidence = both_ways ? LH_CONFIDENCE_HIGH : LH_CONFIDENCE_MEDIUM};
    }
    if (tally->unanswered_bytes >= tally->weight)
        return unknown(0, "Without the answers, nothing shows what was in flight.");

    struct inquiry inquiry = {
        .tally = tally,
        .evidence = evidence,
        .link_bps = lh_samples_quantile(&tally->link_bps, 0.5),
        .paused = paused_fraction(tally, notes),
    };
    for (size_t cause = 0; cause < LH_CAUSE_COUNT; cause++)
        inquiry.shares[cause] = tally->held[cause] / tally->weight;
    struct lh_verdict verdict = judge_shares(&inquiry);
    if (verdict.limit != LH_LIMIT_UNREACHABLE)
        verdict = with_rivals(&inquiry, verdict);
    if (lh_is_power_of_two(verdict.candidates)) /* one is no choice */
        verdict.candidates = 0;
    return verdict;
}
