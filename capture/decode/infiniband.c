/* InfiniBand's routing headers, and the transport headers that RoCE shares with it. The ICRC is not tested: most
 * captures cut it off, and a mirror may rewrite what it covers. */
#include "capture/decode/bth.h"

enum { LRH_BYTES = 8, GRH_BYTES = LH_IPV6_BYTES, GRH_NEXT_IS_BTH = 0x1b };
enum { XRCETH_BYTES = 4, DC_HEADER_BYTES = 20, CM_QPN = 1 };

static enum lh_decoded decode_connected(struct lh_frame *frame, int64_t body_bytes)
{
    struct lh_bth *bth = &frame->packet->bth;
    bool has_xrceth = lh_service_of(bth->opcode) == LH_SERVICE_XRC && !lh_opcode_of(bth->opcode)->response;
    int64_t payload_bytes = lh_bth_read_extensions(bth, frame->in, has_xrceth ? XRCETH_BYTES : 0, body_bytes);
    frame->packet->payload_bytes = (uint32_t)payload_bytes;
    return payload_bytes < 0 ? LH_DECODED_DAMAGED : LH_DECODED_PACKET;
}

static enum lh_decoded decode_datagram(struct lh_frame *frame, int64_t body_bytes)
{
    struct lh_packet *packet = frame->packet;
    uint32_t header_bytes = LH_DETH_BYTES + (uint32_t)lh_opcode_of(packet->bth.opcode)->extension_bytes;
    if (body_bytes < header_bytes)
        return LH_DECODED_DAMAGED;
    packet->payload_bytes = (uint32_t)(body_bytes - header_bytes);
    if (packet->bth.dest_qpn == CM_QPN && lh_frame_take(frame, header_bytes))
        lh_decode_cm(frame);
    return LH_DECODED_PACKET;
}

/* DC's header is not documented. Its length was measured on WRITEs and ACKs, so no other length is called damaged. */
static enum lh_decoded decode_dynamic(struct lh_frame *frame, int64_t body_bytes)
{
    int64_t payload_bytes = body_bytes - DC_HEADER_BYTES - lh_opcode_of(frame->packet->bth.opcode)->extension_bytes;
    frame->packet->payload_bytes = (uint32_t)LH_MAX(0, payload_bytes);
    return LH_DECODED_PACKET;
}

enum lh_decoded lh_decode_bth(struct lh_frame *frame)
{
    const uint8_t *p = lh_frame_take(frame, LH_BTH_BYTES);
    if (!p)
        return lh_frame_lacks(frame, LH_BTH_BYTES);
    int64_t body_bytes = lh_bth_body_bytes(p, frame->sent_bytes);
    if (body_bytes < 0)
        return LH_DECODED_DAMAGED;
    frame->packet->kind = LH_PACKET_RDMA;
    frame->packet->bth = lh_bth_read(p);
    switch (lh_service_of(p[0])) {
    case LH_SERVICE_RC:
    case LH_SERVICE_UC:
    case LH_SERVICE_XRC:
        return decode_connected(frame, body_bytes);
    case LH_SERVICE_UD:
        return decode_datagram(frame, body_bytes);
    case LH_SERVICE_DC:
        return decode_dynamic(frame, body_bytes);
    default:
        return LH_DECODED_PACKET;
    }
}

static enum lh_decoded decode_grh(struct lh_frame *frame, enum lh_framing framing, uint32_t lrh_bytes)
{
    const uint8_t *p = lh_frame_take(frame, GRH_BYTES);
    if (!p)
        return lh_frame_lacks(frame, GRH_BYTES);
    if (p[6] != GRH_NEXT_IS_BTH)
        return LH_DECODED_OTHER;
    lh_note_ipv6_header(frame->packet, p);
    frame->packet->network_bytes += lrh_bytes;
    frame->packet->framing = (uint8_t)framing;
    lh_frame_set_length(frame, lh_be16(p + 4));
    return lh_decode_bth(frame);
}

enum lh_decoded lh_decode_roce1(struct lh_frame *frame)
{
    return decode_grh(frame, LH_FRAMING_ROCE1, 0);
}

enum lh_decoded lh_decode_lrh(struct lh_frame *frame)
{
    enum { NEXT_MASK = 3, NEXT_BTH = 2, NEXT_GRH = 3, WORDS_MASK = 0x07ff };
    const uint8_t *p = lh_frame_take(frame, LRH_BYTES);
    if (!p)
        return lh_frame_lacks(frame, LRH_BYTES);
    uint32_t length = 4U * (lh_be16(p + 4) & WORDS_MASK);
    if (length < LRH_BYTES)
        return LH_DECODED_DAMAGED;
    lh_frame_set_length(frame, length - LRH_BYTES);
    if ((p[1] & NEXT_MASK) == NEXT_GRH)
        return decode_grh(frame, LH_FRAMING_INFINIBAND_GRH, LRH_BYTES);
    if ((p[1] & NEXT_MASK) != NEXT_BTH)
        return LH_DECODED_OTHER;
    lh_address_set_lid(&frame->packet->destination, p + 2);
    lh_address_set_lid(&frame->packet->source, p + 6);
    frame->packet->network_bytes = length;
    frame->packet->framing = LH_FRAMING_INFINIBAND;
    return lh_decode_bth(frame);
}
