#include "preload/boost/lanes.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "core/base/clock.h"
#include "core/base/numbers.h"
#include "preload/boost/boost.h"
#include "preload/boost/real.h"

static _Atomic uint32_t lanes_in_process;

static bool open_channel(struct lh_lanes *lanes, struct ibv_context *context)
{
    if (!lanes->channel)
        lanes->channel = lh_real()->create_comp_channel(context);
    return lanes->channel && fcntl(lanes->channel->fd, F_SETFL, O_NONBLOCK) == 0;
}

/* Not every device can resize a CQ, so each batch of lanes has its own. */
static struct ibv_cq *add_cq(struct lh_lanes *lanes, struct ibv_context *context, uint32_t completions)
{
    struct ibv_cq **cqs = reallocarray(lanes->cqs, lanes->cq_count + 1, sizeof *cqs);
    if (!cqs)
        return NULL;
    lanes->cqs = cqs;
    struct ibv_cq *cq = lh_real()->create_cq(context, (int)completions, &lh_ours, lanes->channel, 0);
    if (cq)
        cqs[lanes->cq_count++] = cq;
    return cq;
}

uint32_t lh_lanes_add(struct lh_lanes *lanes, struct ibv_pd *pd, uint32_t count, bool sending)
{
    count = LH_MIN(LH_MIN(count, LH_LANES_AT_ONCE), LH_LANES_MAX - lanes->count);
    if (count == 0 || (sending && !open_channel(lanes, pd->context)))
        return 0;
    struct ibv_qp **qps = reallocarray(lanes->qps, lanes->count + count, sizeof *qps);
    if (!qps)
        return 0;
    lanes->qps = qps;
    uint32_t depth = sending ? LH_LANE_DEPTH : 1, made = 0;
    struct ibv_cq *cq = add_cq(lanes, pd->context, count * depth);
    for (; cq && made < count && lanes_in_process < LH_PROCESS_LANES_MAX; made++) {
        struct ibv_qp_init_attr attr = {
            .qp_context = &lh_ours,
            .send_cq = cq,
            .recv_cq = cq,
            .cap = {.max_send_wr = depth, .max_recv_wr = 1, .max_send_sge = 1, .max_recv_sge = 1},
            .qp_type = IBV_QPT_RC,
            .sq_sig_all = 0, /* with 1, mlx5 has the processor copy a short READ's data, which GPU memory forbids */
        };
        if (!(qps[lanes->count] = lh_real()->create_qp(pd, &attr)))
            break;
        lanes->count++;
        lanes_in_process++;
    }
    return made;
}

bool lh_lane_connect(struct ibv_qp *qp, const struct ibv_qp_attr *attr)
{
    static const struct {
        enum ibv_qp_state state;
        int mask;
    } steps[] = {
        {IBV_QPS_INIT, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS},
        {IBV_QPS_RTR, IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC |
                          IBV_QP_MIN_RNR_TIMER},
        {IBV_QPS_RTS, IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_SQ_PSN | IBV_QP_MAX_QP_RD_ATOMIC},
    };
    for (size_t i = 0; i < LH_COUNT_OF(steps); i++) {
        struct ibv_qp_attr step = *attr;
        step.qp_state = steps[i].state;
        if (lh_real()->modify_qp(qp, &step, IBV_QP_STATE | steps[i].mask) != 0)
            return false;
    }
    return true;
}

bool lh_lanes_connect_next(struct lh_lanes *lanes, const struct ibv_qp_attr *attr, uint32_t peer_qp)
{
    struct ibv_qp_attr own = *attr;
    own.dest_qp_num = peer_qp;
    if (lanes->connected == lanes->count || !lh_lane_connect(lanes->qps[lanes->connected], &own))
        return false;
    lanes->connected++;
    return true;
}

/* Destroying fails only with a device that is gone, or on its way to that. */
void lh_lanes_drop_unconnected(struct lh_lanes *lanes)
{
    for (; lanes->count > lanes->connected; lanes_in_process--)
        lh_real()->destroy_qp(lanes->qps[--lanes->count]);
}

bool lh_lanes_set_access(struct lh_lanes *lanes, unsigned access)
{
    struct ibv_qp_attr attr = {.qp_state = IBV_QPS_RTS, .qp_access_flags = access};
    for (uint32_t i = 0; i < lanes->connected; i++)
        if (lh_real()->modify_qp(lanes->qps[i], &attr, IBV_QP_STATE | IBV_QP_ACCESS_FLAGS) != 0)
            return false;
    return true;
}

void lh_lanes_poll(struct lh_lanes *lanes, struct lh_stripe *stripe, bool arm)
{
    if (lanes->cq_count == 0)
        return;
    const struct ibv_context_ops *provider = lh_provider(lanes->channel->context);
    struct ibv_cq *cq;
    for (void *unused; arm && lh_real()->get_cq_event(lanes->channel, &cq, &unused) == 0;)
        lh_real()->ack_cq_events(cq, 1);
    for (uint32_t i = 0; i < lanes->cq_count; i++) {
        if (arm)
            provider->req_notify_cq(lanes->cqs[i], 0);
        struct ibv_wc completions[32];
        for (int count = LH_COUNT_OF(completions); count == LH_COUNT_OF(completions);) {
            count = provider->poll_cq(lanes->cqs[i], LH_COUNT_OF(completions), completions);
            int64_t now_ns = count > 0 ? lh_clock_now_ns() : 0;
            for (int at = 0; at < count; at++)
                lh_stripe_fragment_done(stripe, completions[at].wr_id, completions[at].status, now_ns);
        }
    }
}

void lh_lanes_close(struct lh_lanes *lanes)
{
    lanes->connected = 0;
    lh_lanes_drop_unconnected(lanes);
    for (uint32_t i = 0; i < lanes->cq_count; i++)
        lh_real()->destroy_cq(lanes->cqs[i]);
    if (lanes->channel)
        lh_real()->destroy_comp_channel(lanes->channel);
    free(lanes->cqs);
    free(lanes->qps);
    *lanes = (struct lh_lanes){0};
}

/* It has pages of its own, since libibverbs may keep registered pages from a child. */
bool lh_buffer_open(struct lh_buffer *buffer, struct ibv_pd *pd, size_t bytes, int access)
{
    void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        return false;
    buffer->mr = lh_real()->reg_mr(pd, memory, bytes, access);
    if (!buffer->mr)
        munmap(memory, bytes);
    return buffer->mr;
}

void lh_buffer_close(struct lh_buffer *buffer)
{
    if (!buffer->mr)
        return;
    void *memory = buffer->mr->addr;
    size_t bytes = buffer->mr->length;
    lh_boost_region_ends(buffer->mr); /* libibverbs may have registered it through one of our stand-ins */
    if (lh_real()->dereg_mr(buffer->mr) == 0)
        munmap(memory, bytes);
    buffer->mr = NULL;
}
