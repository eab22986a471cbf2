#include "rig.h"

#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <poll.h>
#include <string.h>
#include <time.h>

enum { CQ_ENTRIES = 512, PATIENCE_S = 60 };

double now_s(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

void sleep_s(double seconds)
{
    time_t whole = (time_t)seconds;
    nanosleep(&(struct timespec){whole, (long)(1e9 * (seconds - (double)whole))}, NULL);
}

union ibv_gid gid_of(const struct end *end)
{
    union ibv_gid gid;
    CHECK(ibv_query_gid(end->context, 1, end->gid_index, &gid) == 0);
    return gid;
}

static void open_device(struct end *end, const char *name)
{
    struct ibv_device **devices = ibv_get_device_list(NULL);
    for (struct ibv_device **device = devices; device && *device; device++)
        if (strcmp(ibv_get_device_name(*device), name) == 0)
            end->context = ibv_open_device(*device);
    CHECK(end->context);
    ibv_free_device_list(devices);
    CHECK(fcntl(end->context->async_fd, F_SETFL, O_NONBLOCK) == 0);
    for (union ibv_gid gid = gid_of(end); gid.raw[0] != 0 || gid.raw[11] != 0xff; gid = gid_of(end))
        end->gid_index++;
}

void end_open(struct end *end, const char *device, struct style style)
{
    *end = (struct end){.style = style};
    open_device(end, device);
    CHECK((end->pd = ibv_alloc_pd(end->context)));
    CHECK(!style.channel || (end->channel = ibv_create_comp_channel(end->context)));
    int entries = style.one_cq_entry ? 1 : CQ_ENTRIES;
    struct ibv_cq_init_attr_ex attr = {
        .cqe = (uint32_t)entries, .channel = end->channel, .wc_flags = IBV_WC_STANDARD_FLAGS};
    end->cq_ex = style.extended_cq ? ibv_create_cq_ex(end->context, &attr) : NULL;
    end->cq =
        style.extended_cq ? ibv_cq_ex_to_cq(end->cq_ex) : ibv_create_cq(end->context, entries, NULL, end->channel, 0);
    CHECK(end->cq);
    CHECK(!style.channel || ibv_req_notify_cq(end->cq, 0) == 0);
    struct ibv_srq_init_attr srq = {.attr = {.max_wr = CQ_ENTRIES / 2, .max_sge = 1}};
    CHECK(!style.srq || (end->srq = ibv_create_srq(end->pd, &srq)));
}

void end_close(struct end *end)
{
    CHECK(!end->srq || ibv_destroy_srq(end->srq) == 0);
    CHECK(ibv_destroy_cq(end->cq) == 0);
    CHECK(!end->channel || ibv_destroy_comp_channel(end->channel) == 0);
    CHECK(ibv_dealloc_pd(end->pd) == 0);
    CHECK(ibv_close_device(end->context) == 0);
}

struct ibv_mr *end_register(const struct end *end, void *memory, size_t bytes, uint64_t iova)
{
    int access = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_MW_BIND | ALL_ACCESS;
    struct ibv_mr *mr = ibv_reg_mr_iova2(end->pd, memory, bytes, iova, (unsigned)access);
    CHECK(mr);
    return mr;
}

struct ibv_qp *make_qp(const struct end *end)
{
    struct ibv_qp_init_attr_ex attr = {
        .send_cq = end->cq,
        .recv_cq = end->cq,
        .srq = end->srq,
        .cap = {DEPTH, CQ_ENTRIES / 4, RIG_SGES, 1, RIG_INLINE_BYTES},
        .qp_type = IBV_QPT_RC,
        .comp_mask = IBV_QP_INIT_ATTR_PD | (end->style.wr ? IBV_QP_INIT_ATTR_SEND_OPS_FLAGS : 0),
        .pd = end->pd,
        .send_ops_flags = IBV_QP_EX_WITH_RDMA_WRITE | IBV_QP_EX_WITH_RDMA_WRITE_WITH_IMM | IBV_QP_EX_WITH_SEND |
                          IBV_QP_EX_WITH_RDMA_READ | IBV_QP_EX_WITH_ATOMIC_FETCH_AND_ADD,
    };
    struct ibv_qp *qp = ibv_create_qp_ex(end->context, &attr);
    CHECK(qp && attr.cap.max_send_wr == DEPTH);
    return qp;
}

void connect_qp(const struct end *end, struct ibv_qp *qp, union ibv_gid peer, uint32_t peer_qp, enum ibv_mtu mtu,
                struct timers timers)
{
    struct ibv_qp_attr attr = {
        .qp_state = IBV_QPS_INIT,
        .port_num = 1,
        .qp_access_flags = ALL_ACCESS,
        .path_mtu = mtu,
        .dest_qp_num = peer_qp,
        .ah_attr = {.is_global = 1, .port_num = 1, .grh = {peer, 0, (uint8_t)end->gid_index, 64}},
        .max_rd_atomic = 1,
        .max_dest_rd_atomic = 1,
        .timeout = timers.timeout,
        .retry_cnt = timers.retry_count,
        .rnr_retry = timers.rnr_retry,
        .min_rnr_timer = timers.rnr_timer,
    };
    CHECK(ibv_modify_qp(qp, &attr, IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS) == 0);
    attr.qp_state = IBV_QPS_RTR;
    CHECK(ibv_modify_qp(qp, &attr,
                        IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
                            IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER) == 0);
    attr.qp_state = IBV_QPS_RTS;
    CHECK(ibv_modify_qp(qp, &attr,
                        IBV_QP_STATE | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_SQ_PSN |
                            IBV_QP_MAX_QP_RD_ATOMIC) == 0);
}

struct connection connect_ends(const struct end *near, const struct end *far, enum ibv_mtu mtu, struct timers timers)
{
    struct connection connection = {make_qp(near), make_qp(far)};
    connect_qp(near, connection.near, gid_of(far), connection.far->qp_num, mtu, timers);
    connect_qp(far, connection.far, gid_of(near), connection.near->qp_num, mtu, timers);
    return connection;
}

void disconnect(struct connection *connection)
{
    CHECK(!connection->near || ibv_destroy_qp(connection->near) == 0);
    CHECK(!connection->far || ibv_destroy_qp(connection->far) == 0);
    *connection = (struct connection){0};
}

static int post_by_wr(struct ibv_qp_ex *qp, const struct ibv_send_wr *wr)
{
    ibv_wr_start(qp);
    qp->wr_id = wr->wr_id;
    qp->wr_flags = wr->send_flags;
    if (wr->opcode == IBV_WR_RDMA_WRITE)
        ibv_wr_rdma_write(qp, wr->wr.rdma.rkey, wr->wr.rdma.remote_addr);
    else if (wr->opcode == IBV_WR_RDMA_WRITE_WITH_IMM)
        ibv_wr_rdma_write_imm(qp, wr->wr.rdma.rkey, wr->wr.rdma.remote_addr, wr->imm_data);
    else if (wr->opcode == IBV_WR_RDMA_READ)
        ibv_wr_rdma_read(qp, wr->wr.rdma.rkey, wr->wr.rdma.remote_addr);
    else if (wr->opcode == IBV_WR_SEND)
        ibv_wr_send(qp);
    else
        ibv_wr_atomic_fetch_add(qp, wr->wr.atomic.rkey, wr->wr.atomic.remote_addr, wr->wr.atomic.compare_add);
    if (wr->send_flags & IBV_SEND_INLINE) // NOLINTNEXTLINE(performance-no-int-to-ptr)
        ibv_wr_set_inline_data(qp, (void *)(uintptr_t)wr->sg_list->addr, wr->sg_list->length);
    else
        ibv_wr_set_sge_list(qp, (size_t)wr->num_sge, wr->sg_list);
    return ibv_wr_complete(qp);
}

int post(const struct end *end, struct ibv_qp *qp, struct ibv_send_wr *wr)
{
    struct ibv_send_wr *refused = NULL;
    /* rdma-core 44's Soft-RoCE adds up the list of ibv_wr_set_sge_list() wrongly. */
    bool by_wr = end->style.wr && wr->num_sge <= 1;
    int result = by_wr ? post_by_wr(ibv_qp_to_qp_ex(qp), wr) : ibv_post_send(qp, wr, &refused);
    CHECK(by_wr || (result == 0) == (refused == NULL));
    memset(wr->sg_list, 0xee, (size_t)wr->num_sge * sizeof *wr->sg_list);
    memset(wr, 0xee, sizeof *wr);
    return result;
}

void post_receive(const struct end *end, struct ibv_qp *qp, uint64_t id, struct ibv_sge *sge)
{
    struct ibv_recv_wr wr = {.wr_id = id, .sg_list = sge, .num_sge = 1}, *refused;
    CHECK((end->srq ? ibv_post_srq_recv(end->srq, &wr, &refused) : ibv_post_recv(qp, &wr, &refused)) == 0);
}

bool try_poll(const struct end *end, struct ibv_wc *completion)
{
    struct ibv_cq_ex *cq = end->cq_ex;
    if (!cq)
        return ibv_poll_cq(end->cq, 1, completion) == 1;
    if (ibv_start_poll(cq, &(struct ibv_poll_cq_attr){0}) != 0)
        return false;
    *completion = (struct ibv_wc){
        .wr_id = cq->wr_id,
        .status = cq->status,
        .opcode = ibv_wc_read_opcode(cq),
        .byte_len = ibv_wc_read_byte_len(cq),
        .imm_data = ibv_wc_read_imm_data(cq),
        .qp_num = ibv_wc_read_qp_num(cq),
        .wc_flags = ibv_wc_read_wc_flags(cq),
    };
    ibv_end_poll(cq);
    return true;
}

void await_event(const struct end *end)
{
    struct ibv_cq *cq;
    void *context;
    CHECK(poll(&(struct pollfd){end->channel->fd, POLLIN, 0}, 1, 1000 * PATIENCE_S) == 1);
    CHECK(ibv_get_cq_event(end->channel, &cq, &context) == 0 && cq == end->cq);
    ibv_ack_cq_events(cq, 1);
    CHECK(ibv_req_notify_cq(cq, 0) == 0);
}

struct ibv_wc await(const struct end *end)
{
    struct ibv_wc completion;
    for (double deadline_s = now_s() + PATIENCE_S; !try_poll(end, &completion);) {
        CHECK(now_s() < deadline_s);
        if (end->channel)
            await_event(end);
        else
            sleep_s(0.002);
    }
    return completion;
}

enum ibv_qp_state state_of(struct ibv_qp *qp)
{
    struct ibv_qp_attr attr;
    CHECK(ibv_query_qp(qp, &attr, IBV_QP_STATE, &(struct ibv_qp_init_attr){0}) == 0);
    return attr.qp_state;
}
