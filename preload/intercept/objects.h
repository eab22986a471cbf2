/*
 * The program's verbs objects, and the hooks in them.
 *
 * Most verbs are inline calls through pointers in a context, a QP or a CQ. The program keeps the provider's real
 * objects, and we replace those pointers. Each hook tells the recorder what the program did, and calls the function in
 * `below`, which is the provider's. Whatever changes how requests are carried out goes between the two, by taking its
 * place in `below`, and the recording is still of what the program sees.
 *
 * An object for which there is no memory is left alone. No function here changes errno.
 */
#pragma once

#include <infiniband/verbs.h>

#include "preload/intercept/table.h"
#include "preload/record/recorder.h"

struct lh_hooked_context {
    struct lh_table_entry entry;
    struct ibv_context_ops provider; /* whatever takes a place in `below` */
    struct {
        struct ibv_context_ops ops;
        struct ibv_qp *(*create_qp_ex)(struct ibv_context *context, struct ibv_qp_init_attr_ex *attr);
        struct ibv_cq_ex *(*create_cq_ex)(struct ibv_context *context, struct ibv_cq_init_attr_ex *attr);
        struct ibv_srq *(*create_srq_ex)(struct ibv_context *context, struct ibv_srq_init_attr_ex *attr);
        struct ibv_td *(*alloc_td)(struct ibv_context *context, struct ibv_td_init_attr *attr);
        int (*modify_qp_rate_limit)(struct ibv_qp *qp, struct ibv_qp_rate_limit_attr *attr);
    } below;
};

/* An extended CQ, or a plain one that a QP sends to. Only the first has pointers of its own. */
struct lh_hooked_cq {
    struct lh_table_entry entry;
    _Atomic bool waiting;   /* since its last completion, the program has found it empty or armed it */
    _Atomic uint32_t waits; /* that a completion ended */
    struct {
        int (*start_poll)(struct ibv_cq_ex *cq, struct ibv_poll_cq_attr *attr);
        int (*next_poll)(struct ibv_cq_ex *cq);
    } below;
};

struct lh_hooked_srq {
    struct lh_table_entry entry;
    struct lh_receive_queue receives;
};

struct lh_hooked_qp {
    struct lh_table_entry entry;
    struct lh_recorder recorder;
    bool signals_all;
    struct lh_receive_queue *_Atomic receives; /* its own, or its SRQ's */
    struct lh_receive_queue own_receives;

    /* From ibv_wr_start() to ibv_wr_complete(), during which verbs lets no other thread post. */
    struct {
        struct lh_requests recorded;
        struct lh_request request; /* whose length may still be set */
        bool building;
    } batch;

    struct {
        int (*post_send)(struct ibv_qp *qp, struct ibv_send_wr *wr, struct ibv_send_wr **bad_wr);
        int (*post_recv)(struct ibv_qp *qp, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad_wr);
        struct ibv_qp_ex ex; /* only its functions */
    } below;
    struct ibv_qp_ex *ex; /* NULL unless the QP was made for ibv_wr_*() */
    struct ibv_qp_cap cap;
};

extern struct lh_hooked_objects {
    struct lh_table contexts, cqs, srqs, qps;
} lh_hooked __attribute__((visibility("hidden")));

/* A completion names only the QP's number, which has 24 bits. No two contexts start within the same 256 bytes. */
static inline uint64_t lh_hooked_qp_key(const struct ibv_context *context, uint32_t qp_number)
{
    return (uint64_t)(uintptr_t)context >> 8 << 24 | (qp_number & 0xffffff);
}

/* These give NULL for an object that is not hooked. They take no lock. */
static inline struct lh_hooked_context *lh_hooked_context(const struct ibv_context *context)
{
    return lh_table_find(&lh_hooked.contexts, (uintptr_t)context);
}

static inline struct lh_hooked_cq *lh_hooked_cq(const void *cq)
{
    return lh_table_find(&lh_hooked.cqs, (uintptr_t)cq);
}

static inline struct lh_hooked_srq *lh_hooked_srq(const struct ibv_srq *srq)
{
    return lh_table_find(&lh_hooked.srqs, (uintptr_t)srq);
}

static inline struct lh_hooked_qp *lh_hooked_qp(const struct ibv_context *context, uint32_t qp_number)
{
    return lh_table_find(&lh_hooked.qps, lh_hooked_qp_key(context, qp_number));
}

/* Each hooks an object that was just made, or does nothing with NULL, and gives it back. */
struct ibv_context *lh_hook_context(struct ibv_context *context);
struct ibv_srq *lh_hook_srq(struct ibv_srq *srq);
struct ibv_qp *lh_hook_qp(struct ibv_qp *qp, const struct ibv_qp_cap *cap, bool signals_all);

/* `has_own_verbs` says that the provider may have given it more ways to post than libibverbs has. */
struct ibv_qp *lh_hook_qp_ex(struct ibv_qp *qp, const struct ibv_qp_init_attr_ex *attr, bool has_own_verbs);

/* An extended CQ gives only the fields that it was asked for, so make it with these attributes. */
struct ibv_cq_init_attr_ex lh_hook_cq_attributes(struct ibv_context *context, const struct ibv_cq_init_attr_ex *attr);
struct ibv_cq_ex *lh_hook_cq(struct ibv_cq_ex *cq);

/* Call it after a modification that succeeded. `by_cm` says that librdmacm made it. */
void lh_hooked_qp_modified(struct ibv_qp *qp, const struct ibv_qp_attr *attr, int mask, bool by_cm);

/* Destroys the QP with `destroy`, and gives its result. */
int lh_hooked_qp_destroy(struct ibv_qp *qp, int (*destroy)(struct ibv_qp *qp));
