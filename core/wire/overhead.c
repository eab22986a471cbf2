#include "core/wire/overhead.h"

#include "core/base/numbers.h"
#include "core/wire/opcode.h"

enum {
    ETHERNET = 20 + 14 + 4, /* preamble and gap, header, FCS */
    TRANSPORT = LH_BTH_BYTES + LH_ICRC_BYTES,
    INFINIBAND_LINK = 8 + 2, /* LRH, VCRC */
    VLAN = 4,
    IPV4 = 20,
    IPV6 = 40,
    GRH = 40,
    UDP = 8,
    TCP = 32,         /* with timestamps */
    MPA_DDP = 14 + 6, /* a tagged header, length and CRC */
};

static const uint32_t overhead_bytes[] = {
    [LH_FRAMING_ROCE2] = ETHERNET + IPV4 + UDP + TRANSPORT,
    [LH_FRAMING_ROCE2_VLAN] = ETHERNET + VLAN + IPV4 + UDP + TRANSPORT,
    [LH_FRAMING_ROCE2_IPV6] = ETHERNET + IPV6 + UDP + TRANSPORT,
    [LH_FRAMING_ROCE1] = ETHERNET + GRH + TRANSPORT,
    [LH_FRAMING_INFINIBAND] = INFINIBAND_LINK + TRANSPORT,
    [LH_FRAMING_INFINIBAND_GRH] = INFINIBAND_LINK + GRH + TRANSPORT,
    [LH_FRAMING_IWARP] = ETHERNET + IPV4 + TCP + MPA_DDP,
};

uint32_t lh_packet_overhead_bytes(enum lh_framing framing)
{
    return overhead_bytes[framing];
}

static uint64_t extension_bytes(enum lh_op op, uint64_t packets)
{
    switch (op) {
    case LH_OP_WRITE:
        return LH_RETH_BYTES;
    case LH_OP_READ:
        return LH_AETH_BYTES * LH_MIN(packets, 2); /* on the first response and on the last */
    case LH_OP_ATOMIC:
        return LH_ATOMIC_BYTES;
    case LH_OP_SEND:
        break;
    }
    return 0;
}

uint64_t lh_message_wire_bytes(enum lh_framing framing, uint32_t mtu, enum lh_op op, uint64_t size_bytes)
{
    uint64_t packets = lh_message_packets(size_bytes, mtu);
    uint64_t padded_bytes = lh_divide_up(size_bytes, 4) * 4;
    return padded_bytes + packets * overhead_bytes[framing] +
           (framing == LH_FRAMING_IWARP ? 0 : extension_bytes(op, packets));
}

double lh_line_goodput_bps(const struct lh_path *path, enum lh_op op, uint64_t size_bytes)
{
    if (!(path->rate_bps > 0) || path->mtu == 0 || size_bytes == 0)
        return LH_UNKNOWN;
    return path->rate_bps * (double)size_bytes /
           (double)lh_message_wire_bytes(path->framing, path->mtu, op, size_bytes);
}
