#include "capture/flows/rc.h"

#include "capture/flows/log.h"
#include "capture/flows/pairing.h"
#include "core/base/numbers.h"
#include "core/wire/timers.h"

enum {
    JUMP_MAX = 1 << 17, /* a PSN further ahead, or as far before the first, belongs to a new connection */
    BACK_MAX = 1 << 21, /* as does one so far behind what is acknowledged */
    READ_LOGGED_EVERY = 16,
    ATOMIC_PAYLOAD_BYTES = 8,
};

/* All but a message's last packet are full. */
static void learn_mtu(struct lh_flow *flow, const struct lh_packet *packet)
{
    uint32_t bytes = packet->payload_bytes;
    if (!lh_opcode_of(packet->bth.opcode)->last && bytes >= LH_MTU_MIN && lh_is_power_of_two(bytes))
        flow->mtu = bytes;
}

static bool is_another_connection(const struct lh_flow *flow, const struct lh_packet *packet)
{
    int64_t position = lh_flow_position_of(flow, packet->bth.psn);
    int64_t unsure = flow->open_read ? (int64_t)(flow->size_bytes / LH_MTU_MIN) : 0;
    bool starts_over = position == 0 && flow->acked >= flow->next && flow->messages > 1 &&
                       packet->time_ns - flow->acked_ns > 5 * LH_NS_PER_S;
    return position - flow->next > JUMP_MAX + unsure || position < -JUMP_MAX || position < flow->acked - BACK_MAX ||
           starts_over;
}

static struct lh_flow *flow_of_request(struct lh_tracker *tracker, struct lh_route *route,
                                       const struct lh_packet *packet)
{
    uint64_t key = lh_key(route, LH_KEY_REQUESTS, packet->bth.dest_qpn);
    struct lh_flow *flow = lh_map_get(&tracker->keys, key);
    if (!flow || (flow->packets && is_another_connection(flow, packet)))
        flow = lh_table_add_flow(tracker, route, key, LH_OVER_RC);
    if (flow && !flow->packets) {
        flow->transport = lh_service_of(packet->bth.opcode) == LH_SERVICE_XRC ? LH_OVER_XRC : LH_OVER_RC;
        lh_flow_begin(flow, packet, packet->bth.psn);
        route->joined_late |= !lh_opcode_of(packet->bth.opcode)->first;
        if (!flow->paired)
            lh_pairing_wait(flow);
    }
    return flow;
}

/* Until the MTU shows, a READ is taken to be as few packets as it can be, and what follows it tells the rest. */
static void widen_read(struct lh_flow *flow, int64_t end)
{
    for (uint32_t i = flow->step_count; i-- > 0 && flow->step_count - i <= READ_LOGGED_EVERY;)
        if (flow->steps[i].kind == LH_STEP_NEW) {
            flow->widened_packets = flow->steps[i].count = (uint32_t)(end - flow->steps[i].position);
            break;
        }
    flow->next = flow->cursor = end;
}

/* The MTU also tells the true length of the latest READ. */
static void learn_mtu_of_read(struct lh_flow *flow, const struct lh_packet *data)
{
    learn_mtu(flow, data);
    if (!flow->mtu || !flow->open_read || !flow->size_bytes)
        return;
    int64_t start = flow->message_start - 1 - flow->message_packets;
    int64_t end = start + (int64_t)lh_message_packets(LH_MIN(flow->size_bytes, LH_SIZE_MAX_BYTES), flow->mtu);
    if (end > flow->next)
        widen_read(flow, end);
}

/* Counts what a hole held, going by the packets and messages around it. Gives the messages that ended in it. */
static uint16_t bridge_hole(struct lh_flow *flow, const struct lh_sending *sending, enum lh_op op)
{
    uint64_t missed = (uint64_t)(sending->position - flow->next);
    uint64_t sent = (uint64_t)LH_MAX(flow->next, 1);
    uint64_t wire_bytes = missed * (flow->wire_bytes / sent);
    if (op != LH_OP_READ)
        flow->payload_bytes[op] += missed * (flow->payload_bytes[op] / sent);
    flow->wire_bytes += wire_bytes;
    flow->route->carried_bytes += wire_bytes;
    flow->asked = 0;

    int64_t ended = sending->flags & LH_STEP_OPENS ? 1 : 0;
    if (flow->message_packets && flow->message_start) {
        int64_t whole = (sending->position - (flow->message_start - 1)) / flow->message_packets;
        flow->message_start += whole * flow->message_packets;
        ended = LH_MAX(ended, whole);
    }
    flow->messages += (uint64_t)ended;
    return (uint16_t)LH_MIN(ended, INT16_MAX);
}

static void follow_message(struct lh_flow *flow, const struct lh_packet *packet, const struct lh_sending *sending)
{
    int64_t end = sending->position + sending->count;
    if (sending->flags & LH_STEP_OPENS)
        flow->message_start = sending->position + 1;
    if (packet->bth.flags & LH_BTH_RETH) {
        flow->size_bytes = packet->bth.message_bytes;
        if (flow->mtu)
            flow->message_packets = (int64_t)lh_message_packets(flow->size_bytes, flow->mtu);
    }
    if (sending->flags & LH_STEP_CLOSES) {
        flow->messages++;
        if (flow->message_start && end >= flow->message_start) {
            flow->message_packets = end - flow->message_start + 1;
            if (!(sending->flags & LH_STEP_READ))
                flow->size_bytes = (uint64_t)(flow->message_packets - 1) * flow->mtu + packet->payload_bytes;
        }
        flow->message_start = end + 1;
    } else if (sending->flags & LH_STEP_ASKS && flow->asked &&
               (!flow->ack_every || end - flow->asked > flow->ack_every)) {
        flow->ack_every = (uint32_t)(end - flow->asked);
    }
    if (sending->flags & LH_STEP_ASKS)
        flow->asked = end;
}

static struct lh_sending sending_of(const struct lh_tracker *tracker, const struct lh_flow *flow,
                                    const struct lh_packet *packet)
{
    const struct lh_opcode *opcode = lh_opcode_of(packet->bth.opcode);
    struct lh_sending sending = {lh_flow_position_of(flow, packet->bth.psn), 1, lh_rc_wire_bytes(tracker, packet)};
    sending.flags = (uint8_t)((opcode->first ? LH_STEP_OPENS : 0) | (opcode->last ? LH_STEP_CLOSES : 0) |
                              (packet->bth.flags & LH_BTH_ACK_REQUEST ? LH_STEP_ASKS : 0));
    if (opcode->op == LH_OP_READ || opcode->op == LH_OP_ATOMIC)
        sending.flags |= LH_STEP_READ | LH_STEP_ASKS;
    if (opcode->op == LH_OP_READ && packet->bth.flags & LH_BTH_RETH)
        sending.count = (uint32_t)lh_message_packets(LH_MIN(packet->bth.message_bytes, LH_SIZE_MAX_BYTES),
                                                     flow->mtu ? flow->mtu : LH_MTU_MAX);
    return sending;
}

static void track_request(struct lh_tracker *tracker, struct lh_route *route, const struct lh_packet *packet)
{
    struct lh_flow *flow = flow_of_request(tracker, route, packet);
    if (!flow)
        return;
    learn_mtu(flow, packet);
    enum lh_op op = lh_opcode_of(packet->bth.opcode)->op;
    struct lh_sending sending = sending_of(tracker, flow, packet);
    if (sending.position < flow->next && lh_flow_is_copy(flow, packet, sending.position)) {
        tracker->notes.duplicate_packets++;
        return;
    }
    lh_route_count(route, packet, 1);
    if (sending.position < flow->next) {
        if (op == LH_OP_READ && !flow->mtu && packet->bth.message_bytes == flow->size_bytes)
            sending.count = LH_MAX(sending.count, flow->widened_packets);
        lh_flow_resend(tracker, flow, packet, &sending);
        return;
    }
    if (sending.position > flow->next && flow->open_read)
        widen_read(flow, sending.position);
    uint16_t missed_messages = sending.position > flow->next ? bridge_hole(flow, &sending, op) : 0;
    follow_message(flow, packet, &sending);
    flow->open_read = op == LH_OP_READ && (!flow->mtu || !(packet->bth.flags & LH_BTH_RETH));
    flow->payload_bytes[op] += op == LH_OP_ATOMIC ? ATOMIC_PAYLOAD_BYTES : packet->payload_bytes;
    if (op == LH_OP_READ)
        route->asked_bytes +=
            packet->bth.message_bytes + sending.count * (uint64_t)tracker->overhead_bytes[flow->framing];
    lh_flow_send(tracker, flow, packet, &sending, missed_messages);
}

/* READ data is logged in steps, as ACKs would be. `acked` follows every packet. */
static void track_read_data(struct lh_tracker *tracker, struct lh_flow *flow, const struct lh_packet *packet,
                            int64_t position)
{
    const struct lh_opcode *opcode = lh_opcode_of(packet->bth.opcode);
    struct lh_route *route = flow->route->reverse;
    if (!flow->mtu)
        learn_mtu_of_read(flow, packet);
    lh_route_count(route, packet, 1);
    route->carried_bytes += lh_rc_wire_bytes(tracker, packet);
    if (position < flow->acked && flow->answers)
        return;
    if (position >= flow->next && flow->open_read && position - flow->next < JUMP_MAX)
        widen_read(flow, position + 1);
    /* The first packet of a READ also acknowledges any other requests before it. */
    bool only_reads = lh_flow_payload_bytes(flow) == flow->payload_bytes[LH_OP_READ];
    bool gap = flow->answers && position > flow->acked && (!opcode->first || flow->reading || only_reads);
    uint64_t packets = gap ? (uint64_t)LH_MIN(position - flow->acked, JUMP_MAX) + 1 : 1;
    if (position >= 0)
        flow->payload_bytes[LH_OP_READ] +=
            packet->payload_bytes + (packets - 1) * LH_MAX(flow->mtu, packet->payload_bytes);
    flow->reading = !opcode->last;
    if (gap)
        lh_flow_answer(tracker, flow, packet, LH_STEP_GAP, flow->acked, LH_STEP_READ);
    if (gap || opcode->first || opcode->last || position - flow->answered >= READ_LOGGED_EVERY - 1 || !flow->answers) {
        lh_flow_answer(tracker, flow, packet, LH_STEP_ACK, position + 1, LH_STEP_READ);
    } else {
        flow->acked = position + 1;
        flow->acked_ns = packet->time_ns;
    }
}

static void track_nak(struct lh_tracker *tracker, struct lh_flow *flow, const struct lh_packet *packet,
                      int64_t position)
{
    uint8_t syndrome = packet->bth.syndrome;
    if (syndrome == LH_SYNDROME_SEQUENCE_NAK) {
        lh_flow_answer(tracker, flow, packet, LH_STEP_NAK, position, 0);
    } else if ((syndrome & LH_SYNDROME_KIND_MASK) == LH_SYNDROME_RNR_NAK) {
        flow->rnr_naks++;
        flow->rnr_wait_ns = lh_rnr_timer_ns(syndrome & LH_SYNDROME_VALUE_MASK);
        lh_flow_answer(tracker, flow, packet, LH_STEP_RNR_NAK, position, 0);
    } else {
        lh_sighting_add(&tracker->notes.fatal_nak, packet, syndrome);
    }
}

static void track_answer(struct lh_tracker *tracker, struct lh_route *route, const struct lh_packet *packet)
{
    struct lh_flow *flow = lh_pairing_find(tracker, route, packet->bth.dest_qpn, packet->bth.psn);
    tracker->notes.answers++;
    route->reverse->heard = true;
    if (!flow) {
        tracker->notes.orphan_answers++;
        route->reverse->joined_late |= !route->reverse->first_answer_ns;
        return;
    }
    int64_t position = lh_flow_position_of(flow, packet->bth.psn);
    bool is_nak = packet->bth.flags & LH_BTH_AETH && packet->bth.syndrome & LH_SYNDROME_KIND_MASK;
    if (flow->answers && position + !is_nak <= flow->acked && lh_vantage(packet) != flow->answer_vantage)
        tracker->notes.duplicate_packets++;
    else if (is_nak)
        track_nak(tracker, flow, packet, position);
    else if (lh_opcode_of(packet->bth.opcode)->op == LH_OP_READ)
        track_read_data(tracker, flow, packet, position);
    else
        lh_flow_answer(tracker, flow, packet, LH_STEP_ACK, position + 1, 0);
}

/* Nothing acknowledges UC and UD, and DC's headers are not public: these are counted, and never judged. */
static void count_unreliable(struct lh_tracker *tracker, struct lh_route *route, const struct lh_packet *packet,
                             enum lh_transport_kind transport)
{
    const struct lh_opcode *opcode = lh_opcode_of(packet->bth.opcode);
    if (opcode->response || packet->bth.dest_qpn <= 1) /* QPs 0 and 1 manage the fabric */
        return;
    uint64_t key = lh_key(route, LH_KEY_UNRELIABLE, packet->bth.dest_qpn);
    struct lh_flow *flow = lh_map_get(&tracker->keys, key);
    if (!flow) {
        flow = lh_table_add_flow(tracker, route, key, transport);
        if (!flow)
            return;
        lh_flow_begin(flow, packet, packet->bth.psn);
    }
    learn_mtu(flow, packet);
    lh_route_count(route, packet, 1);
    route->carried_bytes += lh_rc_wire_bytes(tracker, packet);
    flow->packets++;
    flow->payload_bytes[opcode->op] += packet->payload_bytes;
    flow->sent_ns = packet->time_ns;
}

void lh_track_rdma(struct lh_tracker *tracker, const struct lh_packet *packet)
{
    struct lh_route *route = lh_route_of(tracker, packet, true);
    if (!route)
        return;
    switch (lh_service_of(packet->bth.opcode)) {
    case LH_SERVICE_RC:
    case LH_SERVICE_XRC:
        (lh_opcode_of(packet->bth.opcode)->response ? track_answer : track_request)(tracker, route, packet);
        break;
    case LH_SERVICE_UC:
        count_unreliable(tracker, route, packet, LH_OVER_UC);
        break;
    case LH_SERVICE_UD:
        count_unreliable(tracker, route, packet, LH_OVER_UD);
        break;
    case LH_SERVICE_DC:
        count_unreliable(tracker, route, packet, LH_OVER_DC);
        break;
    case LH_SERVICE_CNP:
        if (route->reverse->cnps++ == 0)
            route->reverse->first_cnp_ns = packet->time_ns;
        break;
    case LH_SERVICE_VENDOR:
        break;
    }
}
