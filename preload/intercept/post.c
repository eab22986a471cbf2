#include "preload/intercept/post.h"

#include "preload/intercept/objects.h"

/* False for a request that moves no data, such as a bind. poll.c passes over the completions of the same ones. */
static inline bool read_request(const struct lh_hooked_qp *hooked, const struct ibv_send_wr *wr,
                                struct lh_request *request)
{
    *request = (struct lh_request){.signalled = hooked->signals_all || (wr->send_flags & IBV_SEND_SIGNALED)};
    switch (wr->opcode) {
    case IBV_WR_RDMA_WRITE:
    case IBV_WR_RDMA_WRITE_WITH_IMM:
        request->op = LH_OP_WRITE;
        break;
    case IBV_WR_RDMA_READ:
        request->op = LH_OP_READ;
        break;
    case IBV_WR_SEND:
    case IBV_WR_SEND_WITH_IMM:
    case IBV_WR_SEND_WITH_INV:
        request->op = LH_OP_SEND;
        break;
    case IBV_WR_ATOMIC_CMP_AND_SWP:
    case IBV_WR_ATOMIC_FETCH_AND_ADD:
        request->op = LH_OP_ATOMIC;
        break;
    default:
        return false;
    }
    for (int i = 0; i < wr->num_sge; i++)
        request->bytes += wr->sg_list[i].length;
    return true;
}

static void take_back(struct lh_hooked_qp *hooked, const struct ibv_send_wr *refused)
{
    struct lh_requests requests = {0};
    struct lh_request request;
    for (; refused; refused = refused->next)
        if (read_request(hooked, refused, &request))
            lh_requests_add(&requests, request);
    lh_recorder_take_back(&hooked->recorder, &requests);
}

int lh_post_send(struct ibv_qp *qp, struct ibv_send_wr *wr, struct ibv_send_wr **bad_wr)
{
    struct lh_hooked_qp *hooked = lh_hooked_qp(qp->context, qp->qp_num);
    if (!hooked)
        return lh_hooked_context(qp->context)->below.ops.post_send(qp, wr, bad_wr);
    struct lh_request request;
    for (const struct ibv_send_wr *each = wr; each; each = each->next)
        if (read_request(hooked, each, &request))
            lh_recorder_post(&hooked->recorder, request);

    /* Some programs pass no place for the refused request, and some providers fail without naming one. */
    struct ibv_send_wr *refused = NULL;
    int result = hooked->below.post_send(qp, wr, bad_wr ? &refused : NULL);
    if (refused)
        *bad_wr = refused;
    if (result != 0)
        take_back(hooked, refused ? refused : wr);
    return result;
}

static int32_t receive_count(const struct ibv_recv_wr *wr)
{
    int32_t count = 0;
    for (; wr; wr = wr->next)
        count++;
    return count;
}

/* A list is counted before it is posted: once a receive has completed, another thread may use its request again. */
static void count_receives(struct lh_receive_queue *queue, int32_t count, int result, const struct ibv_recv_wr *refused)
{
    if (result == 0 || refused)
        lh_receive_queue_post(queue, (uint32_t)(count - receive_count(result == 0 ? NULL : refused)));
}

int lh_post_recv(struct ibv_qp *qp, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad_wr)
{
    struct lh_hooked_qp *hooked = lh_hooked_qp(qp->context, qp->qp_num);
    if (!hooked)
        return lh_hooked_context(qp->context)->below.ops.post_recv(qp, wr, bad_wr);
    int32_t count = receive_count(wr);
    struct ibv_recv_wr *refused = NULL;
    int result = hooked->below.post_recv(qp, wr, bad_wr ? &refused : NULL);
    if (refused)
        *bad_wr = refused;
    count_receives(&hooked->own_receives, count, result, refused);
    return result;
}

int lh_post_srq_recv(struct ibv_srq *srq, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad_wr)
{
    int32_t count = receive_count(wr);
    struct ibv_recv_wr *refused = NULL;
    int result = lh_hooked_context(srq->context)->below.ops.post_srq_recv(srq, wr, bad_wr ? &refused : NULL);
    if (refused)
        *bad_wr = refused;
    struct lh_hooked_srq *hooked = lh_hooked_srq(srq);
    if (hooked)
        count_receives(&hooked->receives, count, result, refused);
    return result;
}
