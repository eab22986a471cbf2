/* The service thread's work for one QP's own requests: it finds the peer, opens lanes, and keeps them busy. */
#pragma once

#include "preload/boost/search.h"

struct lh_sender;

/* For a locked QP. NULL if the QP has been told that it gets no lanes. */
struct lh_sender *lh_sender_new(struct lh_boost_qp *qp);

/* If not, it only measures the round trip and asks about RNR retries. */
bool lh_sender_is_for_lanes(const struct lh_sender *sender);

/* False once it has ended, and freed itself. */
bool lh_sender_run(struct lh_sender *sender, struct lh_wait *wait);
