#include "advisors/analysis/traffic.h"

#include "advisors/analysis/observe.h"
#include "advisors/diagnosis/diagnosis.h"

struct lh_traffic lh_traffic_of(const struct lh_flow_totals *totals, const struct lh_inference *inference,
                                const struct lh_notes *notes, bool whole_route)
{
    const struct lh_route *route = lh_flow_data_route(totals->busiest);
    const struct lh_path_stats *path = lh_inference_path(inference, totals->busiest);
    struct lh_seen_flows flows = {
        .totals = totals,
        .path = path,
        .rates = lh_rates_of(path, totals->busiest),
        .notes = notes,
        .trip = lh_inference_round_trip(inference, totals->busiest),
        .share = whole_route ? 1 : totals->route_share,
    };
    struct lh_observation seen = lh_observe_flows(&flows);
    struct lh_diagnosis diagnosis = lh_diagnose(&seen);
    diagnosis.evidence.goodput_bps = lh_totals_goodput_bps(totals, true);
    diagnosis.evidence.path.rate_bps /= flows.share;
    diagnosis.evidence.port_rate_bps /= flows.share;
    struct lh_traffic traffic = {
        .source = route->source,
        .destination = route->destination,
        .flows = totals->flows,
        .payload_bytes = totals->payload_bytes,
        .first_ns = totals->first_ns,
        .last_ns = totals->last_ns,
        .peak_rate_bps = lh_unless_zero(flows.rates->peak_bps),
        .active_goodput_bps = lh_totals_goodput_bps(totals, false),
        .longest_stall_ns = totals->answered_bytes > 0 ? totals->longest_stall_ns : LH_UNKNOWN,
        .most_packets = seen.evidence.in_flight.packets,
        .met_ceiling = lh_totals_in_flight(totals).ceiling,
        .rtt_ns = flows.trip.range_ns,
        .tap = flows.trip.tap,
        .observation = seen,
        .evidence = diagnosis.evidence,
        .verdict = diagnosis.verdict,
    };
    for (size_t wait = 0; wait < LH_WAIT_COUNT; wait++)
        traffic.spent[wait] = totals->spent_ns[wait] / lh_unless_zero(totals->time_ns);
    return traffic;
}

const char *lh_wait_name(enum lh_wait wait, const struct lh_traffic *traffic)
{
    bool reads = traffic->evidence.workload.op == LH_OP_READ, iwarp = traffic->evidence.nic == LH_NIC_IWARP;
    enum lh_limit window = iwarp ? LH_LIMIT_TCP_WINDOW : LH_LIMIT_NIC_WINDOW;
    enum lh_limit queue = reads ? LH_LIMIT_READ_DEPTH : LH_LIMIT_SEND_QUEUE, found = traffic->verdict.limit;
    const enum lh_limit limits[LH_WAIT_COUNT] = {
        [LH_WAIT_QUEUE] = LH_LIMIT_LINK,
        [LH_WAIT_PACKETS] = window,
        [LH_WAIT_MESSAGES] = queue,
        [LH_WAIT_EITHER] = found,
        [LH_WAIT_NOTHING_POSTED] = LH_LIMIT_SENDER,
        [LH_WAIT_LOST_PACKET] = LH_LIMIT_LOSS,
        [LH_WAIT_LATE_PACKET] = LH_LIMIT_REORDERING,
        [LH_WAIT_EARLY_TIMER] = LH_LIMIT_EARLY_RESEND,
        [LH_WAIT_RNR] = LH_LIMIT_RECEIVER_NOT_READY,
        [LH_WAIT_PAUSE] = LH_LIMIT_PAUSE,
        [LH_WAIT_SLOWED] = LH_LIMIT_CONGESTION,
        [LH_WAIT_NO_ANSWER] = LH_LIMIT_UNREACHABLE,
    };
    if (wait == LH_WAIT_EITHER && found != window && found != queue && found != LH_LIMIT_SEND_QUEUE)
        return "window-or-queue";
    return wait == LH_WAIT_NONE ? "sending" : wait == LH_WAIT_UNCLEAR ? "queue-or-sender" : lh_limit_name(limits[wait]);
}
