/* The half of a QP that cuts messages into packets, keeps to the window, and resends. */
#pragma once

#include "core/transport/sim/network.h"

void lh_sim_requester_init(struct lh_sim_qp *qp, uint32_t first_psn);
void lh_sim_requester_free(struct lh_sim_requester *requester);

void lh_sim_requester_post(struct lh_sim_qp *qp, const struct lh_request *request);

bool lh_sim_requester_has_work(const struct lh_sim_qp *qp);

/* Fills the next packet to send. False if it has none, or may not send it yet. */
bool lh_sim_requester_next(struct lh_sim_qp *qp, uint32_t most_leaders, struct lh_sim_packet *packet);

/* An ACK, a NAK or a READ response. */
void lh_sim_requester_receive(struct lh_sim_qp *qp, const struct lh_sim_packet *packet);

void lh_sim_requester_on_timer(struct lh_sim_qp *qp);
