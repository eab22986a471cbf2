/* One of the program's RC QPs under `boost`. */
#pragma once

#include <pthread.h>

#include "preload/boost/boost.h"
#include "preload/boost/lanes.h"
#include "preload/boost/regions.h"
#include "preload/boost/store.h"

/* One end of a connection. Without a GRH, the address is the LID. */
struct lh_qp_name {
    struct in6_addr address;
    uint32_t qp;
};

/* It is never freed, but used again for a later QP. So the service thread may keep a pointer, with the `generation`. */
struct lh_boost_qp {
    struct lh_table_entry entry;
    struct lh_boost_qp *next; /* of all that were ever made */
    pthread_mutex_t lock;
    _Atomic uint32_t number; /* the QP's */
    _Atomic bool tracking;   /* it is connected, and all that is posted to it and polled of it goes through us */
    uint64_t generation;     /* moves on when the connection ends */

    _Atomic pid_t pid; /* a child of fork() does not answer for it */
    struct ibv_qp *qp;
    struct ibv_qp_ex *ex;
    struct ibv_qp_cap cap;
    bool signals_all, was_connected;
    struct ibv_qp_attr attr; /* what the program has set */
    int (*post_send)(struct ibv_qp *qp, struct ibv_send_wr *wr, struct ibv_send_wr **bad_wr); /* the provider's */
    struct lh_boost_cq *send_cq, *recv_cq;
    struct lh_boost_record *record, unrecorded;

    struct lh_stripe stripe;
    struct lh_store held;
    struct lh_lanes lanes;
    struct lh_peer_keys peer_keys;
    bool completes_reads; /* it has a place in its send CQ's queue */

    /* The receiver of a WRITE with immediate sees only the tail. So the whole length is first written to its ring. */
    struct lh_buffer lengths_sent; /* a slot for each held request */
    struct {
        uint64_t address;
        uint32_t rkey, slots;
    } peer_lengths;

    struct lh_lanes peer_lanes;
    bool answering; /* the peer has asked for lanes */
    struct lh_buffer lengths;
    uint32_t immediates_received;

    /* What the service thread knows. */
    struct lh_boost_qp *next_waiting;
    bool is_waiting;            /* for it to start a sender */
    uint64_t sought_generation; /* for which it has a sender, or 0 */
    bool measured;              /* it has been asked to find the peer */
    int64_t wakes_ns;           /* when it will look at the QP by itself */
    bool sees_fragments;        /* it will wake for a fragment's completion */
    bool sees_waiting;

    struct {
        pthread_mutex_t lock;
        struct ibv_qp_ex provider; /* only its functions */
        bool direct;               /* this batch goes straight to the provider */
        int error;
        uint32_t count;
        struct lh_store requests;
        struct ibv_send_wr discarded; /* takes what is built after an error */
    } batch;
};

/* NULL if `boost` has nothing to do with it. */
struct lh_boost_qp *lh_boost_qp_find(const struct ibv_context *context, uint32_t qp_number);

/* The first of all that were ever made. */
struct lh_boost_qp *lh_boost_qp_list(void);

/* The rest need the QP's lock. */

/* False if the port cannot be queried. */
bool lh_boost_qp_names(const struct lh_boost_qp *qp, struct lh_qp_name *own, struct lh_qp_name *peer);

/* The attributes of the program's QP, with no rights for the peer, and with this first PSN both ways. */
struct ibv_qp_attr lh_boost_qp_lane_attr(const struct lh_boost_qp *qp, uint32_t psn);

/* Those of the program's QP that lanes may have. */
unsigned lh_boost_qp_access(const struct lh_boost_qp *qp);

/* No further request is striped. If none was, the report gives this reason. */
void lh_boost_qp_give_up(struct lh_boost_qp *qp, enum lh_boost_outcome outcome);

/* The QP is in error: stops the lanes of both ends' requests, and has what is held flushed. */
void lh_boost_qp_flush(struct lh_boost_qp *qp);
