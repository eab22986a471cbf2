/* From the split of a flow's time to one limit, or to the admission that there is none to name. */
#include "advisors/analysis/tally.h"
#include "capture/inference/pace.h"
#include "core/wire/usual.h"

/* Shares of the time. */
#define DECIDES 0.4
#define CONTENDS 0.3
#define WORTH_NAMING 0.2

static struct lh_verdict unknown(uint32_t candidates, const char *doubt)
{
    return (struct lh_verdict){LH_LIMIT_UNKNOWN, __builtin_popcount(candidates) > 1 ? candidates : 0, LH_CONFIDENCE_LOW,
                               doubt};
}

static bool is_recovery(unsigned cause)
{
    return cause == LH_LIMIT_LOSS || cause == LH_LIMIT_REORDERING || cause == LH_LIMIT_RECEIVER_NOT_READY;
}

static enum lh_limit queue_of(const struct lh_evidence *evidence)
{
    return evidence->workload.op == LH_OP_READ ? LH_LIMIT_READ_DEPTH : LH_LIMIT_SEND_QUEUE;
}

/* A ceiling that falls between messages fits every cap that could have that value. */
static uint32_t caps_that_fit(const struct lh_evidence *evidence)
{
    enum { WINDOW_LEAST_PACKETS = 16 };
    uint32_t caps = lh_limit_bit(queue_of(evidence));
    if (evidence->workload.op == LH_OP_READ && evidence->workload.read_depth == evidence->in_flight.messages)
        return caps;
    bool over_tcp = evidence->nic == LH_NIC_IWARP;
    bool cuts_messages = evidence->in_flight.bytes < (double)evidence->workload.size_bytes;
    if (cuts_messages || !(evidence->in_flight.packets < WINDOW_LEAST_PACKETS))
        caps |= lh_limit_bit(over_tcp ? LH_LIMIT_TCP_WINDOW : LH_LIMIT_NIC_WINDOW);
    return caps | lh_limit_bit(LH_LIMIT_SEND_QUEUE);
}

static uint32_t limits_of(unsigned cause, const struct lh_evidence *evidence)
{
    if (cause == LH_CAUSE_WINDOW_OR_QUEUE)
        return caps_that_fit(evidence) | lh_limit_bit(LH_LIMIT_NIC_WINDOW);
    if (cause == LH_CAUSE_QUEUE_OR_SENDER)
        return caps_that_fit(evidence) | lh_limit_bit(LH_LIMIT_SENDER);
    if (cause == LH_LIMIT_SEND_QUEUE || cause == LH_LIMIT_READ_DEPTH)
        return caps_that_fit(evidence) | lh_limit_bit((enum lh_limit)cause);
    if (cause == LH_LIMIT_LOSS && evidence->workload.op == LH_OP_READ) /* no NAK tells of READ data that came late */
        return lh_limit_bit(LH_LIMIT_LOSS) | lh_limit_bit(LH_LIMIT_REORDERING);
    return cause == LH_LIMIT_UNKNOWN || cause >= LH_LIMIT_COUNT ? 0 : lh_limit_bit((enum lh_limit)cause);
}

static uint32_t limits_above(const double *shares, double least, const struct lh_evidence *evidence)
{
    uint32_t limits = 0;
    for (unsigned cause = 0; cause < LH_CAUSE_COUNT; cause++)
        limits |= shares[cause] >= least ? limits_of(cause, evidence) : 0;
    return limits;
}

/* Recovery wins from a lower share on: while it lasts, no other setting gives what it should. */
static unsigned main_cause(const double *shares)
{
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

/* With a packet or two to a message, no burst shows what the wire can carry. */
static bool has_small_messages(const struct lh_evidence *evidence)
{
    return evidence->workload.size_bytes <= 2 * (uint64_t)(evidence->path.mtu ? evidence->path.mtu : LH_MTU_MAX);
}

static struct lh_verdict judge_link(const struct lh_tally *tally, const struct lh_evidence *evidence, double link_bps,
                                    struct lh_verdict verdict)
{
    enum { PACKETS_LEAST = 100, PACKETS_LEAST_UNTIMED = 1000 };
    double rtt_ns = (double)evidence->path.rtt_ns;
    double packets = (double)lh_flow_data_route(tally->busiest)->packets;
    if (packets < (rtt_ns > 0 ? PACKETS_LEAST : PACKETS_LEAST_UNTIMED) ||
        (double)(tally->last_ns - tally->first_ns) < 3 * rtt_ns)
        return unknown(0, "The sender did not stop, but the capture may hold no more than its first burst.");
    /* Without a round trip, nothing shows whether READ requests wait for their data. */
    if (rtt_ns == 0 && evidence->workload.op == LH_OP_READ && !lh_is_link_rate(link_bps))
        verdict.candidates |= lh_limit_bit(LH_LIMIT_LINK) | caps_that_fit(evidence);
    if (tally->queued > tally->weight / 2 || lh_is_link_rate(link_bps))
        return verdict;
    if (has_small_messages(evidence))
        return unknown(
            lh_limit_bit(LH_LIMIT_LINK) | lh_limit_bit(LH_LIMIT_SENDER),
            "Small messages come evenly and no queue shows, as on a full link or from a sender that is busy.");
    verdict.confidence = LH_MIN(verdict.confidence, LH_CONFIDENCE_MEDIUM);
    verdict.doubt = "The packets never stop, but no queue shows and the rate is not that of a common link. A rate "
                    "limiter, a slow bus or a busy host before the tap would look the same.";
    return verdict;
}

static struct lh_verdict judge_rhythm(const struct lh_tally *tally, const struct lh_evidence *evidence)
{
    struct lh_verdict verdict = unknown(limits_of(LH_CAUSE_QUEUE_OR_SENDER, evidence),
                                        "This far from the sender, an application that posts on a timer looks the same "
                                        "as a full queue. A capture at the sender tells them apart.");
    if (evidence->in_flight.messages > 1 || tally->tap == LH_TAP_PATH)
        verdict.limit = queue_of(evidence);
    return verdict;
}

/* Away from the sender, a wait that the method cannot explain is the application's only if no ACK can have ended it. */
static struct lh_verdict judge_far_sender(const struct lh_tally *tally, const struct lh_evidence *evidence)
{
    struct lh_verdict verdict =
        unknown(limits_of(LH_CAUSE_QUEUE_OR_SENDER, evidence),
                tally->placed ? "Requests go out while others are outstanding, at no steady ceiling."
                              : "The sender stops between messages. A capture at the sender shows why.");
    verdict.limit = tally->unprompted ? LH_LIMIT_SENDER : LH_LIMIT_UNKNOWN;
    return verdict;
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

static struct lh_verdict judge_shares(const struct lh_tally *tally, const struct lh_evidence *evidence, double link_bps)
{
    if (!lh_flow_is_reliable(tally->busiest))
        return unknown(0, "Only RC, XRC and iWARP show what is in flight; UC, UD and DC are counted and not judged.");
    if (tally->unreachable_bytes > tally->weight + tally->unanswered_bytes) {
        bool proved =
            tally->busiest->route->too_big || tally->busiest->route->reverse->packets || tally->busiest->route->heard;
        return (struct lh_verdict){LH_LIMIT_UNREACHABLE, 0, proved ? LH_CONFIDENCE_HIGH : LH_CONFIDENCE_MEDIUM};
    }
    if (tally->unanswered_bytes >= tally->weight)
        return unknown(0, "Without the answers, nothing shows what was in flight.");

    double shares[LH_CAUSE_COUNT];
    for (size_t cause = 0; cause < LH_CAUSE_COUNT; cause++)
        shares[cause] = tally->held[cause] / tally->weight;
    unsigned cause = main_cause(shares);
    uint32_t waits = tally->most_waits[cause];
    if (cause == LH_LIMIT_UNKNOWN || waits < waits_needed(cause))
        return unknown(0, NULL);
    if (shares[cause] < DECIDES && !is_recovery(cause))
        return unknown(limits_above(shares, WORTH_NAMING, evidence), "No one cause holds the sender for long.");
    if (cause == LH_CAUSE_QUEUE_OR_SENDER)
        return judge_rhythm(tally, evidence);
    /* A window lets a READ go in the middle of another's data, at no steady count of messages. */
    bool reads_overlap = evidence->workload.op == LH_OP_READ && evidence->in_flight.messages != 1;
    if (cause == LH_LIMIT_SENDER && (!tally->placed || reads_overlap))
        return judge_far_sender(tally, evidence);
    if (cause == LH_CAUSE_WINDOW_OR_QUEUE)
        return unknown(limits_of(cause, evidence),
                       "The sender always stops between two messages, as it would for either.");

    struct lh_verdict verdict = {(enum lh_limit)cause,
                                 limits_above(shares, CONTENDS, evidence) | limits_of(cause, evidence)};
    if (verdict.candidates == lh_limit_bit(verdict.limit))
        verdict.candidates = 0;
    bool often = waits >= 3 * waits_needed(cause), timed = evidence->path.rtt_ns > 0 || cause == LH_LIMIT_LINK;
    verdict.confidence = (enum lh_confidence)((shares[cause] >= 0.55) + (shares[cause] >= 0.8 && often && timed));
    return cause == LH_LIMIT_LINK ? judge_link(tally, evidence, link_bps, verdict) : verdict;
}

/* What the whole route shows beside the waits: a wire that is all but full, or repeated signals to hold back. */
static uint32_t limits_in_sight(const struct lh_tally *tally, const struct lh_evidence *evidence, enum lh_limit limit)
{
    enum { SIGNALS_LEAST = 3 };
    double wire_bps = 8e9 * (double)lh_flow_data_route(tally->busiest)->carried_bytes /
                      (double)(tally->last_ns - tally->first_ns + 1);
    double useful = evidence->events.data_packets / (evidence->events.data_packets + evidence->events.resent_packets);
    uint32_t limits = wire_bps * useful > 0.88 * lh_unless_zero(tally->peak_rate_bps) ? lh_limit_bit(LH_LIMIT_LINK) : 0;
    /* A turn behind other QPs looks like a wait, and so does a packet's own time if no burst shows the rate. */
    bool untimed = tally->peak_rate_bps == 0;
    bool takes_turns = tally->bulk_flows > 1 && (has_small_messages(evidence) || tally->crowded);
    if (takes_turns &&
        (!tally->placed || evidence->events.cnps > 0 || (limit == LH_LIMIT_SENDER && (tally->crowded || untimed))))
        limits |= lh_limit_bit(LH_LIMIT_LINK);
    if (!tally->placed && untimed && (tally->bulk_flows > 1 || !(evidence->in_flight.packets > 2)))
        limits |= lh_limit_bit(LH_LIMIT_LINK);
    /* A sender that is held back delays its answers as well, which can pass for any ceiling. */
    if (evidence->events.pause_frames >= SIGNALS_LEAST)
        limits |= lh_limit_bit(LH_LIMIT_PAUSE);
    if (evidence->events.cnps >= SIGNALS_LEAST)
        limits |= lh_limit_bit(LH_LIMIT_CONGESTION);
    if (limit == LH_LIMIT_SENDER && lh_is_usual_window(lh_to_u32(evidence->in_flight.packets)))
        limits |= caps_that_fit(evidence);
    if (evidence->events.rnr_naks >= (limit == LH_LIMIT_LOSS ? 1 : SIGNALS_LEAST))
        limits |= lh_limit_bit(LH_LIMIT_RECEIVER_NOT_READY);
    if (limit == LH_LIMIT_LOSS && evidence->events.reorderings > 0)
        limits |= lh_limit_bit(LH_LIMIT_REORDERING);
    return limits;
}

struct lh_verdict lh_tally_judge(const struct lh_tally *tally, const struct lh_evidence *evidence, double link_bps)
{
    struct lh_verdict verdict = judge_shares(tally, evidence, link_bps);
    uint32_t named = verdict.candidates | limits_of(verdict.limit, evidence);
    uint32_t others =
        named && verdict.limit != LH_LIMIT_UNREACHABLE ? limits_in_sight(tally, evidence, verdict.limit) & ~named : 0;
    if (!others)
        return verdict;
    verdict.candidates = named | others;
    verdict.confidence = LH_MIN(verdict.confidence, LH_CONFIDENCE_MEDIUM);
    if (verdict.limit == LH_LIMIT_SENDER ||
        (named & lh_limit_bit(LH_LIMIT_SENDER) && tally->crowded)) /* a weak claim gives way */
        return unknown(verdict.candidates, verdict.doubt);
    return verdict;
}
