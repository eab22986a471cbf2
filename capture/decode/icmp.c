/* A router's word that a packet was too big for the next hop. It quotes the start of that packet. */
#include <netinet/in.h>

#include "capture/decode/layers.h"

enum { ICMP_BYTES = 8, UNREACHABLE = 3, FRAGMENTATION_NEEDED = 4, PACKET_TOO_BIG = 2 };

static enum lh_decoded finish(struct lh_frame *frame, struct lh_too_big *too_big, uint8_t protocol)
{
    const uint8_t *udp = protocol == IPPROTO_UDP ? lh_frame_take(frame, LH_UDP_BYTES) : NULL;
    too_big->tcp = protocol == IPPROTO_TCP;
    too_big->roce = udp && lh_be16(udp + 2) == LH_ROCE2_UDP_PORT;
    frame->packet->kind = LH_PACKET_TOO_BIG;
    frame->packet->too_big = lh_frame_keep(frame, too_big, sizeof *too_big);
    return LH_DECODED_PACKET;
}

enum lh_decoded lh_decode_icmp(struct lh_frame *frame)
{
    const uint8_t *p = lh_frame_take(frame, ICMP_BYTES);
    if (!p)
        return lh_frame_lacks(frame, ICMP_BYTES);
    if (p[0] != UNREACHABLE || p[1] != FRAGMENTATION_NEEDED)
        return LH_DECODED_OTHER;
    const uint8_t *ip = lh_cursor_peek(&frame->in, LH_IPV4_BYTES);
    if (!ip)
        return lh_frame_lacks(frame, LH_IPV4_BYTES);
    struct lh_too_big too_big = {.mtu = lh_be16(p + 6), .ip_bytes = lh_be16(ip + 2)};
    lh_address_set_ipv4(&too_big.source, ip + 12);
    lh_address_set_ipv4(&too_big.destination, ip + 16);
    return finish(frame, &too_big, lh_frame_take(frame, 4 * (size_t)(ip[0] & 0x0f)) ? ip[9] : IPPROTO_NONE);
}

enum lh_decoded lh_decode_icmpv6(struct lh_frame *frame)
{
    const uint8_t *p = lh_frame_take(frame, ICMP_BYTES);
    if (!p)
        return lh_frame_lacks(frame, ICMP_BYTES);
    if (p[0] != PACKET_TOO_BIG)
        return LH_DECODED_OTHER;
    const uint8_t *ip = lh_frame_take(frame, LH_IPV6_BYTES);
    if (!ip)
        return lh_frame_lacks(frame, LH_IPV6_BYTES);
    struct lh_too_big too_big = {.mtu = lh_be32(p + 4), .ip_bytes = LH_IPV6_BYTES + (uint32_t)lh_be16(ip + 4)};
    lh_address_set_ipv6(&too_big.source, ip + 8);
    lh_address_set_ipv6(&too_big.destination, ip + 24);
    return finish(frame, &too_big, ip[6]);
}
