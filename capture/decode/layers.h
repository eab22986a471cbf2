/* The decoder's inside. Each layer consumes its header, notes what the packet needs, and calls the next layer. */
#pragma once

#include "capture/decode/decode.h"
#include "core/base/numbers.h"

struct lh_frame {
    struct lh_cursor in; /* what was captured of the rest */
    size_t sent_bytes;   /* the rest as it was sent; never less than `in.left` */
    uint32_t depth;      /* tags and tunnels so far */
    struct lh_packet *packet;
    struct lh_details *details;
};

enum {
    LH_ETHERTYPE_IPV4 = 0x0800,
    LH_ETHERTYPE_IPV6 = 0x86dd,
    LH_ETHERTYPE_MPLS = 0x8847,
    LH_ETHERTYPE_ETHERNET = 0x6558, /* in a tunnel */
    LH_ETHERTYPE_VLAN = 0x8100,
    LH_ETHERNET_BYTES = 14,
    LH_VLAN_BYTES = 4,
    LH_VLAN_ID_MASK = 0x0fff,
    LH_IPV4_BYTES = 20,
    LH_IPV6_BYTES = 40,
    LH_UDP_BYTES = 8,
};

/* NULL, with nothing consumed, unless `count` more bytes were captured. */
static inline const uint8_t *lh_frame_take(struct lh_frame *frame, size_t count)
{
    if (count > frame->in.left)
        return NULL;
    frame->sent_bytes -= count;
    return lh_cursor_take(&frame->in, count);
}

/* Why `count` more bytes are not there. */
static inline enum lh_decoded lh_frame_lacks(const struct lh_frame *frame, size_t count)
{
    return count > frame->sent_bytes ? LH_DECODED_DAMAGED : LH_DECODED_CLIPPED;
}

/* Believes a header's length over the frame's, which padding extends and a truncating mirror port shortens. */
static inline void lh_frame_set_length(struct lh_frame *frame, size_t sent_bytes)
{
    frame->sent_bytes = sent_bytes;
    frame->in.left = LH_MIN(frame->in.left, sent_bytes);
}

/* Folds one more mark of where a frame was seen into a packet's `tap`. */
static inline uint16_t lh_tap_with(uint16_t tap, uint32_t mark)
{
    return (uint16_t)(tap * 40503U + (mark ^ mark >> 16) + 1);
}

static inline void lh_frame_mark_tap(struct lh_frame *frame, uint32_t mark)
{
    frame->packet->tap = lh_tap_with(frame->packet->tap, mark);
}

/* Counts a tag or tunnel with the id `mark`. False if it is one too many. */
static inline bool lh_frame_nest(struct lh_frame *frame, uint32_t mark)
{
    lh_frame_mark_tap(frame, mark);
    return ++frame->depth <= LH_NESTING_MAX;
}

/* Copies `size` bytes to where they last as long as the packet. */
static inline const void *lh_frame_keep(struct lh_frame *frame, const void *detail, size_t size)
{
    const void *kept = memcpy(frame->details->at, detail, size);
    size_t taken = lh_divide_up(size, _Alignof(max_align_t)) * _Alignof(max_align_t);
    frame->details->at += taken;
    frame->details->left -= taken;
    return kept;
}

static inline void lh_note_ipv4_header(struct lh_packet *packet, const uint8_t *header)
{
    lh_address_set_ipv4(&packet->source, header + 12);
    lh_address_set_ipv4(&packet->destination, header + 16);
    packet->network_bytes = lh_be16(header + 2);
    packet->ip_id = lh_be16(header + 4);
    packet->ttl = header[8];
    packet->traffic_class = header[1];
}

/* Or a GRH, which has the same layout. */
static inline void lh_note_ipv6_header(struct lh_packet *packet, const uint8_t *header)
{
    lh_address_set_ipv6(&packet->source, header + 8);
    lh_address_set_ipv6(&packet->destination, header + 24);
    packet->network_bytes = LH_IPV6_BYTES + (uint32_t)lh_be16(header + 4);
    packet->ip_id = 0;
    packet->ttl = header[7];
    packet->traffic_class = (uint8_t)(lh_be16(header) >> 4);
}

/* link.c */
enum lh_decoded lh_decode_ethernet(struct lh_frame *frame);
enum lh_decoded lh_decode_ethertype(struct lh_frame *frame, uint16_t type);

/* tunnel.c */
enum lh_decoded lh_decode_mpls(struct lh_frame *frame);
enum lh_decoded lh_decode_gre(struct lh_frame *frame);
enum lh_decoded lh_decode_udp_tunnel(struct lh_frame *frame, uint16_t port);

/* ip.c */
enum lh_decoded lh_decode_ip(struct lh_frame *frame); /* of either version */
enum lh_decoded lh_decode_ipv4(struct lh_frame *frame);
enum lh_decoded lh_decode_ipv6(struct lh_frame *frame);

/* infiniband.c */
enum lh_decoded lh_decode_lrh(struct lh_frame *frame);
enum lh_decoded lh_decode_roce1(struct lh_frame *frame);
enum lh_decoded lh_decode_bth(struct lh_frame *frame);

/* cm.c: makes an RDMA packet a CM packet if its payload, where the frame now stands, is such a message. */
void lh_decode_cm(struct lh_frame *frame);

/* tcp.c, icmp.c */
enum lh_decoded lh_decode_tcp(struct lh_frame *frame);
enum lh_decoded lh_decode_icmp(struct lh_frame *frame);
enum lh_decoded lh_decode_icmpv6(struct lh_frame *frame);
