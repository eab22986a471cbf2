/* The link layers that a capture can start with, and what Ethernet carries. */
#include <linux/if_packet.h>

#include "capture/decode/layers.h"

enum {
    ETHERTYPE_QINQ = 0x88a8,
    ETHERTYPE_QINQ_OLD = 0x9100,
    ETHERTYPE_MPLS_MULTICAST = 0x8848,
    ETHERTYPE_MAC_CONTROL = 0x8808,
    ETHERTYPE_ROCE1 = 0x8915,
};

static enum lh_decoded decode_vlan(struct lh_frame *frame)
{
    const uint8_t *p = lh_frame_take(frame, LH_VLAN_BYTES);
    if (!p)
        return lh_frame_lacks(frame, LH_VLAN_BYTES);
    if (!lh_frame_nest(frame, lh_be16(p) & LH_VLAN_ID_MASK))
        return LH_DECODED_TOO_DEEP;
    frame->packet->framing = LH_FRAMING_ROCE2_VLAN;
    return lh_decode_ethertype(frame, lh_be16(p + 2));
}

static enum lh_decoded decode_mac_control(struct lh_frame *frame)
{
    enum { OPCODE_BYTES = 2, PAUSE = 0x0001, PFC = 0x0101 };
    const uint8_t *opcode = lh_frame_take(frame, OPCODE_BYTES);
    if (!opcode)
        return lh_frame_lacks(frame, OPCODE_BYTES);
    if (lh_be16(opcode) != PAUSE && lh_be16(opcode) != PFC)
        return LH_DECODED_OTHER;

    bool per_priority = lh_be16(opcode) == PFC;
    size_t body_bytes = per_priority ? 2 + 2 * LH_PRIORITIES : 2;
    const uint8_t *p = lh_frame_take(frame, body_bytes);
    if (!p)
        return lh_frame_lacks(frame, body_bytes);
    struct lh_pause pause = {.priorities = per_priority ? p[1] : UINT8_MAX};
    for (size_t i = 0; i < LH_PRIORITIES; i++)
        pause.quanta[i] = lh_be16(per_priority ? p + 2 + 2 * i : p);
    frame->packet->kind = LH_PACKET_PAUSE;
    frame->packet->pause = lh_frame_keep(frame, &pause, sizeof pause);
    return LH_DECODED_PACKET;
}

enum lh_decoded lh_decode_ethertype(struct lh_frame *frame, uint16_t type)
{
    switch (type) {
    case LH_ETHERTYPE_IPV4:
        return lh_decode_ipv4(frame);
    case LH_ETHERTYPE_IPV6:
        return lh_decode_ipv6(frame);
    case LH_ETHERTYPE_VLAN:
    case ETHERTYPE_QINQ:
    case ETHERTYPE_QINQ_OLD:
        return decode_vlan(frame);
    case LH_ETHERTYPE_MPLS:
    case ETHERTYPE_MPLS_MULTICAST:
        return lh_decode_mpls(frame);
    case ETHERTYPE_ROCE1:
        return lh_decode_roce1(frame);
    case ETHERTYPE_MAC_CONTROL:
        return decode_mac_control(frame);
    default:
        return LH_DECODED_OTHER;
    }
}

enum lh_decoded lh_decode_ethernet(struct lh_frame *frame)
{
    const uint8_t *p = lh_frame_take(frame, LH_ETHERNET_BYTES);
    if (!p)
        return lh_frame_lacks(frame, LH_ETHERNET_BYTES);
    frame->packet->framing = LH_FRAMING_ROCE2; /* a tag outside a tunnel is not the traffic's own */
    lh_address_set_mac(&frame->packet->destination, p);
    lh_address_set_mac(&frame->packet->source, p + 6);
    return lh_decode_ethertype(frame, lh_be16(p + 12));
}

/* What the two versions of Linux's "any" header share. */
static enum lh_decoded decode_cooked(struct lh_frame *frame, uint16_t packet_type, const uint8_t *sender, uint16_t type)
{
    frame->packet->direction = packet_type == PACKET_OUTGOING ? LH_DIRECTION_OUT : LH_DIRECTION_IN;
    lh_address_set_mac(&frame->packet->source, sender);
    return lh_decode_ethertype(frame, type);
}

static enum lh_decoded decode_sll(struct lh_frame *frame)
{
    enum { SLL_BYTES = 16 };
    const uint8_t *p = lh_frame_take(frame, SLL_BYTES);
    return p ? decode_cooked(frame, lh_be16(p), p + 6, lh_be16(p + 14)) : lh_frame_lacks(frame, SLL_BYTES);
}

static enum lh_decoded decode_sll2(struct lh_frame *frame)
{
    enum { SLL2_BYTES = 20 };
    const uint8_t *p = lh_frame_take(frame, SLL2_BYTES);
    if (!p)
        return lh_frame_lacks(frame, SLL2_BYTES);
    lh_frame_mark_tap(frame, lh_be32(p + 4));
    return decode_cooked(frame, p[10], p + 12, lh_be16(p));
}

static enum lh_decoded decode_ipoib(struct lh_frame *frame)
{
    enum { IPOIB_BYTES = 44 };
    const uint8_t *p = lh_frame_take(frame, IPOIB_BYTES);
    return p ? lh_decode_ethertype(frame, lh_be16(p + 40)) : lh_frame_lacks(frame, IPOIB_BYTES);
}

/* BSD's header holds an address family whose value and byte order vary by system; the IP version says as much. */
static enum lh_decoded decode_loopback(struct lh_frame *frame)
{
    enum { FAMILY_BYTES = 4 };
    return lh_frame_take(frame, FAMILY_BYTES) ? lh_decode_ip(frame) : lh_frame_lacks(frame, FAMILY_BYTES);
}

enum { ERF_BYTES = 16, ERF_EXTENSION_BYTES = 8, ERF_MORE = 0x80, ERF_PORT_MASK = 3, ERF_ETHERNET_PAD_BYTES = 2 };
enum { ERF_ETHERNET = 2, ERF_COLOR_ETHERNET = 11, ERF_DSM_ETHERNET = 16, ERF_HASH_ETHERNET = 20 };
enum { ERF_INFINIBAND = 21, ERF_IPV4, ERF_IPV6 };

static enum lh_decoded decode_erf(struct lh_frame *frame)
{
    const uint8_t *p = lh_frame_take(frame, ERF_BYTES);
    if (!p)
        return lh_frame_lacks(frame, ERF_BYTES);
    for (const uint8_t *type = p + 8; *type & ERF_MORE;) {
        type = lh_frame_take(frame, ERF_EXTENSION_BYTES);
        if (!type)
            return lh_frame_lacks(frame, ERF_EXTENSION_BYTES);
    }
    lh_frame_mark_tap(frame, p[9] & ERF_PORT_MASK);
    frame->sent_bytes = LH_MAX(frame->sent_bytes, lh_be16(p + 14));

    switch (p[8] & ~ERF_MORE) {
    case ERF_INFINIBAND:
        return lh_decode_lrh(frame);
    case ERF_ETHERNET:
    case ERF_COLOR_ETHERNET:
    case ERF_DSM_ETHERNET:
    case ERF_HASH_ETHERNET:
        return lh_frame_take(frame, ERF_ETHERNET_PAD_BYTES) ? lh_decode_ethernet(frame)
                                                            : lh_frame_lacks(frame, ERF_ETHERNET_PAD_BYTES);
    case ERF_IPV4:
    case ERF_IPV6:
        return lh_decode_ip(frame);
    default:
        return LH_DECODED_OTHER;
    }
}

int64_t lh_erf_time_ns(const struct lh_record *record)
{
    if (record->kept_bytes < ERF_BYTES || lh_le64(record->bytes) == 0)
        return record->time_ns;
    int64_t fraction_ns = (lh_le32(record->bytes) * LH_NS_PER_S + (INT64_C(1) << 31)) >> 32;
    return lh_le32(record->bytes + 4) * LH_NS_PER_S + fraction_ns;
}

enum lh_decoded lh_decode(const struct lh_record *record, struct lh_packet *packet, struct lh_details *details)
{
    *packet = (struct lh_packet){
        .time_ns = record->time_ns,
        .frame = record->frame,
        .file = record->file,
        .tap = record->interface,
        .direction = record->direction,
    };
    struct lh_frame frame = {
        .in = {record->bytes, record->kept_bytes},
        .sent_bytes = LH_MAX(record->wire_bytes, record->kept_bytes),
        .packet = packet,
        .details = details,
    };
    switch (record->link_type) {
    case LH_LINK_ETHERNET:
        return lh_decode_ethernet(&frame);
    case LH_LINK_RAW:
    case LH_LINK_IPV4:
    case LH_LINK_IPV6:
        return lh_decode_ip(&frame);
    case LH_LINK_SLL:
        return decode_sll(&frame);
    case LH_LINK_SLL2:
        return decode_sll2(&frame);
    case LH_LINK_ERF:
        return decode_erf(&frame);
    case LH_LINK_INFINIBAND:
        return lh_decode_lrh(&frame);
    case LH_LINK_IPOIB:
        return decode_ipoib(&frame);
    case LH_LINK_NULL:
    case LH_LINK_LOOP:
        return decode_loopback(&frame);
    default:
        return LH_DECODED_UNKNOWN_LINK;
    }
}
