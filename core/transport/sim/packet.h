/* A packet on the simulated link, and the simulator's time. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "core/wire/opcode.h"

/* Time is in picoseconds, since a small packet takes under a nanosecond. The clock ends after 53 days. */
#define LH_SIM_PS_PER_NS INT64_C(1000)
#define LH_SIM_END_PS (INT64_MAX / 2)
#define LH_SIM_NEVER INT64_MAX

/* Not a transport packet: a PFC frame. */
enum { LH_SIM_OPCODE_PAUSE = 0xff };

enum lh_sim_flag {
    LH_SIM_ASKS = 1,      /* for an ACK */
    LH_SIM_MARKED = 2,    /* congestion experienced */
    LH_SIM_SELECTIVE = 4, /* a NAK or a READ request that is for some packets only, and not for all that follow */
    LH_SIM_TRAIN = 8,     /* `leaders` middle packets that ask for nothing run straight ahead of it, in this record */
};

struct lh_sim_packet {
    int64_t arrival_ps;
    uint64_t psn;    /* it never wraps here; the wire shows the low 24 bits */
    uint32_t qpn;    /* of the destination */
    uint32_t length; /* the RETH's bytes, a selective NAK's missing packets, or a pause's quanta */
    union {
        uint32_t skip;    /* of a selective NAK: how far past `psn` the missing packets start */
        uint32_t leaders; /* of a train */
    };
    union {
        uint16_t payload_bytes;
        uint16_t syndrome; /* of an ACK or a NAK */
    };
    uint8_t opcode;
    uint8_t flags;
};

/* A packet as a tap sees it, with the parts of its headers that no receiver reads. */
struct lh_sim_sighting {
    struct lh_sim_packet packet;
    uint32_t source_qpn;
    uint32_t msn;
    uint8_t tos;
    uint8_t from_server;
};

/* The bytes between the BTH and the ICRC. */
static inline uint32_t lh_sim_body_bytes(const struct lh_sim_packet *packet)
{
    enum { CNP_BYTES = 16 };
    if (packet->opcode >= LH_SERVICE_CNP)
        return packet->opcode == LH_SIM_OPCODE_PAUSE ? 0 : CNP_BYTES;
    if (packet->opcode == LH_ACKNOWLEDGE)
        return LH_AETH_BYTES;
    return lh_opcode_of(packet->opcode)->extension_bytes + ((packet->payload_bytes + 3U) & ~3U);
}

static inline uint32_t lh_sim_leaders(const struct lh_sim_packet *packet)
{
    return packet->flags & LH_SIM_TRAIN ? packet->leaders : 0;
}

static inline void lh_sim_set_leaders(struct lh_sim_packet *packet, uint32_t leaders)
{
    packet->leaders = leaders;
    packet->flags |= leaders > 0 ? LH_SIM_TRAIN : 0;
}

/* The packet that runs so many places ahead of the last in a train. */
static inline struct lh_sim_packet lh_sim_leader(const struct lh_sim_packet *train, uint32_t ahead, uint32_t mtu)
{
    static const uint8_t middles[] = {
        [LH_OP_WRITE] = LH_WRITE_MIDDLE, [LH_OP_READ] = LH_READ_RESPONSE_MIDDLE, [LH_OP_SEND] = LH_SEND_MIDDLE};
    return (struct lh_sim_packet){.psn = train->psn - ahead,
                                  .qpn = train->qpn,
                                  .payload_bytes = (uint16_t)mtu,
                                  .opcode = middles[lh_opcode_of(train->opcode)->op]};
}

static inline bool lh_sim_is_data(const struct lh_sim_packet *packet)
{
    return packet->opcode < LH_SERVICE_CNP && packet->opcode != LH_ACKNOWLEDGE && packet->opcode != LH_READ_REQUEST;
}
