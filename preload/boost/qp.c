#include "preload/boost/qp.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/base/numbers.h"
#include "preload/boost/batch.h"
#include "preload/boost/cq.h"
#include "preload/boost/real.h"
#include "preload/boost/send.h"
#include "preload/boost/service.h"
#include "preload/record/shared.h"

enum { SOFT_ROCE_VENDOR = 0xffffff };

static pthread_mutex_t table_mutex = PTHREAD_MUTEX_INITIALIZER;
static struct lh_table qps;
static struct lh_boost_qp *_Atomic newest;
static _Atomic bool has_thread_domain;

const struct lh_boost_settings *lh_boost_settings(void)
{
    const struct lh_boost_settings *settings = lh_shared_boost_settings();
    return settings->enabled ? settings : NULL;
}

struct lh_boost_qp *lh_boost_qp_find(const struct ibv_context *context, uint32_t qp_number)
{
    return lh_table_find(&qps, lh_hooked_qp_key(context, qp_number));
}

struct lh_boost_qp *lh_boost_qp_list(void)
{
    return newest;
}

static struct ibv_td *alloc_td(struct ibv_context *context, struct ibv_td_init_attr *attr)
{
    has_thread_domain = true;
    return lh_hooked_context(context)->below.alloc_td(context, attr);
}

/* Such a program has told the provider to leave out the locks that our thread would need. */
static bool promised_one_thread(void)
{
    const char *single = secure_getenv("MLX5_SINGLE_THREADED");
    return has_thread_domain || (single && strcmp(single, "1") == 0);
}

void lh_boost_context(struct lh_hooked_context *hooked, struct ibv_context *context)
{
    hooked->provider = hooked->below.ops;
    if (!lh_boost_settings())
        return;
    hooked->below.ops.poll_cq = lh_boost_poll_cq;
    hooked->below.ops.req_notify_cq = lh_boost_req_notify_cq;
    if (context->ops.bind_mw)
        context->ops.bind_mw = lh_boost_bind_mw;
    struct verbs_context *extended = verbs_get_ctx_op(context, alloc_td);
    if (extended) {
        hooked->below.alloc_td = extended->alloc_td;
        extended->alloc_td = alloc_td;
    }
}

static struct lh_boost_qp *add_qp(const struct ibv_qp *qp)
{
    pthread_mutex_lock(&table_mutex);
    struct lh_boost_qp *own = lh_table_add(&qps, lh_hooked_qp_key(qp->context, qp->qp_num), sizeof *own);
    if (own && own->generation == 0) {
        pthread_mutex_init(&own->lock, NULL);
        pthread_mutex_init(&own->batch.lock, NULL);
        own->generation = 1;
        own->next = newest;
        newest = own;
    }
    pthread_mutex_unlock(&table_mutex);
    return own;
}

static struct lh_boost_record *record_of(struct lh_hooked_qp *hooked, struct lh_boost_record *otherwise)
{
    struct lh_qp_record *record = hooked->recorder.record;
    return record ? &record->boost : otherwise;
}

static enum lh_boost_outcome take_qp(struct lh_hooked_qp *hooked, struct ibv_qp *qp, bool in_reach)
{
    if (qp->qp_type != IBV_QPT_RC)
        return LH_BOOST_NOT_RC;
    if (qp->context->device->transport_type != IBV_TRANSPORT_IB)
        return LH_BOOST_IWARP;
    struct lh_boost_cq *send_cq = lh_boost_cq_of(qp->send_cq), *recv_cq = lh_boost_cq_of(qp->recv_cq);
    if (!in_reach || promised_one_thread() || !send_cq || !recv_cq)
        return LH_BOOST_OUT_OF_REACH;
    struct lh_boost_qp *own = add_qp(qp);
    if (!own)
        return LH_BOOST_NO_RESOURCES;
    pthread_mutex_lock(&own->lock);
    own->number = qp->qp_num;
    own->pid = getpid();
    own->qp = qp;
    own->ex = hooked->ex;
    own->cap = hooked->cap;
    own->signals_all = hooked->signals_all;
    own->was_connected = false;
    own->attr = (struct ibv_qp_attr){0};
    own->post_send = lh_provider(qp->context)->post_send;
    own->send_cq = send_cq;
    own->recv_cq = recv_cq;
    own->record = record_of(hooked, &own->unrecorded);
    pthread_mutex_unlock(&own->lock);
    hooked->below.post_send = lh_boost_post_send;
    lh_batch_hook(own, hooked);
    lh_service_start(); /* before the peer can know this QP's number */
    return LH_BOOST_NOT_NEEDED;
}

void lh_boost_qp(struct lh_hooked_qp *hooked, struct ibv_qp *qp, bool in_reach)
{
    if (!lh_boost_settings())
        return;
    int saved_errno = errno;
    struct lh_boost_record unrecorded;
    record_of(hooked, &unrecorded)->outcome = take_qp(hooked, qp, in_reach);
    errno = saved_errno;
}

bool lh_boost_may_stripe(const struct ibv_qp *qp)
{
    return lh_boost_qp_find(qp->context, qp->qp_num);
}

/* ---- The connection ---- */

bool lh_boost_qp_names(const struct lh_boost_qp *qp, struct lh_qp_name *own, struct lh_qp_name *peer)
{
    const struct ibv_ah_attr *path = &qp->attr.ah_attr;
    *own = (struct lh_qp_name){.qp = qp->qp->qp_num};
    *peer = (struct lh_qp_name){.qp = qp->attr.dest_qp_num};
    if (path->is_global) {
        union ibv_gid gid;
        if (lh_real()->query_gid(qp->qp->context, qp->attr.port_num, path->grh.sgid_index, &gid) != 0)
            return false;
        memcpy(&own->address, &gid, sizeof gid);
        memcpy(&peer->address, &path->grh.dgid, sizeof gid);
        return true;
    }
    struct ibv_port_attr port = {0};
    if (lh_real()->query_port(qp->qp->context, qp->attr.port_num, (struct _compat_ibv_port_attr *)&port) != 0)
        return false;
    own->address.s6_addr16[7] = htons(port.lid | path->src_path_bits);
    peer->address.s6_addr16[7] = htons(path->dlid);
    return true;
}

struct ibv_qp_attr lh_boost_qp_lane_attr(const struct lh_boost_qp *qp, uint32_t psn)
{
    struct ibv_qp_attr attr = qp->attr;
    attr.qp_access_flags = 0;
    attr.max_rd_atomic = attr.max_dest_rd_atomic = 0;
    attr.sq_psn = attr.rq_psn = psn & 0xffffff;
    return attr;
}

unsigned lh_boost_qp_access(const struct lh_boost_qp *qp)
{
    unsigned reads = qp->attr.max_dest_rd_atomic > 0 ? IBV_ACCESS_REMOTE_READ : 0;
    return qp->attr.qp_access_flags & (IBV_ACCESS_REMOTE_WRITE | reads);
}

static uint64_t window_bytes(const struct lh_boost_qp *qp, enum ibv_mtu mtu)
{
    struct ibv_device_attr device = {0};
    lh_real()->query_device(qp->qp->context, &device);
    uint64_t packets = lh_boost_window_packets(device.vendor_id == SOFT_ROCE_VENDOR);
    return packets * (uint64_t)(LH_MTU_MIN << (LH_MIN(LH_MAX(mtu, IBV_MTU_256), IBV_MTU_4096) - IBV_MTU_256));
}

/* Completions from before a reset may still be in the CQs, and would be counted as the new connection's. */
static void start_tracking(struct lh_boost_qp *qp, enum ibv_mtu mtu)
{
    bool reused = qp->was_connected;
    struct lh_stripe_settings settings = {.depth = qp->cap.max_send_wr,
                                          .max_sges = LH_MAX(qp->cap.max_send_sge, 1),
                                          .window_bytes = window_bytes(qp, mtu),
                                          .insists =
                                              lh_boost_settings()->lanes != 0 || lh_boost_settings()->most_bps > 0};
    if (reused || !lh_stripe_open(&qp->stripe, &settings, &lh_boost_stripe_ops, qp)) {
        qp->record->outcome = reused ? LH_BOOST_REUSED : LH_BOOST_NO_RESOURCES;
        return;
    }
    qp->immediates_received = 0;
    qp->answering = qp->measured = qp->sees_fragments = qp->sees_waiting = false;
    qp->wakes_ns = INT64_MAX;
    lh_boost_cq_track(qp->send_cq, 1);
    lh_boost_cq_track(qp->recv_cq, 1);
    qp->tracking = true;
}

static void stop_tracking(struct lh_boost_qp *qp)
{
    if (!qp->tracking)
        return;
    qp->tracking = false;
    qp->generation++;
    lh_lanes_close(&qp->lanes);
    lh_lanes_close(&qp->peer_lanes);
    lh_buffer_close(&qp->lengths);
    lh_buffer_close(&qp->lengths_sent);
    if (qp->completes_reads)
        lh_boost_cq_leave(qp);
    lh_boost_cq_track(qp->send_cq, -1);
    lh_boost_cq_track(qp->recv_cq, -1);
    lh_peer_keys_clear(&qp->peer_keys);
    lh_store_close(&qp->held);
    lh_stripe_close(&qp->stripe);
    if (qp->sought_generation != 0 || qp->answering)
        lh_service_wake();
}

void lh_boost_qp_give_up(struct lh_boost_qp *qp, enum lh_boost_outcome outcome)
{
    if (qp->record->outcome == LH_BOOST_NOT_NEEDED)
        qp->record->outcome = outcome;
    lh_stripe_pass_all(&qp->stripe);
    lh_boost_advance(qp);
    /* On a short link every nanosecond counts, so we get out of the way. */
    if (outcome == LH_BOOST_SHORT_LINK && !qp->answering && qp->stripe.issued == 0 && qp->stripe.hidden_end == 0 &&
        !qp->stripe.stopped)
        stop_tracking(qp);
}

void lh_boost_qp_flush(struct lh_boost_qp *qp)
{
    lh_lanes_close(&qp->peer_lanes);
    qp->attr.qp_state = IBV_QPS_ERR;
    if (!qp->stripe.stopped)
        lh_stripe_flush(&qp->stripe);
}

void lh_boost_qp_failed(struct ibv_qp *qp)
{
    struct lh_boost_qp *own = lh_boost_qp_find(qp->context, qp->qp_num);
    if (!own)
        return;
    pthread_mutex_lock(&own->lock);
    if (own->tracking)
        lh_boost_qp_flush(own);
    pthread_mutex_unlock(&own->lock);
}

static void drop_qp(struct lh_boost_qp *own)
{
    pthread_mutex_lock(&own->lock);
    stop_tracking(own);
    own->record = &own->unrecorded;
    own->number = 0;
    lh_store_close(&own->batch.requests);
    pthread_mutex_unlock(&own->lock);
    pthread_mutex_lock(&table_mutex);
    lh_table_remove(&own->entry);
    pthread_mutex_unlock(&table_mutex);
}

/* An RC QP can always be destroyed, so there is no way back from this. */
void lh_boost_qp_ends(struct ibv_qp *qp)
{
    struct lh_boost_qp *own = lh_boost_qp_find(qp->context, qp->qp_num);
    if (own)
        drop_qp(own);
    lh_boost_cq_forget(qp);
}

/* A child of fork() must not even lock its parent's QPs, which the parent's thread may have held at the time. */
void lh_boost_context_ends(const struct ibv_context *context)
{
    pid_t pid = getpid();
    for (struct lh_boost_qp *own = newest; own; own = own->next) {
        if (own->pid != pid)
            continue;
        pthread_mutex_lock(&own->lock);
        bool ends = own->number != 0 && own->qp->context == context;
        pthread_mutex_unlock(&own->lock);
        if (ends)
            drop_qp(own);
    }
}

/* ---- Modifications ---- */

#define KEEP(bit, member)                                                                                              \
    do {                                                                                                               \
        if (mask & (bit))                                                                                              \
            kept->member = attr->member;                                                                               \
    } while (0)

static void keep_attributes(struct ibv_qp_attr *kept, const struct ibv_qp_attr *attr, int mask)
{
    KEEP(IBV_QP_STATE, qp_state);
    KEEP(IBV_QP_ACCESS_FLAGS, qp_access_flags);
    KEEP(IBV_QP_PKEY_INDEX, pkey_index);
    KEEP(IBV_QP_PORT, port_num);
    KEEP(IBV_QP_AV, ah_attr);
    KEEP(IBV_QP_PATH_MTU, path_mtu);
    KEEP(IBV_QP_DEST_QPN, dest_qp_num);
    KEEP(IBV_QP_RQ_PSN, rq_psn);
    KEEP(IBV_QP_SQ_PSN, sq_psn);
    KEEP(IBV_QP_TIMEOUT, timeout);
    KEEP(IBV_QP_RETRY_CNT, retry_cnt);
    KEEP(IBV_QP_RNR_RETRY, rnr_retry);
    KEEP(IBV_QP_MIN_RNR_TIMER, min_rnr_timer);
    KEEP(IBV_QP_MAX_QP_RD_ATOMIC, max_rd_atomic);
    KEEP(IBV_QP_MAX_DEST_RD_ATOMIC, max_dest_rd_atomic);
}

/*
 * The round trip is best taken before the program's data fills a queue. The first QPs tell which hosts are near. One
 * with the longest RNR wait must also learn whether its peer retries for ever.
 */
static bool measures_early(const struct lh_boost_qp *qp)
{
    static _Atomic uint64_t connected_qps;
    return connected_qps++ < LH_BOOST_QPS_MAX || qp->attr.min_rnr_timer == 0;
}

static void follow(struct lh_boost_qp *qp, const struct ibv_qp_attr *attr, int mask)
{
    enum ibv_qp_state before = qp->attr.qp_state;
    keep_attributes(&qp->attr, attr, mask);
    enum ibv_qp_state state = qp->attr.qp_state;
    qp->was_connected |= state == IBV_QPS_RTR;
    if (state == IBV_QPS_RESET) {
        stop_tracking(qp);
        qp->record = &qp->unrecorded; /* until the recorder has made a new one */
    }
    if (!qp->tracking)
        return;
    qp->stripe.settings.read_depth = qp->attr.max_rd_atomic;
    if ((mask & IBV_QP_ACCESS_FLAGS) && !lh_lanes_set_access(&qp->peer_lanes, lh_boost_qp_access(qp)))
        lh_lanes_close(&qp->peer_lanes);
    if (state == IBV_QPS_ERR)
        lh_boost_qp_flush(qp);
    else if (state == IBV_QPS_SQD || (before == IBV_QPS_RTS && (mask & (IBV_QP_AV | IBV_QP_ALT_PATH))))
        lh_boost_qp_give_up(qp, LH_BOOST_OUT_OF_REACH);
    else if (before == IBV_QPS_RTR && state == IBV_QPS_RTS && measures_early(qp))
        lh_service_seek(qp);
}

/* The lock is held throughout, so that no lane is opened with rights that the QP no longer has. */
int lh_boost_modify_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int mask, __typeof__(ibv_modify_qp) *modify)
{
    struct lh_boost_qp *own = lh_boost_qp_find(qp->context, qp->qp_num);
    if (!own)
        return modify(qp, attr, mask);
    pthread_mutex_lock(&own->lock);
    uint8_t asked = mask & IBV_QP_TIMEOUT ? attr->timeout : 0; /* 0 waits for ever */
    bool raises = asked != 0 && asked < LH_BOOST_ACK_TIMEOUT && own->attr.qp_state == IBV_QPS_RTR;
    if (raises)
        attr->timeout = LH_BOOST_ACK_TIMEOUT;
    /* Another thread may poll an immediate before `modify` returns, and each one must be counted. */
    bool connects = (mask & IBV_QP_STATE) && attr->qp_state == IBV_QPS_RTR && own->attr.qp_state == IBV_QPS_INIT;
    if (connects)
        start_tracking(own, attr->path_mtu);
    int result = modify(qp, attr, mask), saved_errno = errno;
    if (result != 0 && connects)
        stop_tracking(own);
    if (result == 0 && raises)
        own->record->raised_timeout = asked;
    if (result == 0)
        follow(own, attr, mask);
    pthread_mutex_unlock(&own->lock);
    errno = saved_errno;
    return result;
}

void lh_boost_qp_modified(struct lh_hooked_qp *hooked, struct ibv_qp *qp, const struct ibv_qp_attr *attr, int mask)
{
    if ((mask & IBV_QP_STATE) && attr->qp_state == IBV_QPS_RESET)
        lh_boost_cq_forget(qp);
    struct lh_boost_qp *own = lh_boost_qp_find(qp->context, qp->qp_num);
    if (!own)
        return;
    pthread_mutex_lock(&own->lock);
    own->record = record_of(hooked, &own->unrecorded);
    if (own->record->outcome == LH_BOOST_OFF)
        own->record->outcome = LH_BOOST_NOT_NEEDED;
    if (own->tracking && (mask & IBV_QP_RATE_LIMIT) && attr->rate_limit != 0)
        lh_boost_qp_give_up(own, LH_BOOST_PACED);
    pthread_mutex_unlock(&own->lock);
    lh_batch_hook(own, hooked);
}

/* ---- Events ---- */

/* The requester reports a lane's failure through the program's QP, which then has an event of its own. */
int lh_boost_get_async_event(struct ibv_context *context, struct ibv_async_event *event,
                             __typeof__(ibv_get_async_event) *get)
{
    for (;;) {
        int result = get(context, event);
        if (result != 0)
            return result;
        void *owner = NULL;
        bool fatal = false;
        switch (event->event_type) {
        case IBV_EVENT_QP_FATAL:
        case IBV_EVENT_QP_REQ_ERR:
        case IBV_EVENT_QP_ACCESS_ERR:
        case IBV_EVENT_QP_LAST_WQE_REACHED:
            fatal = true;
            owner = event->element.qp->qp_context;
            break;
        case IBV_EVENT_COMM_EST:
        case IBV_EVENT_SQ_DRAINED:
        case IBV_EVENT_PATH_MIG:
        case IBV_EVENT_PATH_MIG_ERR:
            owner = event->element.qp->qp_context;
            break;
        case IBV_EVENT_CQ_ERR:
            owner = event->element.cq->cq_context;
            break;
        default:
            break;
        }
        if (owner != &lh_ours) {
            if (fatal)
                lh_boost_qp_failed(event->element.qp);
            return 0;
        }
        lh_real()->ack_async_event(event);
    }
}
