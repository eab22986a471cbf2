/* Takes the program's requests, and posts what the stripe decides. */
#pragma once

#include "preload/boost/qp.h"

/* Their context is the struct lh_boost_qp. */
extern const struct lh_stripe_ops lh_boost_stripe_ops;

int lh_boost_post_send(struct ibv_qp *qp, struct ibv_send_wr *wr, struct ibv_send_wr **bad_wr);
int lh_boost_bind_mw(struct ibv_qp *qp, struct ibv_mw *mw, struct ibv_mw_bind *bind);

/* The rest need the lock of a QP that is tracked. */

/* Whether the whole list can go to the provider as it is. If it then does, call lh_boost_passed(). */
bool lh_boost_passes(const struct lh_boost_qp *qp, const struct ibv_send_wr *list);
void lh_boost_passed(struct lh_boost_qp *qp, const struct ibv_send_wr *list, const struct ibv_send_wr *end);

/* Holds or posts each request, as ibv_post_send() would post it. */
int lh_boost_take(struct lh_boost_qp *qp, struct ibv_send_wr *list, struct ibv_send_wr **refused);

/* Posts what may go now, and wakes the service thread if it has more to do than it knows. */
void lh_boost_advance(struct lh_boost_qp *qp);

/* The length to report for the next WRITE with immediate that was received. False if that is no longer known. */
bool lh_boost_received_length(struct lh_boost_qp *qp, uint32_t *bytes);
