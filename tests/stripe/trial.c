#include "trial.h"

#include <string.h>

#include "core/base/numbers.h"
#include "core/wire/status.h"
#include "preload/stripe/stripe.h"
#include "program.h"

enum { LANES = 6, QUEUE_SLOTS = 1024, STATUS_REMOTE_ACCESS = 10, NONE = REQUESTS, STEPS_MAX = 200000 };

struct work {
    enum { REST_OF_REQUEST, STAND_IN, FRAGMENT, LENGTH } type;
    uint32_t request;
    uint32_t skip_bytes;
    bool signalled;
    struct lh_fragment fragment;
    uint32_t immediate, bytes;
    uint32_t status;
};

/* Work is carried out in order, and acknowledged in order some time later. */
struct queue {
    struct work work[QUEUE_SLOTS];
    uint32_t posted, carried_out, acknowledged;
    uint32_t speed; /* the chance, in percent, that it takes its turn */
    bool in_error;
};

struct completion {
    uint32_t request, status, bytes;
};

struct trial {
    struct lh_random random;
    struct program program;
    struct memory memory;
    struct lh_stripe stripe;
    struct trial_result result;
    int64_t now_ns;

    struct queue qp, lanes[LANES];
    bool frees_without_poll; /* as Soft-RoCE does */
    bool key_known[KEY_WINDOW + 1];
    uint32_t lengths[REQUESTS], immediates; /* at the receiver */
    struct completion cq[2 * REQUESTS];
    uint32_t cq_count, cq_polled;

    uint32_t posted, given_back; /* by the program, and to it */
    bool sleeps;                 /* it polls only when it can neither post nor see anything more happen */
    uint32_t failure_odds;
    uint32_t failures[REQUESTS]; /* a bit for each status with which a request failed */
    bool broken;                 /* something failed, so memory is defined only where a completion says so */
    bool stopped_by_program, saw_failure;
};

static void check(struct trial *trial, bool kept, const char *promise)
{
    if (!kept && !trial->result.violation)
        trial->result.violation = promise;
}

static void push(struct queue *queue, struct work work)
{
    queue->work[queue->posted++ % QUEUE_SLOTS] = work;
}

static uint32_t number_of(const struct lh_stripe_request *request)
{
    return (uint32_t)request->id - 1000;
}

/* ---- What may be seen ---- */

static bool is_cut_freely(const struct lh_stripe_request *request)
{
    return request->bytes > LH_SMALL_BYTES && !request->fenced;
}

/* Request `n` is about to take effect from byte `from` on. Only the bodies of later WRITEs may have come early. */
static void check_remote(struct trial *trial, uint32_t n, uint32_t from)
{
    static struct memory expected;
    const struct step *steps = trial->program.steps;
    memcpy(expected.remote, trial->program.before[n].remote, MEMORY_BYTES);
    if (steps[n].request.kind == LH_REQUEST_WRITE)
        step_apply(&steps[n], 0, from, &expected);
    for (uint32_t later = n; later < trial->posted; later++) {
        const struct lh_stripe_request *request = &steps[later].request;
        if (request->kind == LH_REQUEST_BARRIER || request->fenced)
            break;
        if (later > n && request->kind == LH_REQUEST_WRITE && is_cut_freely(request))
            excuse(expected.remote, trial->memory.remote, request->remote_address, request->rkey,
                   request->bytes - LH_TAIL_BYTES);
    }
    check(trial, memcmp(expected.remote, trial->memory.remote, MEMORY_BYTES) == 0,
          "a request takes effect after all before it, and nothing passes a barrier");
}

static void check_completed(struct trial *trial, uint32_t n)
{
    static struct memory expected;
    program_expect(&trial->program, n, trial->posted, &trial->memory, &expected);
    check(trial, memcmp(&expected, &trial->memory, sizeof expected) == 0, "a completion implies all earlier requests");
}

/* ---- The device ---- */

static bool post(void *context, uint64_t number, uint32_t skip_bytes)
{
    struct trial *trial = context;
    uint32_t on_qp = 0;
    for (uint32_t i = trial->frees_without_poll ? trial->qp.acknowledged : 0; i < trial->qp.posted; i++)
        on_qp += trial->qp.work[i].request >= trial->given_back;
    if (on_qp >= trial->program.depth)
        return false;
    bool signalled = number < trial->stripe.posted && lh_stripe_entry(&trial->stripe, number)->request.signalled;
    push(&trial->qp,
         (struct work){
             .type = REST_OF_REQUEST, .request = (uint32_t)number, .skip_bytes = skip_bytes, .signalled = signalled});
    return true;
}

static void put_in_error(struct trial *trial, struct queue *queue)
{
    trial->broken = queue->in_error = true;
    for (uint32_t i = queue->acknowledged; i < queue->carried_out; i++)
        queue->work[i % QUEUE_SLOTS].status = LH_STATUS_FLUSHED;
}

static void post_failure(void *context, const struct lh_stripe_request *request, bool at_once)
{
    struct trial *trial = context;
    if (at_once)
        put_in_error(trial, &trial->qp);
    push(&trial->qp, (struct work){.type = STAND_IN, .request = number_of(request)});
}

/* It goes ahead of the completions of later requests only because those have not been posted. */
static void complete(void *context, const struct lh_stripe_request *request)
{
    struct trial *trial = context;
    trial->cq[trial->cq_count++] = (struct completion){.request = number_of(request), .bytes = request->bytes};
}

static bool post_on_lane(struct trial *trial, struct work work)
{
    struct queue *lane = &trial->lanes[work.fragment.lane];
    check(trial, work.fragment.lane < trial->stripe.lanes && lane->posted - lane->acknowledged < LH_LANE_DEPTH,
          "a fragment goes on a lane that has room");
    work.request = (uint32_t)trial->stripe.cutting;
    push(lane, work);
    return true;
}

static bool post_fragment(void *context, const struct lh_fragment *fragment)
{
    return post_on_lane(context, (struct work){.type = FRAGMENT, .fragment = *fragment});
}

static bool post_length(void *context, uint64_t number, uint32_t lane, uint32_t immediate, uint32_t bytes)
{
    struct lh_fragment fragment = {.number = number, .lane = lane};
    return post_on_lane(context,
                        (struct work){.type = LENGTH, .fragment = fragment, .immediate = immediate, .bytes = bytes});
}

static void stop_lanes(void *context)
{
    struct trial *trial = context;
    for (size_t i = 0; i < LANES; i++)
        trial->lanes[i].carried_out = trial->lanes[i].acknowledged = trial->lanes[i].posted;
}

static enum lh_key_kind remote_key(void *context, uint32_t rkey)
{
    const struct trial *trial = context;
    return trial->key_known[rkey] ? kind_of_key(rkey) : LH_KEY_PENDING;
}

static enum lh_key_kind local_key(void *context, uint32_t lkey)
{
    (void)context;
    return kind_of_key(lkey);
}

static const struct lh_stripe_ops ops = {post,        post_failure, complete,   post_fragment,
                                         post_length, stop_lanes,   remote_key, local_key};

static void carry_out_rest(struct trial *trial, const struct work *work)
{
    const struct step *step = &trial->program.steps[work->request];
    if (!trial->broken)
        check_remote(trial, work->request, work->skip_bytes);
    step_apply(step, work->skip_bytes, step->request.bytes, &trial->memory);
    if (step->request.with_immediate) {
        uint32_t told_bytes = trial->lengths[trial->immediates++];
        check(trial, (told_bytes ? told_bytes : step->request.bytes - work->skip_bytes) == step->request.bytes,
              "the receiver of an immediate sees the whole length");
    }
}

static void carry_out_fragment(struct trial *trial, const struct work *work)
{
    const struct lh_fragment *fragment = &work->fragment;
    const struct lh_stripe_request *request = &trial->program.steps[work->request].request;
    uint32_t offset = (uint32_t)(fragment->remote_address - request->remote_address);
    bool is_polled =
        request->bytes <= LH_SMALL_BYTES || offset + fragment->local.bytes > request->bytes - LH_TAIL_BYTES;
    if (fragment->kind == LH_REQUEST_WRITE && is_polled && !trial->broken)
        check_remote(trial, work->request, offset);
    struct step piece = {
        .request = {.kind = (uint8_t)fragment->kind,
                    .remote_address = fragment->remote_address,
                    .rkey = fragment->rkey},
        .sges = {fragment->local},
        .sge_count = 1,
    };
    step_apply(&piece, 0, fragment->local.bytes, &trial->memory);
}

static uint32_t status_of(struct trial *trial, const struct queue *queue, const struct work *work)
{
    static const uint32_t statuses[] = {4, STATUS_REMOTE_ACCESS, LH_STATUS_RETRY_EXCEEDED};
    if (queue->in_error)
        return LH_STATUS_FLUSHED;
    if (work->type == STAND_IN || (work->type == FRAGMENT && work->fragment.rkey == KEY_WINDOW))
        return STATUS_REMOTE_ACCESS;
    if (trial->failure_odds == 0 || below(&trial->random, trial->failure_odds) != 0)
        return 0;
    uint32_t status = statuses[below(&trial->random, LH_COUNT_OF(statuses))];
    trial->failures[work->request] |= UINT32_C(1) << status;
    return status;
}

static void carry_out(struct trial *trial, struct queue *queue)
{
    struct work *work = &queue->work[queue->carried_out++ % QUEUE_SLOTS];
    work->status = status_of(trial, queue, work);
    if (work->status != 0) {
        trial->broken = queue->in_error = true;
        return;
    }
    check(trial, work->request >= trial->given_back, "nothing is touched once it was given back");
    if (work->type == REST_OF_REQUEST)
        carry_out_rest(trial, work);
    else if (work->type == FRAGMENT)
        carry_out_fragment(trial, work);
    else
        trial->lengths[work->immediate] = work->bytes;
}

static void acknowledge(struct trial *trial, struct queue *queue)
{
    const struct work *work = &queue->work[queue->acknowledged++ % QUEUE_SLOTS];
    const struct lh_stripe_request *request = &trial->program.steps[work->request].request;
    if (queue != &trial->qp)
        lh_stripe_fragment_done(&trial->stripe, work->fragment.number, work->status, trial->now_ns);
    else if (request->signalled || work->signalled || work->status != 0)
        trial->cq[trial->cq_count++] =
            (struct completion){work->request, work->status, request->bytes - work->skip_bytes};
}

/* Whether the queue has work left, even if it does not take this turn. */
static bool run_queue(struct trial *trial, struct queue *queue)
{
    if (queue->acknowledged == queue->posted)
        return false;
    if (below(&trial->random, 100) >= queue->speed)
        return true;
    if (queue->carried_out < queue->posted && (queue->acknowledged == queue->carried_out || below(&trial->random, 2)))
        carry_out(trial, queue);
    else
        acknowledge(trial, queue);
    return true;
}

/* ---- The program ---- */

static bool try_to_post(struct trial *trial)
{
    if (trial->posted == REQUESTS)
        return false;
    struct step step = trial->program.steps[trial->posted];
    bool hold = lh_stripe_must_hold(&trial->stripe, &step.request);
    bool taken = hold ? lh_stripe_room(&trial->stripe) > 0 : post(trial, trial->posted, 0);
    bool has_room = trial->posted - trial->given_back < trial->program.depth;
    check(trial, taken == has_room || (taken && (trial->frees_without_poll || trial->broken)),
          "the send queue holds as many requests as it was made for");
    if (!taken)
        return false;
    trial->posted++;
    if (hold)
        lh_stripe_hold(&trial->stripe, &step.request, step.sges, step.sge_count);
    else
        lh_stripe_passed(&trial->stripe, &step.request);
    return true;
}

static void poll_success(struct trial *trial, struct completion completion)
{
    const struct lh_stripe_request *request = &trial->program.steps[completion.request].request;
    check(trial, !trial->saw_failure, "all after a failure is flushed");
    check(trial, lh_stripe_polled(&trial->stripe, request->id, &completion.bytes) == request->signalled,
          "only signalled requests complete");
    check(trial, completion.bytes == request->bytes, "a completion has the request's length");
    check_completed(trial, completion.request);
}

static void poll_failure(struct trial *trial, struct completion completion)
{
    uint64_t id = trial->program.steps[completion.request].request.id;
    uint32_t status = lh_stripe_polled_failure(&trial->stripe, id, completion.status);
    lh_stripe_flush(&trial->stripe);
    if (trial->saw_failure)
        check(trial, status == LH_STATUS_FLUSHED && completion.request == trial->given_back,
              "all after a failure is flushed");
    else if (!trial->stopped_by_program)
        check(trial, trial->failures[completion.request] >> status & 1,
              "the request that fails is one that failed, with its status");
    if (!trial->saw_failure && completion.request > 0)
        check_completed(trial, completion.request - 1);
    trial->saw_failure = true;
    trial->result.failed_completions++;
}

static bool try_to_poll(struct trial *trial)
{
    if (trial->cq_polled == trial->cq_count)
        return false;
    struct completion completion = trial->cq[trial->cq_polled++];
    check(trial, completion.request >= trial->given_back, "completions come once, and in order");
    for (uint32_t n = trial->given_back; n < completion.request; n++)
        check(trial, !trial->program.steps[n].request.signalled, "every signalled request completes, in order");
    if (completion.status == 0)
        poll_success(trial, completion);
    else
        poll_failure(trial, completion);
    trial->given_back = completion.request + 1;
    return true;
}

/* ---- All together ---- */

/* Whether an answer of the peer is still to come. */
static bool hear_from_peer(struct trial *trial)
{
    struct lh_stripe *stripe = &trial->stripe;
    if (below(&trial->random, 8) == 0)
        trial->key_known[1 + below(&trial->random, KEY_WINDOW)] = true;
    if (stripe->lanes < LANES && below(&trial->random, stripe->lanes ? 150 : 6) == 0)
        check(trial, lh_stripe_set_lanes(stripe, stripe->lanes + 1 + below(&trial->random, LANES - stripe->lanes)),
              "there is memory");
    if (below(&trial->random, 10000) == 0)
        lh_stripe_pass_all(stripe);
    return stripe->lanes == 0 || memchr(trial->key_known + 1, false, KEY_WINDOW);
}

static void take_turn(struct trial *trial, uint32_t eagerness)
{
    bool busy = hear_from_peer(trial);
    busy |= run_queue(trial, &trial->qp);
    for (size_t i = 0; i < LANES; i++)
        busy |= run_queue(trial, &trial->lanes[i]);
    bool rests = below(&trial->random, 100) >= eagerness;
    busy |= rests || try_to_post(trial);
    if (trial->failure_odds != 0 && below(&trial->random, 30 * trial->failure_odds) == 0) {
        busy = trial->stopped_by_program = true;
        put_in_error(trial, &trial->qp);
        lh_stripe_flush(&trial->stripe);
    }
    trial->now_ns += below(&trial->random, 2000);
    uint64_t progress = trial->stripe.issued + trial->stripe.released;
    int64_t due_ns = lh_stripe_advance(&trial->stripe, trial->now_ns);
    busy |= due_ns != INT64_MAX;
    if (due_ns != INT64_MAX && below(&trial->random, 2))
        trial->now_ns = due_ns;
    if (trial->stripe.waits_for_program && !busy && trial->sleeps) {
        lh_stripe_stop_waiting(&trial->stripe);
        busy |= lh_stripe_advance(&trial->stripe, trial->now_ns) != INT64_MAX;
    }
    busy |= progress != trial->stripe.issued + trial->stripe.released;
    if (!busy && trial->sleeps)
        check(trial, !lh_stripe_holds(&trial->stripe), "work goes on while the program sleeps");
    if (!busy || (!trial->sleeps && below(&trial->random, 4) == 0))
        check(trial, try_to_poll(trial) || busy, "every request ends");
}

static void start_queue(struct trial *trial, struct queue *queue)
{
    queue->posted = queue->carried_out = queue->acknowledged = 0;
    queue->in_error = false;
    queue->speed = (uint32_t[]){4, 30, 100}[below(&trial->random, 3)];
}

struct trial_result trial_run(uint64_t seed)
{
    static struct trial the_trial;
    struct trial *trial = &the_trial;
    memset(&trial->frees_without_poll, 0, sizeof *trial - offsetof(struct trial, frees_without_poll));
    trial->random.state = lh_mix64(seed);
    trial->result = (struct trial_result){0};
    trial->now_ns = 0;
    program_make(&trial->program, &trial->random);
    trial->memory = trial->program.before[0];
    start_queue(trial, &trial->qp);
    for (size_t i = 0; i < LANES; i++)
        start_queue(trial, &trial->lanes[i]);
    trial->frees_without_poll = below(&trial->random, 3) == 0;
    trial->sleeps = below(&trial->random, 3) == 0;
    trial->failure_odds = (uint32_t[]){0, 0, 15, 100}[below(&trial->random, 4)];
    uint32_t eagerness = below(&trial->random, 2) ? 100 : 10;

    struct lh_stripe_settings settings = {
        .depth = trial->program.depth,
        .max_sges = MAX_SGES,
        .read_depth = 1 + below(&trial->random, 4),
        .window_bytes = (uint64_t[]){1024, 2048, 16384}[below(&trial->random, 3)],
    };
    check(trial, lh_stripe_open(&trial->stripe, &settings, &ops, trial), "there is memory");
    lh_stripe_set_path(&trial->stripe, (struct lh_stripe_rights){true, true, true}, 100, 0);
    for (uint32_t steps = 0; trial->given_back < REQUESTS && !trial->result.violation; steps++) {
        check(trial, steps < STEPS_MAX, "every request ends");
        take_turn(trial, eagerness);
    }
    for (size_t i = 0; i < LANES; i++)
        while (run_queue(trial, &trial->lanes[i]))
            continue;
    trial->result.striped_bytes = trial->stripe.striped_bytes;
    lh_stripe_close(&trial->stripe);
    return trial->result;
}
