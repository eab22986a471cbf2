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
    _Atomic uint32_t rings; /* whose completions are still to be polled */

    /* Of an extended CQ, from ibv_start_poll() to ibv_end_poll(). */
    struct {
        bool has_other_fields;     /* than a struct ibv_wc has */
        struct ibv_cq_ex provider; /* only its functions */
        bool provider_started;
        bool is_copied; /* the program reads `current` and `others`. If not, it reads the provider's */
        struct ibv_wc current;
        struct {
            uint64_t completion_ts, completion_wallclock_ns;
            uint32_t flow_tag;
            uint16_t cvlan;
            struct ibv_wc_tm_info tm_info;
        } others;
    } ex;
};

/* NULL if there is none; the second makes one if there is memory. */
struct lh_boost_cq *lh_boost_cq_find(const void *cq);
struct lh_boost_cq *lh_boost_cq_make(struct ibv_cq *cq);

/* Whether the completions must go through us. */
static inline bool lh_boost_cq_is_tracked(const struct lh_boost_cq *cq)
{
    return cq->tracked != 0 || cq->queued != 0;
}

/* These need `polling`. */

/* Call these around each of the program's polls. */
void lh_boost_cq_start_poll(struct lh_boost_cq *cq);
void lh_boost_cq_end_poll(struct lh_boost_cq *cq);

/* Whether the device's completion is a ring, which the program is not given. */
bool lh_boost_cq_drops(struct lh_boost_cq *cq, uint64_t id);

int lh_boost_cq_take(struct lh_boost_cq *cq, int count, struct ibv_wc *completions);

/*
 * For completions that the device just gave. If ours were added meanwhile, those may be of earlier requests, so these
 * go behind them in the queue. False if there was no need.
 */
bool lh_boost_cq_put_back(struct lh_boost_cq *cq, int count, const struct ibv_wc *completions);

/* Call it for all the completions that the program polls, in order. Gives how many are left for the program to see. */
int lh_boost_cq_deliver(struct lh_boost_cq *cq, int count, struct ibv_wc *completions);
