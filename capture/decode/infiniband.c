/* InfiniBand's routing headers, and the transport headers that RoCE shares with it. The ICRC is not tested: most
 * captures cut it off, and a mirror may rewrite what it covers. */
#include "capture/decode/layers.h"

enum { LRH_BYTES = 8, GRH_BYTES = LH_IPV6_BYTES, GRH_NEXT_IS_BTH = 0x1b };
enum { XRCETH_BYTES = 4, DC_HEADER_BYTES = 20, CM_QPN = 1 };

/* The RETH or AETH `skip_bytes` on, if it was captured. */
static inline void note_extension(const struct lh_frame *frame, const struct lh_opcode *opcode, size_t skip_bytes)
{
    struct lh_bth *bth = &frame->packet->bth;
    const uint8_t *p;
    if (opcode->aeth && (p = lh_cursor_peek(&frame->in, LH_AETH_BYTES))) {
        bth->flags |= LH_BTH_AETH;
        bth->syndrome = p[0];
        bth->msn = lh_be32(p) & 0xffffff;
    } else if (opcode->reth && (p = lh_cursor_peek(&frame->in, skip_bytes + LH_RETH_BYTES))) {
        bth->flags |= LH_BTH_RETH;
        bth->message_bytes = lh_be32(p + skip_bytes + 12);
    }
}

/* RC, UC and XRC, whose layout is known well enough to call a packet damaged. */
static inline enum lh_decoded decode_connected(struct lh_frame *frame, size_t body_bytes)
{
    uint8_t code = frame->packet->bth.opcode;
    const struct lh_opcode *opcode = lh_opcode_of(code);
    size_t xrceth_bytes = lh_service_of(code) == LH_SERVICE_XRC && !opcode->response ? XRCETH_BYTES : 0;
    size_t header_bytes = xrceth_bytes + opcode->extension_bytes;
    if (!opcode->name || body_bytes < header_bytes || body_bytes - header_bytes > LH_MTU_MAX)
        return LH_DECODED_DAMAGED;
    frame->packet->payload_bytes = (uint32_t)(body_bytes - header_bytes);
    note_extension(frame, opcode, xrceth_bytes);
    return LH_DECODED_PACKET;
}

static enum lh_decoded decode_datagram(struct lh_frame *frame, size_t body_bytes)
{
    struct lh_packet *packet = frame->packet;
    size_t header_bytes = LH_DETH_BYTES + (size_t)lh_opcode_of(packet->bth.opcode)->extension_bytes;
    if (body_bytes < header_bytes)
        return LH_DECODED_DAMAGED;
    packet->payload_bytes = (uint32_t)(body_bytes - header_bytes);
    if (packet->bth.dest_qpn == CM_QPN && lh_frame_take(frame, header_bytes))
        lh_decode_cm(frame);
    return LH_DECODED_PACKET;
}

/* DC's header is not documented; its length was measured on WRITEs and ACKs. */
static enum lh_decoded decode_dynamic(struct lh_frame *frame, size_t body_bytes)
{
    size_t header_bytes = DC_HEADER_BYTES + (size_t)lh_opcode_of(frame->packet->bth.opcode)->extension_bytes;
    frame->packet->payload_bytes = (uint32_t)(body_bytes - LH_MIN(body_bytes, header_bytes));
    return LH_DECODED_PACKET;
}

enum lh_decoded lh_decode_bth(struct lh_frame *frame)
{
    enum { VERSION_MASK = 0x0f };
    const uint8_t *p = lh_frame_take(frame, LH_BTH_BYTES);
    if (!p)
        return lh_frame_lacks(frame, LH_BTH_BYTES);
    size_t trailer_bytes = (p[1] >> 4 & 3U) + LH_ICRC_BYTES;
    if (p[1] & VERSION_MASK || frame->sent_bytes < trailer_bytes)
        return LH_DECODED_DAMAGED;
    size_t body_bytes = frame->sent_bytes - trailer_bytes;

    frame->packet->kind = LH_PACKET_RDMA;
    frame->packet->bth = (struct lh_bth){
        .dest_qpn = lh_be32(p + 4) & 0xffffff,
        .psn = lh_be32(p + 8) & 0xffffff,
        .opcode = p[0],
        .flags = (uint8_t)((p[4] & (LH_BTH_FECN | LH_BTH_BECN)) | (p[8] >> 7) * LH_BTH_ACK_REQUEST),
    };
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
