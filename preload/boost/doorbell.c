#include "preload/boost/doorbell.h"

#include <string.h>

#include "core/base/numbers.h"
#include "preload/boost/real.h"

static bool connect_to_itself(struct ibv_qp *doorbell, const struct lh_boost_qp *beside)
{
    struct lh_qp_name own, peer;
    if (!lh_boost_qp_names(beside, &own, &peer))
        return false;
    struct ibv_qp_attr attr = lh_boost_qp_lane_attr(beside, 0);
    attr.qp_access_flags = IBV_ACCESS_REMOTE_WRITE;
    attr.dest_qp_num = doorbell->qp_num;
    struct ibv_port_attr port = {0};
    if (lh_real()->query_port(doorbell->context, attr.port_num, (struct _compat_ibv_port_attr *)&port) != 0)
        return false;
    attr.ah_attr.dlid = port.lid;
    memcpy(&attr.ah_attr.grh.dgid, &own.address, sizeof own.address);
    return lh_lane_connect(doorbell, &attr);
}

struct ibv_qp *lh_doorbell_open(const struct lh_boost_qp *beside)
{
    struct ibv_qp_init_attr attr = {
        .qp_context = &lh_ours,
        .send_cq = beside->qp->send_cq,
        .recv_cq = beside->qp->send_cq,
        .cap = {.max_send_wr = LH_MAX(beside->cap.max_send_wr, LH_DOORBELL_SPARE),
                .max_recv_wr = 1,
                .max_send_sge = 1,
                .max_recv_sge = 1},
        .qp_type = IBV_QPT_RC,
        .sq_sig_all = 1,
    };
    struct ibv_pd *pd = lh_real()->alloc_pd(beside->qp->context);
    struct ibv_qp *doorbell = pd ? lh_real()->create_qp(pd, &attr) : NULL;
    if (doorbell && connect_to_itself(doorbell, beside))
        return doorbell;
    if (doorbell)
        lh_doorbell_close(doorbell);
    else if (pd)
        lh_real()->dealloc_pd(pd);
    return NULL;
}

/* If the WRITE fails, its completion makes an event all the same. */
bool lh_doorbell_ring(struct ibv_qp *doorbell)
{
    struct ibv_send_wr wr = {.wr_id = (uintptr_t)&lh_ours, .opcode = IBV_WR_RDMA_WRITE}, *refused;
    return lh_provider(doorbell->context)->post_send(doorbell, &wr, &refused) == 0;
}

void lh_doorbell_close(struct ibv_qp *doorbell)
{
    struct ibv_pd *pd = doorbell->pd;
    lh_real()->destroy_qp(doorbell);
    lh_real()->dealloc_pd(pd);
}
