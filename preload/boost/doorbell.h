/*
 * Makes a CQ's channel give an event, which only the device can do. It is a QP that is connected to itself, in a
 * protection domain with no memory. Each ring leaves a completion in the CQ, whose wr_id is the address of `lh_ours`.
 */
#pragma once

#include "preload/boost/qp.h"

/* A ring stands for a completion that is not in the CQ, but may stay after that was polled. So a CQ has spare entries.
 */
enum { LH_DOORBELL_SPARE = 16 };

/* For the send CQ of a locked QP, on that QP's port. NULL on failure. */
struct ibv_qp *lh_doorbell_open(const struct lh_boost_qp *beside);
bool lh_doorbell_ring(struct ibv_qp *doorbell);
void lh_doorbell_close(struct ibv_qp *doorbell);
