#include "advisors/analysis/traffic.h"

#include "advisors/analysis/verdict.h"
#include "core/wire/usual.h"

/* Where most flows cannot be timed, the few that seem to be are chance. */
static bool is_timed(const struct lh_tally *tally)
{
    return 2 * tally->rtt_ns.count > LH_MIN(tally->bulk_flows, LH_TALLY_SAMPLES);
}

static struct lh_path path_of(const struct lh_tally *tally)
{
    const struct lh_flow *flow = tally->busiest;
    double rtt_ns = is_timed(tally) ? lh_samples_quantile(&tally->rtt_ns, 0.2) : LH_UNKNOWN;
    bool selective = tally->selective_resends > tally->events.losses / 2 || flow->transport == LH_OVER_IWARP;
    return (struct lh_path){
        .rtt_ns = rtt_ns < 0x1p62 ? (int64_t)rtt_ns : 0,
        .mtu = flow->mtu,
        .ack_every = flow->ack_every,
        .loss = fmin(tally->events.losses / fmax(tally->events.data_packets, 1), 1),
        .recovery = selective ? LH_RECOVERY_SELECTIVE : LH_RECOVERY_GO_BACK_N,
        .framing = (enum lh_framing)flow->framing,
    };
}

static double bulk_span_ns(const struct lh_tally *tally)
{
    return (double)(tally->bulk_last_ns - tally->bulk_first_ns);
}

/* Flows that mostly follow one another count as so many QPs as ran at once. */
static struct lh_workload workload_of(const struct lh_tally *tally)
{
    const struct lh_flow *flow = tally->busiest;
    double at_once = tally->bulk_ns / bulk_span_ns(tally), flows = (double)tally->bulk_flows;
    return (struct lh_workload){
        .op = lh_flow_op(flow),
        .size_bytes = (uint64_t)fmin(lh_tally_size_bytes(flow), LH_SIZE_MAX_BYTES),
        .qps = LH_MAX(lh_to_u32(at_once < flows / 2 ? ceil(at_once) : flows), 1),
        .read_depth = flow->read_depth,
    };
}

static void add_figures(struct lh_evidence *evidence, const struct lh_tally *tally)
{
    bool timed = is_timed(tally);
    evidence->goodput_bps = bulk_span_ns(tally) > 0 ? 8e9 * tally->delivered_bytes / bulk_span_ns(tally) : LH_UNKNOWN;
    evidence->loaded_rtt_ns = timed ? lh_samples_quantile(&tally->loaded_rtt_ns, 0.5) : LH_UNKNOWN;
    /* A half-loop that is too long counts too much as in flight, so without a round trip a low count is likelier. */
    double fraction = timed ? 0.5 : 0.2;
    evidence->in_flight.packets = lh_samples_quantile(&tally->packets, fraction);
    evidence->in_flight.messages = lh_samples_quantile(&tally->messages, fraction);
    evidence->in_flight.bytes = lh_samples_quantile(&tally->bytes, fraction);
}

static struct lh_evidence evidence_of(const struct lh_tally *tally, const struct lh_notes *notes, bool whole_route)
{
    const struct lh_flow *flow = tally->busiest;
    const struct lh_route *route = lh_flow_data_route(flow);
    struct lh_evidence evidence = lh_evidence_blank(LH_ORIGIN_CAPTURE);
    evidence.path = path_of(tally);
    evidence.workload = workload_of(tally);
    add_figures(&evidence, tally);
    evidence.by_cm = flow->by_cm;
    evidence.unreliable = !lh_flow_is_reliable(flow);
    evidence.events = tally->events;
    evidence.events.adaptive_resends = LH_UNKNOWN;
    evidence.events.ecn_marks = whole_route ? (double)route->marks : LH_UNKNOWN;
    evidence.events.cnps = whole_route ? (double)route->cnps : LH_UNKNOWN;
    evidence.events.pause_frames = (double)notes->pause_frames;
    evidence.paused_priorities = notes->paused_priorities;
    evidence.ack_timeout_ns = lh_unless_zero((double)flow->ack_timeout_ns);
    evidence.resend_after_ns = lh_unless_zero(tally->resend_after_ns);
    evidence.resend_growth = lh_unless_zero(tally->resend_growth);
    evidence.rnr_wait_ns = lh_unless_zero(tally->rnr_wait_ns);
    if (flow->transport == LH_OVER_IWARP) {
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
static void apply_verdict(struct lh_evidence *evidence, const struct lh_tally *tally, enum lh_limit limit)
{
    double link_bps = lh_samples_quantile(&tally->link_bps, 0.5);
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

struct lh_traffic lh_traffic_of(const struct lh_tally *tally, const struct lh_notes *notes, bool whole_route)
{
    const struct lh_route *route = lh_flow_data_route(tally->busiest);
    struct lh_traffic traffic = {
        .source = route->source,
        .destination = route->destination,
        .flows = tally->flows,
        .payload_bytes = tally->payload_bytes,
        .first_ns = tally->first_ns,
        .last_ns = tally->last_ns,
        .peak_rate_bps = lh_unless_zero(tally->peak_rate_bps),
        .longest_stall_ns = tally->weight > 0 ? tally->longest_stall_ns : LH_UNKNOWN,
        .tap = tally->tap,
        .evidence = evidence_of(tally, notes, whole_route),
    };
    for (size_t cause = 0; cause < LH_CAUSE_COUNT; cause++)
        traffic.spent[cause] = tally->weight > 0 ? fmin(tally->spent[cause] / tally->weight, 1) : LH_UNKNOWN;
    traffic.verdict = lh_verdict_of(tally, &traffic.evidence, notes);
    if (may_be_a_period(tally, &traffic)) {
        traffic.evidence.path.rtt_ns = 0;
        traffic.evidence.loaded_rtt_ns = LH_UNKNOWN;
    }
    apply_verdict(&traffic.evidence, tally, traffic.verdict.limit);
    return traffic;
}
