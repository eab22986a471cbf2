#include "preload/intercept/objects.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>

#include "preload/boost/boost.h"
#include "preload/intercept/lookup.h"
#include "preload/intercept/poll.h"
#include "preload/intercept/post.h"
#include "preload/intercept/post_ex.h"
#include "preload/record/settings.h"
#include "preload/record/shared.h"

struct lh_hooked_objects lh_hooked;

/* Held while objects come, change and go; never on the data path, and never across a call to verbs. */
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

static void lock(void)
{
    pthread_mutex_lock(&mutex);
}

static void unlock(void)
{
    pthread_mutex_unlock(&mutex);
}

static void attach(void)
{
    pthread_atfork(lock, unlock, unlock);
    lh_shared_attach(secure_getenv(LH_RECORDS_VARIABLE));
}

/* Gives errno, for leave() to put back. Another library's constructor may get here before ours does. */
static int enter(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    int saved_errno = errno;
    pthread_once(&once, attach);
    lock();
    return saved_errno;
}

static void leave(int saved_errno)
{
    unlock();
    errno = saved_errno;
}

/* Before the program can clear its environment or give up its user. */
__attribute__((constructor)) static void start(void)
{
    leave(enter());
}

static struct ibv_qp *create_qp_ex(struct ibv_context *context, struct ibv_qp_init_attr_ex *attr)
{
    return lh_hook_qp_ex(lh_hooked_context(context)->below.create_qp_ex(context, attr), attr, false);
}

static struct ibv_cq_ex *create_cq_ex(struct ibv_context *context, struct ibv_cq_init_attr_ex *attr)
{
    const struct lh_hooked_context *hooked = lh_hooked_context(context);
    struct ibv_cq_init_attr_ex widened = lh_hook_cq_attributes(context, attr);
    struct ibv_cq_ex *cq = lh_hook_cq(hooked->below.create_cq_ex(context, &widened));
    return cq ? cq : lh_boost_unseen_cq(hooked->below.create_cq_ex(context, attr));
}

static struct ibv_srq *create_srq_ex(struct ibv_context *context, struct ibv_srq_init_attr_ex *attr)
{
    return lh_hook_srq(lh_hooked_context(context)->below.create_srq_ex(context, attr));
}

static int modify_qp_rate_limit(struct ibv_qp *qp, struct ibv_qp_rate_limit_attr *attr)
{
    int result = lh_hooked_context(qp->context)->below.modify_qp_rate_limit(qp, attr);
    if (result == 0)
        lh_hooked_qp_modified(qp, &(struct ibv_qp_attr){.rate_limit = attr->rate_limit}, IBV_QP_RATE_LIMIT, false);
    return result;
}

/* Moves the provider's function, if it has one, to `below`. */
#define HOOK(pointer, below, hook) ((below) = (pointer), (pointer) = (below) ? (hook) : NULL)

static void hook_context(struct lh_hooked_context *hooked, struct ibv_context *context)
{
    hooked->below.ops = context->ops;
    context->ops.post_send = lh_post_send;
    context->ops.post_recv = lh_post_recv;
    context->ops.post_srq_recv = lh_post_srq_recv;
    context->ops.poll_cq = lh_poll_cq;
    context->ops.req_notify_cq = lh_req_notify_cq;
    struct verbs_context *extended = verbs_get_ctx(context);
    if (extended && extended->sz >= sizeof *extended - offsetof(struct verbs_context, modify_qp_rate_limit)) {
        HOOK(extended->modify_qp_rate_limit, hooked->below.modify_qp_rate_limit, modify_qp_rate_limit);
        HOOK(extended->create_qp_ex, hooked->below.create_qp_ex, create_qp_ex);
        HOOK(extended->create_cq_ex, hooked->below.create_cq_ex, create_cq_ex);
        HOOK(extended->create_srq_ex, hooked->below.create_srq_ex, create_srq_ex);
    }
    lh_boost_context(hooked, context);
    lh_shared_count(LH_COUNT_DEVICES);
}

/* The entry of a context, a CQ or an SRQ outlives it, until another is made at the same address. */
struct ibv_context *lh_hook_context(struct ibv_context *context)
{
    if (!context || context->ops.post_send == lh_post_send)
        return context;
    int saved_errno = enter();
    struct lh_hooked_context *hooked = lh_table_add(&lh_hooked.contexts, (uintptr_t)context, sizeof *hooked);
    if (hooked)
        hook_context(hooked, context);
    leave(saved_errno);
    return context;
}

struct ibv_cq_init_attr_ex lh_hook_cq_attributes(struct ibv_context *context, const struct ibv_cq_init_attr_ex *attr)
{
    /* A program that was built with older headers has no member that its mask does not name. */
    return (struct ibv_cq_init_attr_ex){
        .cqe = (uint32_t)lh_boost_cq_entries(context, (int)attr->cqe),
        .cq_context = attr->cq_context,
        .channel = attr->channel,
        .comp_vector = attr->comp_vector,
        .wc_flags = attr->wc_flags | IBV_WC_EX_WITH_QP_NUM | IBV_WC_EX_WITH_BYTE_LEN,
        .comp_mask = attr->comp_mask,
        .flags = attr->comp_mask & IBV_CQ_INIT_ATTR_MASK_FLAGS ? attr->flags : 0,
        .parent_domain = attr->comp_mask & IBV_CQ_INIT_ATTR_MASK_PD ? attr->parent_domain : NULL,
    };
}

struct ibv_cq_ex *lh_hook_cq(struct ibv_cq_ex *cq)
{
    if (!cq || cq->start_poll == lh_start_poll)
        return cq;
    if (!cq->read_qp_num || !cq->read_byte_len)
        return lh_boost_unseen_cq(cq);
    int saved_errno = enter();
    struct lh_hooked_cq *hooked = lh_table_add(&lh_hooked.cqs, (uintptr_t)cq, sizeof *hooked);
    if (hooked) {
        HOOK(cq->start_poll, hooked->below.start_poll, lh_start_poll);
        HOOK(cq->next_poll, hooked->below.next_poll, lh_next_poll);
        lh_boost_cq(hooked, cq);
    } else {
        lh_boost_unseen_cq(cq);
    }
    leave(saved_errno);
    return cq;
}

static void empty(struct lh_receive_queue *queue)
{
    queue->posted = 0;
    queue->consumed = 0;
    queue->refilled = false;
}

struct ibv_srq *lh_hook_srq(struct ibv_srq *srq)
{
    if (!srq)
        return NULL;
    int saved_errno = enter();
    struct lh_hooked_srq *hooked = lh_table_add(&lh_hooked.srqs, (uintptr_t)srq, sizeof *hooked);
    if (hooked)
        empty(&hooked->receives);
    leave(saved_errno);
    return srq;
}

static void start_recording(struct lh_hooked_qp *hooked, const struct ibv_qp *qp)
{
    lh_recorder_close(&hooked->recorder);
    empty(&hooked->own_receives);
    struct lh_qp_settings settings;
    if (lh_settings_of_qp(qp, &hooked->cap, &settings))
        lh_recorder_open(&hooked->recorder, &settings);
    else
        lh_shared_count(LH_COUNT_OTHER_QPS);
}

static struct ibv_qp *hook_qp(struct ibv_qp *qp, const struct ibv_qp_cap *cap, bool signals_all, bool extended,
                              bool in_reach)
{
    if (!qp || (!lh_hooked_context(qp->context) && !lh_hooked_context(lh_hook_context(qp->context))))
        return qp;
    int saved_errno = enter();
    struct lh_hooked_qp *hooked =
        lh_table_add(&lh_hooked.qps, lh_hooked_qp_key(qp->context, qp->qp_num), sizeof *hooked);
    if (hooked) {
        const struct ibv_context_ops *ops = &lh_hooked_context(qp->context)->below.ops;
        struct lh_hooked_srq *srq = qp->srq ? lh_hooked_srq(qp->srq) : NULL;
        hooked->below.post_send = ops->post_send;
        hooked->below.post_recv = ops->post_recv;
        hooked->cap = *cap;
        hooked->signals_all = signals_all;
        hooked->receives = srq ? &srq->receives : &hooked->own_receives;
        hooked->ex = extended ? (struct ibv_qp_ex *)qp : NULL;
        lh_post_ex_hook(hooked);
        if (qp->send_cq)
            lh_table_add(&lh_hooked.cqs, (uintptr_t)qp->send_cq, sizeof(struct lh_hooked_cq));
        start_recording(hooked, qp);
    } else {
        lh_shared_count(LH_COUNT_MISSED_QPS);
    }
    leave(saved_errno);
    if (hooked)
        lh_boost_qp(hooked, qp, in_reach);
    return qp;
}

struct ibv_qp *lh_hook_qp(struct ibv_qp *qp, const struct ibv_qp_cap *cap, bool signals_all)
{
    return hook_qp(qp, cap, signals_all, false, true);
}

struct ibv_qp *lh_hook_qp_ex(struct ibv_qp *qp, const struct ibv_qp_init_attr_ex *attr, bool has_own_verbs)
{
    if (!qp || !(attr->comp_mask & IBV_QP_INIT_ATTR_SEND_OPS_FLAGS))
        return hook_qp(qp, &attr->cap, attr->sq_sig_all, false, !has_own_verbs);
    __typeof__(ibv_qp_to_qp_ex) *to_qp_ex = LH_LOOKUP(ibv_qp_to_qp_ex);
    bool extended = to_qp_ex && to_qp_ex(qp);
    bool in_reach =
        extended && !has_own_verbs && attr->send_ops_flags < IBV_QP_EX_WITH_TSO; /* the flags that we know */
    return hook_qp(qp, &attr->cap, attr->sq_sig_all, extended, in_reach);
}

void lh_hooked_qp_modified(struct ibv_qp *qp, const struct ibv_qp_attr *attr, int mask, bool by_cm)
{
    struct lh_hooked_qp *hooked = lh_hooked_qp(qp->context, qp->qp_num);
    if (!hooked)
        return;
    int saved_errno = enter();
    lh_post_ex_hook(hooked); /* mlx5 changes wr_complete with the QP's state */
    struct lh_qp_record *record = hooked->recorder.record;
    if (record && (mask & IBV_QP_STATE) && attr->qp_state == IBV_QPS_RESET) {
        start_recording(hooked, qp); /* its queues are empty, and its next peer may be another */
    } else if (record) {
        lh_settings_modify(&record->settings, attr, mask);
        record->settings.by_cm |= by_cm;
    }
    leave(saved_errno);
    lh_boost_qp_modified(hooked, qp, attr, mask);
}

/* The entry is hidden first, because another thread may get the same QP number as soon as the kernel has it back. */
int lh_hooked_qp_destroy(struct ibv_qp *qp, int (*destroy)(struct ibv_qp *qp))
{
    struct lh_hooked_qp *hooked = lh_hooked_qp(qp->context, qp->qp_num);
    if (!hooked)
        return destroy(qp);
    lh_boost_qp_ends(qp);
    uint64_t key = lh_table_hide(&hooked->entry);
    int result = destroy(qp);
    int saved_errno = enter();
    if (result == 0) {
        lh_recorder_close(&hooked->recorder);
        lh_table_remove(&hooked->entry);
    } else {
        lh_table_restore(&hooked->entry, key);
    }
    leave(saved_errno);
    return result;
}
