/* Keeps the packets that came past a gap, for selective repeat, until those before them have come. */
#pragma once

#include "core/transport/sim/packet.h"
#include "core/transport/sim/ring.h"

/* Zero it to start, and release `held` at the end. */
struct lh_sim_sequence {
    uint64_t expected;
    bool complained;     /* about the gap at `expected`, which go-back-N does only once */
    struct lh_ring held; /* a slot for each PSN from `expected` on */
};

struct lh_sim_gap {
    uint64_t psn;
    uint32_t packets;
};

/* Keeps a packet that is past `expected`, and gives the packets that it newly shows missing. False without memory. */
bool lh_sim_sequence_hold(struct lh_sim_sequence *sequence, const struct lh_sim_packet *packet, struct lh_sim_gap *gap);

/* Moves past the expected packet. Returns the next if it is held, and it lasts until another is; otherwise NULL. */
static inline const struct lh_sim_packet *lh_sim_sequence_advance(struct lh_sim_sequence *sequence)
{
    sequence->expected++;
    sequence->complained = false;
    if (sequence->held.count == 0)
        return NULL;
    lh_ring_pop(&sequence->held);
    const struct lh_sim_packet *next = LH_RING_AT(struct lh_sim_packet, &sequence->held, 0);
    return sequence->held.count > 0 && next->arrival_ps != LH_SIM_NEVER ? next : NULL;
}
