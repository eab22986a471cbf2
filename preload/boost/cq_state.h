/* What cq.c and cq_ex.c share. */
#pragma once

#include "preload/boost/cq.h"

struct lh_boost_cq {
    struct lh_table_entry entry;
    bool made, unseen;
    struct ibv_cq *cq;
    _Atomic int tracked; /* QPs; and one more for good once it has had a doorbell */
    _Atomic bool polled;
    pthread_mutex_t polling; /* so that completions are counted in their order */

    pthread_mutex_t lock; /* of the rest of this group */
    _Atomic size_t queued;
    struct ibv_wc *queue;
    size_t head, capacity;
    size_t promised; /* the send queues of the QPs that have joined */
    struct ibv_qp *doorbell;
    bool had_doorbell, armed;

    /* Of an extended CQ, from ibv_start_poll() to ibv_end_poll(). */
    struct {
        bool has_other_fields;     /* than a struct ibv_wc has */
        struct ibv_cq_ex provider; /* only its functions */
        bool provider_started;
        bool is_queued; /* `current` is from our queue. If not, only its length counts */
        struct ibv_wc current;
    } ex;
};

/* NULL if there is none; the second makes one if there is memory. */
struct lh_boost_cq *lh_boost_cq_find(const void *cq);
struct lh_boost_cq *lh_boost_cq_make(struct ibv_cq *cq);

/* These need `polling`. */

int lh_boost_cq_take(struct lh_boost_cq *cq, int count, struct ibv_wc *completions);

/*
 * For completions that the device just gave. If ours were added meanwhile, those may be of earlier requests, so these
 * go behind them in the queue. False if there was no need.
 */
bool lh_boost_cq_put_back(struct lh_boost_cq *cq, int count, const struct ibv_wc *completions);

/* Call it for each completion that the program is given, in order. */
void lh_boost_cq_deliver(struct lh_boost_cq *cq, struct ibv_wc *completion);
