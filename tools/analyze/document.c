#include "tools/cli/document.h"

#include <stdio.h>

#include "bdp/model.h"
#include "core/base/numbers.h"
#include "tools/analyze/analyze.h"

static json_t *count(uint64_t value)
{
    return lh_json_whole((double)value);
}

static json_t *address_json(const struct lh_address *address)
{
    char text[LH_ADDRESS_TEXT_BYTES];
    return json_string(lh_address_format(address, text));
}

/* Times count from the capture's first frame, as Wireshark's do. */
static json_t *moment(const struct lh_analysis *analysis, int64_t time_ns)
{
    return json_integer(LH_MAX(time_ns - analysis->totals.first_ns, 0));
}

static json_t *split_json(const struct lh_traffic *traffic)
{
    json_t *split = json_object();
    for (enum lh_wait wait = 0; wait < LH_WAIT_COUNT; wait++) {
        const char *name = lh_wait_name(wait, traffic);
        double share = traffic->spent[wait] + json_number_value(json_object_get(split, name));
        if (share >= 0.0005)
            split = lh_json_set(split, name, lh_json_real(fmin(round(share * 1e4) / 1e4, 1)));
    }
    return split;
}

static json_t *traffic_json(const struct lh_analysis *analysis, const struct lh_traffic *traffic)
{
    const struct lh_evidence *evidence = &traffic->evidence;
    json_t *figures = LH_JSON_OBJECT(
        {"source", address_json(&traffic->source)}, {"destination", address_json(&traffic->destination)},
        {"op", json_string(lh_op_names[evidence->workload.op])}, {"mtu", lh_json_nonzero(evidence->path.mtu)},
        {"size_bytes", lh_json_nonzero((double)evidence->workload.size_bytes)},
        {"start_ns", moment(analysis, traffic->first_ns)},
        {"duration_ns", json_integer(traffic->last_ns - traffic->first_ns)},
        {"payload_bytes", count(traffic->payload_bytes)},
        {"data_packets", lh_json_whole(evidence->events.data_packets)},
        {"goodput_bps", lh_json_whole(evidence->goodput_bps)},
        {"active_goodput_bps", lh_json_whole(traffic->active_goodput_bps)},
        {"rtt_ns", lh_json_nonzero((double)evidence->path.rtt_ns)},
        {"rtt_range_ns", LH_JSON_OBJECT({"low", lh_json_whole(floor(traffic->rtt_ns.low))},
                                        {"high", lh_json_whole(ceil(traffic->rtt_ns.high))})},
        {"loaded_rtt_ns", lh_json_whole(evidence->loaded_rtt_ns)},
        {"window_packets", lh_json_whole(traffic->met_ceiling ? evidence->in_flight.packets : LH_UNKNOWN)},
        {"window_messages", lh_json_whole(traffic->met_ceiling ? evidence->in_flight.messages : LH_UNKNOWN)},
        {"window_bytes", lh_json_whole(traffic->met_ceiling ? evidence->in_flight.bytes : LH_UNKNOWN)},
        {"in_flight_packets", lh_json_whole(traffic->most_packets)},
        {"resent_packets", lh_json_whole(evidence->events.resent_packets)},
        {"longest_stall_ns", lh_json_whole(traffic->longest_stall_ns)},
        {"tap", json_string(lh_tap_names[traffic->tap])}, {"time_split", split_json(traffic)});
    return lh_json_merge(figures, lh_json_verdict(&traffic->verdict));
}

static json_t *flows_json(const struct lh_analysis *analysis)
{
    json_t *flows = json_array();
    for (size_t i = 0; i < analysis->listed_flows; i++) {
        const struct lh_flow_report *flow = &analysis->flows[i];
        char qp[16];
        snprintf(qp, sizeof qp, flow->traffic.evidence.nic == LH_NIC_IWARP ? "port %u" : "0x%x", flow->qpn);
        json_t *head = LH_JSON_OBJECT({"flow", count(i)}, {"transport", json_string(flow->transport)},
                                      {"qp", json_string(qp)}, {"missed_packets", count(flow->missed_packets)});
        flows = lh_json_append(flows, lh_json_merge(head, traffic_json(analysis, &flow->traffic)));
    }
    return flows;
}

static json_t *group_json(const struct lh_analysis *analysis, const struct lh_traffic *group)
{
    const struct lh_events *events = &group->evidence.events;
    return lh_json_merge(
        traffic_json(analysis, group),
        LH_JSON_OBJECT({"flows", count(group->flows)}, {"qps", count(group->evidence.workload.qps)},
                       {"link_rate_bps", lh_json_nonzero(group->evidence.path.rate_bps)},
                       {"peak_rate_bps", lh_json_whole(group->peak_rate_bps)},
                       {"ack_every_packets", lh_json_nonzero(group->evidence.path.ack_every)},
                       {"losses", lh_json_whole(events->losses)}, {"reorderings", lh_json_whole(events->reorderings)},
                       {"early_resends", lh_json_whole(events->early_resends)},
                       {"rnr_naks", lh_json_whole(events->rnr_naks)}, {"ecn_marks", lh_json_whole(events->ecn_marks)},
                       {"cnps", lh_json_whole(events->cnps)}));
}

static json_t *groups_json(const struct lh_analysis *analysis)
{
    json_t *groups = json_array();
    for (size_t i = 0; i < analysis->listed_groups; i++)
        groups = lh_json_append(groups, group_json(analysis, &analysis->groups[i]));
    return groups;
}

static json_t *stalls_json(const struct lh_analysis *analysis)
{
    json_t *stalls = json_array();
    for (size_t i = 0; i < analysis->stall_count; i++) {
        const struct lh_stall *stall = &analysis->stalls[i].stall;
        char frames[32];
        snprintf(frames, sizeof frames, "%u-%u", stall->first_frame, stall->last_frame);
        stalls = lh_json_append(
            stalls,
            LH_JSON_OBJECT({"flow", count(analysis->stalls[i].flow)}, {"start_ns", moment(analysis, stall->start_ns)},
                           {"end_ns", moment(analysis, stall->start_ns + stall->length_ns)},
                           {"length_ns", json_integer(stall->length_ns)}, {"frames", json_string(frames)},
                           {"cause", json_string(analysis->stalls[i].cause)},
                           {"ended_by", json_string(lh_wait_end_names[stall->ended_by])},
                           {"alarming", json_boolean(stall->alarming)},
                           {"in_timeline", json_boolean(stall->alarming && analysis->stalls[i].flow == 0)}));
    }
    return stalls;
}

/* The timeline counts positions: packets, or on iWARP bytes. */
struct scale {
    double packets, bytes; /* to a position */
};

static struct scale scale_of(const struct lh_traffic *flow)
{
    double each_bytes = (double)flow->payload_bytes / flow->evidence.events.data_packets;
    return flow->evidence.nic == LH_NIC_IWARP ? (struct scale){.packets = 1 / each_bytes, .bytes = 1}
                                              : (struct scale){.packets = 1, .bytes = each_bytes};
}

static json_t *phases_json(const struct lh_analysis *analysis)
{
    const struct lh_phase *phases = analysis->phases;
    json_t *rows = json_array();
    for (size_t i = 0; i < analysis->phase_count; i++) {
        double bits = 8 * phases[i].acked_packets * scale_of(&analysis->flows[0].traffic).bytes;
        rows = lh_json_append(
            rows,
            LH_JSON_OBJECT(
                {"start_ns", moment(analysis, phases[i].start_ns)}, {"end_ns", moment(analysis, phases[i].end_ns)},
                {"cause", json_string(lh_wait_name(phases[i].cause, &analysis->flows[0].traffic))},
                {"goodput_bps", lh_json_whole(bits * 1e9 / (double)(phases[i].end_ns - phases[i].start_ns))}));
    }
    return rows;
}

/* Over the last two round trips, since ACKs come in bursts. */
static double goodput_at(const struct lh_timeline *timeline, size_t at, const struct lh_traffic *flow)
{
    double wanted = fmax(round(2 * flow->evidence.loaded_rtt_ns / (double)timeline->slice_ns), 1);
    size_t slices = (size_t)fmin(wanted, (double)at + 1);
    double acked = 0;
    for (size_t i = at + 1 - slices; i <= at; i++)
        acked += timeline->slices[i].acked_packets;
    return 8e9 * acked * scale_of(flow).bytes / ((double)slices * (double)timeline->slice_ns);
}

static json_t *timeline_json(const struct lh_analysis *analysis)
{
    const struct lh_timeline *timeline = analysis->timeline;
    json_t *rows = json_array();
    for (size_t i = 0; timeline && i < timeline->count; i++) {
        const struct lh_slice *slice = &timeline->slices[i];
        const struct lh_traffic *flow = &analysis->flows[0].traffic;
        double packets = scale_of(flow).packets;
        rows = lh_json_append(
            rows, LH_JSON_OBJECT(
                      {"time_ns", moment(analysis, timeline->start_ns + (int64_t)i * timeline->slice_ns)},
                      {"sent_packets", lh_json_whole(slice->sent * packets)},
                      {"acked_packets", lh_json_whole(slice->acked < 0 ? 0 : slice->acked * packets)},
                      {"resent_from_packets", lh_json_whole(slice->resent < 0 ? 0 : slice->resent * packets)},
                      {"in_flight_low_packets", lh_json_whole(slice->in_flight_low * packets)},
                      {"in_flight_packets", lh_json_whole(slice->in_flight_high * packets)},
                      {"goodput_bps",
                       lh_json_whole(lh_known(flow->longest_stall_ns) ? goodput_at(timeline, i, flow) : LH_UNKNOWN)},
                      {"rtt_low_ns", lh_json_whole(slice->rtt_low_ns)}, {"rtt_ns", lh_json_whole(slice->rtt_high_ns)}));
    }
    return rows;
}

static json_t *capture_json(const struct lh_analysis *analysis)
{
    const struct lh_source_totals *totals = &analysis->totals;
    return LH_JSON_OBJECT(
        {"packets", count(totals->packets)},
        {"rdma_packets", count(totals->rdma_packets + analysis->notes.iwarp_packets)},
        {"duration_ns", json_integer(totals->last_ns - totals->first_ns)}, {"flows", count(analysis->flow_count)},
        {"listed_flows", count(analysis->listed_flows)}, {"groups", count(analysis->group_count)},
        {"missed_packets", count(analysis->missed_packets)},
        {"dropped_packets", totals->drops_known ? count(totals->dropped_packets) : json_null()},
        {"duplicate_packets", count(analysis->notes.duplicate_packets)},
        {"damaged_packets", count(totals->damaged_packets)}, {"clipped_packets", count(totals->clipped_packets)},
        {"fragment_packets", count(totals->fragment_packets)}, {"retimed_packets", count(totals->retimed_packets)},
        {"pause_frames", count(analysis->notes.pause_frames)},
        {"complete", json_boolean(!totals->truncated_files && !totals->stopped)});
}

/* What the busiest flow would need in flight to fill the link; or, if that was never full, to keep its bursts' rate. */
static double bdp_packets(const struct lh_analysis *analysis)
{
    if (!analysis->listed_flows)
        return LH_UNKNOWN;
    const struct lh_traffic *flow = &analysis->flows[0].traffic;
    struct lh_path path = flow->evidence.path;
    path.rate_bps = path.rate_bps > 0 ? path.rate_bps : flow->peak_rate_bps;
    return lh_unless_zero(lh_bdp_bytes(&path) * flow->evidence.events.data_packets / (double)flow->payload_bytes);
}

json_t *lh_analyze_document(const struct lh_analysis *analysis, char *const *files, size_t file_count)
{
    json_t *names = json_array();
    for (size_t i = 0; i < file_count; i++)
        names = lh_json_append(names, lh_json_text(files[i]));
    struct lh_verdict verdict = lh_analysis_verdict(analysis);
    double goodput_bps = analysis->listed_groups ? analysis->groups[0].evidence.goodput_bps : LH_UNKNOWN;
    return lh_json_merge(lh_json_verdict(&verdict),
                         LH_JSON_OBJECT({"goodput_bps", lh_json_whole(goodput_bps)},
                                        {"capture", lh_json_set(capture_json(analysis), "files", names)},
                                        {"groups", groups_json(analysis)}, {"flows", flows_json(analysis)},
                                        {"stalls", stalls_json(analysis)}, {"phases", phases_json(analysis)},
                                        {"bdp_packets", lh_json_whole(bdp_packets(analysis))},
                                        {"timeline", timeline_json(analysis)}));
}
