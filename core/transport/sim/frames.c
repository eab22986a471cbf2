#include "core/transport/sim/frames.h"

#include <string.h>
#include <zlib.h>

#include "core/base/bytes.h"
#include "core/base/numbers.h"

enum {
    LINKTYPE_ETHERNET = 1,
    LINKTYPE_ERF = 197,
    ERF_BYTES = 16,
    ETHERTYPE_IPV4 = 0x0800,
    ETHERTYPE_IPV6 = 0x86dd,
    ETHERTYPE_VLAN = 0x8100,
    ETHERTYPE_PAUSE = 0x8808,
    ETHERTYPE_ROCE1 = 0x8915,
    PROTOCOL_UDP = 17,
    PROTOCOL_BTH = 0x1b,
    HOP_LIMIT = 64,
    ECN_CAPABLE = 2,
    ECN_EXPERIENCED = 3,
    PRIORITY = 3,
    VLAN_ID = 100,
    LRH_BYTES = 8,
    GRH_BYTES = 40,
    IPV4_BYTES = 20,
    UDP_BYTES = 8,
    VCRC_BYTES = 2,
    LEAST_FRAME_BYTES = 60,
    HEADERS_MAX_BYTES = 128,
};

struct frame {
    const struct lh_sim_sighting *sighting;
    enum lh_framing framing;
    int64_t time_ns;
    size_t snap_bytes;
    uint32_t hop_limit;
    uint32_t transport_bytes; /* from the BTH through the ICRC */
    size_t length;            /* so far */
    size_t covered_from;      /* where the bytes under the ICRC start */
    uint8_t bytes[HEADERS_MAX_BYTES + LH_MTU_MAX];
    uint8_t variant[HEADERS_MAX_BYTES]; /* the bits that a hop may change, which the ICRC reads as ones */
};

uint16_t lh_sim_link_type(const struct lh_sim_path *sim_path)
{
    return lh_framing_is_infiniband(sim_path->path.framing) ? LINKTYPE_ERF : LINKTYPE_ETHERNET;
}

struct lh_port_address lh_sim_address(enum lh_framing framing, bool server)
{
    struct lh_port_address address = {.gid = {0x20, 0x01, 0x0d, 0xb8}};
    if (framing == LH_FRAMING_ROCE2 || framing == LH_FRAMING_ROCE2_VLAN)
        address = (struct lh_port_address){.gid = {[10] = 0xff, 0xff, 192, 0, 2}};
    address.gid[sizeof address.gid - 1] = 1 + server;
    address.lid = lh_framing_is_infiniband(framing) ? 1U + server : 0;
    memcpy(address.ip, address.gid, sizeof address.ip);
    return address;
}

static void put(struct frame *frame, uint64_t value, size_t count)
{
    lh_put_be(frame->bytes + frame->length, value, count);
    frame->length += count;
}

static void put_variant(struct frame *frame, uint64_t value, size_t count, uint64_t mask)
{
    lh_put_be(frame->variant + frame->length, mask, count);
    put(frame, value, count);
}

static void put_zeros(struct frame *frame, size_t count)
{
    memset(frame->bytes + frame->length, 0, count);
    frame->length += count;
}

/* The last `count` bytes of the source's address, then of the destination's. */
static void put_addresses(struct frame *frame, size_t count)
{
    for (int end = 0; end < 2; end++) {
        struct lh_port_address address = lh_sim_address(frame->framing, frame->sighting->from_server != end);
        memcpy(frame->bytes + frame->length, address.gid + sizeof address.gid - count, count);
        frame->length += count;
    }
}

static uint64_t mac_of(bool server)
{
    return UINT64_C(0x020000000001) + server;
}

static void put_ethernet(struct frame *frame, uint16_t type)
{
    put(frame, mac_of(!frame->sighting->from_server), 6);
    put(frame, mac_of(frame->sighting->from_server), 6);
    if (frame->framing == LH_FRAMING_ROCE2_VLAN)
        put(frame, (uint32_t)ETHERTYPE_VLAN << 16 | PRIORITY << 13 | VLAN_ID, 4);
    put(frame, type, 2);
    frame->covered_from = frame->length;
}

static uint32_t traffic_class(const struct lh_sim_sighting *sighting)
{
    return (sighting->tos & 0xfcU) | (sighting->packet.flags & LH_SIM_MARKED ? ECN_EXPERIENCED : ECN_CAPABLE);
}

/* The Internet checksum of an even number of bytes, and of words whose sum is given. */
static uint16_t checksum(const uint8_t *bytes, size_t count, uint32_t sum)
{
    for (size_t i = 0; i < count; i += 2)
        sum += lh_be16(bytes + i);
    return (uint16_t) ~(sum % UINT16_MAX);
}

static void put_ipv4(struct frame *frame)
{
    uint8_t *header = frame->bytes + frame->length;
    put(frame, 0x45, 1);
    put_variant(frame, traffic_class(frame->sighting), 1, UINT8_MAX);
    put(frame, IPV4_BYTES + UDP_BYTES + frame->transport_bytes, 2);
    put(frame, 0x4000, 4); /* no ID; do not fragment */
    put_variant(frame, frame->hop_limit << 24 | PROTOCOL_UDP << 16, 4, 0xff00ffff);
    put_addresses(frame, 4);
    lh_put_be(header + 10, checksum(header, IPV4_BYTES, 0), 2);
}

/* An IPv6 header, or a GRH. */
static void put_ipv6(struct frame *frame, uint8_t next_header, uint32_t payload_bytes)
{
    put_variant(frame, 6U << 28 | traffic_class(frame->sighting) << 20, 4, 0x0fffffff);
    put(frame, payload_bytes, 2);
    put(frame, next_header, 1);
    put_variant(frame, frame->hop_limit, 1, UINT8_MAX);
    put_addresses(frame, 16);
}

static void put_udp(struct frame *frame)
{
    put(frame, 0xc000 | ((frame->sighting->source_qpn + frame->sighting->packet.qpn) & 0x3fff), 2);
    put(frame, LH_ROCE2_UDP_PORT, 2);
    put(frame, UDP_BYTES + frame->transport_bytes, 2);
    put_variant(frame, 0, 2, UINT16_MAX);
}

/* How ibdump wraps a packet. Readers take the time from here. */
static void put_erf(struct frame *frame, size_t wire_bytes)
{
    enum { INFINIBAND = 21, VARYING_LENGTH = 4 };
    uint64_t fraction = (((uint64_t)(frame->time_ns % LH_NS_PER_S) << 32) + LH_NS_PER_S / 2) / LH_NS_PER_S;
    put(frame, __builtin_bswap64((uint64_t)(frame->time_ns / LH_NS_PER_S) << 32 | fraction), 8);
    put(frame, INFINIBAND, 1);
    put(frame, VARYING_LENGTH, 1);
    put(frame, LH_MIN(ERF_BYTES + wire_bytes, frame->snap_bytes), 2);
    put(frame, wire_bytes, 4);
}

static void put_lrh(struct frame *frame, bool global)
{
    bool from_server = frame->sighting->from_server;
    uint32_t packet_bytes = LRH_BYTES + (global ? GRH_BYTES : 0U) + frame->transport_bytes;
    put_erf(frame, packet_bytes + VCRC_BYTES);
    put_variant(frame, global ? 3 : 2, 2, 0xf000);
    put(frame, lh_sim_address(frame->framing, !from_server).lid, 2);
    put(frame, packet_bytes / 4, 2);
    put(frame, lh_sim_address(frame->framing, from_server).lid, 2);
    frame->covered_from = frame->length - (global ? 0 : LRH_BYTES);
}

static void put_network(struct frame *frame)
{
    if (lh_framing_is_infiniband(frame->framing)) {
        put_lrh(frame, frame->framing == LH_FRAMING_INFINIBAND_GRH);
        if (frame->framing == LH_FRAMING_INFINIBAND_GRH)
            put_ipv6(frame, PROTOCOL_BTH, frame->transport_bytes);
    } else if (frame->framing == LH_FRAMING_ROCE1) {
        put_ethernet(frame, ETHERTYPE_ROCE1);
        put_ipv6(frame, PROTOCOL_BTH, frame->transport_bytes);
    } else if (frame->framing == LH_FRAMING_ROCE2_IPV6) {
        put_ethernet(frame, ETHERTYPE_IPV6);
        put_ipv6(frame, PROTOCOL_UDP, UDP_BYTES + frame->transport_bytes);
        put_udp(frame);
    } else {
        put_ethernet(frame, ETHERTYPE_IPV4);
        put_ipv4(frame);
        put_udp(frame);
    }
}

static void put_transport(struct frame *frame)
{
    enum { MIGRATED = 0x40, FECN = 0x80, BECN = 0x40, ACK_REQUEST = 0x80, BUFFER = 0x10000000, RKEY = 0x1000 };
    const struct lh_sim_packet *packet = &frame->sighting->packet;
    bool cnp = packet->opcode == LH_OPCODE_CNP_ROCE;
    bool infiniband = lh_framing_is_infiniband(frame->framing);
    uint32_t pad_bytes = lh_sim_is_data(packet) ? (4U - packet->payload_bytes) % 4 : 0;
    put(frame, cnp && infiniband ? LH_OPCODE_CNP_INFINIBAND : packet->opcode, 1);
    put(frame, (cnp ? 0 : MIGRATED) | pad_bytes << 4, 1);
    put(frame, UINT16_MAX, 2); /* the default partition */
    put_variant(frame, cnp ? BECN : infiniband && (packet->flags & LH_SIM_MARKED) ? FECN : 0, 1, UINT8_MAX);
    put(frame, packet->qpn, 3);
    put(frame, packet->flags & LH_SIM_ASKS ? ACK_REQUEST : 0, 1);
    put(frame, packet->psn, 3);
    if (!cnp && lh_opcode_of(packet->opcode)->reth) {
        put(frame, BUFFER, 8);
        put(frame, RKEY, 4);
        put(frame, packet->length, 4);
    } else if (!cnp && lh_opcode_of(packet->opcode)->aeth) {
        put(frame, packet->opcode == LH_ACKNOWLEDGE ? packet->syndrome : LH_SYNDROME_NO_CREDITS, 1);
        put(frame, frame->sighting->msn, 3);
    }
}

static void put_icrc(struct frame *frame)
{
    uint8_t headers[LRH_BYTES + HEADERS_MAX_BYTES];
    size_t split = LH_MIN(frame->length, HEADERS_MAX_BYTES);
    size_t count = frame->framing == LH_FRAMING_INFINIBAND ? 0 : LRH_BYTES; /* ones stand for a routed packet's LRH */
    memset(headers, UINT8_MAX, LRH_BYTES);
    for (size_t i = frame->covered_from; i < split; i++)
        headers[count++] = frame->bytes[i] | frame->variant[i];
    uLong crc = crc32_z(crc32_z(0, headers, count), frame->bytes + split, frame->length - split);
    put(frame, __builtin_bswap32((uint32_t)crc), LH_ICRC_BYTES);
}

/* Over IPv6 the UDP checksum is not optional. It covers the addresses, which lie just before the UDP header. */
static void sum_udp(struct frame *frame)
{
    enum { ADDRESSES_BYTES = 32, CHECKSUM_AT = 6 };
    uint32_t udp_bytes = UDP_BYTES + frame->transport_bytes;
    uint8_t *udp = frame->bytes + frame->length - udp_bytes;
    lh_put_be(udp + CHECKSUM_AT, checksum(udp - ADDRESSES_BYTES, ADDRESSES_BYTES + udp_bytes, PROTOCOL_UDP + udp_bytes),
              2);
}

/* Returns the length on the wire. What lies past `snap_bytes` may be left unwritten. */
static size_t put_packet(struct frame *frame)
{
    bool summed = frame->framing == LH_FRAMING_ROCE2_IPV6;
    size_t snap_bytes = summed ? sizeof frame->bytes : frame->snap_bytes;
    memset(frame->variant, 0, sizeof frame->variant);
    frame->transport_bytes = LH_BTH_BYTES + lh_sim_body_bytes(&frame->sighting->packet) + LH_ICRC_BYTES;
    put_network(frame);
    size_t icrc_at = frame->length + frame->transport_bytes - LH_ICRC_BYTES;
    size_t trailer_bytes = lh_framing_is_infiniband(frame->framing) ? VCRC_BYTES : 0;
    put_transport(frame);
    put_zeros(frame, LH_MIN(icrc_at, snap_bytes) - frame->length);
    if (icrc_at < snap_bytes) {
        put_icrc(frame);
        put_zeros(frame, trailer_bytes);
    }
    if (summed)
        sum_udp(frame);
    return icrc_at + LH_ICRC_BYTES + trailer_bytes;
}

static size_t put_pause(struct frame *frame)
{
    put(frame, UINT64_C(0x0180c2000001), 6);
    put(frame, mac_of(frame->sighting->from_server), 6);
    put(frame, ETHERTYPE_PAUSE, 2);
    put(frame, 0x0101, 2); /* for some priorities */
    put(frame, 1U << PRIORITY, 2);
    put_zeros(frame, 2 * PRIORITY);
    put(frame, frame->sighting->packet.length, 2);
    put_zeros(frame, LEAST_FRAME_BYTES - frame->length);
    return LEAST_FRAME_BYTES;
}

static uint32_t routers_passed(const struct lh_sim_path *sim_path, bool from_server)
{
    double place = lh_sim_tap_place(sim_path, from_server);
    if (lh_framing_is_infiniband(sim_path->path.framing) || sim_path->path.framing == LH_FRAMING_ROCE1)
        return 0;
    switch (sim_path->routers) {
    case LH_SIM_ROUTERS_ENDS:
        return place == 0 ? 0 : place < 1 ? 1 : 2;
    case LH_SIM_ROUTERS_MIDDLE:
        return from_server ? place >= 0.5 : place > 0.5;
    case LH_SIM_ROUTERS_NONE:
        break;
    }
    return 0;
}

void lh_sim_frame_show(const struct lh_sim_path *sim_path, const struct lh_sim_tap *tap,
                       const struct lh_sim_sighting *sighting, int64_t time_ns)
{
    bool pause = sighting->packet.opcode == LH_SIM_OPCODE_PAUSE;
    struct frame frame; /* too large to zero for each packet */
    frame.sighting = sighting;
    frame.framing = sim_path->path.framing;
    frame.time_ns = time_ns;
    frame.snap_bytes = sim_path->snap_bytes;
    frame.hop_limit = HOP_LIMIT - routers_passed(sim_path, sighting->from_server);
    frame.length = 0;
    size_t wire_bytes = pause ? put_pause(&frame) : put_packet(&frame);
    tap->frame(tap->context, time_ns, frame.bytes, LH_MIN(wire_bytes, sim_path->snap_bytes), wire_bytes);
}
