/* The half of a QP that takes requests in order, acknowledges them, and answers READs. */
#pragma once

#include "core/transport/sim/network.h"

void lh_sim_responder_free(struct lh_sim_responder *responder);

void lh_sim_responder_post(struct lh_sim_qp *qp, const struct lh_request *receives);

/* The READ responses that it has yet to send: 0, 1, or some larger number. */
uint32_t lh_sim_responder_backlog(const struct lh_sim_qp *qp);

/* Fills the next READ response to send. False if there is none. */
bool lh_sim_responder_next(struct lh_sim_qp *qp, uint32_t most_leaders, struct lh_sim_packet *packet);

void lh_sim_responder_receive(struct lh_sim_qp *qp, const struct lh_sim_packet *packet);
