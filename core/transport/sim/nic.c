#include "core/transport/sim/nic.h"

#include "core/base/numbers.h"
#include "core/transport/sim/link.h"
#include "core/transport/sim/requester.h"
#include "core/transport/sim/responder.h"

/*
 * A QP keeps the port to the end of a message, since QPs that alternate by the packet fall into step and then idle
 * together. A round of all the QPs is cut to so many round trips, so that the largest messages still share the link.
 * A QP with a single packet to send, such as a ping, waits for no round.
 */
enum { ROUND_RTTS = 32 };

/* A receiver that pauses does so once in the time of so many full packets. */
enum { PAUSE_PERIOD_PACKETS = 256 };

static struct lh_sim_qp *front(const struct lh_ring *turns)
{
    return *LH_RING_AT(struct lh_sim_qp *, turns, 0);
}

static int64_t port_ready_ps(const struct lh_sim_nic *nic)
{
    int64_t ready_ps = LH_MAX(nic->link.port_free_ps, nic->paused_until_ps);
    return LH_MAX(ready_ps, nic->network->now_ps);
}

static void plan_send(struct lh_sim_nic *nic)
{
    nic->next_send_ps = nic->ready.count + nic->urgent.count > 0 ? port_ready_ps(nic) : LH_SIM_NEVER;
}

static void line_up(struct lh_sim_qp *qp, struct lh_ring *turns)
{
    struct lh_sim_network *network = qp->nic->network;
    qp->scheduled = true;
    if (qp->held_until_ps > network->now_ps)
        lh_sim_schedule(network, qp->held_until_ps, LH_SIM_RESUME, &(struct lh_sim_sighting){.source_qpn = qp->qpn});
    else
        LH_SIM_PUSH(network, struct lh_sim_qp *, turns, qp);
}

void lh_sim_nic_resume(struct lh_sim_qp *qp)
{
    struct lh_sim_nic *nic = qp->nic;
    bool single = qp->requester.posted - qp->requester.acked.expected + lh_sim_responder_backlog(qp) == 1;
    line_up(qp, single ? &nic->urgent : &nic->ready);
    plan_send(nic);
}

static void drop_turns(struct lh_sim_network *network, struct lh_ring *turns, const struct lh_sim_group *group)
{
    for (size_t left = turns->count; left > 0; left--) {
        struct lh_sim_qp *qp = front(turns);
        lh_ring_pop(turns);
        if (qp->group != group)
            LH_SIM_PUSH(network, struct lh_sim_qp *, turns, qp);
    }
}

void lh_sim_nic_forget(struct lh_sim_nic *nic, const struct lh_sim_group *group)
{
    drop_turns(nic->network, &nic->ready, group);
    drop_turns(nic->network, &nic->urgent, group);
    plan_send(nic);
}

static bool is_held(struct lh_sim_qp *qp)
{
    const struct lh_sim_network *network = qp->nic->network;
    if (qp->congestion.slowed && qp->held_until_ps <= network->now_ps)
        qp->held_until_ps = network->congestion->ready_ps(qp);
    return qp->held_until_ps > network->now_ps;
}

/* Sends one packet or train. True if its message goes on. */
static bool send_next(struct lh_sim_qp *qp)
{
    const struct lh_sim_network *network = qp->nic->network;
    if (is_held(qp))
        return false;
    uint32_t room = lh_sim_link_room(qp);
    struct lh_sim_packet packet;
    if (!lh_sim_requester_next(qp, room, &packet) && !lh_sim_responder_next(qp, room, &packet))
        return false;
    lh_sim_link_send(qp->nic, qp, &packet);
    if (qp->congestion.slowed)
        network->congestion->on_sent(qp, lh_sim_wire_bytes(network, &packet));
    return !lh_opcode_of(packet.opcode)->last;
}

static void end_turn(struct lh_ring *turns)
{
    struct lh_sim_qp *qp = front(turns);
    lh_ring_pop(turns);
    qp->scheduled = false;
    if (lh_sim_requester_has_work(qp) || qp->responder.reads.count > 0)
        line_up(qp, &qp->nic->ready);
}

static void take_turn(struct lh_sim_nic *nic)
{
    const struct lh_sim_network *network = nic->network;
    bool goes_on = send_next(front(&nic->ready));
    nic->turn_ps += nic->link.port_free_ps - network->now_ps;
    if (!goes_on || (double)nic->turn_ps * (double)nic->ready.count > ROUND_RTTS * 2 * (double)network->delay_ps) {
        nic->turn_ps = 0;
        end_turn(&nic->ready);
    }
}

void lh_sim_nic_send(struct lh_sim_nic *nic)
{
    bool may_send = port_ready_ps(nic) == nic->network->now_ps;
    if (may_send && nic->urgent.count > 0) {
        send_next(front(&nic->urgent));
        end_turn(&nic->urgent);
    } else if (may_send) {
        take_turn(nic);
    }
    plan_send(nic);
}

void lh_sim_nic_on_pause_timer(struct lh_sim_nic *nic)
{
    struct lh_sim_network *network = nic->network;
    nic->pausing = nic->received;
    nic->received = false;
    if (!nic->pausing)
        return;
    double period_bytes = PAUSE_PERIOD_PACKETS * (double)(network->path.path.mtu + network->overhead_bytes);
    uint32_t quanta = (uint32_t)lround(period_bytes * network->path.path.pause / LH_SIM_QUANTUM_BYTES);
    lh_sim_link_send(nic, NULL, &(struct lh_sim_packet){.opcode = LH_SIM_OPCODE_PAUSE, .length = quanta});
    lh_sim_schedule(network, network->now_ps + (int64_t)(period_bytes * network->port_ps_per_byte), LH_SIM_PAUSE_TIMER,
                    &(struct lh_sim_sighting){.from_server = nic->server});
}

static void notify_congestion(struct lh_sim_qp *qp)
{
    struct lh_sim_nic *nic = qp->nic;
    const struct lh_sim_network *network = nic->network;
    nic->counters[LH_SIM_MARKS_SEEN]++;
    if (network->path.cnps == LH_SIM_CNPS_OFF || network->now_ps < nic->next_cnp_ps)
        return;
    int64_t gap_ns = lh_path_dcqcn(&network->path.path)->min_time_between_cnps * LH_NS_PER_US;
    nic->next_cnp_ps = network->now_ps + gap_ns * LH_SIM_PS_PER_NS;
    nic->counters[LH_SIM_CNPS_SENT]++;
    lh_sim_link_send(nic, qp, &(struct lh_sim_packet){.opcode = LH_OPCODE_CNP_ROCE, .qpn = qp->peer_qpn});
}

static void hand_over(struct lh_sim_qp *qp, const struct lh_sim_packet *packet)
{
    if (lh_opcode_of(packet->opcode)->response)
        lh_sim_requester_receive(qp, packet);
    else
        lh_sim_responder_receive(qp, packet);
}

/* Leaders that come in order need only be counted. */
static void receive_leaders(struct lh_sim_qp *qp, const struct lh_sim_packet *train)
{
    struct lh_sim_sequence *sequence =
        lh_opcode_of(train->opcode)->response ? &qp->requester.acked : &qp->responder.sequence;
    if (train->psn - train->leaders == sequence->expected && sequence->held.count == 0) {
        sequence->expected = train->psn;
        return;
    }
    for (uint32_t ahead = train->leaders; ahead > 0; ahead--) {
        struct lh_sim_packet leader = lh_sim_leader(train, ahead, qp->mtu);
        hand_over(qp, &leader);
    }
}

void lh_sim_nic_receive(struct lh_sim_nic *nic, const struct lh_sim_packet *packet)
{
    struct lh_sim_network *network = nic->network;
    if (packet->opcode == LH_SIM_OPCODE_PAUSE) {
        lh_sim_link_pause(nic, packet->length);
        return;
    }
    struct lh_sim_qp *qp = lh_sim_find_qp(network, packet->qpn);
    if (!qp || qp->peer_qpn == 0 || qp->requester.failed)
        return;
    if (network->path.path.pause > 0 && lh_sim_is_data(packet)) {
        nic->received = true;
        if (!nic->pausing)
            lh_sim_nic_on_pause_timer(nic);
    }
    if (packet->flags & LH_SIM_MARKED)
        notify_congestion(qp);

    if (packet->opcode == LH_OPCODE_CNP_ROCE) {
        nic->counters[LH_SIM_CNPS_RECEIVED]++;
        network->congestion->on_cnp(qp);
        return;
    }
    if (packet->flags & LH_SIM_TRAIN)
        receive_leaders(qp, packet);
    hand_over(qp, packet);
}
