/* `longhaul mesh --agent`: what ssh or srun starts on each host. orders.h has the protocol. */
#pragma once

#include "core/base/error.h"

/* Returns when standard input ends or stays silent, and leaves no process behind. */
bool lh_agent_run(struct lh_error *err);
