/*
 * null_traffic MODE QPS REQUESTS [connected]: makes that many QPs of the null device in turn, sends that many 64-byte
 * WRITEs on each, and prints the time for a request on the quickest, in ns. MODE is one of:
 *
 *   post      ibv_post_send(), 16 at a time, and then their completions
 *   wr        the same through ibv_wr_*()
 *   threads   two threads post in both ways for as long as the send queue takes more, and a third polls
 *   scribble  as post, and then it overwrites the memory that it is recorded in, as a wild pointer might
 */
#include <err.h>
#include <float.h>
#include <infiniband/verbs.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { BATCH = 16, SEND_QUEUE = 1024, SIZE_BYTES = 64 };

struct job {
    struct ibv_qp *qp;
    long requests;
};

static int post_send(struct ibv_qp *qp)
{
    struct ibv_sge data = {.length = SIZE_BYTES};
    struct ibv_send_wr wr = {
        .sg_list = &data, .num_sge = 1, .opcode = IBV_WR_RDMA_WRITE, .send_flags = IBV_SEND_SIGNALED};
    struct ibv_send_wr *refused;
    return ibv_post_send(qp, &wr, &refused);
}

static int post_wr(struct ibv_qp *base)
{
    struct ibv_qp_ex *qp = (struct ibv_qp_ex *)base;
    ibv_wr_start(qp);
    qp->wr_flags = IBV_SEND_SIGNALED;
    ibv_wr_rdma_write(qp, 0, 0);
    ibv_wr_set_sge(qp, 0, 0, SIZE_BYTES);
    return ibv_wr_complete(qp);
}

static void send_in_batches(const struct job *job, int (*post)(struct ibv_qp *qp))
{
    struct ibv_wc completions[BATCH];
    for (long sent = 1; sent <= job->requests; sent++) {
        if (post(job->qp) != 0)
            errx(1, "a post failed");
        if (sent % BATCH == 0 || sent == job->requests)
            ibv_poll_cq(job->qp->send_cq, BATCH, completions);
    }
}

static void *poll_all(void *argument)
{
    const struct job *job = argument;
    struct ibv_wc completions[BATCH];
    for (long left = job->requests; left > 0;) {
        int count = ibv_poll_cq(job->qp->send_cq, BATCH, completions);
        left -= count;
        if (count == 0)
            sched_yield();
    }
    return NULL;
}

static void *post_all(void *argument)
{
    const struct job *job = argument;
    for (long sent = 0; sent < job->requests; sent++)
        while ((sent % 2 ? post_send : post_wr)(job->qp) != 0)
            sched_yield();
    return NULL;
}

/* The last request is posted alone, so that its completion is sure to cover all the others. */
static void send_with_threads(struct job *job)
{
    struct job half = {job->qp, job->requests / 2};
    pthread_t poller, poster;
    if (pthread_create(&poller, NULL, poll_all, job) != 0 || pthread_create(&poster, NULL, post_all, &half) != 0)
        errx(1, "cannot start a thread");
    post_all(&(struct job){job->qp, job->requests - half.requests - 1});
    pthread_join(poster, NULL);
    post_all(&(struct job){job->qp, 1});
    pthread_join(poller, NULL);
}

/* The first bytes say which records are in use, so that with these left alone the rest is sure to be read. */
static void scribble(void)
{
    enum { SPARED_BYTES = 32768 };
    FILE *maps = fopen("/proc/self/maps", "r");
    char line[512];
    uint64_t noise = 1;
    void *start, *end;
    while (maps && fgets(line, sizeof line, maps))
        if (strstr(line, "memfd:longhaul") && sscanf(line, "%p-%p", &start, &end) == 2)
            for (char *at = (char *)start + SPARED_BYTES; at < (char *)end; at++)
                *at = (char)((noise = noise * 6364136223846793005U + 1) >> 56);
    if (noise == 1)
        errx(1, "there is nothing to overwrite");
}

static double now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return 1e9 * (double)now.tv_sec + (double)now.tv_nsec;
}

int main(int argc, char **argv)
{
    if (argc != 4 && argc != 5)
        errx(2, "usage: null_traffic MODE QPS REQUESTS [connected]");
    const char *mode = argv[1];
    long qps = strtol(argv[2], NULL, 10);
    struct job job = {.requests = strtol(argv[3], NULL, 10)};
    static struct ibv_device device = {.name = "null0"};
    struct ibv_pd pd = {.context = ibv_open_device(&device)};
    double quickest_ns = DBL_MAX;
    for (long i = 0; i < qps; i++) {
        struct ibv_qp_init_attr_ex attr = {.send_cq = ibv_create_cq(pd.context, SEND_QUEUE, NULL, NULL, 0),
                                           .cap = {.max_send_wr = SEND_QUEUE},
                                           .qp_type = IBV_QPT_RC,
                                           .comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
                                           .pd = &pd};
        job.qp = ibv_create_qp_ex(pd.context, &attr);
        for (enum ibv_qp_state state = IBV_QPS_INIT; argc == 5 && state <= IBV_QPS_RTS; state++)
            ibv_modify_qp(job.qp, &(struct ibv_qp_attr){.qp_state = state, .path_mtu = IBV_MTU_1024},
                          IBV_QP_STATE | IBV_QP_PATH_MTU);
        double start_ns = now_ns();
        if (strcmp(mode, "threads") == 0)
            send_with_threads(&job);
        else
            send_in_batches(&job, strcmp(mode, "wr") == 0 ? post_wr : post_send);
        double taken_ns = now_ns() - start_ns;
        quickest_ns = taken_ns < quickest_ns ? taken_ns : quickest_ns;
        if (strcmp(mode, "scribble") == 0) {
            scribble();
            send_in_batches(&job, post_send);
        }
        ibv_destroy_qp(job.qp);
    }
    printf("%.2f\n", quickest_ns / (double)job.requests);
}
