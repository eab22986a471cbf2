#include "core/transport/verbs/data.h"

#include <errno.h>
#include <poll.h>
#include <string.h>

#include "core/transport/real_time.h"

/* A failed completion keeps little but its wr_id, so that holds all: the QP, whether it is a receive, and the id. */
enum { RECEIVE_SHIFT = 32, QP_SHIFT = 33 };

static uint64_t wr_id_of(uint32_t qp, bool receive, uint32_t id)
{
    return (uint64_t)qp << QP_SHIFT | (uint64_t)receive << RECEIVE_SHIFT | id;
}

static bool fail_device(const struct lh_group *group, const char *action, int cause, struct lh_error *err)
{
    return lh_fail(err, "look at dmesg: the device may have been reset or removed", "cannot %s on %s: %s", action,
                   group->port->facts.device, strerror(lh_verbs_errno(cause)));
}

void lh_verbs_link_chain(struct lh_verbs_group *group)
{
    for (size_t i = 0; i < LH_VERBS_CHAIN; i++) {
        group->elements[i].lkey = group->mr->lkey;
        group->chain[i] =
            (struct ibv_send_wr){.next = &group->chain[i] + 1, .sg_list = &group->elements[i], .num_sge = 1};
    }
}

static bool post_chain(struct lh_verbs_group *group, uint32_t qp, struct lh_error *err)
{
    struct ibv_send_wr *last = &group->chain[group->chained - 1], *refused;
    last->next = NULL;
    int cause = ibv_post_send(group->qps[qp], group->chain, &refused);
    last->next = last + 1;
    group->chained = 0;
    return cause == 0 || fail_device(&group->base, "post a request", cause, err);
}

static enum ibv_wr_opcode opcode_of(const struct lh_request *request)
{
    if (request->op == LH_OP_WRITE)
        return request->with_immediate ? IBV_WR_RDMA_WRITE_WITH_IMM : IBV_WR_RDMA_WRITE;
    return request->op == LH_OP_READ ? IBV_WR_RDMA_READ : IBV_WR_SEND;
}

static bool chain_request(struct lh_verbs_group *group, uint32_t qp, const struct lh_request *request, bool signalled,
                          struct lh_error *err)
{
    enum ibv_wr_opcode opcode = opcode_of(request);
    unsigned flags = request->size_bytes <= group->inline_bytes && request->op != LH_OP_READ ? IBV_SEND_INLINE : 0;
    for (uint32_t i = 0; i < request->count; i++) {
        if (group->chained == LH_VERBS_CHAIN && !post_chain(group, qp, err))
            return false;
        struct ibv_send_wr *wr = &group->chain[group->chained++];
        wr->wr_id = wr_id_of(qp, false, request->id);
        wr->opcode = opcode;
        wr->send_flags = flags | (signalled && i + 1 == request->count ? IBV_SEND_SIGNALED : 0);
        wr->wr.rdma.remote_addr = group->remote_buffer + request->remote_offset;
        wr->wr.rdma.rkey = group->remote_rkey;
        wr->sg_list->addr = group->base.address.buffer + request->local_offset;
        wr->sg_list->length = request->size_bytes;
    }
    return true;
}

static bool chain_small_read(struct lh_verbs_group *group, uint32_t qp, uint32_t id, bool signalled,
                             struct lh_error *err)
{
    struct lh_request read = {
        .id = id, .count = 1, .op = LH_OP_READ, .size_bytes = 1, .local_offset = group->base.settings.buffer_bytes};
    return chain_request(group, qp, &read, signalled, err);
}

bool lh_verbs_speak_first(struct lh_verbs_group *group, uint32_t qp, struct lh_error *err)
{
    return chain_small_read(group, qp, 0, false, err) && post_chain(group, qp, err);
}

bool lh_verbs_post(struct lh_group *base, uint32_t qp, const struct lh_request *requests, size_t count,
                   struct lh_error *err)
{
    struct lh_verbs_group *group = lh_verbs_group_of(base);
    for (const struct lh_request *request = requests; request < requests + count; request++) {
        /* iWARP completes a WRITE or a SEND once TCP has it. A READ behind it completes when the far end has it. */
        bool confirm = lh_verbs_is_iwarp(group) && request->op != LH_OP_READ;
        if (!chain_request(group, qp, request, !confirm, err) ||
            (confirm && !chain_small_read(group, qp, request->id, true, err)))
            return false;
    }
    return group->chained == 0 || post_chain(group, qp, err);
}

bool lh_verbs_post_receives(struct lh_group *base, uint32_t qp, const struct lh_request *request, struct lh_error *err)
{
    struct lh_verbs_group *group = lh_verbs_group_of(base);
    struct ibv_sge element = {
        .addr = base->address.buffer + request->local_offset, .length = request->size_bytes, .lkey = group->mr->lkey};
    struct ibv_recv_wr chain[LH_VERBS_CHAIN], *refused;
    for (uint32_t left = request->count; left > 0;) {
        uint32_t count = LH_MIN(left, LH_VERBS_CHAIN);
        for (uint32_t i = 0; i < count; i++)
            chain[i] = (struct ibv_recv_wr){.wr_id = wr_id_of(qp, true, request->id),
                                            .next = i + 1 < count ? &chain[i + 1] : NULL,
                                            .sg_list = &element,
                                            .num_sge = 1};
        int cause = ibv_post_recv(group->qps[qp], chain, &refused);
        if (cause != 0)
            return fail_device(base, "post a receive", cause, err);
        left -= count;
    }
    return true;
}

int lh_verbs_poll(struct lh_group *base, struct lh_completion *completions, int most, struct lh_error *err)
{
    struct ibv_wc polled[LH_VERBS_CHAIN];
    int count = ibv_poll_cq(lh_verbs_group_of(base)->cq, LH_MIN(most, LH_VERBS_CHAIN), polled);
    if (count < 0) {
        fail_device(base, "poll for completions", count == -1 ? EIO : count, err);
        return -1;
    }
    for (int i = 0; i < count; i++)
        completions[i] = (struct lh_completion){.qp = (uint32_t)(polled[i].wr_id >> QP_SHIFT),
                                                .id = (uint32_t)polled[i].wr_id,
                                                .status = polled[i].status,
                                                .received = polled[i].wr_id >> RECEIVE_SHIFT & 1};
    return count;
}

/* A QP's own faults come as completions, and a port that goes down may come back. */
static bool take_device_event(struct lh_verbs_group *group, struct lh_error *err)
{
    struct ibv_async_event event;
    if (ibv_get_async_event(group->pd->context, &event) != 0)
        return errno == EAGAIN || fail_device(&group->base, "read an event", errno, err);
    enum ibv_event_type type = event.event_type;
    ibv_ack_async_event(&event);
    if (type == IBV_EVENT_CQ_ERR)
        return lh_fail(err, "lower --depth or --qps, or raise --threads, to see the error that caused it",
                       "the completion queue of %s overflowed, as when failed QPs flush more requests than it can hold",
                       group->base.port->facts.device);
    if (type == IBV_EVENT_DEVICE_FATAL)
        return lh_fail(err, "look at dmesg", "%s failed or was removed: %s", group->base.port->facts.device,
                       ibv_event_type_str(type));
    return true;
}

static bool take_completion_event(struct lh_verbs_group *group, struct lh_error *err)
{
    struct ibv_cq *cq;
    void *context;
    if (ibv_get_cq_event(group->channel, &cq, &context) != 0)
        return errno == EAGAIN || fail_device(&group->base, "read a completion event", errno, err);
    ibv_ack_cq_events(cq, 1);
    group->armed = false;
    return true;
}

bool lh_verbs_wait(struct lh_group *base, int64_t until_ns, int wake_fd, struct lh_error *err)
{
    struct lh_verbs_group *group = lh_verbs_group_of(base);
    if (!group->armed) {
        /* What completed before this raises no event, so the caller must poll once more before it may sleep. */
        int cause = ibv_req_notify_cq(group->cq, 0);
        group->armed = cause == 0;
        return group->armed || fail_device(base, "ask for a completion event", cause, err);
    }
    struct pollfd fds[] = {{.fd = group->channel->fd, .events = POLLIN},
                           {.fd = group->pd->context->async_fd, .events = POLLIN},
                           {.fd = wake_fd, .events = POLLIN}};
    struct timespec left = lh_time_until(until_ns);
    if (ppoll(fds, LH_COUNT_OF(fds), &left, NULL) < 0)
        return errno == EINTR || fail_device(base, "wait for completions", errno, err);
    return (!fds[1].revents || take_device_event(group, err)) && (!fds[0].revents || take_completion_event(group, err));
}
