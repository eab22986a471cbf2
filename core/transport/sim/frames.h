/* Turns a simulated packet into the bytes that a capture would hold. Its payload is zeros. */
#pragma once

#include "core/transport/sim/packet.h"
#include "core/transport/sim/sim.h"

/* Hands the frame to the tap. InfiniBand has no pause frames to show. */
void lh_sim_frame_show(const struct lh_sim_path *sim_path, const struct lh_sim_tap *tap,
                       const struct lh_sim_sighting *sighting, int64_t time_ns);

/* The address of one end, from the ranges that are set aside for documentation. */
struct lh_port_address lh_sim_address(enum lh_framing framing, bool server);
