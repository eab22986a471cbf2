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

/* Within a burst, frames differ only in IP id, checksums and PSN. These are the bits that must match, from the
 * EtherType on, for IPv4 without and with a tag. */
enum { MATCH_AT = 12, MATCH_BYTES = 48, MATCH_END = MATCH_AT + MATCH_BYTES };
#define SAME_2 0xff, 0xff
#define SAME_4 SAME_2, SAME_2
#define SAME_FROM_ETHERTYPE                                                                                            \
    SAME_2, SAME_4, 0, 0, SAME_4, 0, 0, SAME_4, SAME_4, SAME_4, SAME_2, 0, 0, SAME_4, SAME_4, 0xff
static const uint8_t must_match[][MATCH_BYTES] = {
    [LH_FRAMING_ROCE2] = {SAME_FROM_ETHERTYPE},
    [LH_FRAMING_ROCE2_VLAN] = {SAME_4, SAME_FROM_ETHERTYPE},
};

/* Sixteen bytes, which the compiler keeps in one vector register. */
struct block {
    uint64_t words __attribute__((vector_size(16)));
};

struct pattern {
    struct block bytes[MATCH_BYTES / sizeof(struct block)], mask[MATCH_BYTES / sizeof(struct block)];
};

static inline bool matches(const struct pattern *pattern, const uint8_t *frame)
{
    struct block differences = {{0}};
#pragma GCC unroll 3
    for (size_t i = 0; i < LH_COUNT_OF(pattern->bytes); i++) {
        struct block block;
        memcpy(&block, frame + MATCH_AT + i * sizeof block, sizeof block);
        differences.words |= (block.words ^ pattern->bytes[i].words) & pattern->mask[i].words;
    }
    return (differences.words[0] | differences.words[1]) == 0;
}

static inline uint32_t psn_in(const struct lh_record *record, size_t ip_at)
{
    return lh_bth_read(record->bytes + ip_at + LH_IPV4_BYTES + LH_UDP_BYTES).psn;
}

static inline bool may_follow(const struct lh_record *record, const struct lh_record *first, size_t ip_at, uint32_t psn)
{
    return record->kept_bytes >= MATCH_END && psn_in(record, ip_at) == psn && record->link_type == first->link_type &&
           record->file == first->file && record->interface == first->interface &&
           record->direction == first->direction;
}

/* `model` is the packet of the first record. Gives the rest of its burst as repeats, and returns their number. */
static uint8_t add_repeats(const struct lh_record *restrict records, size_t count, const struct lh_packet *model,
                           struct lh_passage *restrict repeats)
{
    size_t ip_at = LH_ETHERNET_BYTES + (model->framing == LH_FRAMING_ROCE2_VLAN ? LH_VLAN_BYTES : 0);
    size_t most = LH_MIN(count - 1, UINT8_MAX), done = 0;
    uint32_t psn = lh_psn_add(model->bth.psn, 1);
    if (most == 0 || !may_follow(&records[1], records, ip_at, psn) || model->framing >= LH_COUNT_OF(must_match) ||
        records[0].kept_bytes < MATCH_END || lh_opcode_of(model->bth.opcode)->extension_bytes > 0)
        return 0;
    struct pattern pattern;
    memcpy(pattern.bytes, records[0].bytes + MATCH_AT, MATCH_BYTES);
    memcpy(pattern.mask, must_match[model->framing], MATCH_BYTES);
    for (const struct lh_record *record = &records[1];
         done < most && may_follow(record, records, ip_at, psn) && matches(&pattern, record->bytes); record++) {
        repeats[done++] = (struct lh_passage){
            .time_ns = record->time_ns,
            .frame = record->frame,
            .ip_id = lh_be16(record->bytes + ip_at + 4),
        };
        psn = lh_psn_add(psn, 1);
    }
    return (uint8_t)done;
}

size_t lh_decode_plain(const struct lh_record *restrict records, size_t count, struct lh_batch_end *end)
{
    struct lh_packet *restrict packet = end->packet;
    struct lh_passage *repeat = end->repeat;
    size_t done = 0;
    for (; done < count && decode(&records[done], packet); packet++) {
        packet->repeats = add_repeats(&records[done], count - done, packet, repeat);
        repeat += packet->repeats;
        done += 1U + packet->repeats;
    }
    *end = (struct lh_batch_end){packet, repeat};
    return done;
}
