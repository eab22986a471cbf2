/* The limits that a verdict must keep among its candidates, though another explains more of the time. */
#include "advisors/analysis/inquiry.h"
#include "capture/inference/signs.h"
#include "core/wire/usual.h"

/* The goodput, over what the ceiling allows in each round trip; or unknown. */
static double use_of_ceiling(const struct lh_evidence *evidence)
{
    double allowed_bytes = evidence->in_flight.bytes * evidence->workload.qps;
    return evidence->goodput_bps * lh_unless_zero((double)evidence->path.rtt_ns) / (8e9 * allowed_bytes);
}

/* Whether the link may be full, though the verdict has the flows wait for something else. */
static bool may_be_link(const struct lh_inquiry *inquiry, const struct lh_verdict *verdict)
{
    const struct lh_tally *tally = inquiry->tally;
    const struct lh_evidence *evidence = inquiry->evidence;
    if (inquiry->wire_use > LH_NEAR)
        return true;
    /* QPs of one message each queue behind one another, and no ACK of their own shows the bottleneck's pace. */
    if (tally->bulk_flows > 1 && evidence->in_flight.messages == 1 &&
        evidence->loaded_rtt_ns > 1.15 * (double)evidence->path.rtt_ns && evidence->events.resent_packets == 0)
        return true;
    /* Where READ data sets out, a queue ahead of it only makes the requests come later. The first stop tells, unless
     * there is none to be found or resends confuse it. */
    bool opening_tells = verdict->limit != LH_LIMIT_UNKNOWN && evidence->events.resent_packets == 0;
    if (inquiry->reads && tally->tap == LH_TAP_SENDER && !evidence->path.rtt_ns && !opening_tells)
        return true;
    /* A turn behind other QPs looks like a wait, and so does a packet's own time if no burst shows the rate. */
    bool untimed = tally->peak_rate_bps == 0;
    bool takes_turns = tally->bulk_flows > 1 && (inquiry->small_messages || tally->crowded);
    /* Past a router, ACKs that seem to release packets at once may only happen to come just before them. */
    if (!tally->at_requester || lh_was_routed(tally->busiest->ttl))
        return takes_turns || (untimed && (tally->bulk_flows > 1 || !(evidence->in_flight.packets > 2)));
    bool may_idle = verdict->candidates & lh_limit_bit(LH_LIMIT_SENDER);
    return takes_turns && (evidence->events.cnps > 0 || (may_idle && (tally->crowded || untimed)));
}

/* Whether a cap on what is in flight may set the rate, though the flows seem to wait for `limit`. */
static bool may_be_capped(const struct lh_inquiry *inquiry, enum lh_limit limit)
{
    const struct lh_evidence *evidence = inquiry->evidence;
    if (limit == LH_LIMIT_SENDER)
        return lh_is_usual_window(lh_to_u32(evidence->in_flight.packets));
    if (limit != LH_LIMIT_PAUSE && limit != LH_LIMIT_CONGESTION)
        return false;
    /* Holding back a sender that would have waited for an ACK anyway costs nothing. */
    if (evidence->path.rtt_ns)
        return inquiry->tally->met_ceiling && use_of_ceiling(evidence) > LH_NEAR;
    if (limit == LH_LIMIT_CONGESTION) /* its time is what would otherwise be the link's */
        return inquiry->wire_use > 0.75;
    /* It also idles when it may send, or nothing shows that it does not. */
    return inquiry->wire_use < LH_NEAR * (1 - inquiry->paused) || !lh_known(inquiry->wire_use);
}

/* A flow that waits for its timer until the capture ends shows no recovery, while the others go on. But RNR NAKs and
 * CNPs silence a flow too. */
static bool may_await_timer(const struct lh_inquiry *inquiry)
{
    const struct lh_tally *tally = inquiry->tally;
    if (inquiry->evidence->events.rnr_naks > 0 || inquiry->evidence->events.cnps > 0)
        return false;
    double stuck_ns = tally->stuck_since_ns ? (double)(tally->last_ns - tally->stuck_since_ns) : 0;
    double rtt_ns = fmax((double)inquiry->evidence->path.rtt_ns, inquiry->evidence->loaded_rtt_ns);
    return stuck_ns > 4 * rtt_ns && stuck_ns > LH_WORTH_NAMING * (double)(tally->last_ns - tally->first_ns);
}

/* A sender that heeds repeated signals to hold back delays its answers as well, which can pass for any ceiling. */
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

/* A recovery counts from a small share on, since the flows that it holds longest weigh least. */
uint32_t lh_inquiry_rivals(const struct lh_inquiry *inquiry, const struct lh_verdict *verdict)
{
    const uint32_t recoveries =
        lh_limit_bit(LH_LIMIT_LOSS) | lh_limit_bit(LH_LIMIT_REORDERING) | lh_limit_bit(LH_LIMIT_RECEIVER_NOT_READY);
    uint32_t rivals =
        lh_inquiry_limits_above(inquiry, verdict->confidence == LH_CONFIDENCE_LOW ? LH_WORTH_NAMING : LH_CONTENDS);
    if (!inquiry->wire_full) {
        rivals |= lh_inquiry_limits_above(inquiry, LH_CONTENDS / 2) & recoveries;
        rivals |= may_await_timer(inquiry) ? lh_inquiry_limits_of(inquiry, LH_LIMIT_LOSS) : 0;
    }
    rivals |= limits_signalled(&inquiry->evidence->events, verdict->limit);
    rivals |= may_be_link(inquiry, verdict) ? lh_limit_bit(LH_LIMIT_LINK) : 0;
    rivals |= may_be_capped(inquiry, verdict->limit) ? inquiry->caps : 0;
    return rivals & ~verdict->candidates;
}
