#include "capture/flows/runs.h"

#include "capture/flows/log.h"
#include "capture/flows/rc.h"

/* The flow whose open run such a packet can extend, or NULL. */
static struct lh_flow *flow_of(struct lh_tracker *tracker, const struct lh_packet *model)
{
    if (model->bth.flags || (model->bth.opcode != LH_WRITE_MIDDLE && model->bth.opcode != LH_SEND_MIDDLE))
        return NULL;
    struct lh_route *route = lh_route_of(tracker, model, false);
    struct lh_flow *flow =
        route ? lh_map_get(&tracker->keys, lh_key(route, LH_KEY_REQUESTS, model->bth.dest_qpn)) : NULL;
    bool fits = flow && flow->run && flow->run->kind == LH_STEP_NEW && model->payload_bytes == flow->mtu &&
                lh_vantage(model) == flow->vantage;
    return fits ? flow : NULL;
}

/* How many keep the flow's pace, which they adjust. The loop touches only local variables. */
static uint32_t keep_pace(struct lh_flow *flow, const struct lh_passage *passages, uint32_t count)
{
    int64_t sent_ns = flow->sent_ns, pace_ns = flow->pace_ns, until_ns = flow->run->start_ns + UINT32_MAX;
    uint32_t taken = 0, id_changes = 0;
    for (; taken < count; taken++) {
        const struct lh_passage *passage = &passages[taken];
        int64_t gap_ns = passage->time_ns - sent_ns;
        if (!lh_keeps_pace(pace_ns, gap_ns) || passage->time_ns > until_ns)
            break;
        pace_ns = lh_pace_after(pace_ns, gap_ns);
        sent_ns = passage->time_ns;
        id_changes |= passage->ip_id ^ flow->ip_id;
    }
    flow->pace_ns = pace_ns;
    flow->ids_vary |= id_changes != 0;
    return taken;
}

uint32_t lh_runs_extend(struct lh_tracker *tracker, const struct lh_packet *model, uint32_t psn,
                        const struct lh_passage *passages, uint32_t count)
{
    struct lh_flow *flow = flow_of(tracker, model);
    uint32_t taken = flow && lh_flow_position_of(flow, psn) == flow->next ? keep_pace(flow, passages, count) : 0;
    if (!taken)
        return 0;
    uint64_t wire_bytes = taken * (uint64_t)lh_rc_wire_bytes(tracker, model);
    lh_route_count(flow->route, model, taken);
    flow->route->carried_bytes += wire_bytes;
    flow->packets += taken;
    flow->wire_bytes += wire_bytes;
    flow->payload_bytes[lh_opcode_of(model->bth.opcode)->op] += taken * (uint64_t)model->payload_bytes;
    lh_flow_extend(flow, &passages[taken - 1], taken);
    lh_flow_move_cursor(flow, &passages[taken - 1], flow->next, taken);
    flow->next = flow->cursor;
    return taken;
}
