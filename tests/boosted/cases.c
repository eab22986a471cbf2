#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "core/base/numbers.h"
#include "modes.h"
#include "rig.h"

/* A slot is more than two of Soft-RoCE's windows, so even one request of this size is striped. */
enum { SLOTS = 6, SLOT_BYTES = 320 << 10, BYTES = SLOTS * SLOT_BYTES, FILLING = 0x5a };

struct scene {
    struct end near, far;
    struct connection connection;
    uint8_t *local, *remote, *copy;
    struct ibv_mr *local_mr, *remote_mr;
};

static int try_transfer(const struct scene *scene, enum ibv_wr_opcode opcode, uint64_t id, size_t local, size_t remote,
                        uint32_t bytes)
{
    struct ibv_send_wr wr = {
        .wr_id = id,
        .sg_list = &(struct ibv_sge){(uintptr_t)scene->local + local, bytes, scene->local_mr->lkey},
        .num_sge = 1,
        .opcode = opcode,
        .send_flags = IBV_SEND_SIGNALED,
        .wr.rdma = {(uintptr_t)scene->remote + remote, scene->remote_mr->rkey},
    };
    return post(&scene->near, scene->connection.near, &wr);
}

static void transfer_slot(const struct scene *scene, enum ibv_wr_opcode opcode, size_t slot)
{
    CHECK(try_transfer(scene, opcode, slot, slot * SLOT_BYTES, slot * SLOT_BYTES, SLOT_BYTES) == 0);
}

static void expect(const struct scene *scene, uint64_t id, enum ibv_wc_status status)
{
    struct ibv_wc completion = await(&scene->near);
    if (completion.wr_id != id || completion.status != status || completion.qp_num != scene->connection.near->qp_num)
        errx(1, "request %u ended with '%s', where request %u should have with '%s'", (unsigned)completion.wr_id,
             ibv_wc_status_str(completion.status), (unsigned)id, ibv_wc_status_str(status));
}

/* Posts all the slots, and returns when the first has completed and the others are on their way. */
static void get_under_way(const struct scene *scene, enum ibv_wr_opcode opcode)
{
    for (size_t slot = 0; slot < SLOTS; slot++)
        transfer_slot(scene, opcode, slot);
    expect(scene, 0, IBV_WC_SUCCESS);
}

/* Some more may succeed. Then one has `status`, and the rest are flushed. */
static void expect_failure_among_rest(const struct scene *scene, enum ibv_wc_status status)
{
    bool failed = false;
    for (size_t slot = 1; slot < SLOTS; slot++) {
        struct ibv_wc completion = await(&scene->near);
        CHECK(completion.wr_id == slot);
        if (completion.status == IBV_WC_SUCCESS && !failed) {
            CHECK(memcmp(scene->local + slot * SLOT_BYTES, scene->remote + slot * SLOT_BYTES, SLOT_BYTES) == 0);
            continue;
        }
        if (completion.status != (failed ? IBV_WC_WR_FLUSH_ERR : status))
            errx(1, "request %zu ended with '%s'", slot, ibv_wc_status_str(completion.status));
        failed = true;
    }
    CHECK(failed && state_of(scene->connection.near) == IBV_QPS_ERR);
}

static void expect_no_change(const struct scene *scene, const uint8_t *memory)
{
    memcpy(scene->copy, memory, BYTES);
    sleep_s(0.5);
    CHECK(memcmp(scene->copy, memory, BYTES) == 0);
    CHECK(memcmp(scene->local, scene->remote, BYTES) != 0); /* or there was nothing left to happen */
}

static void move_to(struct ibv_qp *qp, enum ibv_qp_state state)
{
    CHECK(ibv_modify_qp(qp, &(struct ibv_qp_attr){.qp_state = state}, IBV_QP_STATE) == 0);
}

/* The third request begins outside the remote region, and ends inside it. */
static void fail_in_body(struct scene *scene, enum ibv_wr_opcode opcode)
{
    for (size_t slot = 0; slot < 5; slot++)
        CHECK(try_transfer(scene, opcode, slot, slot * SLOT_BYTES, slot == 2 ? (size_t)-4096 : (slot + 1) * SLOT_BYTES,
                           SLOT_BYTES) == 0);
    for (size_t slot = 0; slot < 5; slot++)
        expect(scene, slot, slot < 2 ? IBV_WC_SUCCESS : slot == 2 ? IBV_WC_REM_ACCESS_ERR : IBV_WC_WR_FLUSH_ERR);
    CHECK(memcmp(scene->local, scene->remote + SLOT_BYTES, 2 * SLOT_BYTES) == 0);
    CHECK(state_of(scene->connection.near) == IBV_QPS_ERR && state_of(scene->connection.far) == IBV_QPS_ERR);
    for (struct ibv_async_event event; ibv_get_async_event(scene->far.context, &event) == 0;
         ibv_ack_async_event(&event))
        CHECK(event.element.qp == scene->connection.far);
    transfer_slot(scene, opcode, 5);
    expect(scene, 5, IBV_WC_WR_FLUSH_ERR);
}

static void write_is_refused(struct scene *scene)
{
    fail_in_body(scene, IBV_WR_RDMA_WRITE);
}

static void read_is_refused(struct scene *scene)
{
    fail_in_body(scene, IBV_WR_RDMA_READ);
}

static void local_buffer_is_wrong(struct scene *scene)
{
    transfer_slot(scene, IBV_WR_RDMA_WRITE, 0);
    expect(scene, 0, IBV_WC_SUCCESS);
    CHECK(try_transfer(scene, IBV_WR_RDMA_WRITE, 1, (size_t)-4096, 0, SLOT_BYTES) == 0);
    transfer_slot(scene, IBV_WR_RDMA_WRITE, 2);
    expect(scene, 1, IBV_WC_LOC_PROT_ERR);
    expect(scene, 2, IBV_WC_WR_FLUSH_ERR);
}

static void peer_goes_to_error(struct scene *scene)
{
    get_under_way(scene, IBV_WR_RDMA_WRITE);
    move_to(scene->connection.far, IBV_QPS_ERR);
    expect_no_change(scene, scene->remote);
    expect_failure_among_rest(scene, IBV_WC_RETRY_EXC_ERR);
}

static void peer_is_reset(struct scene *scene)
{
    get_under_way(scene, IBV_WR_RDMA_WRITE);
    move_to(scene->connection.far, IBV_QPS_RESET);
    expect_no_change(scene, scene->remote);
    expect_failure_among_rest(scene, IBV_WC_RETRY_EXC_ERR);
}

static void peer_is_destroyed(struct scene *scene)
{
    get_under_way(scene, IBV_WR_RDMA_READ);
    CHECK(ibv_destroy_qp(scene->connection.far) == 0);
    scene->connection.far = NULL;
    expect_failure_among_rest(scene, IBV_WC_RETRY_EXC_ERR);
}

static void peer_takes_rights_away(struct scene *scene)
{
    get_under_way(scene, IBV_WR_RDMA_WRITE);
    struct ibv_qp_attr attr = {.qp_access_flags = IBV_ACCESS_REMOTE_READ};
    CHECK(ibv_modify_qp(scene->connection.far, &attr, IBV_QP_ACCESS_FLAGS) == 0);
    expect_no_change(scene, scene->remote);
    expect_failure_among_rest(scene, IBV_WC_REM_INV_REQ_ERR);
}

static void own_qp_goes_to_error(struct scene *scene)
{
    get_under_way(scene, IBV_WR_RDMA_READ);
    move_to(scene->connection.near, IBV_QPS_ERR);
    expect_no_change(scene, scene->local);
    expect_failure_among_rest(scene, IBV_WC_WR_FLUSH_ERR);
}

static void own_qp_is_destroyed(struct scene *scene)
{
    get_under_way(scene, IBV_WR_RDMA_READ);
    CHECK(ibv_destroy_qp(scene->connection.near) == 0);
    scene->connection.near = NULL;
    expect_no_change(scene, scene->local);
}

/* After the first, each large WRITE covers a small one before it, and nothing is polled until the last byte has
 * arrived. */
static void program_only_watches_memory(struct scene *scene)
{
    for (size_t slot = 0; slot < SLOTS; slot++) {
        CHECK(slot == 0 || try_transfer(scene, IBV_WR_RDMA_WRITE, slot, 0, slot * SLOT_BYTES + 100, 8) == 0);
        transfer_slot(scene, IBV_WR_RDMA_WRITE, slot);
    }
    for (double deadline_s = now_s() + 30; ((volatile uint8_t *)scene->remote)[BYTES - 1] == FILLING; sleep_s(0.002))
        CHECK(now_s() < deadline_s);
    CHECK(memcmp(scene->local, scene->remote, BYTES) == 0);
}

static void send_queue_is_filled(struct scene *scene)
{
    transfer_slot(scene, IBV_WR_RDMA_WRITE, 0);
    for (uint64_t id = 1; id < DEPTH; id++)
        CHECK(try_transfer(scene, IBV_WR_RDMA_WRITE, id, 0, 0, 8) == 0);
    CHECK(try_transfer(scene, IBV_WR_RDMA_WRITE, DEPTH, 0, 0, 8) == ENOMEM);
    for (uint64_t id = 0; id < DEPTH; id++)
        expect(scene, id, IBV_WC_SUCCESS);
}

static void window_is_bound_behind_a_write(struct scene *scene)
{
    struct ibv_mw *window = ibv_alloc_mw(scene->near.pd, IBV_MW_TYPE_1);
    struct ibv_mw_bind bind = {1, IBV_SEND_SIGNALED, {scene->local_mr, (uintptr_t)scene->local, BYTES, ALL_ACCESS}};
    transfer_slot(scene, IBV_WR_RDMA_WRITE, 0);
    CHECK(window && ibv_bind_mw(scene->connection.near, window, &bind) == 0);
    transfer_slot(scene, IBV_WR_RDMA_WRITE, 2);
    for (uint64_t id = 0; id < 3; id++)
        expect(scene, id, IBV_WC_SUCCESS);
    CHECK(ibv_dealloc_mw(window) == 0);
}

static void each_write_has_a_new_region(struct scene *scene)
{
    for (size_t slot = 0; slot < SLOTS; slot++) {
        CHECK(ibv_dereg_mr(scene->remote_mr) == 0);
        scene->remote_mr = end_register(&scene->far, scene->remote, BYTES, (uintptr_t)scene->remote);
        transfer_slot(scene, IBV_WR_RDMA_WRITE, slot);
        expect(scene, slot, IBV_WC_SUCCESS);
    }
    CHECK(memcmp(scene->local, scene->remote, BYTES) == 0);
}

/* It never finds the CQ empty, and has no entry to spare. Each READ is more than two windows. */
static void each_event_gets_one_poll(struct scene *scene)
{
    for (uint64_t id = 0; id < 4; id++) {
        CHECK(try_transfer(scene, IBV_WR_RDMA_READ, id, 0, 0, SLOT_BYTES) == 0);
        await_event(&scene->near);
        struct ibv_wc completion;
        CHECK(try_poll(&scene->near, &completion) && completion.wr_id == id && completion.status == IBV_WC_SUCCESS);
    }
    CHECK(memcmp(scene->local, scene->remote, SLOT_BYTES) == 0);
}

/* The far end of another connection, in a process that waits for its death. */
static void be_peer(const struct scene *scene, uint32_t near_qp, int fd)
{
    struct end far;
    end_open(&far, "rxb", (struct style){0});
    struct ibv_qp *qp = make_qp(&far);
    connect_qp(&far, qp, gid_of(&scene->near), near_qp, IBV_MTU_1024, (struct timers){18, 1, 7, 1});
    uint32_t numbers[] = {qp->qp_num, end_register(&far, scene->remote, BYTES, (uintptr_t)scene->remote)->rkey};
    CHECK(write(fd, numbers, sizeof numbers) == sizeof numbers);
    _exit(read(fd, numbers, 1) < 0);
}

static void peer_is_killed(struct scene *scene)
{
    struct ibv_mr remote_mr = {0};
    struct scene other = *scene;
    other.connection.near = make_qp(&scene->near);
    other.remote_mr = &remote_mr;
    int fds[2];
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, fds) == 0);
    pid_t peer = fork();
    CHECK(peer >= 0 && close(fds[peer != 0]) == 0);
    if (peer == 0)
        be_peer(scene, other.connection.near->qp_num, fds[1]);
    uint32_t numbers[2];
    CHECK(read(fds[0], numbers, sizeof numbers) == sizeof numbers);
    connect_qp(&scene->near, other.connection.near, gid_of(&scene->far), numbers[0], IBV_MTU_1024,
               (struct timers){18, 1, 7, 1});
    remote_mr.rkey = numbers[1];
    memcpy(scene->remote, scene->local, BYTES); /* we cannot see the peer's memory */
    get_under_way(&other, IBV_WR_RDMA_WRITE);
    CHECK(kill(peer, SIGKILL) == 0 && waitpid(peer, NULL, 0) == peer);
    expect_failure_among_rest(&other, IBV_WC_RETRY_EXC_ERR);
    CHECK(ibv_destroy_qp(other.connection.near) == 0 && close(fds[0]) == 0);
}

static void print_idle_time(struct scene *scene)
{
    transfer_slot(scene, IBV_WR_RDMA_WRITE, 0);
    expect(scene, 0, IBV_WC_SUCCESS);
    sleep_s(1);
    clock_t before = clock();
    sleep_s(10);
    printf("%.6f\n", (double)(clock() - before) / CLOCKS_PER_SEC);
}

static void print_timers(struct scene *scene)
{
    sleep_s(1);
    struct ibv_qp_attr attr;
    CHECK(ibv_query_qp(scene->connection.far, &attr, IBV_QP_TIMEOUT | IBV_QP_MIN_RNR_TIMER,
                       &(struct ibv_qp_init_attr){0}) == 0);
    printf("%u %u\n", attr.timeout, attr.min_rnr_timer);
}

static const struct {
    const char *name;
    void (*run)(struct scene *scene);
    struct timers timers;
    struct style style; /* of the near end, which always has a channel */
} cases[] = {
    {"write-refused", write_is_refused, {18, 7, 7, 1}},
    {"read-refused", read_is_refused, {18, 7, 7, 1}},
    {"local-error", local_buffer_is_wrong, {18, 7, 7, 1}},
    {"peer-error", peer_goes_to_error, {18, 1, 7, 1}},
    {"peer-reset", peer_is_reset, {18, 1, 7, 1}},
    {"peer-destroyed", peer_is_destroyed, {18, 1, 7, 1}},
    {"peer-killed", peer_is_killed, {18, 1, 7, 1}},
    {"rights", peer_takes_rights_away, {18, 7, 7, 1}},
    {"own-error", own_qp_goes_to_error, {18, 7, 7, 1}},
    {"own-destroyed", own_qp_is_destroyed, {18, 7, 7, 1}},
    {"no-polling", program_only_watches_memory, {18, 7, 7, 1}},
    {"full-queue", send_queue_is_filled, {18, 7, 7, 1}},
    {"bind", window_is_bound_behind_a_write, {18, 7, 7, 1}},
    {"new-regions", each_write_has_a_new_region, {18, 7, 7, 1}},
    {"one-poll", each_event_gets_one_poll, {18, 7, 7, 1}, {.one_cq_entry = true}},
    {"one-poll-extended", each_event_gets_one_poll, {18, 7, 7, 1}, {.extended_cq = true, .one_cq_entry = true}},
    {"idle", print_idle_time, {18, 7, 7, 1}},
    {"timers-for-ever", print_timers, {14, 7, 7, 0}},
    {"timers-counted", print_timers, {20, 7, 3, 0}},
};

void run_case(const char *name)
{
    size_t index = 0;
    while (index < LH_COUNT_OF(cases) && strcmp(cases[index].name, name) != 0)
        index++;
    CHECK(index < LH_COUNT_OF(cases));
    struct scene scene = {.local = malloc(BYTES), .remote = malloc(BYTES), .copy = malloc(BYTES)};
    CHECK(scene.local && scene.remote && scene.copy);
    for (size_t i = 0; i < BYTES; i++)
        scene.local[i] = (uint8_t)(i % 251 == FILLING ? 0 : i % 251);
    memset(scene.remote, FILLING, BYTES);
    struct style style = cases[index].style;
    style.channel = true;
    end_open(&scene.near, "rxa", style);
    end_open(&scene.far, "rxb", (struct style){0});
    scene.local_mr = end_register(&scene.near, scene.local, BYTES, (uintptr_t)scene.local);
    scene.remote_mr = end_register(&scene.far, scene.remote, BYTES, (uintptr_t)scene.remote);
    scene.connection = connect_ends(&scene.near, &scene.far, IBV_MTU_1024, cases[index].timers);
    cases[index].run(&scene);
    disconnect(&scene.connection);
    CHECK(ibv_dereg_mr(scene.local_mr) == 0 && ibv_dereg_mr(scene.remote_mr) == 0);
    end_close(&scene.near);
    end_close(&scene.far);
    free(scene.local);
    free(scene.remote);
    free(scene.copy);
}
