#include "core/transport/sim/sequence.h"

bool lh_sim_sequence_hold(struct lh_sim_sequence *sequence, const struct lh_sim_packet *packet, struct lh_sim_gap *gap)
{
    struct lh_ring *held = &sequence->held;
    size_t index = packet->psn - sequence->expected;
    *gap = (struct lh_sim_gap){sequence->expected + held->count,
                               index > held->count ? (uint32_t)(index - held->count) : 0};
    while (held->count <= index) {
        struct lh_sim_packet *slot = LH_RING_PUSH(struct lh_sim_packet, held);
        if (!slot)
            return false;
        slot->arrival_ps = LH_SIM_NEVER;
    }
    *LH_RING_AT(struct lh_sim_packet, held, index) = *packet;
    return true;
}
