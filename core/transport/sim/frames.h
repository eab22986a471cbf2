/* Turns a simulated packet into the bytes that a capture would hold. Its payload is zeros. */
#pragma once

#include "core/transport/sim/packet.h"
#include "core/transport/sim/sim.h"

/* How far along its way a frame is at the tap: 0 at its source, 1 at its destination. */
static inline double lh_sim_tap_place(const struct lh_sim_path *sim_path, bool from_server)
{
    return from_server ? 1 - sim_path->tap : sim_path->tap;
}

void lh_sim_frame_show(const struct lh_sim_path *sim_path, const struct lh_sim_tap *tap,
                       const struct lh_sim_sighting *sighting, int64_t time_ns);

/* The address of one end, from the ranges that are set aside for documentation. */
struct lh_port_address lh_sim_address(enum lh_framing framing, bool server);
