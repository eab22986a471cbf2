/* What a capture shows outside any flow. Starts as zeros. */
#pragma once

#include "capture/decode/packet.h"

/* A packet worth quoting, and how many were like it. */
struct lh_sighting {
    uint64_t count;
    struct lh_address source, destination; /* of the first */
    uint32_t frame;
    int64_t code; /* what it said; see each use */
};

struct lh_notes {
    uint64_t iwarp_packets;
    uint64_t duplicate_packets;   /* second copies that the capture made */
    uint64_t answers;             /* ACKs, NAKs and READ responses */
    uint64_t orphan_answers;      /* those whose requests were not captured */
    uint64_t pause_frames;        /* but for those that resume */
    int64_t paused_ns;            /* all the spells together that a frame ended */
    struct lh_address pauser;     /* the source of the first */
    uint64_t pause_quanta[2];     /* that it asked for in all; and that others did, as from the link's other end */
    uint8_t paused_priorities;    /* bit n: priority n */
    struct lh_sighting rejected;  /* code: a CM reject reason, or LH_CM_ABSENT */
    struct lh_sighting fatal_nak; /* code: the syndrome */
    struct lh_sighting too_big;   /* code: the MTU that the router named, or 0 */
    uint32_t too_big_ip_bytes;
};

static inline void lh_sighting_add(struct lh_sighting *sighting, const struct lh_packet *packet, int64_t code)
{
    if (sighting->count++ == 0)
        *sighting = (struct lh_sighting){1, packet->source, packet->destination, packet->frame, code};
}
