#include "tools/watch/result.h"

#include <stdlib.h>

#include "advisors/watch/boosted.h"
#include "core/host/address.h"
#include "tools/cli/document.h"

static json_t *identity_json(const struct lh_watched_qp *qp, bool with_pid)
{
    return LH_JSON_OBJECT(
        {"pid", lh_json_nonzero(with_pid ? qp->pid : 0)}, {"command", lh_json_nonempty(qp->command)},
        {"device", lh_json_text(qp->device)}, {"port", lh_json_nonzero(qp->port)},
        {"peer", IN6_IS_ADDR_UNSPECIFIED(&qp->peer) ? json_null() : json_string(lh_address_text(&qp->peer).text)},
        {"peer_lid", lh_json_whole(qp->peer_lid)}, {"role", json_string(qp->responder ? "responder" : "requester")});
}

static json_t *traffic_json(const struct lh_observation *seen)
{
    const struct lh_workload *workload = &seen->evidence.workload;
    struct lh_range sender = seen->time_share[LH_LIMIT_SENDER];
    return LH_JSON_OBJECT(
        {"goodput_bps", lh_json_whole(seen->evidence.goodput_bps)},
        {"goodput_range_bps", LH_JSON_OBJECT({"low", lh_json_whole(seen->goodput_bps.low)},
                                             {"high", lh_json_whole(seen->goodput_bps.high)})},
        {"op", workload->depth || workload->op != LH_OP_WRITE ? json_string(lh_op_names[workload->op]) : json_null()},
        {"size_bytes", lh_json_nonzero((double)workload->size_bytes)}, {"depth", lh_json_nonzero(workload->depth)},
        {"read_depth", lh_json_nonzero(workload->read_depth)}, {"mtu", lh_json_nonzero(seen->evidence.path.mtu)},
        {"idle_fraction", lh_json_real(lh_known(sender.high) ? sender.low : LH_UNKNOWN)});
}

static json_t *qp_json(const struct lh_watched_qp *qp, const struct lh_watch_groups *groups)
{
    const struct lh_watch_group *group = qp->group == LH_NO_GROUP ? NULL : &groups->items[qp->group];
    json_t *row = lh_json_merge(identity_json(qp, true), traffic_json(&qp->observation));
    return lh_json_merge(
        row,
        LH_JSON_OBJECT(
            {"qp", lh_json_nonzero(qp->qp)}, {"type", lh_json_text(qp->type)}, {"peer_qp", lh_json_whole(qp->peer_qp)},
            {"group", group ? json_integer((json_int_t)qp->group) : json_null()},
            {"limit", json_string(lh_limit_name(group ? group->diagnosis.verdict.limit : LH_LIMIT_UNKNOWN))},
            {"packets_per_second", lh_json_real(qp->packets_per_second)},
            {"payload_bytes", lh_json_whole(qp->payload_bytes)}, {"completion_ns", lh_json_whole(qp->completion_ns)},
            {"longest_wait_ns", lh_json_whole(qp->longest_wait_ns)}, {"send_queue", lh_json_whole(qp->send_queue)},
            {"receive_queue", lh_json_whole(qp->receive_queue)},
            {"ack_timeout_ns", lh_json_whole(qp->observation.evidence.ack_timeout_ns)},
            {"retry_count", lh_json_whole(qp->retry_count)}, {"rnr_retry", lh_json_whole(qp->rnr_retry)},
            {"min_rnr_timer", lh_json_whole(qp->min_rnr_timer)}, {"received_bytes", lh_json_whole(qp->received_bytes)},
            {"fewest_receives_left", lh_json_whole(qp->fewest_receives_left)},
            {"error_status", lh_json_nonzero(qp->error)}, {"lanes", lh_json_whole(qp->lanes)},
            {"boost", lh_json_text(lh_boosted_outcome_name(qp->boost.outcome))},
            {"striped_bytes", lh_json_whole(qp->boost.outcome ? qp->boost.striped_bytes : LH_UNKNOWN)}));
}

static json_t *group_json(const struct lh_watch_group *group)
{
    const struct lh_evidence *evidence = &group->diagnosis.evidence;
    struct lh_range rtt_ns = group->observation.rtt_ns;
    json_t *row =
        lh_json_merge(identity_json(group->busiest, !group->several_processes), traffic_json(&group->observation));
    row = lh_json_merge(row, LH_JSON_OBJECT({"qps", lh_json_nonzero(lh_watch_group_qps(group))},
                                            {"rtt_ns", lh_json_nonzero((double)evidence->path.rtt_ns)},
                                            {"rtt_range_ns", LH_JSON_OBJECT({"low", lh_json_whole(rtt_ns.low)},
                                                                            {"high", lh_json_whole(rtt_ns.high)})},
                                            {"in_flight_packets", lh_json_whole(evidence->in_flight.packets)},
                                            {"window_packets", lh_json_whole(lh_settled_window_packets(evidence))}));
    return lh_json_merge(row, lh_json_verdict(&group->diagnosis.verdict));
}

static bool carries_qp(const struct lh_watched *watched, const struct lh_watched_port *port)
{
    for (size_t i = 0; i < watched->qp_count; i++)
        if (lh_watched_qp_on_port(&watched->qps[i], port->facts.device, port->number))
            return true;
    return false;
}

static json_t *counters_json(const struct lh_watched *watched)
{
    json_t *rows = json_array();
    for (size_t at = 0; at < watched->port_count; at++) {
        const struct lh_watched_port *port = &watched->ports[at];
        size_t count = carries_qp(watched, port) ? port->rises.count : 0;
        for (const struct lh_counter *rise = port->rises.items; rise < port->rises.items + count; rise++) {
            const struct lh_counter_meaning *meaning = lh_counter_meaning(rise->name);
            if (rise->value > 0 && meaning->counted > LH_COUNTED_TRAFFIC)
                rows = lh_json_append(rows, LH_JSON_OBJECT({"device", lh_json_text(port->facts.device)},
                                                           {"port", json_integer(port->number)},
                                                           {"name", lh_json_text(rise->name)},
                                                           {"rise", lh_json_whole((double)rise->value)},
                                                           {"meaning", lh_json_text(meaning->meaning)}));
        }
    }
    return rows;
}

json_t *lh_watch_result(struct lh_watched *watched, const struct lh_watch_request *request, int64_t duration_ns,
                        struct lh_findings *findings)
{
    struct lh_watch_groups groups;
    if (!lh_watch_judge(watched, request, &groups))
        return NULL;
    lh_watch_findings(watched, &groups, request, findings);
    json_t *group_rows = json_array(), *qp_rows = json_array();
    for (size_t i = 0; i < groups.count; i++)
        group_rows = lh_json_append(group_rows, group_json(&groups.items[i]));
    for (size_t i = 0; i < watched->qp_count; i++)
        qp_rows = lh_json_append(qp_rows, qp_json(&watched->qps[i], &groups));

    struct lh_diagnosis busiest = {.evidence = lh_evidence_blank(LH_ORIGIN_WATCH)};
    if (groups.count > 0)
        busiest = groups.items[0].diagnosis;
    free(groups.items);
    return lh_json_merge(lh_json_verdict(&busiest.verdict),
                         LH_JSON_OBJECT({"goodput_bps", lh_json_whole(busiest.evidence.goodput_bps)},
                                        {"rtt_ns", lh_json_nonzero((double)busiest.evidence.path.rtt_ns)},
                                        {"duration_ns", json_integer(duration_ns)}, {"groups", group_rows},
                                        {"qps", qp_rows}, {"counters", counters_json(watched)}));
}
