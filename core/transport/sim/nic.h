/* A NIC: gives its QPs turns on the port, hands them what arrives, and heeds CNPs and pause frames. */
#pragma once

#include "core/transport/sim/network.h"

/* Gives a QP a turn, once any hold on it has ended. */
void lh_sim_nic_resume(struct lh_sim_qp *qp);

/* Takes the QPs of a group out of turn for good. */
void lh_sim_nic_forget(struct lh_sim_nic *nic, const struct lh_sim_group *group);

/* Sends one packet or train, if it can. Call it at `next_send_ps`. */
void lh_sim_nic_send(struct lh_sim_nic *nic);

void lh_sim_nic_receive(struct lh_sim_nic *nic, const struct lh_sim_packet *packet);

void lh_sim_nic_on_pause_timer(struct lh_sim_nic *nic);

/* The QP may have something new to send. */
static inline void lh_sim_nic_wake(struct lh_sim_qp *qp)
{
    if (!qp->scheduled)
        lh_sim_nic_resume(qp);
}
