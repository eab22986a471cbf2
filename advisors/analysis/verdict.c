#include "advisors/analysis/verdict.h"

#include "advisors/analysis/inquiry.h"
#include "capture/inference/pace.h"
#include "core/base/numbers.h"

#define LINK_LEAST_BPS 100e3

static struct lh_verdict unknown(uint32_t candidates, const char *doubt)
{
    return (struct lh_verdict){.limit = LH_LIMIT_UNKNOWN, .candidates = candidates, .doubt = doubt};
}

static bool is_recovery(unsigned cause)
{
    return cause == LH_LIMIT_LOSS || cause == LH_LIMIT_REORDERING || cause == LH_LIMIT_RECEIVER_NOT_READY;
}

/* Whether the wire carries all that it can between pauses, and these take much of the time. */
static bool is_full_between_pauses(const struct lh_inquiry *inquiry)
{
    return inquiry->paused >= 1 - LH_NEAR && fabs(inquiry->wire_use / (1 - inquiry->paused) - 1) < 1 - LH_NEAR;
}

/* Recovery wins from a lower share on: while it lasts, no other setting gives what it should. */
static unsigned main_cause(const struct lh_inquiry *inquiry)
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
    return recovering >= LH_CONTENDS ? recovery : most;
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

static struct lh_verdict name(const struct lh_inquiry *inquiry, enum lh_limit limit)
{
    bool often = inquiry->tally->most_waits[limit] >= 3 * waits_needed(limit);
    bool timed = inquiry->evidence->path.rtt_ns > 0 || limit == LH_LIMIT_LINK;
    struct lh_verdict verdict = {.limit = limit, .candidates = lh_inquiry_limits_of(inquiry, limit)};
    if (inquiry->shares[limit] >= LH_LEADS)
        verdict.confidence =
            inquiry->shares[limit] >= LH_DOMINATES && often && timed ? LH_CONFIDENCE_HIGH : LH_CONFIDENCE_MEDIUM;
    return verdict;
}

static struct lh_verdict doubted(struct lh_verdict verdict, const char *doubt)
{
    verdict.confidence = LH_MIN(verdict.confidence, LH_CONFIDENCE_MEDIUM);
    verdict.doubt = doubt;
    return verdict;
}

static struct lh_verdict judge_link(const struct lh_inquiry *inquiry)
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
    if (!rtt_ns && inquiry->reads) {
        verdict.candidates |= inquiry->caps;
        verdict = doubted(verdict, "Without a round trip, nothing shows whether READs wait for their data.");
    }
    if (tally->queued > tally->weight / 2)
        return verdict;
    if (inquiry->small_messages)
        return unknown(
            lh_limit_bit(LH_LIMIT_LINK) | lh_limit_bit(LH_LIMIT_SENDER),
            "Small messages come evenly and no queue shows, as on a full link or from a sender that is busy.");
    /* Gaps that are each too short to count may add up. Far below the peak, a slower hop may lie ahead. */
    double of_peak = inquiry->link_bps / tally->peak_rate_bps;
    if (of_peak < LH_FULL && (of_peak > 2.0 / 3 || tally->tap == LH_TAP_RECEIVER))
        verdict.candidates |= inquiry->caps;
    return doubted(verdict, "The packets never stop, but no queue shows and the rate is not that of a common link. A "
                            "rate limiter, a slow bus or a busy host before the tap would look the same.");
}

static struct lh_verdict judge_rhythm(const struct lh_inquiry *inquiry)
{
    const char *doubt = inquiry->tally->at_requester
                            ? "The sender goes on whenever so many messages have completed, as with perftest's "
                              "--cq-mod. An application that posts on a timer could look the same."
                            : "This far from the sender, an application that posts on a timer looks the same as a full "
                              "queue. A capture at the sender tells them apart.";
    struct lh_verdict verdict = unknown(lh_inquiry_limits_of(inquiry, LH_CAUSE_QUEUE_OR_SENDER), doubt);
    if (inquiry->evidence->in_flight.messages > 1 || inquiry->tally->tap == LH_TAP_PATH)
        verdict.limit = inquiry->queue;
    return verdict;
}

/* Away from the sender, a wait that the method cannot explain is the application's only if no ACK can have ended it.
 * So too among READs that overlap: a window lets one go in the middle of another's data, at no steady count. */
static struct lh_verdict judge_sender(const struct lh_inquiry *inquiry)
{
    const struct lh_tally *tally = inquiry->tally;
    bool reads_overlap = inquiry->reads && inquiry->evidence->in_flight.messages != 1;
    bool much_unexplained = inquiry->shares[LH_LIMIT_UNKNOWN] >= LH_WORTH_NAMING;
    if (tally->at_requester && !reads_overlap && !much_unexplained)
        return name(inquiry, LH_LIMIT_SENDER);
    struct lh_verdict verdict =
        unknown(lh_inquiry_limits_of(inquiry, LH_CAUSE_QUEUE_OR_SENDER),
                tally->at_requester ? "The sender stops with data outstanding, at no steady ceiling."
                                    : "The sender stops between messages. A capture at the sender shows why.");
    verdict.limit = tally->unprompted ? LH_LIMIT_SENDER : LH_LIMIT_UNKNOWN;
    return verdict;
}

static struct lh_verdict judge_read_depth(const struct lh_inquiry *inquiry)
{
    struct lh_verdict verdict = name(inquiry, LH_LIMIT_READ_DEPTH);
    if (verdict.candidates == lh_limit_bit(LH_LIMIT_READ_DEPTH))
        return verdict;
    return doubted(verdict, "An application that posts no more READs than this looks the same. Only the handshake of "
                            "rdma_cm shows the read depth that was agreed.");
}

static struct lh_verdict judge_shares(const struct lh_inquiry *inquiry)
{
    unsigned cause = main_cause(inquiry);
    if (is_recovery(cause) && inquiry->wire_full) /* the other QPs take up what one leaves */
        return judge_link(inquiry);
    /* Paused READ data looks like a queue, and so do the answers that a pause holds up. */
    if (cause != LH_LIMIT_PAUSE && is_full_between_pauses(inquiry))
        return name(inquiry, LH_LIMIT_PAUSE);
    if (cause == LH_LIMIT_UNKNOWN || inquiry->tally->most_waits[cause] < waits_needed(cause))
        return unknown(0, NULL);
    if (inquiry->shares[cause] < LH_DECIDES && !is_recovery(cause))
        return unknown(lh_inquiry_limits_above(inquiry, LH_WORTH_NAMING), "No one cause holds the sender for long.");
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
        return unknown(lh_inquiry_limits_of(inquiry, cause),
                       "The sender always stops between two messages, as it would for either.");
    default:
        return name(inquiry, (enum lh_limit)cause);
    }
}

static struct lh_verdict with_rivals(const struct lh_inquiry *inquiry, struct lh_verdict verdict)
{
    uint32_t rivals = verdict.candidates ? lh_inquiry_rivals(inquiry, &verdict) : 0;
    /* The application is blamed only for want of another cause, so that claim gives way. */
    bool weak = verdict.limit == LH_LIMIT_SENDER ||
                (verdict.candidates & lh_limit_bit(LH_LIMIT_SENDER) && inquiry->tally->crowded);
    if (rivals && weak)
        return unknown(verdict.candidates | rivals, verdict.doubt);
    verdict.candidates |= rivals;
    return rivals ? doubted(verdict, verdict.doubt) : verdict;
}

/* A window that would stop the sender where a send queue does is a candidate, but not one that NICs are known to have.
 */
static bool has_likely_alternative(const struct lh_verdict *verdict)
{
    uint32_t unlikely = verdict->limit == LH_LIMIT_SEND_QUEUE ? lh_limit_bit(LH_LIMIT_NIC_WINDOW) : 0;
    return verdict->candidates & ~lh_limit_bit(verdict->limit) & ~unlikely;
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

    struct lh_inquiry inquiry = lh_inquiry_of(tally, evidence, notes);
    struct lh_verdict verdict = judge_shares(&inquiry);
    if (verdict.limit != LH_LIMIT_UNREACHABLE)
        verdict = with_rivals(&inquiry, verdict);
    if (lh_is_power_of_two(verdict.candidates)) /* one is no choice */
        verdict.candidates = 0;
    return has_likely_alternative(&verdict) ? doubted(verdict, verdict.doubt) : verdict;
}
