#include "core/transport/verbs/port_limits.h"

#include <errno.h>
#include <string.h>

#include "core/base/numbers.h"

/* mlx5's max_qp_wr. Trying Soft-RoCE's million would take hundreds of MB. */
enum { DEEPEST_TRIAL = 32768 };

/* The depth that the device grants; or 0, and errno says why. */
static uint32_t try_qp(struct ibv_pd *pd, struct ibv_cq *cq, enum ibv_qp_type type, uint32_t depth)
{
    struct ibv_qp_init_attr attr = {
        .send_cq = cq,
        .recv_cq = cq,
        .qp_type = type,
        .cap = {.max_send_wr = depth, .max_recv_wr = 1, .max_send_sge = 1, .max_recv_sge = 1}};
    struct ibv_qp *qp = ibv_create_qp(pd, &attr);
    if (!qp)
        return 0;
    ibv_destroy_qp(qp);
    return LH_MIN(attr.cap.max_send_wr, depth);
}

/*
 * mlx5 advertises its send queue in blocks of 64 bytes, and a request takes four. A QP that fails for want of memory
 * says nothing of the device, and is left for the run to report.
 */
static uint32_t deepest_queue(struct ibv_pd *pd, struct ibv_cq *cq, uint32_t advertised)
{
    uint32_t first = LH_MIN(advertised, DEEPEST_TRIAL), most = advertised;
    for (uint32_t depth = first; depth > 1; most = depth /= 2) {
        uint32_t granted = try_qp(pd, cq, IBV_QPT_RC, depth);
        if (granted > 0)
            return granted == first ? advertised : granted;
        if (lh_verbs_errno(errno) != EINVAL)
            return most;
    }
    return advertised;
}

static bool try_qps(struct lh_verbs_port *port, uint32_t advertised_depth, struct lh_error *err)
{
    struct lh_port_facts *facts = &port->base.facts;
    struct ibv_pd *pd = ibv_alloc_pd(port->context);
    struct ibv_cq *cq = pd ? ibv_create_cq(port->context, 1, NULL, NULL, 0) : NULL;
    if (cq) {
        bool iwarp = facts->framing == LH_FRAMING_IWARP;
        uint32_t depth = deepest_queue(pd, cq, advertised_depth);
        facts->max_depth = iwarp ? (depth - 1) / 2 : depth; /* a request may take two entries: see lh_verbs_post() */
        /* No verb tells whether there is UC. Of the RoCE drivers, bnxt_re and irdma have none. */
        facts->has_uc = !iwarp && try_qp(pd, cq, IBV_QPT_UC, 1) > 0;
        ibv_destroy_cq(cq);
    } else {
        lh_error_set(err, "raise the memlock limit with 'ulimit -l', and look at dmesg",
                     "cannot create a queue on %s: %s", facts->device, strerror(lh_verbs_errno(errno)));
    }
    if (pd)
        ibv_dealloc_pd(pd);
    return cq != NULL;
}

bool lh_verbs_read_limits(struct lh_verbs_port *port, struct lh_error *err)
{
    struct lh_port_facts *facts = &port->base.facts;
    struct ibv_device_attr device;
    struct ibv_port_attr attr;
    int cause = ibv_query_device(port->context, &device);
    if (cause == 0)
        cause = ibv_query_port(port->context, (uint8_t)facts->port, &attr);
    if (cause != 0)
        return lh_fail(err, "check the device with ibv_devinfo", "cannot query %s: %s", facts->device,
                       strerror(lh_verbs_errno(cause)));

    int read_depth = LH_MIN(device.max_qp_rd_atom, device.max_qp_init_rd_atom);
    facts->address.lid = attr.lid;
    facts->address.needs_grh = attr.flags & IBV_QPF_GRH_REQUIRED;
    port->pkey_count = attr.pkey_tbl_len;
    facts->mtu = (uint32_t)LH_MTU_MIN << (LH_MAX(attr.active_mtu, IBV_MTU_256) - IBV_MTU_256);
    facts->max_qps = (uint32_t)device.max_qp;
    facts->max_completions = (uint32_t)device.max_cqe;
    facts->max_read_depth = (uint32_t)LH_MIN(read_depth, UINT8_MAX - 1); /* to rdma_cm, 255 means "the most" */
    facts->max_size_bytes = attr.max_msg_sz ? attr.max_msg_sz : LH_SIZE_MAX_BYTES;
    return try_qps(port, (uint32_t)device.max_qp_wr, err);
}
