/* Stands in for libibverbs, with a device that completes every request at once. Only one thread may poll. */
#include <dlfcn.h>
#include <errno.h>
#include <infiniband/verbs.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>

/* Each CQ serves one QP. */
struct null_cq {
    struct ibv_cq cq;
    uint32_t qp_number, room;
    pthread_mutex_t posting;
    _Alignas(64) _Atomic uint32_t posted;
    _Alignas(64) _Atomic uint32_t polled;
};

static struct null_cq *cq_of(struct ibv_qp *qp)
{
    return (struct null_cq *)qp->send_cq;
}

static int post_and_unlock(struct null_cq *cq)
{
    uint32_t posted = atomic_load_explicit(&cq->posted, memory_order_relaxed);
    bool full = posted - atomic_load_explicit(&cq->polled, memory_order_acquire) == cq->room;
    atomic_store_explicit(&cq->posted, posted + !full, memory_order_release);
    pthread_mutex_unlock(&cq->posting);
    return full ? ENOMEM : 0;
}

static int post_send(struct ibv_qp *qp, struct ibv_send_wr *wr, struct ibv_send_wr **bad_wr)
{
    pthread_mutex_lock(&cq_of(qp)->posting);
    int result = post_and_unlock(cq_of(qp));
    if (result != 0)
        *bad_wr = wr;
    return result;
}

static int poll_cq(struct ibv_cq *base, int most, struct ibv_wc *completions)
{
    struct null_cq *cq = (struct null_cq *)base;
    uint32_t polled = atomic_load_explicit(&cq->polled, memory_order_relaxed);
    uint32_t ready = atomic_load_explicit(&cq->posted, memory_order_acquire) - polled;
    int count = ready < (uint32_t)most ? (int)ready : most;
    for (int i = 0; i < count; i++)
        completions[i] = (struct ibv_wc){.opcode = IBV_WC_RDMA_WRITE, .qp_num = cq->qp_number};
    atomic_store_explicit(&cq->polled, polled + (uint32_t)count, memory_order_release);
    return count;
}

static void wr_start(struct ibv_qp_ex *qp)
{
    pthread_mutex_lock(&cq_of(&qp->qp_base)->posting);
}

static void wr_rdma_write(struct ibv_qp_ex *qp, uint32_t rkey, uint64_t address)
{
    (void)qp, (void)rkey, (void)address;
}

static void wr_set_sge(struct ibv_qp_ex *qp, uint32_t lkey, uint64_t address, uint32_t length)
{
    (void)qp, (void)lkey, (void)address, (void)length;
}

static int wr_complete(struct ibv_qp_ex *qp)
{
    return post_and_unlock(cq_of(&qp->qp_base));
}

static struct ibv_qp *create_qp_ex(struct ibv_context *context, struct ibv_qp_init_attr_ex *attr)
{
    static _Atomic uint32_t last_number;
    struct ibv_qp_ex *qp = calloc(1, sizeof *qp);
    if (!qp)
        return NULL;
    *qp = (struct ibv_qp_ex){
        .qp_base = {.context = context,
                    .send_cq = attr->send_cq,
                    .recv_cq = attr->send_cq,
                    .qp_num = ++last_number,
                    .qp_type = attr->qp_type},
        .wr_start = wr_start,
        .wr_rdma_write = wr_rdma_write,
        .wr_set_sge = wr_set_sge,
        .wr_complete = wr_complete,
    };
    struct null_cq *cq = (struct null_cq *)attr->send_cq;
    cq->qp_number = qp->qp_base.qp_num;
    cq->room = attr->cap.max_send_wr;
    return &qp->qp_base;
}

struct ibv_context *ibv_open_device(struct ibv_device *device)
{
    /* RTLD_NEXT must go on from here, and not from the library that stands in for dlsym(), which would find us. */
    if (dlsym(RTLD_NEXT, "ibv_open_device"))
        abort();
    static struct verbs_context extended;
    extended = (struct verbs_context){
        .create_qp_ex = create_qp_ex,
        .sz = sizeof extended,
        .context = {.device = device,
                    .ops = {.post_send = post_send, .poll_cq = poll_cq},
                    .abi_compat = __VERBS_ABI_IS_EXTENDED}, // NOLINT(performance-no-int-to-ptr)
    };
    return &extended.context;
}

struct ibv_cq *ibv_create_cq(struct ibv_context *context, int cqe, void *cq_context, struct ibv_comp_channel *channel,
                             int comp_vector)
{
    (void)comp_vector;
    struct null_cq *cq = aligned_alloc(_Alignof(struct null_cq), sizeof *cq);
    if (!cq)
        return NULL;
    *cq = (struct null_cq){.cq = {.context = context, .channel = channel, .cq_context = cq_context, .cqe = cqe},
                           .posting = PTHREAD_MUTEX_INITIALIZER};
    return &cq->cq;
}

struct ibv_qp *ibv_create_qp(struct ibv_pd *pd, struct ibv_qp_init_attr *qp_init_attr)
{
    return create_qp_ex(pd->context, &(struct ibv_qp_init_attr_ex){.send_cq = qp_init_attr->send_cq,
                                                                   .cap = qp_init_attr->cap,
                                                                   .qp_type = qp_init_attr->qp_type});
}

/* The port has no IP address, so `boost` finds no peer, and goes on tracking a QP that is connected. */
int ibv_modify_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int attr_mask)
{
    (void)qp, (void)attr, (void)attr_mask;
    return 0;
}

int ibv_query_device(struct ibv_context *context, struct ibv_device_attr *device_attr)
{
    (void)context, (void)device_attr;
    return 0;
}

int(ibv_query_port)(struct ibv_context *context, uint8_t port_num, struct _compat_ibv_port_attr *port_attr)
{
    (void)context, (void)port_num, (void)port_attr;
    return 0;
}

struct ibv_qp_ex *ibv_qp_to_qp_ex(struct ibv_qp *qp)
{
    return (struct ibv_qp_ex *)qp;
}

int ibv_destroy_qp(struct ibv_qp *qp)
{
    free(qp->send_cq);
    free(qp);
    return 0;
}
