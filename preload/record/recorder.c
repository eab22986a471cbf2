#include "preload/record/recorder.h"

#include <stdlib.h>

#include "core/base/numbers.h"
#include "preload/record/shared.h"

#define LOAD(object) atomic_load_explicit(&(object), memory_order_relaxed)
#define STORE(object, value) atomic_store_explicit(&(object), value, memory_order_relaxed)
#define FETCH_ADD(object, value) atomic_fetch_add_explicit(&(object), value, memory_order_relaxed)

/* Keeps what a fast program seldom needs out of its way. */
#define SELDOM __attribute__((noinline, cold))

/* Cheaper than FETCH_ADD, and loses an addition that another thread makes at the same moment. */
#define ADD(object, value) STORE(object, LOAD(object) + (value))

/*
 * Reading the clock takes about 25 ns. So every signalled request is timed only while they are 200 us apart on average.
 * Otherwise up to 63 pass untimed: a random number, so as not to fall in step with the program's batches.
 */
enum { TIMING_GAP_NS = 200000, UNTIMED_MOST = 63 };

/* A signalled request that has not completed. */
struct pending {
    _Atomic uint64_t counts, bytes; /* of all that was posted up to and with it */
    _Atomic int64_t posted_ns;      /* 0 if it is not timed */
    /* The rest is set only if it is timed. */
    _Atomic uint64_t outstanding_bytes;
    _Atomic uint32_t outstanding, waits;
    _Atomic int64_t gap_ns, busy_ns;
};

struct lh_send_queue {
    struct lh_send_queue *next_spare;
    uint32_t mask;
    struct pending pending[]; /* each at its count of signalled requests, under the mask */
};

/* By the logarithm of their size. None is freed: a thread may still handle a completion of a QP that another destroys.
 */
static struct lh_send_queue *spare_queues[32];

static struct lh_send_queue *take_queue(uint32_t depth)
{
    /* Twice the depth leaves room for a list of requests that the device will refuse. */
    uint32_t bits = lh_log2_up(2 * (uint64_t)LH_MIN(depth, (uint32_t)LH_DEPTH_MAX));
    struct lh_send_queue *queue = spare_queues[bits];
    if (queue) {
        spare_queues[bits] = queue->next_spare;
        return queue;
    }
    queue = calloc(1, sizeof *queue + (sizeof(struct pending) << bits));
    if (queue)
        queue->mask = (UINT32_C(1) << bits) - 1;
    return queue;
}

static void spare_queue(struct lh_send_queue *queue)
{
    uint32_t bits = lh_log2_up((uint64_t)queue->mask + 1);
    queue->next_spare = spare_queues[bits];
    spare_queues[bits] = queue;
}

void lh_recorder_open(struct lh_recorder *recorder, const struct lh_qp_settings *settings)
{
    struct lh_send_queue *queue = take_queue(settings->send_queue);
    if (!queue) {
        lh_shared_count(LH_COUNT_MISSED_QPS);
        return;
    }
    recorder->send_queue = queue;
    recorder->poster = recorder->poller = NULL;
    recorder->untimed = 0;
    recorder->budget_ns = 0;
    recorder->posted_ns = 0;
    recorder->record = lh_shared_open(settings, &recorder->index);
    if (!recorder->record)
        spare_queue(queue);
}

void lh_recorder_close(struct lh_recorder *recorder)
{
    if (!atomic_exchange(&recorder->record, NULL))
        return;
    lh_shared_close(recorder->index);
    spare_queue(recorder->send_queue);
}

static struct lh_qp_record *record_of(struct lh_recorder *recorder)
{
    return atomic_load_explicit(&recorder->record, memory_order_acquire);
}

static bool is_owner(void *_Atomic *owner)
{
    void *self = __builtin_thread_pointer(), *found = LOAD(*owner);
    return found == self || (!found && atomic_compare_exchange_strong(owner, &found, self));
}

/* Gives the new total. Two threads may be given the same one; a request then goes untimed, but is still counted. */
static uint64_t add_to(struct lh_total *total, uint64_t value, bool as_owner)
{
    if (!as_owner)
        return FETCH_ADD(total->by_others, value) + value + LOAD(total->by_owner);
    uint64_t own = LOAD(total->by_owner) + value;
    STORE(total->by_owner, own);
    return own + LOAD(total->by_others);
}

/* How many requests to let pass after one that is timed now. The budget is a token bucket that holds LH_TIMINGS. */
static uint32_t spend_budget(struct lh_recorder *recorder, int64_t now_ns)
{
    int64_t budget_ns = LOAD(recorder->budget_ns);
    budget_ns = LH_MAX(budget_ns, now_ns - (int64_t)LH_TIMINGS * TIMING_GAP_NS) + TIMING_GAP_NS;
    STORE(recorder->budget_ns, LH_MIN(budget_ns, now_ns));
    return budget_ns > now_ns ? (uint32_t)(now_ns % (UNTIMED_MOST + 1)) : 0;
}

SELDOM static void time_post(struct lh_recorder *recorder, struct lh_qp_record *record, struct pending *pending,
                             uint64_t counts)
{
    int64_t now_ns = lh_clock_now_ns();
    int64_t before_ns = LOAD(recorder->posted_ns), waited_ns = LOAD(recorder->waited_ns);
    STORE(pending->posted_ns, now_ns);
    STORE(pending->gap_ns, before_ns ? now_ns - before_ns : 0);
    STORE(pending->busy_ns, before_ns ? now_ns - LH_MAX(before_ns, waited_ns) : 0);
    STORE(pending->waits, LOAD(recorder->waits));
    STORE(pending->outstanding, lh_counts_requests(counts - LOAD(record->completed.counts)));
    STORE(pending->outstanding_bytes, LOAD(pending->bytes) - LOAD(record->completed.bytes));
    STORE(recorder->posted_ns, now_ns);
    STORE(recorder->untimed, spend_budget(recorder, now_ns));
}

void lh_recorder_post(struct lh_recorder *recorder, struct lh_request request)
{
    struct lh_qp_record *record = record_of(recorder);
    if (!record)
        return;
    if (LOAD(record->posted.first_ns) == 0)
        STORE(record->posted.first_ns, lh_clock_now_ns());
    ADD(record->posted.op_bytes[request.op], request.bytes);
    bool as_owner = is_owner(&recorder->poster);
    uint64_t bytes = add_to(&record->posted.bytes, request.bytes, as_owner);
    uint64_t counts = add_to(&record->posted.counts, lh_counts(1, request.signalled), as_owner);
    if (!request.signalled)
        return;

    struct lh_send_queue *queue = LOAD(recorder->send_queue);
    struct pending *pending = &queue->pending[lh_counts_signalled(counts) & queue->mask];
    STORE(pending->bytes, bytes);
    uint32_t untimed = LOAD(recorder->untimed);
    if (untimed == 0) {
        time_post(recorder, record, pending, counts);
    } else {
        STORE(pending->posted_ns, 0);
        STORE(recorder->untimed, untimed - 1);
        if (untimed == 1)
            STORE(recorder->posted_ns, lh_clock_now_ns());
    }
    atomic_store_explicit(&pending->counts, counts, memory_order_release);
}

/* A program that tries again until its send queue has room is waiting, and each try takes the place of the last. */
static void untime(struct lh_recorder *recorder, const struct pending *first, uint32_t count)
{
    int64_t posted_ns = LOAD(first->posted_ns);
    if (posted_ns == 0) {
        STORE(recorder->untimed, LH_MIN(LOAD(recorder->untimed) + count, (uint32_t)UNTIMED_MOST));
        return;
    }
    STORE(recorder->posted_ns, posted_ns - LOAD(first->gap_ns));
    STORE(recorder->waited_ns, posted_ns);
    STORE(recorder->untimed, 0);
    ADD(recorder->budget_ns, -TIMING_GAP_NS);
}

void lh_recorder_take_back(struct lh_recorder *recorder, const struct lh_requests *requests)
{
    struct lh_qp_record *record = record_of(recorder);
    if (!record)
        return;
    uint64_t bytes = 0;
    for (size_t op = 0; op < LH_OPS; op++) {
        bytes += requests->op_bytes[op];
        ADD(record->posted.op_bytes[op], -requests->op_bytes[op]);
    }
    add_to(&record->posted.bytes, -bytes, false);
    uint64_t counts = add_to(&record->posted.counts, -requests->counts, false);
    const struct lh_send_queue *queue = LOAD(recorder->send_queue);
    if (lh_counts_signalled(requests->counts) > 0)
        untime(recorder, &queue->pending[(lh_counts_signalled(counts) + 1) & queue->mask],
               lh_counts_signalled(requests->counts));
}

static int64_t time_of(struct lh_poll *poll)
{
    if (poll->now_ns == 0)
        poll->now_ns = lh_clock_now_ns();
    return poll->now_ns;
}

SELDOM static void add_timing(struct lh_qp_record *record, struct pending *pending, struct lh_poll *poll)
{
    int64_t posted_ns = LOAD(pending->posted_ns), shortest_ns = LOAD(record->completed.shortest_ns);
    int64_t taken_ns = time_of(poll) - posted_ns;
    if (taken_ns > 0 && (shortest_ns == 0 || taken_ns < shortest_ns)) {
        STORE(record->completed.shortest_ns, taken_ns);
        STORE(record->completed.shortest_bytes, LOAD(pending->outstanding_bytes));
        STORE(record->completed.shortest_was_awaited, poll->waits != LOAD(pending->waits));
    }

    uint64_t number = FETCH_ADD(record->completed.timed, 1) + 1;
    struct lh_timing *timing = &record->timings[number % LH_TIMINGS];
    STORE(timing->number, 0);
    atomic_thread_fence(memory_order_release);
    STORE(timing->counts, LOAD(pending->counts));
    STORE(timing->bytes, LOAD(pending->bytes));
    STORE(timing->posted_ns, posted_ns);
    STORE(timing->completed_ns, poll->now_ns);
    STORE(timing->outstanding, LOAD(pending->outstanding));
    STORE(timing->waits_when_posted, LOAD(pending->waits));
    STORE(timing->waits_when_completed, poll->waits);
    STORE(timing->gap_ns, LOAD(pending->gap_ns));
    STORE(timing->busy_ns, LOAD(pending->busy_ns));
    atomic_store_explicit(&timing->number, number, memory_order_release);
}

/* A send queue completes in order, so the nth completion is that of the nth signalled request. */
void lh_recorder_complete(struct lh_recorder *recorder, struct lh_poll *poll)
{
    struct lh_qp_record *record = record_of(recorder);
    if (!record)
        return;
    if (poll->waits != LOAD(recorder->waits)) {
        STORE(recorder->waits, poll->waits);
        if (LOAD(recorder->untimed) == 0)
            STORE(recorder->waited_ns, time_of(poll));
    }
    uint32_t number = (uint32_t)add_to(&record->completed.completions, 1, is_owner(&recorder->poller));
    struct lh_send_queue *queue = LOAD(recorder->send_queue);
    struct pending *pending = &queue->pending[number & queue->mask];
    uint64_t counts = atomic_load_explicit(&pending->counts, memory_order_acquire);
    if (lh_counts_signalled(counts) != number)
        return;
    STORE(record->completed.counts, counts);
    STORE(record->completed.bytes, LOAD(pending->bytes));
    if (LOAD(pending->posted_ns) != 0)
        add_timing(record, pending, poll);
}

void lh_recorder_fail(struct lh_recorder *recorder, uint32_t status)
{
    struct lh_qp_record *record = record_of(recorder);
    if (record && LOAD(record->completed.error) == 0)
        STORE(record->completed.error, status);
}

/* What is left counts only when the program adds to it, since every queue runs dry at the end of a transfer. */
void lh_receive_queue_post(struct lh_receive_queue *queue, uint32_t count)
{
    uint64_t consumed = LOAD(queue->consumed);
    int64_t left = (int64_t)(FETCH_ADD(queue->posted, count) - consumed);
    if (consumed == 0 || (LOAD(queue->refilled) && left >= LOAD(queue->fewest_left)))
        return;
    STORE(queue->fewest_left, LH_MAX(left, 0));
    STORE(queue->refilled, true);
}

void lh_recorder_receive(struct lh_recorder *recorder, struct lh_receive_queue *queue, uint32_t bytes)
{
    FETCH_ADD(queue->consumed, 1);
    struct lh_qp_record *record = record_of(recorder);
    if (!record)
        return;
    FETCH_ADD(record->received.bytes, bytes);
    if (LOAD(queue->refilled))
        STORE(record->received.fewest_left, LOAD(queue->fewest_left));
}
