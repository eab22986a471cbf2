#include "preload/boost/send.h"

#include <endian.h>
#include <errno.h>
#include <time.h>

#include "core/base/clock.h"
#include "core/wire/path.h"
#include "preload/boost/cq.h"
#include "preload/boost/real.h"
#include "preload/boost/service.h"

/* A QP that has posted so many is worth finding out about: on a short link we can stop tracking it. */
enum { MEASURE_AFTER_REQUESTS = 1024 };

_Static_assert(sizeof(struct lh_sge) == sizeof(struct ibv_sge) &&
                   offsetof(struct lh_sge, key) == offsetof(struct ibv_sge, lkey),
               "a scatter list is copied as it is");

/* ---- What the stripe does ---- */

static bool post_one(const struct lh_boost_qp *qp, struct ibv_qp *on, struct ibv_send_wr *wr)
{
    struct ibv_send_wr *refused;
    return qp->post_send(on, wr, &refused) == 0;
}

static bool post(void *context, uint64_t number, uint32_t skip_bytes)
{
    struct lh_boost_qp *qp = context;
    struct lh_stored *stored = lh_store_at(&qp->held, number & qp->stripe.mask);
    if (skip_bytes != 0)
        lh_stored_skip(stored, skip_bytes);
    if (lh_stripe_entry(&qp->stripe, number)->request.signalled)
        stored->wr.send_flags |= IBV_SEND_SIGNALED;
    return post_one(qp, qp->qp, &stored->wr);
}

/*
 * A WRITE to the last page of the address space, which no region has. The peer refuses it after it has carried out all
 * before it, and that puts both ends in error, as any failure does. With no buffer yet, the QP is in error already, or
 * the key that is not valid puts it there.
 */
static void post_failure(void *context, const struct lh_stripe_request *request, bool at_once)
{
    struct lh_boost_qp *qp = context;
    if (at_once) {
        lh_lanes_close(&qp->peer_lanes);
        lh_real()->modify_qp(qp->qp, &(struct ibv_qp_attr){.qp_state = IBV_QPS_ERR}, IBV_QP_STATE);
    }
    const struct ibv_mr *mr = qp->lengths_sent.mr;
    struct ibv_send_wr wr = {
        .wr_id = request->id,
        .sg_list = &(struct ibv_sge){.addr = mr ? (uintptr_t)mr->addr : 0, .length = 1, .lkey = mr ? mr->lkey : 0},
        .num_sge = 1,
        .opcode = IBV_WR_RDMA_WRITE,
        .send_flags = request->signalled ? IBV_SEND_SIGNALED : 0,
        .wr.rdma.remote_addr = UINT64_MAX << 12,
    };
    post_one(qp, qp->qp, &wr);
}

static void complete(void *context, const struct lh_stripe_request *request)
{
    struct lh_boost_qp *qp = context;
    struct ibv_wc completion = {
        .wr_id = request->id, .opcode = IBV_WC_RDMA_READ, .byte_len = request->bytes, .qp_num = qp->qp->qp_num};
    lh_boost_cq_add(qp->send_cq, &completion);
}

static bool post_fragment(void *context, const struct lh_fragment *fragment)
{
    struct lh_boost_qp *qp = context;
    struct ibv_send_wr wr = {
        .wr_id = fragment->number,
        .sg_list = &(struct ibv_sge){fragment->local.address, fragment->local.bytes, fragment->local.key},
        .num_sge = 1,
        .opcode = fragment->kind == LH_REQUEST_READ ? IBV_WR_RDMA_READ : IBV_WR_RDMA_WRITE,
        .send_flags = IBV_SEND_SIGNALED,
        .wr.rdma = {.remote_addr = fragment->remote_address, .rkey = fragment->rkey},
    };
    return post_one(qp, qp->lanes.qps[fragment->lane], &wr);
}

/* A slot of the ring has the number of the WRITE with immediate, then its length, which is never 0. */
static bool post_length(void *context, uint64_t number, uint32_t lane, uint32_t immediate, uint32_t bytes)
{
    struct lh_boost_qp *qp = context;
    uint64_t *slot = (uint64_t *)qp->lengths_sent.mr->addr + (qp->stripe.cutting & qp->stripe.mask);
    *slot = htobe64((uint64_t)immediate << 32 | bytes);
    struct lh_fragment fragment = {
        .number = number,
        .lane = lane,
        .kind = LH_REQUEST_WRITE,
        .local = {(uintptr_t)slot, sizeof *slot, qp->lengths_sent.mr->lkey},
        .remote_address = qp->peer_lengths.address + immediate % qp->peer_lengths.slots * sizeof *slot,
        .rkey = qp->peer_lengths.rkey,
    };
    return post_fragment(qp, &fragment);
}

bool lh_boost_received_length(struct lh_boost_qp *qp, uint32_t *bytes)
{
    uint32_t immediate = qp->immediates_received++;
    const struct ibv_mr *mr = qp->lengths.mr;
    if (!mr || *bytes != LH_TAIL_BYTES)
        return true;
    _Atomic uint64_t *slot = (_Atomic uint64_t *)mr->addr + immediate % (mr->length / sizeof *slot);
    uint64_t told = be64toh(*slot);
    if (told == 0)
        return true;
    if (told >> 32 != immediate) /* the program has left more completions unpolled than its queues were made for */
        return false;
    *bytes = (uint32_t)told;
    *slot = 0;
    return true;
}

static void stop_lanes(void *context)
{
    lh_lanes_close(&((struct lh_boost_qp *)context)->lanes);
}

static enum lh_key_kind remote_key(void *context, uint32_t rkey)
{
    return lh_peer_keys_kind(&((struct lh_boost_qp *)context)->peer_keys, rkey);
}

static enum lh_key_kind local_key(void *context, uint32_t lkey)
{
    return lh_regions_local(((struct lh_boost_qp *)context)->qp->context, lkey);
}

const struct lh_stripe_ops lh_boost_stripe_ops = {
    .post = post,
    .post_failure = post_failure,
    .complete = complete,
    .post_fragment = post_fragment,
    .post_length = post_length,
    .stop_lanes = stop_lanes,
    .remote_key = remote_key,
    .local_key = local_key,
};

void lh_boost_advance(struct lh_boost_qp *qp)
{
    struct lh_stripe *stripe = &qp->stripe;
    if (!lh_stripe_holds(stripe))
        return;
    if (stripe->state == LH_STRIPE_EXPECTING)
        lh_service_seek(qp);
    int64_t due_ns = lh_stripe_advance(stripe, lh_clock_now_ns());
    if (due_ns < qp->wakes_ns || (stripe->issued != stripe->retired && !qp->sees_fragments) ||
        (stripe->waits_for_program && !qp->sees_waiting) ||
        (qp->peer_keys.question_count > 0 && stripe->state != LH_STRIPE_PASSING)) {
        qp->wakes_ns = 0;
        qp->sees_fragments = qp->sees_waiting = true;
        lh_service_wake();
    }
}

/* ---- What the program does ---- */

static inline struct lh_stripe_request describe(const struct lh_boost_qp *qp, const struct ibv_send_wr *wr)
{
    struct lh_stripe_request request = {
        .id = wr->wr_id,
        .remote_address = wr->wr.rdma.remote_addr,
        .rkey = wr->wr.rdma.rkey,
        .kind = LH_REQUEST_BARRIER,
        .signalled = qp->signals_all || (wr->send_flags & IBV_SEND_SIGNALED),
        .fenced = wr->send_flags & IBV_SEND_FENCE,
        .with_immediate = wr->opcode == IBV_WR_RDMA_WRITE_WITH_IMM,
        .stays_whole = wr->send_flags & IBV_SEND_INLINE,
    };
    bool sends = wr->opcode == IBV_WR_SEND || wr->opcode == IBV_WR_SEND_WITH_IMM;
    if (!sends && wr->opcode != IBV_WR_RDMA_WRITE && wr->opcode != IBV_WR_RDMA_READ && !request.with_immediate)
        return request;
    uint64_t bytes = 0;
    for (int i = 0; i < wr->num_sge; i++)
        bytes += wr->sg_list[i].length;
    if (bytes <= LH_SIZE_MAX_BYTES) {
        request.kind = sends ? LH_REQUEST_SEND : wr->opcode == IBV_WR_RDMA_READ ? LH_REQUEST_READ : LH_REQUEST_WRITE;
        request.bytes = (uint32_t)bytes;
    }
    return request;
}

/* Only for the first of a list can the stripe say whether a large request passes. */
bool lh_boost_passes(const struct lh_boost_qp *qp, const struct ibv_send_wr *list)
{
    const struct lh_stripe *stripe = &qp->stripe;
    for (const struct ibv_send_wr *wr = list; wr; wr = wr->next) {
        struct lh_stripe_request request = describe(qp, wr);
        bool may_be_striped = stripe->state != LH_STRIPE_PASSING && lh_request_is_large(&request);
        if (wr == list ? lh_stripe_must_hold(stripe, &request) : may_be_striped || lh_stripe_has_striped(stripe))
            return false;
    }
    return true;
}

void lh_boost_passed(struct lh_boost_qp *qp, const struct ibv_send_wr *list, const struct ibv_send_wr *end)
{
    for (const struct ibv_send_wr *wr = list; wr != end; wr = wr->next) {
        struct lh_stripe_request request = describe(qp, wr);
        lh_stripe_passed(&qp->stripe, &request);
    }
    if (!qp->measured && qp->stripe.posted >= MEASURE_AFTER_REQUESTS)
        lh_service_seek(qp);
}

/* A key that is no plain region may scatter, or add signatures, so that an offset in it is not what it seems. */
static bool has_plain_keys(const struct lh_boost_qp *qp, const struct ibv_send_wr *wr)
{
    for (int i = 0; i < wr->num_sge; i++)
        if (wr->sg_list[i].length != 0 && lh_regions_local(qp->qp->context, wr->sg_list[i].lkey) == LH_KEY_OTHER)
            return false;
    return true;
}

static int take_one(struct lh_boost_qp *qp, struct ibv_send_wr *wr)
{
    struct lh_stripe *stripe = &qp->stripe;
    struct lh_stripe_request request = describe(qp, wr);
    if (lh_request_is_large(&request))
        request.stays_whole = qp->attr.qp_state != IBV_QPS_RTS || !has_plain_keys(qp, wr);
    if (!qp->held.slots && !lh_store_open(&qp->held, (size_t)stripe->mask + 1, &qp->cap))
        lh_boost_qp_give_up(qp, LH_BOOST_NO_RESOURCES);
    if (!lh_stripe_must_hold(stripe, &request)) {
        struct ibv_send_wr alone = *wr, *refused;
        alone.next = NULL;
        int result = qp->post_send(qp->qp, &alone, &refused);
        if (result == 0)
            lh_stripe_passed(stripe, &request);
        return result;
    }
    if (!lh_store_fits(wr, &qp->cap))
        return EINVAL;
    if (lh_stripe_room(stripe) == 0)
        return ENOMEM;
    if (!lh_stripe_holds(stripe) && lh_peer_keys_are_full(&qp->peer_keys))
        lh_peer_keys_clear(&qp->peer_keys);
    struct lh_stored *stored = lh_store_at(&qp->held, stripe->posted & stripe->mask);
    lh_stored_copy(stored, wr);
    lh_stripe_hold(stripe, &request, (const struct lh_sge *)stored->sges, (size_t)stored->wr.num_sge);
    return 0;
}

int lh_boost_take(struct lh_boost_qp *qp, struct ibv_send_wr *list, struct ibv_send_wr **refused)
{
    int result = 0;
    while (list && (result = take_one(qp, list)) == 0)
        list = list->next;
    if (list)
        *refused = list;
    lh_boost_advance(qp);
    return result;
}

int lh_boost_post_send(struct ibv_qp *qp, struct ibv_send_wr *wr, struct ibv_send_wr **bad_wr)
{
    struct lh_boost_qp *own = lh_boost_qp_find(qp->context, qp->qp_num);
    if (!atomic_load_explicit(&own->tracking, memory_order_acquire))
        return own->post_send(qp, wr, bad_wr);
    struct ibv_send_wr *refused = NULL;
    int result;
    pthread_mutex_lock(&own->lock);
    if (!own->tracking || lh_boost_passes(own, wr)) {
        result = own->post_send(qp, wr, &refused);
        if (own->tracking && (result == 0 || refused))
            lh_boost_passed(own, wr, result == 0 ? NULL : refused);
        else if (own->tracking) /* we cannot know what it took, and so which request a completion is for */
            lh_boost_qp_give_up(own, LH_BOOST_OUT_OF_REACH);
    } else {
        result = lh_boost_take(own, wr, &refused);
    }
    pthread_mutex_unlock(&own->lock);
    if (result != 0 && refused && bad_wr)
        *bad_wr = refused;
    return result;
}

/* The provider gives the window its new key as it posts the bind, so a bind cannot be held. It waits for what is. */
int lh_boost_bind_mw(struct ibv_qp *qp, struct ibv_mw *mw, struct ibv_mw_bind *bind)
{
    struct lh_boost_qp *own = lh_boost_qp_find(qp->context, qp->qp_num);
    if (!own)
        return lh_provider(qp->context)->bind_mw(qp, mw, bind);
    struct lh_stripe_request request = {
        .id = bind->wr_id,
        .kind = LH_REQUEST_BARRIER,
        .signalled = own->signals_all || (bind->send_flags & IBV_SEND_SIGNALED),
    };
    pthread_mutex_lock(&own->lock);
    while (own->tracking && lh_stripe_holds(&own->stripe)) {
        pthread_mutex_unlock(&own->lock);
        nanosleep(&(struct timespec){.tv_nsec = LH_BOOST_LEAST_RTT_NS}, NULL);
        pthread_mutex_lock(&own->lock);
    }
    bool full = own->tracking && lh_stripe_must_hold(&own->stripe, &request);
    int result = full ? ENOMEM : lh_provider(qp->context)->bind_mw(qp, mw, bind);
    if (result == 0 && own->tracking)
        lh_stripe_passed(&own->stripe, &request);
    pthread_mutex_unlock(&own->lock);
    return result;
}
