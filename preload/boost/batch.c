#include "preload/boost/batch.h"

#include <errno.h>
#include <string.h>

#include "core/base/numbers.h"
#include "preload/boost/send.h"

static struct lh_boost_qp *own_of(const struct ibv_qp_ex *ex)
{
    return lh_boost_qp_find(ex->qp_base.context, ex->qp_base.qp_num);
}

static void wr_start(struct ibv_qp_ex *ex)
{
    struct lh_boost_qp *qp = own_of(ex);
    pthread_mutex_lock(&qp->batch.lock);
    qp->batch.count = 0;
    qp->batch.error = 0;
    qp->batch.direct = !qp->tracking;
    if (qp->batch.direct)
        qp->batch.provider.wr_start(ex);
    else if (!qp->batch.requests.slots && !lh_store_open(&qp->batch.requests, qp->cap.max_send_wr + 1, &qp->cap))
        qp->batch.error = ENOMEM;
}

static void wr_abort(struct ibv_qp_ex *ex)
{
    struct lh_boost_qp *qp = own_of(ex);
    if (qp->batch.direct)
        qp->batch.provider.wr_abort(ex);
    pthread_mutex_unlock(&qp->batch.lock);
}

/* ---- Gathering ---- */

/*
 * Gives the request, for its caller to fill in. Zeroing all of it would take a tenth of our time for a request. After
 * an error, the batch is built no further.
 */
static struct ibv_send_wr *add(struct lh_boost_qp *qp, enum ibv_wr_opcode opcode)
{
    if (qp->batch.count == qp->cap.max_send_wr)
        qp->batch.error = ENOMEM;
    if (qp->batch.error)
        return &qp->batch.discarded;
    struct lh_stored *stored = lh_store_at(&qp->batch.requests, qp->batch.count);
    if (qp->batch.count++ > 0)
        lh_store_at(&qp->batch.requests, qp->batch.count - 2)->wr.next = &stored->wr;
    stored->wr.wr_id = qp->ex->wr_id;
    stored->wr.next = NULL;
    stored->wr.sg_list = stored->sges;
    stored->wr.num_sge = 0;
    stored->wr.opcode = opcode;
    stored->wr.send_flags = qp->ex->wr_flags & ~(unsigned)IBV_SEND_INLINE;
    stored->wr.imm_data = 0;
    memset(&stored->wr.wr, 0, sizeof stored->wr.wr);
    stored->flags = qp->ex->wr_flags;
    return &stored->wr;
}

static struct ibv_send_wr *add_rdma(struct lh_boost_qp *qp, enum ibv_wr_opcode opcode, uint32_t rkey, uint64_t address)
{
    struct ibv_send_wr *wr = add(qp, opcode);
    wr->wr.rdma.remote_addr = address;
    wr->wr.rdma.rkey = rkey;
    return wr;
}

static void add_atomic(struct lh_boost_qp *qp, enum ibv_wr_opcode opcode, uint32_t rkey, uint64_t address,
                       uint64_t compare_add, uint64_t swap)
{
    struct ibv_send_wr *wr = add(qp, opcode);
    wr->wr.atomic = (__typeof__(wr->wr.atomic)){address, compare_add, swap, rkey};
}

static void add_bind(struct lh_boost_qp *qp, struct ibv_mw *mw, uint32_t rkey, const struct ibv_mw_bind_info *info)
{
    struct ibv_send_wr *wr = add(qp, IBV_WR_BIND_MW);
    wr->bind_mw = (__typeof__(wr->bind_mw)){mw, rkey, *info};
}

#define BUILD(name, arguments, gather)                                                                                 \
    struct lh_boost_qp *qp = own_of(ex);                                                                               \
    if (qp->batch.direct)                                                                                              \
        qp->batch.provider.name arguments;                                                                             \
    else                                                                                                               \
        (gather)

static void wr_rdma_write(struct ibv_qp_ex *ex, uint32_t rkey, uint64_t address)
{
    BUILD(wr_rdma_write, (ex, rkey, address), add_rdma(qp, IBV_WR_RDMA_WRITE, rkey, address));
}

static void wr_rdma_write_imm(struct ibv_qp_ex *ex, uint32_t rkey, uint64_t address, __be32 immediate)
{
    BUILD(wr_rdma_write_imm, (ex, rkey, address, immediate),
          add_rdma(qp, IBV_WR_RDMA_WRITE_WITH_IMM, rkey, address)->imm_data = immediate);
}

static void wr_rdma_read(struct ibv_qp_ex *ex, uint32_t rkey, uint64_t address)
{
    BUILD(wr_rdma_read, (ex, rkey, address), add_rdma(qp, IBV_WR_RDMA_READ, rkey, address));
}

static void wr_send(struct ibv_qp_ex *ex)
{
    BUILD(wr_send, (ex), add(qp, IBV_WR_SEND));
}

static void wr_send_imm(struct ibv_qp_ex *ex, __be32 immediate)
{
    BUILD(wr_send_imm, (ex, immediate), add(qp, IBV_WR_SEND_WITH_IMM)->imm_data = immediate);
}

static void wr_send_inv(struct ibv_qp_ex *ex, uint32_t rkey)
{
    BUILD(wr_send_inv, (ex, rkey), add(qp, IBV_WR_SEND_WITH_INV)->invalidate_rkey = rkey);
}

static void wr_local_inv(struct ibv_qp_ex *ex, uint32_t rkey)
{
    BUILD(wr_local_inv, (ex, rkey), add(qp, IBV_WR_LOCAL_INV)->invalidate_rkey = rkey);
}

static void wr_atomic_cmp_swp(struct ibv_qp_ex *ex, uint32_t rkey, uint64_t address, uint64_t compare, uint64_t swap)
{
    BUILD(wr_atomic_cmp_swp, (ex, rkey, address, compare, swap),
          add_atomic(qp, IBV_WR_ATOMIC_CMP_AND_SWP, rkey, address, compare, swap));
}

static void wr_atomic_fetch_add(struct ibv_qp_ex *ex, uint32_t rkey, uint64_t address, uint64_t addend)
{
    BUILD(wr_atomic_fetch_add, (ex, rkey, address, addend),
          add_atomic(qp, IBV_WR_ATOMIC_FETCH_AND_ADD, rkey, address, addend, 0));
}

static void wr_bind_mw(struct ibv_qp_ex *ex, struct ibv_mw *mw, uint32_t rkey, const struct ibv_mw_bind_info *info)
{
    BUILD(wr_bind_mw, (ex, mw, rkey, info), add_bind(qp, mw, rkey, info));
}

/* The request that a setter is for; or NULL, with the batch in error. */
static struct lh_stored *last_request(struct lh_boost_qp *qp, bool fits)
{
    if (!qp->batch.error && (!fits || qp->batch.count == 0))
        qp->batch.error = fits ? EINVAL : ENOMEM;
    return qp->batch.error ? NULL : lh_store_at(&qp->batch.requests, qp->batch.count - 1);
}

static void set_sges(struct lh_boost_qp *qp, size_t count, const struct ibv_sge *list)
{
    struct lh_stored *stored = last_request(qp, count <= LH_MAX(qp->cap.max_send_sge, 1));
    if (!stored)
        return;
    stored->wr.num_sge = (int)count;
    for (size_t i = 0; i < count; i++)
        stored->sges[i] = list[i];
}

static void set_inline(struct lh_boost_qp *qp, size_t count, const struct ibv_data_buf *list)
{
    size_t bytes = 0;
    for (size_t i = 0; i < count; i++)
        bytes += LH_MIN(list[i].length, UINT32_MAX);
    struct lh_stored *stored = last_request(qp, bytes <= qp->cap.max_inline_data);
    if (!stored)
        return;
    lh_stored_start_inline(stored);
    for (size_t i = 0; i < count; i++)
        lh_stored_add_inline(stored, list[i].addr, list[i].length);
}

static void wr_set_sge(struct ibv_qp_ex *ex, uint32_t lkey, uint64_t address, uint32_t length)
{
    struct lh_boost_qp *qp = own_of(ex);
    if (qp->batch.direct)
        qp->batch.provider.wr_set_sge(ex, lkey, address, length);
    else
        set_sges(qp, 1, &(struct ibv_sge){address, length, lkey});
}

static void wr_set_sge_list(struct ibv_qp_ex *ex, size_t count, const struct ibv_sge *list)
{
    struct lh_boost_qp *qp = own_of(ex);
    if (qp->batch.direct)
        qp->batch.provider.wr_set_sge_list(ex, count, list);
    else
        set_sges(qp, count, list);
}

static void wr_set_inline_data(struct ibv_qp_ex *ex, void *data, size_t length)
{
    struct lh_boost_qp *qp = own_of(ex);
    if (qp->batch.direct)
        qp->batch.provider.wr_set_inline_data(ex, data, length);
    else
        set_inline(qp, 1, &(struct ibv_data_buf){data, length});
}

static void wr_set_inline_data_list(struct ibv_qp_ex *ex, size_t count, const struct ibv_data_buf *list)
{
    struct lh_boost_qp *qp = own_of(ex);
    if (qp->batch.direct)
        qp->batch.provider.wr_set_inline_data_list(ex, count, list);
    else
        set_inline(qp, count, list);
}

/* ---- Ending ---- */

static void build_again(const struct ibv_qp_ex *provider, struct ibv_qp_ex *ex, const struct ibv_send_wr *wr)
{
    switch (wr->opcode) {
    case IBV_WR_RDMA_WRITE:
        provider->wr_rdma_write(ex, wr->wr.rdma.rkey, wr->wr.rdma.remote_addr);
        break;
    case IBV_WR_RDMA_WRITE_WITH_IMM:
        provider->wr_rdma_write_imm(ex, wr->wr.rdma.rkey, wr->wr.rdma.remote_addr, wr->imm_data);
        break;
    case IBV_WR_RDMA_READ:
        provider->wr_rdma_read(ex, wr->wr.rdma.rkey, wr->wr.rdma.remote_addr);
        break;
    case IBV_WR_SEND:
        provider->wr_send(ex);
        break;
    case IBV_WR_SEND_WITH_IMM:
        provider->wr_send_imm(ex, wr->imm_data);
        break;
    case IBV_WR_SEND_WITH_INV:
        provider->wr_send_inv(ex, wr->invalidate_rkey);
        break;
    case IBV_WR_LOCAL_INV:
        provider->wr_local_inv(ex, wr->invalidate_rkey);
        break;
    case IBV_WR_ATOMIC_CMP_AND_SWP:
        provider->wr_atomic_cmp_swp(ex, wr->wr.atomic.rkey, wr->wr.atomic.remote_addr, wr->wr.atomic.compare_add,
                                    wr->wr.atomic.swap);
        break;
    case IBV_WR_ATOMIC_FETCH_AND_ADD:
        provider->wr_atomic_fetch_add(ex, wr->wr.atomic.rkey, wr->wr.atomic.remote_addr, wr->wr.atomic.compare_add);
        break;
    default:
        provider->wr_bind_mw(ex, wr->bind_mw.mw, wr->bind_mw.rkey, &wr->bind_mw.bind_info);
        break;
    }
}

static int give_to_provider(struct lh_boost_qp *qp, struct ibv_qp_ex *ex)
{
    const struct ibv_qp_ex *provider = &qp->batch.provider;
    uint64_t id = ex->wr_id;
    unsigned flags = ex->wr_flags;
    provider->wr_start(ex);
    for (uint32_t i = 0; i < qp->batch.count; i++) {
        struct lh_stored *stored = lh_store_at(&qp->batch.requests, i);
        const struct ibv_sge *sges = stored->sges;
        ex->wr_id = stored->wr.wr_id;
        ex->wr_flags = stored->flags;
        build_again(provider, ex, &stored->wr);
        if (stored->wr.send_flags & IBV_SEND_INLINE)
            provider->wr_set_inline_data(ex, &stored->sges[1], sges->length);
        else if (stored->wr.num_sge == 1)
            provider->wr_set_sge(ex, sges->lkey, sges->addr, sges->length);
        else if (stored->wr.opcode != IBV_WR_BIND_MW && stored->wr.opcode != IBV_WR_LOCAL_INV)
            provider->wr_set_sge_list(ex, (size_t)stored->wr.num_sge, sges);
    }
    ex->wr_id = id;
    ex->wr_flags = flags;
    return provider->wr_complete(ex);
}

/* A batch is posted whole or not at all. */
static int end_batch(struct lh_boost_qp *qp, struct ibv_qp_ex *ex)
{
    struct ibv_send_wr *list = qp->batch.count ? &lh_store_at(&qp->batch.requests, 0)->wr : NULL, *refused;
    bool has_room = lh_stripe_room(&qp->stripe) >= qp->batch.count;
    if (qp->tracking && !lh_boost_passes(qp, list)) {
        if (has_room)
            return lh_boost_take(qp, list, &refused);
        if (lh_stripe_holds(&qp->stripe) || lh_stripe_has_striped(&qp->stripe))
            return ENOMEM;
    }
    int result = give_to_provider(qp, ex);
    if (result == 0 && qp->tracking)
        lh_boost_passed(qp, list, NULL);
    return result;
}

static int wr_complete(struct ibv_qp_ex *ex)
{
    struct lh_boost_qp *qp = own_of(ex);
    int result = qp->batch.direct ? qp->batch.provider.wr_complete(ex) : qp->batch.error;
    if (!qp->batch.direct && result == 0) {
        pthread_mutex_lock(&qp->lock);
        result = end_batch(qp, ex);
        pthread_mutex_unlock(&qp->lock);
    }
    pthread_mutex_unlock(&qp->batch.lock);
    return result;
}

/* Each hook has the name of the member that it replaces. The recorder has no hook for a request that moves no data. */
#define HOOK(table, name)                                                                                              \
    do {                                                                                                               \
        if ((table)->name && (table)->name != (name)) {                                                                \
            qp->batch.provider.name = (table)->name;                                                                   \
            (table)->name = name;                                                                                      \
        }                                                                                                              \
    } while (0)

void lh_batch_hook(struct lh_boost_qp *qp, struct lh_hooked_qp *hooked)
{
    if (!hooked->ex)
        return;
    struct ibv_qp_ex *below = &hooked->below.ex;
    HOOK(below, wr_start);
    HOOK(below, wr_complete);
    HOOK(below, wr_abort);
    HOOK(below, wr_rdma_write);
    HOOK(below, wr_rdma_write_imm);
    HOOK(below, wr_rdma_read);
    HOOK(below, wr_send);
    HOOK(below, wr_send_imm);
    HOOK(below, wr_send_inv);
    HOOK(below, wr_atomic_cmp_swp);
    HOOK(below, wr_atomic_fetch_add);
    HOOK(below, wr_set_sge);
    HOOK(below, wr_set_sge_list);
    HOOK(below, wr_set_inline_data);
    HOOK(below, wr_set_inline_data_list);
    HOOK(hooked->ex, wr_local_inv);
    HOOK(hooked->ex, wr_bind_mw);
}
