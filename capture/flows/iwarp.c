#include "capture/flows/iwarp.h"

#include "capture/decode/iwarp.h"
#include "capture/flows/log.h"
#include "core/base/numbers.h"

enum {
    FRAMES_TO_BELIEVE = 3, /* that follow one another, in a stream whose start was missed */
    DUPLICATE_ACKS_FOR_LOSS = 3,
    ROUTES_FOR_OTHER_TCP = 1 << 16,
    TCP_FRAME_OVERHEAD_BYTES = 38, /* Ethernet's, around the IP packet */
};

/* One direction of a TCP connection that may be iWARP. */
struct lh_stream_state {
    struct lh_flow *flow;
    uint64_t window_bytes; /* the largest that the other end offered to this direction */
    uint64_t message_bytes;
    uint32_t frame_seq; /* where the next frame starts, if `framed` */
    uint32_t frames_in_a_row, duplicate_acks;
    uint8_t scale; /* of the windows that this direction offers, plus one; 0 is not known */
    bool believed, framed, frame_closes;
    enum lh_op op;
};

uint64_t lh_flow_tcp_window_bytes(const struct lh_flow *flow)
{
    return flow->iwarp ? flow->iwarp->window_bytes : 0;
}

static uint32_t ports_of(uint16_t from, uint16_t to)
{
    return (uint32_t)from << 16 | to;
}

/* Any TCP handshake between two hosts, such as perftest's own, times both half-loops. */
static void time_handshake(struct lh_route *route, const struct lh_packet *packet)
{
    struct lh_route *back = route->reverse;
    if (back->opened_ns && packet->tcp->flags & LH_TCP_ACK && packet->tcp->ack == back->opened_seq + 1) {
        lh_note_loop(&back->tcp_loop_ns, packet->time_ns - back->opened_ns);
        back->opened_ns = 0;
    }
    if (packet->tcp->flags & LH_TCP_SYN && !(route->opened_ns && route->opened_seq == packet->tcp->seq)) {
        route->opened_ns = packet->time_ns;
        route->opened_seq = packet->tcp->seq;
    }
}

static void note_frame(struct lh_stream_state *stream, const struct lh_fpdu *fpdu)
{
    if (fpdu->payload_bytes)
        stream->op = fpdu->opcode == LH_RDMAP_WRITE           ? LH_OP_WRITE
                     : fpdu->opcode == LH_RDMAP_READ_RESPONSE ? LH_OP_READ
                                                              : LH_OP_SEND;
    stream->frame_seq += fpdu->stream_bytes;
    stream->frame_closes = fpdu->last;
    stream->message_bytes += fpdu->payload_bytes;
    stream->believed |= ++stream->frames_in_a_row >= FRAMES_TO_BELIEVE;
    if (fpdu->last && stream->flow) {
        stream->flow->messages++;
        stream->flow->size_bytes = stream->message_bytes;
    }
    if (fpdu->last)
        stream->message_bytes = 0;
}

/* Follows the frames through a new segment, and gives the bytes of it that are their headers and trailers. */
static uint32_t follow_frames(struct lh_stream_state *stream, const struct lh_packet *packet)
{
    const struct lh_tcp *tcp = packet->tcp;
    if (!stream->framed || (int32_t)(stream->frame_seq - tcp->seq) < 0) { /* senders like to align their frames */
        stream->frame_seq = tcp->seq;
        stream->frames_in_a_row = 0;
    }
    uint32_t framing_bytes = 0;
    stream->framed = true;
    for (uint32_t at; (at = stream->frame_seq - tcp->seq) < packet->payload_bytes;) {
        struct lh_fpdu fpdu;
        stream->framed = at < tcp->kept_bytes && lh_fpdu_parse(tcp->payload + at, tcp->kept_bytes - at, &fpdu);
        if (!stream->framed)
            break;
        framing_bytes += fpdu.stream_bytes - fpdu.payload_bytes;
        note_frame(stream, &fpdu);
    }
    return LH_MIN(framing_bytes, packet->payload_bytes);
}

static int64_t position_of(const struct lh_flow *flow, uint32_t seq)
{
    return flow->next + (int32_t)(seq - (flow->first_psn + (uint32_t)flow->next));
}

static bool ends_message(const struct lh_stream_state *stream, uint32_t seq)
{
    return stream->framed && stream->frame_closes && stream->frame_seq == seq;
}

static void track_data(struct lh_tracker *tracker, struct lh_stream_state *stream, const struct lh_packet *packet)
{
    struct lh_flow *flow = stream->flow;
    struct lh_sending sending = {position_of(flow, packet->tcp->seq), packet->payload_bytes,
                                 packet->network_bytes + TCP_FRAME_OVERHEAD_BYTES, LH_STEP_ASKS};
    int64_t end = sending.position + sending.count;
    if (end <= flow->next && lh_flow_is_copy(flow, packet, sending.position)) {
        tracker->notes.duplicate_packets++;
        return;
    }
    lh_route_count(flow->route, packet, 1);
    if (end <= flow->next) {
        lh_flow_resend(tracker, flow, packet, &sending);
        return;
    }
    uint32_t framing_bytes = follow_frames(stream, packet);
    uint64_t new_bytes = (uint64_t)(end - flow->next);
    flow->payload_bytes[stream->op] += new_bytes - LH_MIN(new_bytes, framing_bytes);
    sending.position = LH_MAX(sending.position, flow->next);
    sending.count = (uint32_t)(end - sending.position);
    if (ends_message(stream, packet->tcp->seq + packet->payload_bytes))
        sending.flags |= LH_STEP_CLOSES;
    lh_flow_send(tracker, flow, packet, &sending, 0);
}

static void track_ack(struct lh_tracker *tracker, struct lh_stream_state *stream, const struct lh_packet *packet,
                      uint8_t scale)
{
    struct lh_flow *flow = stream->flow;
    int64_t position = position_of(flow, packet->tcp->ack);
    tracker->notes.answers++;
    flow->route->heard = true;
    if (scale)
        stream->window_bytes = LH_MAX(stream->window_bytes, (uint64_t)packet->tcp->window << (scale - 1));
    if (position > flow->acked || !flow->answers) {
        stream->duplicate_acks = 0;
        lh_flow_answer(tracker, flow, packet, LH_STEP_ACK, LH_MIN(position, flow->next), 0);
    } else if (position == flow->acked && position < flow->next && !packet->payload_bytes &&
               lh_vantage(packet) == flow->answer_vantage && stream->duplicate_acks < DUPLICATE_ACKS_FOR_LOSS) {
        stream->duplicate_acks = packet->tcp->sacks_ahead ? DUPLICATE_ACKS_FOR_LOSS : stream->duplicate_acks + 1;
        if (stream->duplicate_acks == DUPLICATE_ACKS_FOR_LOSS)
            lh_flow_answer(tracker, flow, packet, LH_STEP_NAK, position, 0);
    }
}

static void open_stream(struct lh_tracker *tracker, struct lh_stream_state *stream, const struct lh_packet *packet,
                        const struct lh_mpa_start *start)
{
    tracker->notes.iwarp_packets++;
    if (start->rejected)
        lh_sighting_add(&tracker->notes.rejected, packet, LH_CM_ABSENT);
    if (stream->flow)
        return;
    stream->believed = stream->framed = true;
    stream->frame_seq = packet->tcp->seq + start->stream_bytes;
}

static void track_segment(struct lh_tracker *tracker, struct lh_route *route, struct lh_stream_state *stream,
                          const struct lh_packet *packet)
{
    const struct lh_tcp *tcp = packet->tcp;
    if (!stream->believed) {
        follow_frames(stream, packet);
        return;
    }
    if (!stream->flow) {
        uint64_t key = lh_key(route, LH_KEY_TCP, ports_of(tcp->source_port, tcp->destination_port));
        stream->flow = lh_table_add_flow(tracker, route, key, LH_OVER_IWARP);
        if (!stream->flow)
            return;
        lh_flow_begin(stream->flow, packet, tcp->seq);
        stream->flow->iwarp = stream;
        stream->flow->by_cm = true;
        stream->flow->qpn = tcp->destination_port;
    }
    tracker->notes.iwarp_packets++;
    track_data(tracker, stream, packet);
}

void lh_track_tcp(struct lh_tracker *tracker, const struct lh_packet *packet)
{
    const struct lh_tcp *tcp = packet->tcp;
    struct lh_mpa_start start;
    struct lh_fpdu fpdu;
    bool starts = lh_mpa_start_parse(tcp->payload, tcp->kept_bytes, &start);
    bool telling = starts || tcp->flags & LH_TCP_SYN || lh_fpdu_parse(tcp->payload, tcp->kept_bytes, &fpdu);
    struct lh_route *route =
        lh_route_of(tracker, packet, starts || (telling && tracker->routes.count < ROUTES_FOR_OTHER_TCP));
    if (!route)
        return;
    time_handshake(route, packet);

    uint64_t key = lh_key(route, LH_KEY_STREAM, ports_of(tcp->source_port, tcp->destination_port));
    struct lh_stream_state *stream =
        telling ? lh_table_memo(tracker, key, sizeof *stream) : lh_map_get(&tracker->keys, key);
    if (stream && tcp->flags & LH_TCP_SYN) {
        if (stream->flow)
            stream->flow->iwarp = NULL;
        *stream = (struct lh_stream_state){
            .scale = (uint8_t)(tcp->window_scale >= 0 ? tcp->window_scale + 1 : !tcp->options_cut)};
        return;
    }
    struct lh_stream_state *back = lh_map_get(
        &tracker->keys, lh_key(route->reverse, LH_KEY_STREAM, ports_of(tcp->destination_port, tcp->source_port)));
    if (back && back->flow && tcp->flags & LH_TCP_ACK)
        track_ack(tracker, back, packet, stream ? stream->scale : 0);
    if (stream && starts)
        open_stream(tracker, stream, packet, &start);
    else if (stream && packet->payload_bytes)
        track_segment(tracker, route, stream, packet);
}
