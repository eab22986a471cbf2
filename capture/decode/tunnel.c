/* What providers, overlays and mirror sessions wrap a packet in. */
#include "capture/decode/layers.h"

enum lh_decoded lh_decode_mpls(struct lh_frame *frame)
{
    enum { LABEL_BYTES = 4, BOTTOM_OF_STACK = 1, CONTROL_WORD_BYTES = 4 };
    const uint8_t *label;
    do {
        label = lh_frame_take(frame, LABEL_BYTES);
        if (!label)
            return lh_frame_lacks(frame, LABEL_BYTES);
        if (!lh_frame_nest(frame, lh_be24(label) >> 4))
            return LH_DECODED_TOO_DEEP;
    } while (!(label[2] & BOTTOM_OF_STACK));

    /* MPLS does not name what it carries. The first nibble is an IP version, or 0 in a pseudowire's control word. */
    const uint8_t *next = lh_cursor_peek(&frame->in, CONTROL_WORD_BYTES);
    if (!next)
        return lh_frame_lacks(frame, CONTROL_WORD_BYTES);
    if (next[0] >> 4 == 4 || next[0] >> 4 == 6)
        return lh_decode_ip(frame);
    if (next[0] >> 4 == 0) {
        struct lh_frame past_control_word = *frame;
        lh_frame_take(&past_control_word, CONTROL_WORD_BYTES);
        enum lh_decoded decoded = lh_decode_ethernet(&past_control_word);
        if (decoded != LH_DECODED_OTHER)
            return decoded;
    }
    return lh_decode_ethernet(frame);
}

/* `mark` tells this tunnel from others between the same two ends. */
static enum lh_decoded enter(struct lh_frame *frame, uint32_t mark, uint16_t type)
{
    if (!lh_frame_nest(frame, mark ^ lh_be32(frame->packet->source.bytes + 12)))
        return LH_DECODED_TOO_DEEP;
    return type == LH_ETHERTYPE_ETHERNET ? lh_decode_ethernet(frame) : lh_decode_ethertype(frame, type);
}

enum { ERSPAN_SESSION_MASK = 0x03ff };

static enum lh_decoded decode_erspan2(struct lh_frame *frame)
{
    enum { HEADER_BYTES = 8 };
    const uint8_t *p = lh_frame_take(frame, HEADER_BYTES);
    if (!p)
        return lh_frame_lacks(frame, HEADER_BYTES);
    return enter(frame, lh_be16(p + 2) & ERSPAN_SESSION_MASK, LH_ETHERTYPE_ETHERNET);
}

static enum lh_decoded decode_erspan3(struct lh_frame *frame)
{
    enum { HEADER_BYTES = 12, PLATFORM_BYTES = 8, HAS_PLATFORM = 0x01, EGRESS = 0x08, FRAME_TYPE_IP = 2 };
    const uint8_t *p = lh_frame_take(frame, HEADER_BYTES);
    if (!p)
        return lh_frame_lacks(frame, HEADER_BYTES);
    if (p[11] & HAS_PLATFORM && !lh_frame_take(frame, PLATFORM_BYTES))
        return lh_frame_lacks(frame, PLATFORM_BYTES);
    uint16_t type = LH_ETHERTYPE_ETHERNET;
    if ((p[10] >> 2 & 0x1f) == FRAME_TYPE_IP)
        type = frame->in.left > 0 && frame->in.at[0] >> 4 == 6 ? LH_ETHERTYPE_IPV6 : LH_ETHERTYPE_IPV4;
    return enter(frame, (lh_be16(p + 2) & ERSPAN_SESSION_MASK) | (p[11] & EGRESS) << 8U, type);
}

enum lh_decoded lh_decode_gre(struct lh_frame *frame)
{
    enum { WORD_BYTES = 4, CHECKSUM = 0x8000, KEY = 0x2000, SEQUENCE = 0x1000, ROUTING = 0x4000, VERSION = 0x0007 };
    enum { ERSPAN_1_OR_2 = 0x88be, ERSPAN_3 = 0x22eb };
    const uint8_t *p = lh_frame_take(frame, WORD_BYTES);
    if (!p)
        return lh_frame_lacks(frame, WORD_BYTES);
    uint16_t flags = lh_be16(p);
    if (flags & (ROUTING | VERSION))
        return LH_DECODED_OTHER;
    size_t optional_bytes = WORD_BYTES * (size_t)__builtin_popcount(flags & (CHECKSUM | KEY | SEQUENCE));
    const uint8_t *optional = lh_frame_take(frame, optional_bytes);
    if (!optional)
        return lh_frame_lacks(frame, optional_bytes);
    uint32_t key = flags & KEY ? lh_be32(optional + (flags & CHECKSUM ? WORD_BYTES : 0)) : 0;

    uint16_t type = lh_be16(p + 2);
    if (type == ERSPAN_3)
        return decode_erspan3(frame);
    if (type == ERSPAN_1_OR_2)
        return flags & SEQUENCE ? decode_erspan2(frame) : enter(frame, key, LH_ETHERTYPE_ETHERNET);
    return enter(frame, key, type);
}

enum { OVERLAY_BYTES = 8 };

static enum lh_decoded decode_vxlan(struct lh_frame *frame)
{
    enum { HAS_VNI = 0x08 };
    const uint8_t *p = lh_frame_take(frame, OVERLAY_BYTES);
    if (!p)
        return lh_frame_lacks(frame, OVERLAY_BYTES);
    return p[0] & HAS_VNI ? enter(frame, lh_be24(p + 4), LH_ETHERTYPE_ETHERNET) : LH_DECODED_OTHER;
}

static enum lh_decoded decode_geneve(struct lh_frame *frame)
{
    const uint8_t *p = lh_frame_take(frame, OVERLAY_BYTES);
    if (!p)
        return lh_frame_lacks(frame, OVERLAY_BYTES);
    if (p[0] >> 6 != 0)
        return LH_DECODED_OTHER;
    size_t option_bytes = 4 * (size_t)p[0];
    if (!lh_frame_take(frame, option_bytes))
        return lh_frame_lacks(frame, option_bytes);
    return enter(frame, lh_be24(p + 4), lh_be16(p + 2));
}

enum lh_decoded lh_decode_udp_tunnel(struct lh_frame *frame, uint16_t port)
{
    enum { VXLAN = 4789, VXLAN_LINUX = 8472, GENEVE = 6081, MPLS = 6635 };
    switch (port) {
    case VXLAN:
    case VXLAN_LINUX:
        return decode_vxlan(frame);
    case GENEVE:
        return decode_geneve(frame);
    case MPLS:
        return lh_decode_mpls(frame);
    default:
        return LH_DECODED_OTHER;
    }
}
