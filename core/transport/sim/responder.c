#include "core/transport/sim/responder.h"

#include "core/base/numbers.h"
#include "core/transport/sim/link.h"
#include "core/transport/sim/nic.h"

struct read {
    uint64_t psn; /* of its next response */
    uint32_t left_bytes;
    bool begun;
};

struct receives {
    uint32_t id, count;
};

void lh_sim_responder_free(struct lh_sim_responder *responder)
{
    lh_ring_free(&responder->sequence.held);
    lh_ring_free(&responder->reads);
    lh_ring_free(&responder->receives);
}

void lh_sim_responder_post(struct lh_sim_qp *qp, const struct lh_request *receives)
{
    struct receives posted = {receives->id, receives->count};
    if (posted.count > 0)
        LH_SIM_PUSH(qp->nic->network, struct receives, &qp->responder.receives, posted);
}

uint32_t lh_sim_responder_backlog(const struct lh_sim_qp *qp)
{
    const struct lh_ring *reads = &qp->responder.reads;
    return reads->count == 0 ? 0 : (uint32_t)reads->count + (LH_RING_AT(struct read, reads, 0)->left_bytes > qp->mtu);
}

bool lh_sim_responder_next(struct lh_sim_qp *qp, uint32_t most_leaders, struct lh_sim_packet *packet)
{
    static const uint8_t opcodes[2][2] = {{LH_READ_RESPONSE_FIRST, LH_READ_RESPONSE_ONLY},
                                          {LH_READ_RESPONSE_MIDDLE, LH_READ_RESPONSE_LAST}};
    struct lh_ring *reads = &qp->responder.reads;
    if (reads->count == 0)
        return false;
    struct read *read = LH_RING_AT(struct read, reads, 0);
    uint32_t leaders = read->begun && most_leaders > 0 ? LH_MIN((read->left_bytes - 1) / qp->mtu, most_leaders) : 0;
    read->psn += leaders;
    read->left_bytes -= leaders * qp->mtu;
    bool last = read->left_bytes <= qp->mtu;
    *packet = (struct lh_sim_packet){.psn = read->psn++, .qpn = qp->peer_qpn, .opcode = opcodes[read->begun][last]};
    packet->payload_bytes = (uint16_t)LH_MIN(read->left_bytes, qp->mtu);
    read->left_bytes -= packet->payload_bytes;
    read->begun = true;
    qp->responder.answering_ps = qp->nic->network->now_ps + 2 * qp->nic->network->delay_ps;
    lh_sim_set_leaders(packet, leaders);
    if (last)
        lh_ring_pop(reads);
    return true;
}

/* An ACK names the last packet that it covers, and a NAK the first that it wants. */
static struct lh_sim_packet acknowledgement(const struct lh_sim_qp *qp, uint32_t kind, uint32_t value)
{
    return (struct lh_sim_packet){.psn = qp->responder.sequence.expected - (kind == LH_SYNDROME_ACK),
                                  .qpn = qp->peer_qpn,
                                  .syndrome = (uint16_t)(kind | value),
                                  .opcode = LH_ACKNOWLEDGE};
}

static void answer(struct lh_sim_qp *qp, uint32_t kind, uint32_t value)
{
    struct lh_sim_packet packet = acknowledgement(qp, kind, value);
    lh_sim_link_send(qp->nic, qp, &packet);
}

static void receive_read(struct lh_sim_qp *qp, const struct lh_sim_packet *packet)
{
    struct lh_sim_responder *responder = &qp->responder;
    struct lh_ring *reads = &responder->reads;
    if (packet->psn == responder->sequence.expected) {
        responder->sequence.expected += lh_message_packets(packet->length, qp->mtu);
        responder->sequence.complained = false;
        responder->msn++;
    } else if (!(packet->flags & LH_SIM_SELECTIVE)) {
        /* The requester went back, and will ask again for all that follows. */
        while (reads->count > 0 && LH_RING_AT(struct read, reads, reads->count - 1)->psn >= packet->psn)
            reads->count--;
    }
    struct read read = {packet->psn, packet->length};
    LH_SIM_PUSH(qp->nic->network, struct read, reads, read);
    if ((packet->flags & LH_SIM_SELECTIVE) && reads->count > 1)
        lh_ring_promote(reads, sizeof read);
    lh_sim_nic_wake(qp);
}

static bool takes_receive(uint8_t opcode)
{
    uint8_t code = opcode % LH_OPCODE_CODES;
    return code < LH_WRITE_FIRST || code == LH_WRITE_LAST_IMMEDIATE || code == LH_WRITE_ONLY_IMMEDIATE;
}

/* Takes in the next packet of a WRITE or a SEND. False if it needs a receive buffer and finds none. */
static bool accept(struct lh_sim_qp *qp, const struct lh_sim_packet *packet)
{
    const struct lh_opcode *opcode = lh_opcode_of(packet->opcode);
    if (takes_receive(packet->opcode)) {
        struct lh_sim_network *network = qp->nic->network;
        struct lh_ring *posted = &qp->responder.receives;
        bool send_begins = opcode->first && opcode->op == LH_OP_SEND;
        if (posted->count == 0 || (send_begins && lh_sim_chance(network, network->path.path.rnr))) {
            qp->nic->counters[LH_SIM_NO_RECEIVE]++;
            return false;
        }
        if (opcode->last) {
            struct receives *receives = LH_RING_AT(struct receives, posted, 0);
            lh_sim_complete(qp, receives->id, 0, true);
            if (--receives->count == 0)
                lh_ring_pop(posted);
        }
    }
    qp->responder.msn += opcode->last;
    return true;
}

/* Takes the expected packet, and those that were held behind it. One ACK covers them all. */
static void receive_in_order(struct lh_sim_qp *qp, const struct lh_sim_packet *packet)
{
    struct lh_sim_responder *responder = &qp->responder;
    bool asked = false;
    for (; packet; packet = lh_sim_sequence_advance(&responder->sequence)) {
        responder->refusing = !accept(qp, packet);
        if (responder->refusing) {
            responder->sequence.held.count = 0;
            answer(qp, LH_SYNDROME_RNR_NAK, qp->group->group.settings.rnr_timer % (LH_SYNDROME_VALUE_MASK + 1));
            return;
        }
        asked |= (packet->flags & LH_SIM_ASKS) != 0;
    }
    if (asked)
        answer(qp, LH_SYNDROME_ACK, LH_SYNDROME_NO_CREDITS);
}

static void receive_past_gap(struct lh_sim_qp *qp, const struct lh_sim_packet *packet)
{
    struct lh_sim_network *network = qp->nic->network;
    struct lh_sim_sequence *sequence = &qp->responder.sequence;
    struct lh_sim_packet nak = acknowledgement(qp, LH_SYNDROME_SEQUENCE_NAK, 0);
    if (network->path.path.recovery == LH_RECOVERY_SELECTIVE && packet->opcode != LH_READ_REQUEST) {
        struct lh_sim_gap gap;
        network->out_of_memory |= !lh_sim_sequence_hold(sequence, packet, &gap);
        if (gap.packets == 0)
            return;
        nak.flags = LH_SIM_SELECTIVE;
        nak.skip = (uint32_t)(gap.psn - nak.psn);
        nak.length = gap.packets;
    } else if (sequence->complained) {
        return;
    }
    sequence->complained = true;
    qp->nic->counters[LH_SIM_GAPS]++;
    lh_sim_link_send(qp->nic, qp, &nak);
}

/* UC drops the rest of a message that lost a packet, and tells nobody. */
static void receive_unreliable(struct lh_sim_qp *qp, const struct lh_sim_packet *packet)
{
    struct lh_sim_responder *responder = &qp->responder;
    bool whole =
        lh_opcode_of(packet->opcode)->first || (packet->psn == responder->sequence.expected && !responder->refusing);
    responder->refusing = !whole || !accept(qp, packet);
    responder->sequence.expected = packet->psn + 1;
}

void lh_sim_responder_receive(struct lh_sim_qp *qp, const struct lh_sim_packet *packet)
{
    uint64_t expected = qp->responder.sequence.expected;
    if (qp->uc) {
        receive_unreliable(qp, packet);
    } else if (packet->psn > expected) {
        if (!qp->responder.refusing)
            receive_past_gap(qp, packet);
    } else if (packet->opcode == LH_READ_REQUEST) {
        qp->nic->counters[LH_SIM_DUPLICATES] += packet->psn < expected;
        receive_read(qp, packet);
    } else if (packet->psn == expected) {
        receive_in_order(qp, packet);
    } else {
        qp->nic->counters[LH_SIM_DUPLICATES]++;
        if (packet->flags & LH_SIM_ASKS)
            answer(qp, LH_SYNDROME_ACK, LH_SYNDROME_NO_CREDITS);
    }
}
