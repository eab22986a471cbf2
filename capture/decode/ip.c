/* IPv4, IPv6 and UDP. Checksums are not tested: a capture at the sender sees them before the NIC fills them in. */
#include <netinet/in.h>

#include "capture/decode/layers.h"

static enum lh_decoded decode_udp(struct lh_frame *frame, bool first_fragment)
{
    const uint8_t *p = lh_frame_take(frame, LH_UDP_BYTES);
    if (!p)
        return lh_frame_lacks(frame, LH_UDP_BYTES);
    uint16_t port = lh_be16(p + 2);
    if (port != LH_ROCE2_UDP_PORT)
        return lh_decode_udp_tunnel(frame, port);

    size_t length = lh_be16(p + 4);
    if (length < LH_UDP_BYTES || (length - LH_UDP_BYTES > frame->sent_bytes && !first_fragment))
        return LH_DECODED_DAMAGED;
    frame->packet->network_bytes += (uint32_t)(length - LH_UDP_BYTES - frame->sent_bytes);
    lh_frame_set_length(frame, length - LH_UDP_BYTES);
    return lh_decode_bth(frame);
}

static enum lh_decoded decode_protocol(struct lh_frame *frame, uint8_t protocol, bool first_fragment)
{
    switch (protocol) {
    case IPPROTO_UDP:
        return decode_udp(frame, first_fragment);
    case IPPROTO_TCP:
        return first_fragment ? LH_DECODED_FRAGMENT : lh_decode_tcp(frame); /* only IP knows a segment's length */
    case IPPROTO_GRE:
        return lh_decode_gre(frame);
    case IPPROTO_IPIP:
    case IPPROTO_IPV6:
        return lh_frame_nest(frame, protocol) ? lh_decode_ip(frame) : LH_DECODED_TOO_DEEP;
    case IPPROTO_ICMP:
        return lh_decode_icmp(frame);
    case IPPROTO_ICMPV6:
        return lh_decode_icmpv6(frame);
    default:
        return LH_DECODED_OTHER;
    }
}

enum lh_decoded lh_decode_ipv4(struct lh_frame *frame)
{
    enum { MORE_FRAGMENTS = 0x2000, OFFSET_MASK = 0x1fff };
    const uint8_t *p = lh_cursor_peek(&frame->in, LH_IPV4_BYTES);
    if (!p)
        return lh_frame_lacks(frame, LH_IPV4_BYTES);
    size_t header_bytes = 4 * (size_t)(p[0] & 0x0f);
    size_t length = lh_be16(p + 2);
    if (length == 0 && p[9] == IPPROTO_TCP)
        length = frame->sent_bytes; /* segmentation offload leaves it for the NIC to fill in */
    if (p[0] >> 4 != 4 || header_bytes < LH_IPV4_BYTES || length < header_bytes)
        return LH_DECODED_DAMAGED;
    uint16_t fragment = lh_be16(p + 6);
    if (fragment & OFFSET_MASK)
        return LH_DECODED_FRAGMENT;
    lh_frame_set_length(frame, length);
    if (!lh_frame_take(frame, header_bytes))
        return LH_DECODED_CLIPPED;

    struct lh_packet *packet = frame->packet;
    lh_note_ipv4_header(packet, p);
    packet->network_bytes = (uint32_t)length;
    if (packet->framing == LH_FRAMING_ROCE2_IPV6) /* that was a tunnel */
        packet->framing = LH_FRAMING_ROCE2;
    return decode_protocol(frame, p[9], fragment & MORE_FRAGMENTS);
}

static enum lh_decoded decode_ipv6_extensions(struct lh_frame *frame, uint8_t next)
{
    enum { UNIT_BYTES = 8, MORE_FRAGMENTS = 0x0001, OFFSET_MASK = 0xfff8 };
    bool first_fragment = false;
    while (next == IPPROTO_HOPOPTS || next == IPPROTO_ROUTING || next == IPPROTO_DSTOPTS || next == IPPROTO_FRAGMENT) {
        const uint8_t *p = lh_frame_take(frame, UNIT_BYTES);
        if (!p)
            return lh_frame_lacks(frame, UNIT_BYTES);
        if (next == IPPROTO_FRAGMENT) {
            if (lh_be16(p + 2) & OFFSET_MASK)
                return LH_DECODED_FRAGMENT;
            first_fragment = lh_be16(p + 2) & MORE_FRAGMENTS;
        } else if (!lh_frame_take(frame, UNIT_BYTES * (size_t)p[1])) {
            return lh_frame_lacks(frame, UNIT_BYTES * (size_t)p[1]);
        }
        next = p[0];
    }
    return decode_protocol(frame, next, first_fragment);
}

enum lh_decoded lh_decode_ipv6(struct lh_frame *frame)
{
    const uint8_t *p = lh_frame_take(frame, LH_IPV6_BYTES);
    if (!p)
        return lh_frame_lacks(frame, LH_IPV6_BYTES);
    if (p[0] >> 4 != 6)
        return LH_DECODED_DAMAGED;
    lh_note_ipv6_header(frame->packet, p);
    frame->packet->framing = LH_FRAMING_ROCE2_IPV6;
    if (lh_be16(p + 4) != 0)
        lh_frame_set_length(frame, lh_be16(p + 4));
    else /* segmentation offload, or a jumbogram */
        frame->packet->network_bytes += (uint32_t)frame->sent_bytes;
    return decode_ipv6_extensions(frame, p[6]);
}

enum lh_decoded lh_decode_ip(struct lh_frame *frame)
{
    const uint8_t *p = lh_cursor_peek(&frame->in, 1);
    if (!p)
        return lh_frame_lacks(frame, 1);
    return p[0] >> 4 == 6 ? lh_decode_ipv6(frame) : lh_decode_ipv4(frame);
}
