/* A packet names only the QP that it goes to, so an answer finds its flow by the PSN that it carries. */
#pragma once

#include "capture/flows/table.h"

/* Lists a flow whose answers are not yet known. */
void lh_pairing_wait(struct lh_flow *flow);

/* The flow whose requests an answer with `psn`, sent along `route` to `qpn`, belongs to; or NULL. */
struct lh_flow *lh_pairing_find(struct lh_tracker *tracker, struct lh_route *route, uint32_t qpn, uint32_t psn);
