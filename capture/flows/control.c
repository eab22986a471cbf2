#include "capture/flows/control.h"

#include "capture/flows/log.h"
#include "core/base/numbers.h"
#include "core/wire/timers.h"

/* A request that waits for its reply. */
struct request {
    struct lh_cm cm;
    int64_t asked_ns, answered_ns; /* the second is 0 until the reply comes */
};

static void connect_one_way(struct lh_tracker *tracker, struct lh_route *route, const struct lh_cm *from,
                            const struct lh_cm *to, const struct lh_cm *request)
{
    struct lh_flow *flow =
        lh_table_add_flow(tracker, route, lh_key(route, LH_KEY_REQUESTS, (uint32_t)to->qpn), LH_OVER_RC);
    if (!flow || !lh_table_put(tracker, lh_key(route->reverse, LH_KEY_ANSWERS, (uint32_t)from->qpn), flow))
        return;
    flow->paired = flow->by_cm = true;
    flow->mtu = request->mtu >= LH_MTU_MIN && request->mtu <= LH_MTU_MAX ? (uint32_t)request->mtu : 0;
    flow->read_depth = (uint32_t)LH_MAX(LH_MIN(from->initiator_depth, to->responder_resources), 0);
    if (request->ack_timeout > 0 && request->ack_timeout <= LH_ACK_TIMEOUT_MAX)
        flow->ack_timeout_ns = lh_ack_timeout_ns((uint32_t)request->ack_timeout);
}

void lh_track_cm(struct lh_tracker *tracker, const struct lh_packet *packet)
{
    const struct lh_cm *cm = packet->cm;
    if (cm->message == LH_CM_REJ)
        lh_sighting_add(&tracker->notes.rejected, packet, cm->reject_reason);
    bool names_qp = (cm->message == LH_CM_REQ || cm->message == LH_CM_REP) && cm->qpn != LH_CM_ABSENT;
    struct lh_route *route = names_qp || cm->message == LH_CM_RTU ? lh_route_of(tracker, packet, names_qp) : NULL;
    if (!route)
        return;
    uint64_t key = cm->message == LH_CM_REP ? lh_key(route->reverse, LH_KEY_CM, (uint32_t)cm->remote_id)
                                            : lh_key(route, LH_KEY_CM, (uint32_t)cm->local_id);
    struct request *request =
        cm->message == LH_CM_REQ ? lh_table_memo(tracker, key, sizeof *request) : lh_map_get(&tracker->keys, key);
    if (!request)
        return;
    if (cm->message == LH_CM_REQ && (request->cm.qpn != cm->qpn || request->cm.starting_psn != cm->starting_psn)) {
        *request = (struct request){*cm, .asked_ns = packet->time_ns};
    } else if (cm->message == LH_CM_REP && !request->answered_ns) {
        request->answered_ns = LH_MAX(packet->time_ns, 1);
        lh_note_loop(&route->reverse->cm_loop_ns, packet->time_ns - request->asked_ns);
        connect_one_way(tracker, route->reverse, &request->cm, cm, &request->cm);
        connect_one_way(tracker, route, cm, &request->cm, &request->cm);
    } else if (cm->message == LH_CM_RTU && request->answered_ns) {
        lh_note_loop(&route->reverse->cm_loop_ns, packet->time_ns - request->answered_ns);
    }
}

void lh_track_pause(struct lh_tracker *tracker, const struct lh_packet *packet)
{
    /* The longest pause that a frame can ask for at 1 Gb/s. One that comes later starts a new spell. */
    const int64_t renewal_ns = (int64_t)UINT16_MAX * LH_PAUSE_QUANTUM_BITS;
    uint32_t quanta = 0;
    for (unsigned priority = 0; priority < LH_PRIORITIES; priority++)
        if (packet->pause->priorities >> priority & 1 && packet->pause->quanta[priority]) {
            quanta = LH_MAX(quanta, packet->pause->quanta[priority]);
            tracker->notes.paused_priorities |= (uint8_t)(1U << priority);
        }
    struct lh_pause_state *pause = &tracker->pause;
    if (quanta && (!pause->quanta || packet->time_ns - pause->latest_ns > renewal_ns))
        pause->since_ns = packet->time_ns;
    if (!quanta && pause->quanta) {
        pause->spell_ns = packet->time_ns - pause->since_ns;
        tracker->notes.paused_ns += pause->spell_ns;
    }
    if (quanta || pause->quanta)
        pause->latest_ns = packet->time_ns;
    pause->quanta = quanta;

    struct lh_notes *notes = &tracker->notes;
    if (quanta && notes->pause_frames++ == 0)
        notes->pauser = packet->source;
    notes->pause_quanta[lh_address_equal(&packet->source, &notes->pauser) ? 0 : 1] += quanta;
}

void lh_track_too_big(struct lh_tracker *tracker, const struct lh_packet *packet)
{
    const struct lh_too_big *too_big = packet->too_big;
    struct lh_route *route = lh_table_route(tracker, &too_big->source, &too_big->destination, false);
    if (too_big->tcp || !(too_big->roce || (route && route->packets))) /* TCP finds its own way */
        return;
    if (!tracker->notes.too_big.count)
        tracker->notes.too_big_ip_bytes = too_big->ip_bytes;
    lh_sighting_add(&tracker->notes.too_big, packet, too_big->mtu);
    if (route)
        route->too_big++;
}
