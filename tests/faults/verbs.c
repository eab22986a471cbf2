/* Every call to libibverbs and librdmacm that can fail, and that is not a release. */
#include <errno.h>
#include <infiniband/verbs.h>
#include <rdma/rdma_cma.h>

#include "site.h"

/* clang-format off */
WRAP(struct ibv_device **, ibv_get_device_list, NULL, (int *count), (count))
WRAP(int, ibv_query_device, ENOMEM, (struct ibv_context *context, struct ibv_device_attr *out), (context, out))
WRAP(struct ibv_pd *, ibv_alloc_pd, NULL, (struct ibv_context *context), (context))
WRAP(struct ibv_comp_channel *, ibv_create_comp_channel, NULL, (struct ibv_context *context), (context))
WRAP(struct ibv_cq *, ibv_create_cq, NULL,
     (struct ibv_context *context, int entries, void *owner, struct ibv_comp_channel *channel, int vector),
     (context, entries, owner, channel, vector))
WRAP(struct ibv_mr *, ibv_reg_mr, NULL, (struct ibv_pd *pd, void *at, size_t size, int access), (pd, at, size, access))
WRAP(struct ibv_mr *, ibv_reg_mr_iova2, NULL, (struct ibv_pd *pd, void *at, size_t size, uint64_t iova, unsigned access),
     (pd, at, size, iova, access))
WRAP(struct ibv_qp *, ibv_create_qp, NULL, (struct ibv_pd *pd, struct ibv_qp_init_attr *wish), (pd, wish))
WRAP(int, ibv_modify_qp, ENOMEM, (struct ibv_qp *qp, struct ibv_qp_attr *attr, int mask), (qp, attr, mask))
WRAP(int, ibv_query_ece, ENOMEM, (struct ibv_qp *qp, struct ibv_ece *ece), (qp, ece))
WRAP(int, ibv_set_ece, ENOMEM, (struct ibv_qp *qp, struct ibv_ece *ece), (qp, ece))
WRAP(int, ibv_get_cq_event, -1, (struct ibv_comp_channel *channel, struct ibv_cq **cq, void **owner), (channel, cq, owner))
WRAP(struct rdma_event_channel *, rdma_create_event_channel, NULL, (void), ())
WRAP(int, rdma_create_id, -1, (struct rdma_event_channel *channel, struct rdma_cm_id **id, void *owner, enum rdma_port_space space),
     (channel, id, owner, space))
WRAP(int, rdma_set_option, -1, (struct rdma_cm_id *id, int level, int name, void *value, size_t size), (id, level, name, value, size))
WRAP(int, rdma_bind_addr, -1, (struct rdma_cm_id *id, struct sockaddr *address), (id, address))
WRAP(int, rdma_listen, -1, (struct rdma_cm_id *id, int backlog), (id, backlog))
WRAP(int, rdma_resolve_addr, -1, (struct rdma_cm_id *id, struct sockaddr *from, struct sockaddr *to, int ms), (id, from, to, ms))
WRAP(int, rdma_resolve_route, -1, (struct rdma_cm_id *id, int ms), (id, ms))
WRAP(int, rdma_init_qp_attr, -1, (struct rdma_cm_id *id, struct ibv_qp_attr *attr, int *mask), (id, attr, mask))
WRAP(int, rdma_connect, -1, (struct rdma_cm_id *id, struct rdma_conn_param *terms), (id, terms))
WRAP(int, rdma_accept, -1, (struct rdma_cm_id *id, struct rdma_conn_param *terms), (id, terms))
WRAP(int, rdma_establish, -1, (struct rdma_cm_id *id), (id))
WRAP(int, rdma_get_cm_event, -1, (struct rdma_event_channel *channel, struct rdma_cm_event **event), (channel, event))
/* clang-format on */

/* The calls below are inline in verbs.h, and go through the device's table. Both of the lab's devices share one. */
static struct ibv_context_ops provider;

static int post_send(struct ibv_qp *qp, struct ibv_send_wr *request, struct ibv_send_wr **bad)
{
    *bad = request;
    return site_fails("ibv_post_send") ? ENOMEM : provider.post_send(qp, request, bad);
}

static int post_recv(struct ibv_qp *qp, struct ibv_recv_wr *request, struct ibv_recv_wr **bad)
{
    *bad = request;
    return site_fails("ibv_post_recv") ? ENOMEM : provider.post_recv(qp, request, bad);
}

static int poll_cq(struct ibv_cq *cq, int most, struct ibv_wc *completions)
{
    return site_fails("ibv_poll_cq") ? -1 : provider.poll_cq(cq, most, completions);
}

static int req_notify_cq(struct ibv_cq *cq, int solicited_only)
{
    return site_fails("ibv_req_notify_cq") ? ENOMEM : provider.req_notify_cq(cq, solicited_only);
}

struct ibv_context *real_open_device(struct ibv_device *device) __asm__("__real_ibv_open_device");
struct ibv_context *wrap_open_device(struct ibv_device *device) __asm__("__wrap_ibv_open_device");

struct ibv_context *wrap_open_device(struct ibv_device *device)
{
    struct ibv_context *context = site_fails("ibv_open_device") ? NULL : real_open_device(device);
    if (context) {
        provider = context->ops;
        context->ops.post_send = post_send;
        context->ops.post_recv = post_recv;
        context->ops.poll_cq = poll_cq;
        context->ops.req_notify_cq = req_notify_cq;
    }
    return context;
}
