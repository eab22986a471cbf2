/*
 * Makes a CQ's channel give an event, which only the device can do. It is a QP that is connected to itself, in a
 * protection domain with no memory. Each ring leaves a completion in the CQ, whose wr_id is the address of `lh_ours`.
 */
#pragma once

#include "preload/boost/qp.h"

/* For the send CQ of a locked QP, on that QP's port. NULL on failure. */
struct ibv_qp *lh_doorbell_open(const struct lh_boost_qp *beside);
void lh_doorbell_ring(struct ibv_qp *doorbell);
void lh_doorbell_close(struct ibv_qp *doorbell);
