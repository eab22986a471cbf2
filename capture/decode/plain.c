/* The layers' work for the commonest frames, in one straight line with one length check and no state in memory.
 * It is several times as fast. Whatever is in any way unusual is left to the layers. */
#include <netinet/in.h>

#include "capture/decode/bth.h"

enum { TRANSPORT_BYTES = LH_UDP_BYTES + LH_BTH_BYTES };

/* `in` starts with whole UDP and base transport headers. IP gives `sent_bytes` from there on. */
static inline bool decode_transport(struct lh_cursor in, size_t sent_bytes, struct lh_packet *packet)
{
    const uint8_t *udp = in.at;
    const uint8_t *header = udp + LH_UDP_BYTES;
    if (lh_be16(udp + 2) != LH_ROCE2_UDP_PORT || lh_be16(udp + 4) != sent_bytes || sent_bytes < TRANSPORT_BYTES ||
        header[0] >= LH_SERVICE_UC)
        return false;
    struct lh_bth bth = lh_bth_read(header);
    const struct lh_cursor rest = {header + LH_BTH_BYTES, in.left - TRANSPORT_BYTES};
    int64_t payload_bytes =
        lh_bth_read_extensions(&bth, rest, 0, lh_bth_body_bytes(header, sent_bytes - TRANSPORT_BYTES));
    packet->bth = bth;
    packet->payload_bytes = (uint32_t)payload_bytes;
    return payload_bytes >= 0;
}

static inline bool decode(const struct lh_record *record, struct lh_packet *packet)
{
    enum { LEAST_BYTES = LH_ETHERNET_BYTES + LH_VLAN_BYTES + LH_IPV4_BYTES + TRANSPORT_BYTES };
    enum { IPV4_NO_OPTIONS = 0x45, FRAGMENT_MASK = 0x3fff };
    if (record->link_type != LH_LINK_ETHERNET || record->kept_bytes < LEAST_BYTES)
        return false;
    const uint8_t *end = record->bytes + record->kept_bytes;
    const uint8_t *ip = record->bytes + LH_ETHERNET_BYTES;
    packet->time_ns = record->time_ns;
    packet->frame = record->frame;
    packet->file = record->file;
    packet->tap = record->interface;
    packet->direction = record->direction;
    packet->kind = LH_PACKET_RDMA;
    packet->framing = LH_FRAMING_ROCE2;
    if (lh_be16(ip - 2) == LH_ETHERTYPE_VLAN) {
        packet->tap = lh_tap_with(record->interface, lh_be16(ip) & LH_VLAN_ID_MASK);
        packet->framing = LH_FRAMING_ROCE2_VLAN;
        ip += LH_VLAN_BYTES;
    }

    const uint8_t *udp;
    size_t sent_bytes;
    if (lh_be16(ip - 2) == LH_ETHERTYPE_IPV4 && ip[0] == IPV4_NO_OPTIONS && ip[9] == IPPROTO_UDP &&
        !(lh_be16(ip + 6) & FRAGMENT_MASK)) {
        udp = ip + LH_IPV4_BYTES;
        sent_bytes = (size_t)lh_be16(ip + 2) - LH_IPV4_BYTES; /* if that wraps, UDP's length will differ */
        lh_note_ipv4_header(packet, ip);
    } else if (lh_be16(ip - 2) == LH_ETHERTYPE_IPV6 && ip[0] >> 4 == 6 && ip[6] == IPPROTO_UDP &&
               end - ip >= LH_IPV6_BYTES + TRANSPORT_BYTES) {
        udp = ip + LH_IPV6_BYTES;
        sent_bytes = lh_be16(ip + 4);
        lh_note_ipv6_header(packet, ip);
        packet->framing = LH_FRAMING_ROCE2_IPV6;
    } else {
        return false;
    }
    return decode_transport((struct lh_cursor){udp, (size_t)(end - udp)}, sent_bytes, packet);
}

size_t lh_decode_plain(const struct lh_record *restrict records, size_t count, struct lh_packet *restrict packets)
{
    size_t done = 0;
    while (done < count && decode(&records[done], &packets[done]))
        done++;
    return done;
}
