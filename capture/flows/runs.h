/* A shortcut for what nearly all packets are: the next of a message, back to back with the one before. */
#pragma once

#include "capture/flows/table.h"

/* `passages` are of RDMA packets like `model`, with PSNs from `psn` on. Takes the leading ones that only extend an open
 * run, to the same effect as lh_track_rdma(), and gives their number. */
uint32_t lh_runs_extend(struct lh_tracker *tracker, const struct lh_packet *model, uint32_t psn,
                        const struct lh_passage *passages, uint32_t count);
