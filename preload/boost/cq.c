#include <stdlib.h>
#include <string.h>

#include "core/base/numbers.h"
#include "preload/boost/cq_state.h"
#include "preload/boost/doorbell.h"
#include "preload/boost/real.h"
#include "preload/boost/send.h"

/* The device is polled for no more at once, so that our queue has room to take them back. */
enum { POLL_MAX = 64 };

static pthread_mutex_t table_mutex = PTHREAD_MUTEX_INITIALIZER;
static struct lh_table cqs;
static _Atomic bool forgot_a_cq; /* for want of memory, so that we cannot tell an extended one from a plain one */

struct lh_boost_cq *lh_boost_cq_find(const void *cq)
{
    return lh_table_find(&cqs, (uintptr_t)cq);
}

struct lh_boost_cq *lh_boost_cq_make(struct ibv_cq *cq)
{
    pthread_mutex_lock(&table_mutex);
    struct lh_boost_cq *own = lh_table_add(&cqs, (uintptr_t)cq, sizeof *own);
    if (own && !own->made) {
        pthread_mutex_init(&own->polling, NULL);
        pthread_mutex_init(&own->lock, NULL);
        own->cq = cq;
        own->made = true;
    }
    pthread_mutex_unlock(&table_mutex);
    if (!own)
        forgot_a_cq = true;
    return own;
}

struct lh_boost_cq *lh_boost_cq_of(struct ibv_cq *cq)
{
    struct lh_boost_cq *own = lh_boost_cq_make(cq);
    return own && !own->unseen && !forgot_a_cq ? own : NULL;
}

/* Rings, and the one request that we may signal on each striped QP, must not overflow it. */
int lh_boost_cq_entries(struct ibv_context *context, int asked)
{
    enum { SPARE = LH_DOORBELL_SPARE + LH_BOOST_QPS_MAX };
    struct ibv_device_attr device;
    bool has_room = asked > 0 && lh_boost_settings() && lh_real()->query_device(context, &device) == 0 &&
                    asked <= device.max_cqe - SPARE;
    return has_room ? asked + SPARE : asked;
}

struct ibv_cq_ex *lh_boost_unseen_cq(struct ibv_cq_ex *cq)
{
    struct lh_boost_cq *own = cq && lh_boost_settings() ? lh_boost_cq_make(ibv_cq_ex_to_cq(cq)) : NULL;
    if (own)
        own->unseen = true;
    return cq;
}

/* The entry is hidden first, because another thread may get a CQ at the same address as soon as this one is freed. */
int lh_boost_destroy_cq(struct ibv_cq *cq, __typeof__(ibv_destroy_cq) *destroy)
{
    struct lh_boost_cq *own = lh_boost_cq_find(cq);
    if (!own)
        return destroy(cq);
    uint64_t key = lh_table_hide(&own->entry);
    int result = destroy(cq);
    pthread_mutex_lock(&table_mutex);
    if (result == 0) {
        free(own->queue);
        size_t kept_bytes = offsetof(struct lh_boost_cq, made);
        memset((char *)own + kept_bytes, 0, sizeof *own - kept_bytes);
        lh_table_remove(&own->entry);
    } else {
        lh_table_restore(&own->entry, key);
    }
    pthread_mutex_unlock(&table_mutex);
    return result;
}

void lh_boost_cq_track(struct lh_boost_cq *cq, int change)
{
    cq->tracked += change;
}

bool lh_boost_cq_was_polled(struct lh_boost_cq *cq)
{
    return atomic_exchange_explicit(&cq->polled, false, memory_order_relaxed);
}

bool lh_boost_cq_has_channel(const struct lh_boost_cq *cq)
{
    return cq->cq->channel;
}

/* ---- Our queue ---- */

static struct ibv_wc *queued_at(const struct lh_boost_cq *cq, size_t index)
{
    return &cq->queue[(cq->head + index) % cq->capacity];
}

/* With a channel, it may also have to take all that stands before a ring in the device's CQ. */
static bool make_room(struct lh_boost_cq *cq, size_t promised)
{
    size_t capacity = promised + POLL_MAX + (cq->cq->channel ? promised + (size_t)cq->cq->cqe : 0);
    if (capacity <= cq->capacity)
        return true;
    struct ibv_wc *queue = calloc(capacity, sizeof *queue);
    if (!queue)
        return false;
    for (size_t i = 0; i < cq->queued; i++)
        queue[i] = *queued_at(cq, i);
    free(cq->queue);
    cq->queue = queue;
    cq->capacity = capacity;
    cq->head = 0;
    return true;
}

/* We do not know whether it was armed before it had a doorbell, and an event too many does no harm. */
static bool add_doorbell(struct lh_boost_cq *cq, const struct lh_boost_qp *qp)
{
    if (!cq->cq->channel || cq->doorbell)
        return true;
    cq->doorbell = lh_doorbell_open(qp);
    cq->armed = true;
    if (cq->doorbell && !cq->had_doorbell) {
        cq->had_doorbell = true;
        cq->tracked++;
    }
    return cq->doorbell;
}

bool lh_boost_cq_join(struct lh_boost_qp *qp)
{
    struct lh_boost_cq *cq = qp->send_cq;
    pthread_mutex_lock(&cq->lock);
    qp->completes_reads =
        !cq->ex.has_other_fields && make_room(cq, cq->promised + qp->cap.max_send_wr) && add_doorbell(cq, qp);
    cq->promised += qp->completes_reads ? qp->cap.max_send_wr : 0;
    pthread_mutex_unlock(&cq->lock);
    return qp->completes_reads;
}

void lh_boost_cq_leave(struct lh_boost_qp *qp)
{
    struct lh_boost_cq *cq = qp->send_cq;
    pthread_mutex_lock(&cq->lock);
    cq->promised -= qp->cap.max_send_wr;
    if (cq->promised == 0 && cq->doorbell) {
        lh_doorbell_close(cq->doorbell);
        cq->doorbell = NULL;
        cq->rings = 0;
    }
    pthread_mutex_unlock(&cq->lock);
    qp->completes_reads = false;
}

static void forget(struct lh_boost_cq *cq, uint32_t qp_number)
{
    if (!cq || cq->queued == 0)
        return;
    pthread_mutex_lock(&cq->lock);
    size_t kept = 0;
    for (size_t i = 0; i < cq->queued; i++)
        if (queued_at(cq, i)->qp_num != qp_number)
            *queued_at(cq, kept++) = *queued_at(cq, i);
    cq->queued = kept;
    pthread_mutex_unlock(&cq->lock);
}

void lh_boost_cq_forget(const struct ibv_qp *qp)
{
    forget(qp->send_cq ? lh_boost_cq_find(qp->send_cq) : NULL, qp->qp_num);
    forget(qp->recv_cq ? lh_boost_cq_find(qp->recv_cq) : NULL, qp->qp_num);
}

static void ring_if_armed(struct lh_boost_cq *cq)
{
    if (!cq->doorbell || !cq->armed)
        return;
    cq->armed = false;
    cq->rings += lh_doorbell_ring(cq->doorbell);
}

/* mlx5 gives an event for completions that were there before the CQ was armed, and some programs rely on that. */
static void ring_for_leftovers(struct lh_boost_cq *cq)
{
    if (cq->queued != 0 && cq->rings == 0)
        ring_if_armed(cq);
}

static void append(struct lh_boost_cq *cq, const struct ibv_wc *completion)
{
    *queued_at(cq, cq->queued) = *completion;
    cq->queued++;
}

void lh_boost_cq_add(struct lh_boost_cq *cq, const struct ibv_wc *completion)
{
    pthread_mutex_lock(&cq->lock);
    append(cq, completion);
    ring_if_armed(cq);
    pthread_mutex_unlock(&cq->lock);
}

/* The device is armed first, or it could miss the ring. */
int lh_boost_req_notify_cq(struct ibv_cq *cq, int solicited_only)
{
    int result = lh_provider(cq->context)->req_notify_cq(cq, solicited_only);
    struct lh_boost_cq *own = lh_boost_cq_find(cq);
    if (result != 0 || solicited_only || !own || own->tracked == 0)
        return result;
    pthread_mutex_lock(&own->lock);
    own->armed = true;
    ring_for_leftovers(own);
    pthread_mutex_unlock(&own->lock);
    return 0;
}

int lh_boost_cq_take(struct lh_boost_cq *cq, int count, struct ibv_wc *completions)
{
    if (cq->queued == 0)
        return 0;
    pthread_mutex_lock(&cq->lock);
    int taken = 0;
    for (; taken < count && cq->queued > 0; cq->queued--) {
        completions[taken++] = *queued_at(cq, 0);
        cq->head = (cq->head + 1) % cq->capacity;
    }
    pthread_mutex_unlock(&cq->lock);
    return taken;
}

bool lh_boost_cq_put_back(struct lh_boost_cq *cq, int count, const struct ibv_wc *completions)
{
    if (cq->queued == 0)
        return false;
    pthread_mutex_lock(&cq->lock);
    for (int i = 0; i < count; i++)
        append(cq, &completions[i]);
    pthread_mutex_unlock(&cq->lock);
    return true;
}

bool lh_boost_cq_drops(struct lh_boost_cq *cq, uint64_t id)
{
    if (id != (uintptr_t)&lh_ours)
        return false;
    pthread_mutex_lock(&cq->lock);
    cq->rings -= cq->rings > 0;
    pthread_mutex_unlock(&cq->lock);
    return true;
}

/* A program whose polls our queue always satisfies would leave the rings to fill its CQ. */
static void clear_rings(struct lh_boost_cq *cq)
{
    pthread_mutex_lock(&cq->lock);
    struct ibv_wc completion;
    while (cq->rings > 0 && cq->queued < cq->capacity - cq->promised &&
           lh_provider(cq->cq->context)->poll_cq(cq->cq, 1, &completion) == 1) {
        if (completion.wr_id == (uintptr_t)&lh_ours)
            cq->rings--;
        else
            append(cq, &completion);
    }
    pthread_mutex_unlock(&cq->lock);
}

void lh_boost_cq_start_poll(struct lh_boost_cq *cq)
{
    if (!atomic_load_explicit(&cq->polled, memory_order_relaxed))
        atomic_store_explicit(&cq->polled, true, memory_order_relaxed);
    if (cq->rings != 0)
        clear_rings(cq);
}

void lh_boost_cq_end_poll(struct lh_boost_cq *cq)
{
    if (cq->queued == 0)
        return;
    pthread_mutex_lock(&cq->lock);
    ring_for_leftovers(cq);
    pthread_mutex_unlock(&cq->lock);
}

/* ---- Polling ---- */

/* False if the program is not to see it. */
static bool deliver(struct lh_boost_qp *qp, const struct lh_boost_cq *cq, struct ibv_wc *completion)
{
    struct lh_stripe *stripe = &qp->stripe;
    if (completion->status != IBV_WC_SUCCESS) {
        if (cq == qp->send_cq)
            completion->status = lh_stripe_polled_failure(stripe, completion->wr_id, completion->status);
        lh_boost_qp_flush(qp);
    } else if (completion->opcode == IBV_WC_RECV_RDMA_WITH_IMM) {
        if (!lh_boost_received_length(qp, &completion->byte_len))
            completion->status = IBV_WC_GENERAL_ERR;
    } else if (!(completion->opcode & IBV_WC_RECV)) {
        bool shown = lh_stripe_polled(stripe, completion->wr_id, &completion->byte_len);
        if (stripe->waits_for_program)
            lh_boost_advance(qp);
        return shown;
    }
    return true;
}

/* NULL if we need not hear of the completion. */
static struct lh_boost_qp *lock_qp_of(const struct lh_boost_cq *cq, const struct ibv_wc *completion)
{
    bool is_receive = completion->status == IBV_WC_SUCCESS && completion->opcode == IBV_WC_RECV;
    struct lh_boost_qp *qp = is_receive ? NULL : lh_boost_qp_find(cq->cq->context, completion->qp_num);
    if (!qp || !atomic_load_explicit(&qp->tracking, memory_order_relaxed))
        return NULL;
    pthread_mutex_lock(&qp->lock);
    if (qp->tracking && qp->number == completion->qp_num && (cq == qp->send_cq || cq == qp->recv_cq))
        return qp;
    pthread_mutex_unlock(&qp->lock);
    return NULL;
}

/* A QP stays locked for as long as the completions are its own. */
int lh_boost_cq_deliver(struct lh_boost_cq *cq, int count, struct ibv_wc *completions)
{
    int kept = 0;
    struct lh_boost_qp *qp = NULL;
    for (int i = 0; i < count; i++) {
        qp = qp ? qp : lock_qp_of(cq, &completions[i]);
        if ((!qp || deliver(qp, cq, &completions[i])) && kept++ != i)
            completions[kept - 1] = completions[i];
        if (qp && (i + 1 == count || completions[i + 1].qp_num != qp->number)) {
            pthread_mutex_unlock(&qp->lock);
            qp = NULL;
        }
    }
    return kept;
}

static int drop_rings(struct lh_boost_cq *cq, int count, struct ibv_wc *completions)
{
    int kept = 0;
    for (int i = 0; i < count; i++)
        if (!lh_boost_cq_drops(cq, completions[i].wr_id) && kept++ != i)
            completions[kept - 1] = completions[i];
    return kept;
}

/* It gives fewer than `count` only if there are no more, since programs rely on that. */
static int gather(struct lh_boost_cq *cq, int count, struct ibv_wc *completions)
{
    int (*poll_cq)(struct ibv_cq *, int, struct ibv_wc *) = lh_provider(cq->cq->context)->poll_cq;
    int gathered = 0;
    for (bool more = true; more && gathered < count;) {
        struct ibv_wc *rest = completions + gathered;
        int found = lh_boost_cq_take(cq, count - gathered, rest);
        if (found == 0) {
            int wanted = LH_MIN(count - gathered, POLL_MAX), polled = poll_cq(cq->cq, wanted, rest);
            if (polled <= 0)
                return gathered > 0 ? gathered : polled;
            found = drop_rings(cq, polled, rest);
            if (lh_boost_cq_put_back(cq, found, rest))
                continue;
            more = polled == wanted;
        }
        gathered += lh_boost_cq_deliver(cq, found, rest);
    }
    return gathered;
}

int lh_boost_poll_cq(struct ibv_cq *cq, int count, struct ibv_wc *completions)
{
    struct lh_boost_cq *own = lh_boost_cq_find(cq);
    if (!own || !lh_boost_cq_is_tracked(own)) {
        int polled = lh_provider(cq->context)->poll_cq(cq, count, completions);
        /* A QP may have been connected while this thread was in the provider. */
        return polled > 0 && own && own->tracked != 0 ? lh_boost_cq_deliver(own, polled, completions) : polled;
    }
    pthread_mutex_lock(&own->polling);
    lh_boost_cq_start_poll(own);
    int polled = gather(own, count, completions);
    lh_boost_cq_end_poll(own);
    pthread_mutex_unlock(&own->polling);
    return polled;
}
