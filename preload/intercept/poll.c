#include "preload/intercept/poll.h"

#include "preload/intercept/objects.h"

/* Of a completion that failed, only the status and the QP number are valid. */
static inline void record(const struct ibv_context *context, const struct ibv_wc *completion, struct lh_poll *poll)
{
    struct lh_hooked_qp *hooked = lh_hooked_qp(context, completion->qp_num);
    if (!hooked)
        return;
    if (completion->status != IBV_WC_SUCCESS) {
        lh_recorder_fail(&hooked->recorder, completion->status);
        return;
    }
    switch (completion->opcode) {
    case IBV_WC_SEND:
    case IBV_WC_RDMA_WRITE:
    case IBV_WC_RDMA_READ:
    case IBV_WC_COMP_SWAP:
    case IBV_WC_FETCH_ADD:
        lh_recorder_complete(&hooked->recorder, poll);
        break;
    case IBV_WC_RECV:
    case IBV_WC_RECV_RDMA_WITH_IMM:
        lh_recorder_receive(&hooked->recorder, hooked->receives, completion->byte_len);
        break;
    default:
        break;
    }
}

/* These two write only on a change, so that threads that spin on one CQ do not fight over the cache line. */
static void start_waiting(struct lh_hooked_cq *hooked)
{
    if (hooked && !atomic_load_explicit(&hooked->waiting, memory_order_relaxed))
        atomic_store_explicit(&hooked->waiting, true, memory_order_relaxed);
}

static struct lh_poll stop_waiting(struct lh_hooked_cq *hooked)
{
    if (!hooked)
        return (struct lh_poll){0};
    uint32_t waits = atomic_load_explicit(&hooked->waits, memory_order_relaxed);
    if (atomic_load_explicit(&hooked->waiting, memory_order_relaxed)) {
        atomic_store_explicit(&hooked->waiting, false, memory_order_relaxed);
        atomic_store_explicit(&hooked->waits, ++waits, memory_order_relaxed);
    }
    return (struct lh_poll){.waits = waits};
}

int lh_poll_cq(struct ibv_cq *cq, int count, struct ibv_wc *completions)
{
    int polled = lh_hooked_context(cq->context)->below.ops.poll_cq(cq, count, completions);
    if (polled <= 0) {
        start_waiting(lh_hooked_cq(cq));
        return polled;
    }
    struct lh_poll poll = stop_waiting(lh_hooked_cq(cq));
    for (int i = 0; i < polled; i++)
        record(cq->context, &completions[i], &poll);
    return polled;
}

static void record_current(struct lh_hooked_cq *hooked, struct ibv_cq_ex *cq)
{
    struct ibv_wc completion = {.status = cq->status, .qp_num = ibv_wc_read_qp_num(cq)};
    if (completion.status == IBV_WC_SUCCESS)
        completion.opcode = ibv_wc_read_opcode(cq);
    if (completion.opcode & IBV_WC_RECV)
        completion.byte_len = ibv_wc_read_byte_len(cq);
    struct lh_poll poll = stop_waiting(hooked);
    record(cq->context, &completion, &poll);
}

int lh_start_poll(struct ibv_cq_ex *cq, struct ibv_poll_cq_attr *attr)
{
    struct lh_hooked_cq *hooked = lh_hooked_cq(cq);
    int result = hooked->below.start_poll(cq, attr);
    if (result == 0)
        record_current(hooked, cq);
    else
        start_waiting(hooked);
    return result;
}

int lh_next_poll(struct ibv_cq_ex *cq)
{
    struct lh_hooked_cq *hooked = lh_hooked_cq(cq);
    int result = hooked->below.next_poll(cq);
    if (result == 0)
        record_current(hooked, cq);
    return result;
}

int lh_req_notify_cq(struct ibv_cq *cq, int solicited_only)
{
    start_waiting(lh_hooked_cq(cq));
    return lh_hooked_context(cq->context)->below.ops.req_notify_cq(cq, solicited_only);
}
