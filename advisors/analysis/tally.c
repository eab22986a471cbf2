#include "advisors/analysis/tally.h"

#include "capture/inference/round_trip.h"
#include "capture/inference/signs.h"
#include "core/wire/usual.h"

static void sample(struct lh_samples *samples, double value)
{
    if (value > 0 && lh_known(value) && samples->count < LH_TALLY_SAMPLES)
        samples->values[samples->count++] = value;
}

static double quantile(struct lh_samples *samples, double fraction)
{
    return samples->count ? lh_quantile(samples->values, samples->count, fraction) : LH_UNKNOWN;
}

static double median(struct lh_samples *samples)
{
    return quantile(samples, 0.5);
}

static bool is_iwarp(const struct lh_flow *flow)
{
    return flow->transport == LH_OVER_IWARP;
}

/* One that never got anything through, and not just one whose answers were not captured: that would move on. */
static bool is_unreachable(const struct lh_flow *flow)
{
    if (!lh_flow_is_reliable(flow) || flow->acked > 0)
        return false;
    return flow->route->too_big || (flow->resent_packets >= 2 * flow->packets && flow->resends_in_vain >= 2);
}

static double packets_of(const struct lh_flow *flow)
{
    return lh_flow_is_reliable(flow) && !is_iwarp(flow) ? (double)flow->next : (double)flow->packets;
}

/* READ data is counted as it arrives; all else as it is sent, which at the end of a capture is too early. */
static double delivered_bytes(const struct lh_flow *flow)
{
    double bytes = (double)lh_flow_payload_bytes(flow);
    if (is_unreachable(flow))
        return 0;
    if (!flow->answers || (lh_flow_op(flow) == LH_OP_READ && !is_iwarp(flow)))
        return bytes;
    return bytes * (double)LH_MIN(LH_MAX(flow->acked, 0), flow->next) / (double)LH_MAX(flow->next, 1);
}

static double size_bytes_of(const struct lh_flow *flow)
{
    double mean = (double)lh_flow_payload_bytes(flow) / (double)LH_MAX(flow->messages, 1);
    double latest = (double)flow->size_bytes;
    bool typical = latest > 0 && (flow->messages < 4 || fabs(mean - latest) < latest / 4);
    return typical ? latest : flow->messages ? round(mean) : 0;
}

static void add_ceiling(struct lh_tally *tally, const struct lh_flow *flow, const struct lh_account *account)
{
    bool met = account->ceiling.stops >= 2;
    tally->met_ceiling |= met;
    if (!met && !(lh_known(lh_account_rtt_ns(account, flow)) && (account->upstream_known || !lh_was_routed(flow->ttl))))
        return;
    if (!met && lh_flow_op(flow) == LH_OP_READ && account->waits[LH_LIMIT_SENDER] && account->most_messages > 1)
        return; /* it stopped, but READs overshoot a window by any part of a message */
    /* The start of a long message may be acknowledged before its end is sent. */
    double amount =
        fmin(met ? (double)account->ceiling.packets : LH_UNKNOWN, lh_unless_zero((double)account->most_packets));
    double messages = (double)(met ? account->ceiling.messages : account->most_messages);
    double size_bytes = size_bytes_of(flow), each_bytes = (double)lh_flow_payload_bytes(flow) / packets_of(flow);
    if (is_iwarp(flow)) {
        sample(&tally->bytes, amount);
        sample(&tally->packets, ceil(amount / each_bytes));
        sample(&tally->messages, ceil(amount / size_bytes));
        return;
    }
    if (flow->mtu && size_bytes > 0)
        each_bytes = size_bytes / (double)lh_message_packets((uint64_t)size_bytes, flow->mtu);
    sample(&tally->packets, amount);
    sample(&tally->messages, messages);
    sample(&tally->bytes, round(amount * each_bytes));
}

static void add_bulk(struct lh_tally *tally, const struct lh_flow *flow, const struct lh_account *account)
{
    int64_t first_ns = flow->first_ns - account->upstream_ns / 2;
    int64_t last_ns = (flow->answers && flow->acked > 0 ? flow->acked_ns : flow->sent_ns) + account->upstream_ns / 2;
    tally->bulk_first_ns = tally->bulk_flows ? LH_MIN(tally->bulk_first_ns, first_ns) : first_ns;
    tally->bulk_last_ns = LH_MAX(tally->bulk_last_ns, last_ns);
    tally->bulk_flows++;
    tally->bulk_ns += (double)(last_ns - first_ns);
    tally->delivered_bytes += delivered_bytes(flow);
    for (size_t cause = 0; cause < LH_CAUSE_COUNT; cause++)
        tally->most_waits[cause] = LH_MAX(tally->most_waits[cause], account->waits[cause]);

    double rtt_ns = lh_account_rtt_ns(account, flow);
    sample(&tally->rtt_ns, rtt_ns);
    if (account->rtt_samples > 0)
        sample(&tally->loaded_rtt_ns, rtt_ns + account->downstream_sum_ns / account->rtt_samples -
                                          (double)lh_account_bare_downstream_ns(account));
    if (account->full_ns > 0)
        sample(&tally->link_bps, 8e9 * account->full_bytes / account->full_ns);
    if (tally->packets.count < LH_TALLY_SAMPLES)
        add_ceiling(tally, flow, account);
    if (tally->tap == LH_TAP_UNKNOWN)
        tally->tap = lh_account_tap(account, flow);
}

static void add_time(struct lh_tally *tally, const struct lh_account *account, double weight)
{
    double spent_ns = 0, held_ns = 0;
    for (size_t cause = 0; cause < LH_CAUSE_COUNT; cause++) {
        spent_ns += (double)account->spent_ns[cause];
        held_ns += (double)account->held_ns[cause];
    }
    double per_spent = weight / fmax(spent_ns, 1), per_held = weight / fmax(held_ns, 1);
    for (size_t cause = 0; cause < LH_CAUSE_COUNT; cause++) {
        tally->spent[cause] += per_spent * (double)account->spent_ns[cause];
        tally->held[cause] += per_held * (double)account->held_ns[cause];
    }
    tally->spent[LH_CAUSE_SENDING] += spent_ns > 0 ? 0 : weight;
    tally->held[LH_LIMIT_UNKNOWN] += held_ns > 0 ? 0 : weight;
    tally->queued += per_spent * (double)account->queued_ns;
    tally->weight += weight;
}

static void add_events(struct lh_tally *tally, const struct lh_flow *flow, const struct lh_account *account)
{
    tally->events.data_packets += packets_of(flow);
    tally->events.resent_packets += (double)(flow->resent_packets - LH_MIN(account->late, flow->resent_packets));
    tally->events.losses += (double)account->losses;
    tally->events.reorderings += (double)account->reorderings;
    tally->events.early_resends += (double)account->early_resends;
    tally->events.rnr_naks += (double)flow->rnr_naks;
    tally->selective_resends += (double)account->selective_resends;
    tally->rnr_wait_ns = LH_MAX(tally->rnr_wait_ns, (double)flow->rnr_wait_ns);
    tally->peak_rate_bps = LH_MAX(tally->peak_rate_bps, account->peak_rate_bps);
    tally->longest_stall_ns = LH_MAX(tally->longest_stall_ns, (double)account->stalls[0].length_ns);
    if (tally->resend_after_ns == 0) {
        tally->resend_after_ns = (double)account->resend_after_ns;
        tally->resend_growth = account->resend_growth;
    }
}

void lh_tally_add(struct lh_tally *tally, const struct lh_flow *flow, const struct lh_account *account)
{
    uint64_t bytes = lh_flow_payload_bytes(flow);
    double weight = (double)LH_MAX(bytes, 1);
    if (!tally->busiest) {
        tally->busiest = flow;
        tally->at_requester = account->upstream_known && account->upstream_ns <= account->downstream_ns / 8;
        tally->unprompted = account->unprompted;
        tally->crowded = account->crowded;
        tally->first_ns = flow->first_ns;
    }
    tally->flows++;
    tally->payload_bytes += bytes;
    tally->first_ns = LH_MIN(tally->first_ns, flow->first_ns);
    tally->last_ns = LH_MAX(tally->last_ns, LH_MAX(flow->sent_ns, flow->acked_ns));
    if (bytes >= lh_flow_payload_bytes(tally->busiest) / 10)
        add_bulk(tally, flow, account);
    add_events(tally, flow, account);
    if (is_unreachable(flow))
        tally->unreachable_bytes += weight;
    else if (!flow->answers)
        tally->unanswered_bytes += weight;
    else
        add_time(tally, account, weight);
}

static void describe_path(struct lh_evidence *evidence, struct lh_tally *tally)
{
    const struct lh_flow *flow = tally->busiest;
    /* Where most flows cannot be timed, the few that seem to be are chance. */
    bool timed = 2 * tally->rtt_ns.count > LH_MIN(tally->bulk_flows, LH_TALLY_SAMPLES);
    double rtt_ns = timed ? quantile(&tally->rtt_ns, 0.2) : LH_UNKNOWN;
    double span_ns = (double)(tally->bulk_last_ns - tally->bulk_first_ns);
    double qps = span_ns > 0 && tally->bulk_ns < span_ns * (double)tally->bulk_flows / 2
                     ? ceil(tally->bulk_ns / span_ns)
                     : (double)tally->bulk_flows;
    evidence->path = (struct lh_path){
        .rtt_ns = rtt_ns < 0x1p62 ? (int64_t)rtt_ns : 0,
        .mtu = flow->mtu,
        .ack_every = flow->ack_every,
        .loss = fmin(tally->events.losses / fmax(tally->events.data_packets, 1), 1),
        .recovery = tally->selective_resends > tally->events.losses / 2 || is_iwarp(flow) ? LH_RECOVERY_SELECTIVE
                                                                                          : LH_RECOVERY_GO_BACK_N,
        .framing = (enum lh_framing)flow->framing,
    };
    evidence->workload = (struct lh_workload){lh_flow_op(flow), (uint64_t)fmin(size_bytes_of(flow), LH_SIZE_MAX_BYTES),
                                              .qps = LH_MAX(lh_to_u32(qps), 1), .read_depth = flow->read_depth};
    evidence->goodput_bps = span_ns > 0 ? 8e9 * tally->delivered_bytes / span_ns : LH_UNKNOWN;
    evidence->loaded_rtt_ns = timed ? median(&tally->loaded_rtt_ns) : LH_UNKNOWN;
    /* A half-loop that is too long counts too much as in flight, so without a round trip the lower counts are likelier.
     */
    double fraction = timed ? 0.5 : 0.2;
    evidence->in_flight.packets = quantile(&tally->packets, fraction);
    evidence->in_flight.messages = quantile(&tally->messages, fraction);
    evidence->in_flight.bytes = quantile(&tally->bytes, fraction);
}

static struct lh_evidence evidence_of(struct lh_tally *tally, const struct lh_notes *notes, bool whole_route)
{
    const struct lh_flow *flow = tally->busiest;
    const struct lh_route *route = lh_flow_data_route(flow);
    struct lh_evidence evidence = lh_evidence_blank(LH_ORIGIN_CAPTURE);
    describe_path(&evidence, tally);
    evidence.by_cm = flow->by_cm;
    evidence.events = tally->events;
    evidence.events.adaptive_resends = LH_UNKNOWN;
    evidence.events.ecn_marks = whole_route ? (double)route->marks : LH_UNKNOWN;
    evidence.events.cnps = whole_route ? (double)route->cnps : LH_UNKNOWN;
    evidence.events.pause_frames = (double)notes->pause_frames;
    evidence.ack_timeout_ns = lh_unless_zero((double)flow->ack_timeout_ns);
    evidence.resend_after_ns = lh_unless_zero(tally->resend_after_ns);
    evidence.resend_growth = lh_unless_zero(tally->resend_growth);
    evidence.rnr_wait_ns = lh_unless_zero(tally->rnr_wait_ns);
    if (is_iwarp(flow)) {
        double offered_bytes = (double)lh_flow_tcp_window_bytes(flow);
        evidence.nic = LH_NIC_IWARP;
        evidence.tcp_window_bytes =
            evidence.in_flight.bytes > 0.75 * offered_bytes ? lh_unless_zero(offered_bytes) : LH_UNKNOWN;
    } else if (flow->ack_every == LH_SOFT_ROCE_ACK_EVERY || evidence.in_flight.packets == LH_SOFT_ROCE_WINDOW_PACKETS) {
        evidence.nic = LH_NIC_SOFT_ROCE;
    }
    for (size_t limit = 0; tally->weight > 0 && limit < LH_LIMIT_COUNT; limit++)
        evidence.time_share[limit] = tally->spent[limit] / tally->weight;
    return evidence;
}

/* Puts the ceiling where the verdict says that it comes from. */
static void apply_verdict(struct lh_evidence *evidence, const struct lh_tally *tally, enum lh_limit limit,
                          double link_bps)
{
    if (limit == LH_LIMIT_NIC_WINDOW)
        evidence->path.window_packets = LH_MIN(lh_to_u32(evidence->in_flight.packets), LH_WINDOW_MAX);
    if (limit == LH_LIMIT_SEND_QUEUE)
        evidence->workload.depth = LH_MIN(lh_to_u32(evidence->in_flight.messages), LH_DEPTH_MAX);
    if (limit == LH_LIMIT_READ_DEPTH)
        evidence->workload.read_depth = LH_MIN(lh_to_u32(evidence->in_flight.messages), LH_DEPTH_MAX);
    if (limit == LH_LIMIT_LINK && link_bps <= LH_RATE_MAX_BPS)
        evidence->path.rate_bps = link_bps;
    if (limit == LH_LIMIT_LINK || limit == LH_LIMIT_CONGESTION || evidence->time_share[limit] == 0)
        evidence->time_share[limit] = tally->weight > 0 ? tally->held[limit] / tally->weight : LH_UNKNOWN;
    if (evidence->time_share[limit] == 0)
        evidence->time_share[limit] = LH_UNKNOWN;
}

/* With one message in flight, what looks like the round trip may be the application's period, or a turn on the wire. */
static bool may_be_a_period(const struct lh_tally *tally, const struct lh_traffic *traffic)
{
    double unclocked = tally->held[LH_CAUSE_QUEUE_OR_SENDER] + (tally->at_requester ? 0 : tally->held[LH_LIMIT_SENDER]);
    return traffic->evidence.in_flight.messages == 1 && unclocked > tally->weight / 4 &&
           (traffic->verdict.limit == LH_LIMIT_UNKNOWN || traffic->verdict.candidates & lh_limit_bit(LH_LIMIT_LINK));
}

struct lh_traffic lh_tally_traffic(struct lh_tally *tally, const struct lh_notes *notes, bool whole_route)
{
    const struct lh_route *route = lh_flow_data_route(tally->busiest);
    struct lh_traffic traffic = {route->source,
                                 route->destination,
                                 tally->flows,
                                 tally->payload_bytes,
                                 tally->first_ns,
                                 tally->last_ns,
                                 lh_unless_zero(tally->peak_rate_bps),
                                 .tap = tally->tap};
    traffic.longest_stall_ns = tally->weight > 0 ? tally->longest_stall_ns : LH_UNKNOWN;
    for (size_t cause = 0; cause < LH_CAUSE_COUNT; cause++)
        traffic.spent[cause] = tally->weight > 0 ? fmin(tally->spent[cause] / tally->weight, 1) : LH_UNKNOWN;
    double link_bps = median(&tally->link_bps);
    traffic.evidence = evidence_of(tally, notes, whole_route);
    traffic.verdict = lh_tally_judge(tally, &traffic.evidence, link_bps);
    if (may_be_a_period(tally, &traffic)) {
        traffic.evidence.path.rtt_ns = 0;
        traffic.evidence.loaded_rtt_ns = LH_UNKNOWN;
    }
    apply_verdict(&traffic.evidence, tally, traffic.verdict.limit, link_bps);
    return traffic;
}
