/*
 * lab_traffic WORD...: sends 60 SENDs of 4 KiB from the lab's near device to its far one, 2 at a time, and checks what
 * arrives. It sleeps while it waits, which is quick in the lab. Each word changes something:
 *
 *   wr      posts through ibv_wr_*()          ex      polls an extended CQ
 *   srq     receives through an SRQ           dlvsym  finds verbs as NCCL does
 *   fork    a child does the same, too        crash   is killed halfway
 *   paced   posts every 6 ms                  late    computes for 60 ms before each poll
 *   rnr     the receiver has one buffer, which it posts again only after 30 ms
 */
#include <dlfcn.h>
#include <err.h>
#include <infiniband/verbs.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { MESSAGES = 60, SIZE_BYTES = 4096, DEPTH = 2, QUEUE = 64, RECEIVES = 16, GID_INDEX = 1, PACE_MS = 6 };

static char **words;
static __typeof__(ibv_open_device) *open_device = ibv_open_device;
static __typeof__(ibv_create_qp) *create_qp = ibv_create_qp;
static __typeof__(ibv_modify_qp) *modify_qp = ibv_modify_qp;

struct end {
    struct ibv_pd *pd;
    struct ibv_comp_channel *channel;
    struct ibv_cq_ex *cq_ex;
    struct ibv_cq *cq;
    struct ibv_srq *srq;
    struct ibv_qp *qp;
    struct ibv_mr *mr;
    union ibv_gid gid;
    unsigned char data[MESSAGES][SIZE_BYTES];
};

static bool given(const char *word)
{
    for (char **each = words; *each; each++)
        if (strcmp(*each, word) == 0)
            return true;
    return false;
}

static void *need(void *object)
{
    if (!object)
        err(1, "cannot make an object");
    return object;
}

static void must(int result)
{
    if (result != 0)
        errx(1, "a call failed: %s", strerror(result));
}

static void make_qp(struct end *end)
{
    struct ibv_qp_init_attr_ex attr = {.send_cq = end->cq,
                                       .recv_cq = end->cq,
                                       .srq = end->srq,
                                       .cap = {QUEUE, QUEUE, 1, 1},
                                       .qp_type = IBV_QPT_RC,
                                       .comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
                                       .pd = end->pd,
                                       .send_ops_flags = IBV_QP_EX_WITH_SEND};
    end->qp = need(given("wr") ? ibv_create_qp_ex(end->pd->context, &attr)
                               : create_qp(end->pd, (struct ibv_qp_init_attr *)&attr));
}

static void open_end(struct end *end, const char *name)
{
    struct ibv_device **device = need(ibv_get_device_list(NULL));
    while (strcmp(ibv_get_device_name(need(*device)), name) != 0)
        device++;
    struct ibv_context *context = need(open_device(*device));
    must(ibv_query_gid(context, 1, GID_INDEX, &end->gid));
    end->pd = need(ibv_alloc_pd(context));
    end->mr = need(ibv_reg_mr(end->pd, end->data, sizeof end->data, IBV_ACCESS_LOCAL_WRITE));
    end->channel = need(ibv_create_comp_channel(context));
    if (given("ex"))
        end->cq_ex =
            need(ibv_create_cq_ex(context, &(struct ibv_cq_init_attr_ex){.cqe = QUEUE, .channel = end->channel}));
    end->cq = end->cq_ex ? ibv_cq_ex_to_cq(end->cq_ex) : need(ibv_create_cq(context, QUEUE, NULL, end->channel, 0));
    if (given("srq"))
        end->srq = need(ibv_create_srq(end->pd, &(struct ibv_srq_init_attr){.attr = {QUEUE, 1}}));
    make_qp(end);
}

static void connect_end(const struct end *end, const struct end *peer)
{
    struct ibv_qp_attr attr = {
        .qp_state = IBV_QPS_INIT,
        .port_num = 1,
        .path_mtu = IBV_MTU_1024,
        .dest_qp_num = peer->qp->qp_num,
        .min_rnr_timer = 12,
        .ah_attr = {.grh = {.dgid = peer->gid, .sgid_index = GID_INDEX, .hop_limit = 64},
                    .is_global = 1,
                    .port_num = 1},
        .timeout = 18,
        .retry_cnt = 6,
        .rnr_retry = 7,
    };
    must(modify_qp(end->qp, &attr, IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS));
    attr.qp_state = IBV_QPS_RTR;
    must(modify_qp(end->qp, &attr,
                   IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
                       IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER));
    attr.qp_state = IBV_QPS_RTS;
    must(modify_qp(end->qp, &attr,
                   IBV_QP_STATE | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_SQ_PSN |
                       IBV_QP_MAX_QP_RD_ATOMIC));
}

static bool poll_one(const struct end *end)
{
    struct ibv_wc completion = {0};
    if (end->cq_ex) {
        if (ibv_start_poll(end->cq_ex, &(struct ibv_poll_cq_attr){0}) != 0)
            return false;
        completion.status = end->cq_ex->status;
        ibv_end_poll(end->cq_ex);
    } else if (ibv_poll_cq(end->cq, 1, &completion) != 1) {
        return false;
    }
    if (completion.status != IBV_WC_SUCCESS)
        errx(1, "a request failed: %s", ibv_wc_status_str(completion.status));
    return true;
}

/* False if no completion came in that time; -1 is for ever. */
static bool await_one(const struct end *end, int time_ms)
{
    while (!poll_one(end)) {
        must(ibv_req_notify_cq(end->cq, 0));
        if (poll_one(end))
            break;
        if (poll(&(struct pollfd){end->channel->fd, POLLIN, 0}, 1, time_ms) == 0)
            return false;
        struct ibv_cq *cq;
        void *context;
        must(ibv_get_cq_event(end->channel, &cq, &context));
        ibv_ack_cq_events(cq, 1);
    }
    return true;
}

static struct ibv_sge buffer(const struct end *end, int number)
{
    return (struct ibv_sge){(uintptr_t)end->data[number], SIZE_BYTES, end->mr->lkey};
}

static void post_receive(const struct end *end, int number)
{
    struct ibv_sge data = buffer(end, number);
    struct ibv_recv_wr wr = {.sg_list = &data, .num_sge = 1}, *refused;
    must(end->srq ? ibv_post_srq_recv(end->srq, &wr, &refused) : ibv_post_recv(end->qp, &wr, &refused));
}

static void *receive_all(void *argument)
{
    const struct end *end = argument;
    for (int posted = 0, done = 0; done < MESSAGES; done++) {
        while (posted < MESSAGES && posted - done < (given("rnr") ? 1 : RECEIVES))
            post_receive(end, posted++);
        await_one(end, -1);
        if (given("rnr"))
            usleep(30000);
    }
    return NULL;
}

static void post_send(struct end *end, int number)
{
    memset(end->data[number], number + 1, SIZE_BYTES);
    struct ibv_sge data = buffer(end, number);
    struct ibv_send_wr wr = {.sg_list = &data, .num_sge = 1, .opcode = IBV_WR_SEND, .send_flags = IBV_SEND_SIGNALED};
    struct ibv_send_wr *refused;
    if (!given("wr")) {
        must(ibv_post_send(end->qp, &wr, &refused));
        return;
    }
    struct ibv_qp_ex *qp = ibv_qp_to_qp_ex(end->qp);
    ibv_wr_start(qp);
    qp->wr_flags = IBV_SEND_SIGNALED;
    ibv_wr_send(qp);
    ibv_wr_set_sge_list(qp, 1, &data);
    must(ibv_wr_complete(qp));
}

static int now_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int)(now.tv_sec * 1000 + now.tv_nsec / 1000000);
}

static void send_all(struct end *end)
{
    int done = 0;
    for (int posted = 0, start_ms = now_ms(); posted < MESSAGES; posted++) {
        for (int left_ms; given("paced") && (left_ms = start_ms + posted * PACE_MS - now_ms()) > 0;)
            done += await_one(end, left_ms);
        if (given("late") && posted > 0 && posted % DEPTH == 0)
            usleep(60000);
        if (!given("paced") && posted >= DEPTH)
            done += await_one(end, -1);
        if (given("crash") && done == MESSAGES / 2)
            raise(SIGKILL);
        post_send(end, posted);
    }
    while (done < MESSAGES)
        done += await_one(end, -1);
}

#define FIND(library, name) (__extension__(__typeof__(name) *) need(dlvsym(library, #name, "IBVERBS_1.1")))

int main(int argc, char **argv)
{
    words = argv + (argc > 0);
    pid_t child = given("fork") ? fork() : 0;
    if (given("dlvsym")) {
        void *library = need(dlopen("libibverbs.so.1", RTLD_NOW));
        open_device = FIND(library, ibv_open_device);
        create_qp = FIND(library, ibv_create_qp);
        modify_qp = FIND(library, ibv_modify_qp);
    }
    static struct end near, far;
    open_end(&near, "rxa");
    open_end(&far, "rxb");
    connect_end(&near, &far);
    connect_end(&far, &near);
    pthread_t receiver;
    must(pthread_create(&receiver, NULL, receive_all, &far));
    send_all(&near);
    pthread_join(receiver, NULL);
    if (memcmp(near.data, far.data, sizeof near.data) != 0)
        errx(1, "the data arrived changed");
    puts("intact");
    return child > 0 && waitpid(child, NULL, 0) != child;
}
