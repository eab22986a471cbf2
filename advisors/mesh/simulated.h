/* The hosts of a simulated path: senders a1, a2... and receivers b1, b2..., with one link between the two sides. */
#pragma once

#include "advisors/mesh/ends.h"
#include "core/transport/sim/sim_path.h"

/* Release with lh_mesh_ends_close(). Each pair has ports of its own, so no end may be in a round twice. */
struct lh_mesh_ends *lh_simulated_ends_open(const struct lh_sim_path *sim_path, struct lh_error *err);
