#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../stripe/program.h"
#include "core/base/numbers.h"
#include "modes.h"
#include "rig.h"

enum { FLOWS = 2, PROGRAMS = 3, PAGE_BYTES = 4096 };

/* Memory with a region for each of the program's keys. */
struct regions {
    uint8_t *bytes;
    struct ibv_mr *mrs[KEY_WINDOW];
    uint32_t window_key;
};

struct flow {
    const struct end *near, *far;
    struct connection connection;
    struct program program;
    struct regions source, local, remote, scratch;
    struct ibv_mw *window;
    bool fences;
    _Atomic uint32_t posted, completed, received; /* one past the last request that was */
};

static void open_regions(struct regions *regions, const struct end *end)
{
    CHECK((regions->bytes = aligned_alloc(PAGE_BYTES, 2 * MEMORY_BYTES)));
    memcpy(regions->bytes, source(), 2 * MEMORY_BYTES);
    for (uint32_t key = KEY_VIRTUAL; key < KEY_WINDOW; key++)
        regions->mrs[key] =
            end_register(end, regions->bytes, MEMORY_BYTES, key == KEY_ZERO_BASED ? 0 : (uintptr_t)regions->bytes);
}

static void close_regions(struct regions *regions)
{
    for (uint32_t key = KEY_VIRTUAL; key < KEY_WINDOW; key++)
        CHECK(ibv_dereg_mr(regions->mrs[key]) == 0);
    free(regions->bytes);
}

static uint64_t address_in(const struct regions *regions, uint64_t address, uint32_t key)
{
    return offset_in_memory(address, key) + (key == KEY_ZERO_BASED ? 0 : (uintptr_t)regions->bytes);
}

/* A window of type 2 belongs to the QP that bound it. */
static void bind_window(struct flow *flow)
{
    struct regions *remote = &flow->remote;
    CHECK((flow->window = ibv_alloc_mw(flow->far->pd, IBV_MW_TYPE_2)));
    remote->window_key = ibv_inc_rkey(flow->window->rkey);
    struct ibv_mw_bind_info all = {remote->mrs[KEY_VIRTUAL], (uintptr_t)remote->bytes, MEMORY_BYTES, ALL_ACCESS};
    struct ibv_send_wr wr = {.opcode = IBV_WR_BIND_MW,
                             .send_flags = IBV_SEND_SIGNALED,
                             .bind_mw = {flow->window, remote->window_key, all}},
                       *refused;
    CHECK(ibv_post_send(flow->connection.far, &wr, &refused) == 0);
    CHECK(await(flow->far).status == IBV_WC_SUCCESS);
}

static bool takes_receive(const struct lh_stripe_request *request)
{
    return request->kind == LH_REQUEST_SEND || request->with_immediate;
}

static void post_step(struct flow *flow, uint32_t n, bool after_read)
{
    static const enum ibv_wr_opcode opcodes[] = {IBV_WR_RDMA_WRITE, IBV_WR_RDMA_READ, IBV_WR_SEND,
                                                 IBV_WR_ATOMIC_FETCH_AND_ADD};
    const struct step *step = &flow->program.steps[n];
    const struct lh_stripe_request *request = &step->request;
    const struct regions *local = request->kind == LH_REQUEST_READ ? &flow->local : &flow->source;
    struct ibv_sge sges[MAX_SGES];
    int count = 0;
    for (const struct lh_sge *sge = step->sges; sge < step->sges + step->sge_count; sge++)
        if (sge->bytes > 0) /* Soft-RoCE stumbles over an empty element */
            sges[count++] =
                (struct ibv_sge){address_in(local, sge->address, sge->key), sge->bytes, local->mrs[sge->key]->lkey};
    /* A READ that is sent again would see a later WRITE, on any QP, unless that is fenced. */
    bool fenced = request->fenced || (after_read && request->kind != LH_REQUEST_READ);
    for (; fenced && !flow->fences; sleep_s(0.002))
        fenced = flow->completed < n;
    uint32_t rkey = request->rkey == KEY_WINDOW ? flow->remote.window_key : flow->remote.mrs[request->rkey]->rkey;
    uint64_t remote_address = address_in(&flow->remote, request->remote_address, request->rkey);
    struct ibv_send_wr wr = {
        .wr_id = n,
        .sg_list = sges,
        .num_sge = count,
        .opcode = request->with_immediate ? IBV_WR_RDMA_WRITE_WITH_IMM : opcodes[request->kind],
        .send_flags = (request->signalled ? IBV_SEND_SIGNALED : 0U) | (fenced ? IBV_SEND_FENCE : 0U),
        .imm_data = request->with_immediate ? n : 0,
        .wr.rdma = {remote_address, rkey},
    };
    uint8_t data[RIG_INLINE_BYTES];
    if (request->kind == LH_REQUEST_BARRIER) {
        sges[0] = (struct ibv_sge){(uintptr_t)flow->scratch.bytes, 8, flow->scratch.mrs[KEY_VIRTUAL]->lkey};
        wr.num_sge = 1;
        wr.wr.atomic.compare_add = ATOMIC_ADDEND;
        wr.wr.atomic.rkey = rkey;
    } else if (request->kind != LH_REQUEST_READ && step->sge_count == 1 && count == 1 &&
               request->bytes <= sizeof data) {
        memcpy(data, source() + offset_in_memory(step->sges->address, step->sges->key), request->bytes);
        sges[0].addr = (uintptr_t)data;
        wr.send_flags |= IBV_SEND_INLINE;
    }
    CHECK(post(flow->near, flow->connection.near, &wr) == 0);
    explicit_bzero(data, sizeof data);
}

static void *post_program(void *argument)
{
    struct flow *flow = argument;
    for (uint32_t n = 0; n < REQUESTS; n++) {
        flow->posted = n + 1;
        post_step(flow, n, n > 0 && flow->program.steps[n - 1].request.kind == LH_REQUEST_READ);
    }
    return NULL;
}

/* All up to request `n` has taken effect. The destinations of later requests are not defined yet. */
static void check_memory(const struct flow *flow, uint32_t n, bool local_too)
{
    static struct memory actual, expected;
    memcpy(actual.remote, flow->remote.bytes, MEMORY_BYTES);
    memcpy(actual.local, flow->local.bytes, MEMORY_BYTES);
    program_expect(&flow->program, n, flow->posted, &actual, &expected);
    if (memcmp(actual.remote, expected.remote, MEMORY_BYTES) != 0 ||
        (local_too && memcmp(actual.local, expected.local, MEMORY_BYTES) != 0))
        errx(1, "memory is wrong after request %u", n);
}

static struct flow *flow_of(struct flow *flows, const struct ibv_wc *completion, bool far)
{
    if (completion->status != IBV_WC_SUCCESS)
        errx(1, "request %u failed: %s", (unsigned)completion->wr_id, ibv_wc_status_str(completion->status));
    for (struct flow *flow = flows; flow < flows + FLOWS; flow++)
        if ((far ? flow->connection.far : flow->connection.near)->qp_num == completion->qp_num)
            return flow;
    errx(1, "a completion names QP %u", completion->qp_num);
}

static void check_completion(struct flow *flows, const struct ibv_wc *completion)
{
    static const enum ibv_wc_opcode opcodes[] = {IBV_WC_RDMA_WRITE, IBV_WC_RDMA_READ, IBV_WC_SEND, IBV_WC_FETCH_ADD};
    struct flow *flow = flow_of(flows, completion, false);
    uint32_t n = flow->completed;
    while (n < REQUESTS && !flow->program.steps[n].request.signalled)
        n++;
    CHECK(n < REQUESTS && completion->wr_id == n);
    CHECK(completion->opcode == opcodes[flow->program.steps[n].request.kind]);
    CHECK(completion->byte_len == flow->program.steps[n].request.bytes);
    check_memory(flow, n, true);
    flow->completed = n + 1;
}

static void check_receive(struct flow *flows, const struct ibv_wc *completion)
{
    struct flow *flow = flow_of(flows, completion, true);
    uint32_t n = flow->received;
    while (n < REQUESTS && !takes_receive(&flow->program.steps[n].request))
        n++;
    CHECK(n < REQUESTS);
    const struct lh_stripe_request *request = &flow->program.steps[n].request;
    CHECK(completion->opcode == (request->with_immediate ? IBV_WC_RECV_RDMA_WITH_IMM : IBV_WC_RECV));
    CHECK(!request->with_immediate || completion->imm_data == n);
    CHECK(completion->byte_len == request->bytes);
    check_memory(flow, n, false);
    flow->received = n + 1;
}

/* Gives how many receives it posted. */
static uint32_t start_program(struct flow *flow, struct lh_random *random)
{
    program_make(&flow->program, random);
    for (struct step *step = flow->program.steps; !flow->fences && step + 1 < flow->program.steps + REQUESTS; step++)
        step->request.signalled |= step[1].request.fenced ||
                                   (step->request.kind == LH_REQUEST_READ && step[1].request.kind != LH_REQUEST_READ);
    memcpy(flow->remote.bytes, flow->program.before[0].remote, MEMORY_BYTES);
    memcpy(flow->local.bytes, flow->program.before[0].local, MEMORY_BYTES);
    flow->posted = flow->completed = flow->received = 0;
    struct ibv_sge buffer = {(uintptr_t)flow->remote.bytes + WRITABLE_BYTES, MEMORY_BYTES - WRITABLE_BYTES,
                             flow->remote.mrs[KEY_VIRTUAL]->lkey};
    uint32_t receives = 0;
    for (uint32_t n = 0; n < REQUESTS; n++) {
        if (takes_receive(&flow->program.steps[n].request)) {
            post_receive(flow->far, flow->connection.far, 0, &buffer);
            receives++;
        }
    }
    return receives;
}

/* The receives of an SRQ have one flow's buffer, so with one the flows take turns. */
static void run_programs(struct flow *flows, size_t first, size_t end, struct lh_random *random)
{
    pthread_t posters[FLOWS];
    uint32_t receives = 0;
    for (size_t i = first; i < end; i++)
        receives += start_program(&flows[i], random);
    for (size_t i = first; i < end; i++)
        CHECK(pthread_create(&posters[i], NULL, post_program, &flows[i]) == 0);
    struct ibv_wc completion;
    for (size_t i = first; i < end; i++) {
        while (flows[i].completed < REQUESTS) {
            for (; try_poll(flows->far, &completion); receives--)
                check_receive(flows, &completion);
            completion = await(flows->near);
            check_completion(flows, &completion);
        }
        pthread_join(posters[i], NULL);
    }
    for (; receives > 0; receives--) {
        completion = await(flows->far);
        check_receive(flows, &completion);
    }
    CHECK(!try_poll(flows->near, &completion) && !try_poll(flows->far, &completion));
}

void run_random_programs(uint64_t seed, bool fences)
{
    struct lh_random random = {lh_mix64(seed)};
    struct style style = {.wr = seed & 1, .extended_cq = seed & 2, .channel = seed & 4, .srq = seed % 3 == 0};
    struct end near, far;
    end_open(&near, "rxa", style);
    end_open(&far, "rxb", style);
    struct flow *flows = calloc(FLOWS, sizeof *flows);
    CHECK(flows);
    for (struct flow *flow = flows; flow < flows + FLOWS; flow++) {
        flow->near = &near;
        flow->far = &far;
        flow->fences = fences;
        /* At this MTU, a window is smaller than the programs' larger requests. */
        flow->connection = connect_ends(&near, &far, IBV_MTU_256, (struct timers){16, 7, 7, 1});
        open_regions(&flow->source, &near);
        open_regions(&flow->local, &near);
        open_regions(&flow->scratch, &near);
        open_regions(&flow->remote, &far);
        bind_window(flow);
    }
    for (size_t round = 0; round < PROGRAMS; round++)
        for (size_t first = 0; first < FLOWS; first += style.srq ? 1 : FLOWS)
            run_programs(flows, first, style.srq ? first + 1 : FLOWS, &random);
    for (struct flow *flow = flows; flow < flows + FLOWS; flow++) {
        CHECK(ibv_dealloc_mw(flow->window) == 0);
        disconnect(&flow->connection);
        close_regions(&flow->source);
        close_regions(&flow->local);
        close_regions(&flow->scratch);
        close_regions(&flow->remote);
    }
    free(flows);
    end_close(&near);
    end_close(&far);
    printf("seed %llu holds\n", (unsigned long long)seed);
    fflush(stdout);
}
