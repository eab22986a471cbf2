#include "preload/intercept/post_ex.h"

static struct lh_hooked_qp *hooked_of(const struct ibv_qp_ex *qp)
{
    return lh_hooked_qp(qp->qp_base.context, qp->qp_base.qp_num);
}

/* A request is recorded once its length is set; or without one, when the next starts or the batch ends. */
static void finish_request(struct lh_hooked_qp *hooked)
{
    if (!hooked->batch.building)
        return;
    hooked->batch.building = false;
    lh_requests_add(&hooked->batch.recorded, hooked->batch.request);
    lh_recorder_post(&hooked->recorder, hooked->batch.request);
}

/* These two give the functions to pass the call on to. */
static const struct ibv_qp_ex *start_request(const struct ibv_qp_ex *qp, enum lh_op op)
{
    struct lh_hooked_qp *hooked = hooked_of(qp);
    finish_request(hooked);
    bool signalled = hooked->signals_all || (qp->wr_flags & IBV_SEND_SIGNALED);
    hooked->batch.request = (struct lh_request){.op = op, .signalled = signalled};
    hooked->batch.building = true;
    return &hooked->below.ex;
}

static const struct ibv_qp_ex *set_length(const struct ibv_qp_ex *qp, uint64_t bytes)
{
    struct lh_hooked_qp *hooked = hooked_of(qp);
    hooked->batch.request.bytes = bytes;
    finish_request(hooked);
    return &hooked->below.ex;
}

static void wr_start(struct ibv_qp_ex *qp)
{
    struct lh_hooked_qp *hooked = hooked_of(qp);
    hooked->below.ex.wr_start(qp);
    hooked->batch.recorded = (struct lh_requests){0};
    hooked->batch.building = false;
}

/* If it fails, none of the batch was posted. */
static int wr_complete(struct ibv_qp_ex *qp)
{
    struct lh_hooked_qp *hooked = hooked_of(qp);
    finish_request(hooked);
    struct lh_requests batch = hooked->batch.recorded;
    int result = hooked->below.ex.wr_complete(qp);
    if (result != 0)
        lh_recorder_take_back(&hooked->recorder, &batch);
    return result;
}

static void wr_abort(struct ibv_qp_ex *qp)
{
    struct lh_hooked_qp *hooked = hooked_of(qp);
    lh_recorder_take_back(&hooked->recorder, &hooked->batch.recorded);
    hooked->below.ex.wr_abort(qp);
}

static void wr_rdma_write(struct ibv_qp_ex *qp, uint32_t rkey, uint64_t address)
{
    start_request(qp, LH_OP_WRITE)->wr_rdma_write(qp, rkey, address);
}

static void wr_rdma_write_imm(struct ibv_qp_ex *qp, uint32_t rkey, uint64_t address, __be32 immediate)
{
    start_request(qp, LH_OP_WRITE)->wr_rdma_write_imm(qp, rkey, address, immediate);
}

static void wr_rdma_read(struct ibv_qp_ex *qp, uint32_t rkey, uint64_t address)
{
    start_request(qp, LH_OP_READ)->wr_rdma_read(qp, rkey, address);
}

static void wr_send(struct ibv_qp_ex *qp)
{
    start_request(qp, LH_OP_SEND)->wr_send(qp);
}

static void wr_send_imm(struct ibv_qp_ex *qp, __be32 immediate)
{
    start_request(qp, LH_OP_SEND)->wr_send_imm(qp, immediate);
}

static void wr_send_inv(struct ibv_qp_ex *qp, uint32_t rkey)
{
    start_request(qp, LH_OP_SEND)->wr_send_inv(qp, rkey);
}

static void wr_atomic_cmp_swp(struct ibv_qp_ex *qp, uint32_t rkey, uint64_t address, uint64_t compare, uint64_t swap)
{
    start_request(qp, LH_OP_ATOMIC)->wr_atomic_cmp_swp(qp, rkey, address, compare, swap);
}

static void wr_atomic_fetch_add(struct ibv_qp_ex *qp, uint32_t rkey, uint64_t address, uint64_t add)
{
    start_request(qp, LH_OP_ATOMIC)->wr_atomic_fetch_add(qp, rkey, address, add);
}

static void wr_set_sge(struct ibv_qp_ex *qp, uint32_t lkey, uint64_t address, uint32_t length)
{
    set_length(qp, length)->wr_set_sge(qp, lkey, address, length);
}

static void wr_set_sge_list(struct ibv_qp_ex *qp, size_t count, const struct ibv_sge *list)
{
    uint64_t bytes = 0;
    for (size_t i = 0; i < count; i++)
        bytes += list[i].length;
    set_length(qp, bytes)->wr_set_sge_list(qp, count, list);
}

static void wr_set_inline_data(struct ibv_qp_ex *qp, void *data, size_t length)
{
    set_length(qp, length)->wr_set_inline_data(qp, data, length);
}

static void wr_set_inline_data_list(struct ibv_qp_ex *qp, size_t count, const struct ibv_data_buf *list)
{
    uint64_t bytes = 0;
    for (size_t i = 0; i < count; i++)
        bytes += list[i].length;
    set_length(qp, bytes)->wr_set_inline_data_list(qp, count, list);
}

/* Each hook has the name of the member that it replaces. */
#define HOOK(name)                                                                                                     \
    do {                                                                                                               \
        if (hooked->ex->name && hooked->ex->name != (name)) {                                                          \
            hooked->below.ex.name = hooked->ex->name;                                                                  \
            hooked->ex->name = name;                                                                                   \
        }                                                                                                              \
    } while (0)

void lh_post_ex_hook(struct lh_hooked_qp *hooked)
{
    if (!hooked->ex)
        return;
    HOOK(wr_start);
    HOOK(wr_complete);
    HOOK(wr_abort);
    HOOK(wr_rdma_write);
    HOOK(wr_rdma_write_imm);
    HOOK(wr_rdma_read);
    HOOK(wr_send);
    HOOK(wr_send_imm);
    HOOK(wr_send_inv);
    HOOK(wr_atomic_cmp_swp);
    HOOK(wr_atomic_fetch_add);
    HOOK(wr_set_sge);
    HOOK(wr_set_sge_list);
    HOOK(wr_set_inline_data);
    HOOK(wr_set_inline_data_list);
}
