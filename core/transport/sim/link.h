/* One direction of the path, and all that can befall a packet on it. */
#pragma once

#include "core/transport/sim/network.h"

/* Puts a packet on the wire, behind what the port is sending. `qp` is its source, or NULL for a pause frame. */
void lh_sim_link_send(struct lh_sim_nic *from, const struct lh_sim_qp *qp, const struct lh_sim_packet *packet);

/* The most leaders that the QP's next packet may have. */
uint32_t lh_sim_link_room(const struct lh_sim_qp *qp);

/* Holds a NIC's data for the time that a pause frame asks. */
void lh_sim_link_pause(struct lh_sim_nic *nic, uint32_t quanta);

/* A pause quantum is the time of so many bytes. */
enum { LH_SIM_QUANTUM_BYTES = 64 };

static inline uint32_t lh_sim_wire_bytes(const struct lh_sim_network *network, const struct lh_sim_packet *packet)
{
    return network->overhead_bytes + lh_sim_body_bytes(packet);
}
