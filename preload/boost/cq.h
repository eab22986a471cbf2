/*
 * The program's CQs under `boost`. Each completion of a tracked QP tells the stripe how far that QP has got, and has
 * its length or status put right. The completions of striped READs come from a queue of ours, ahead of the device's.
 */
#pragma once

#include "preload/boost/qp.h"

/* NULL if we cannot see its completions, or have no memory. */
struct lh_boost_cq *lh_boost_cq_of(struct ibv_cq *cq);

/* Counts the QPs that are tracked. A CQ with none costs nothing. */
void lh_boost_cq_track(struct lh_boost_cq *cq, int change);

/* Lets a locked QP add completions to its send CQ, and sets its `completes_reads`. False if that cannot be done. */
bool lh_boost_cq_join(struct lh_boost_qp *qp);

void lh_boost_cq_leave(struct lh_boost_qp *qp);

/* Drops from our queues the completions of any QP, as devices do when it is reset or destroyed. */
void lh_boost_cq_forget(const struct ibv_qp *qp);

void lh_boost_cq_add(struct lh_boost_cq *cq, const struct ibv_wc *completion);

int lh_boost_poll_cq(struct ibv_cq *cq, int count, struct ibv_wc *completions);
int lh_boost_req_notify_cq(struct ibv_cq *cq, int solicited_only);

/* Whether the program has polled it since the last call; and whether it may be asleep until its next event. */
bool lh_boost_cq_was_polled(struct lh_boost_cq *cq);
bool lh_boost_cq_has_channel(const struct lh_boost_cq *cq);
