/*
 * Records what a program does with one QP. It makes no verbs call.
 *
 * Opening and closing are for one thread at a time. The rest takes no lock and makes no system call, any number of
 * threads may be in it, and it does nothing on a recorder that is closed or zeroed.
 */
#pragma once

#include "preload/record/records.h"

struct lh_request {
    enum lh_op op;
    bool signalled;
    uint64_t bytes;
};

/* Several requests together. */
struct lh_requests {
    uint64_t counts; /* as from lh_counts() */
    uint64_t op_bytes[LH_OPS];
};

static inline void lh_requests_add(struct lh_requests *requests, struct lh_request request)
{
    requests->counts += lh_counts(1, request.signalled);
    requests->op_bytes[request.op] += request.bytes;
}

/* A QP's own receive queue, or an SRQ. Zero it to start. */
struct lh_receive_queue {
    _Atomic uint64_t posted, consumed;
    _Atomic bool refilled;
    _Atomic int64_t fewest_left; /* once it was refilled */
};

struct lh_recorder {
    struct lh_qp_record *_Atomic record;
    struct lh_send_queue *_Atomic send_queue;
    void *_Atomic poster, *_Atomic poller; /* the threads that first did so, and own a part of those totals */
    uint32_t index;                        /* of the record */
    _Atomic uint32_t untimed;              /* signalled requests to let pass before the next is timed */
    _Atomic uint32_t waits;                /* of the CQ, at the QP's last completion */
    _Atomic int64_t budget_ns;             /* timing stays within its budget while this is in the past */
    /* The last signalled post, and the end of the last wait. Both are kept only just before a request that is timed. */
    _Atomic int64_t posted_ns, waited_ns;
};

/* If there is no record or no memory, the recorder stays closed. */
void lh_recorder_open(struct lh_recorder *recorder, const struct lh_qp_settings *settings);
void lh_recorder_close(struct lh_recorder *recorder);

/* Call it before the device has the request, since another thread may poll its completion at once. */
void lh_recorder_post(struct lh_recorder *recorder, struct lh_request request);

/* For requests that the device did not take after all. */
void lh_recorder_take_back(struct lh_recorder *recorder, const struct lh_requests *requests);

/* What the completions of one poll have in common. */
struct lh_poll {
    uint32_t waits; /* as in struct lh_timing */
    int64_t now_ns; /* 0 until one of them needs the time */
};

/* The oldest signalled request completed. */
void lh_recorder_complete(struct lh_recorder *recorder, struct lh_poll *poll);

void lh_recorder_fail(struct lh_recorder *recorder, uint32_t status);

void lh_receive_queue_post(struct lh_receive_queue *queue, uint32_t count);
void lh_recorder_receive(struct lh_recorder *recorder, struct lh_receive_queue *queue, uint32_t bytes);
