#include "core/engine/worker.h"

#include <stdlib.h>
#include <string.h>

#include "core/base/numbers.h"
#include "core/base/random.h"

enum { POLL_BATCH = 64, POST_BATCH = 64, QPS_PER_STEP = 64, SETTLING_COMPLETIONS = 2 };

/* A paced worker that has fallen behind makes up no more than this, so that it does not burst. */
#define CATCH_UP_NS 2e6

#define SHORT_PATH_NS (100 * LH_NS_PER_US)
#define WAKING_NS (20 * LH_NS_PER_US)

/* One thread writes each of a worker's atomics, so none needs a locked instruction. */
#define LOAD(member) atomic_load_explicit(&(member), memory_order_relaxed)
#define STORE(member, value) atomic_store_explicit(&(member), value, memory_order_relaxed)

/* Where message `number` of a QP lands. */
static uint64_t slot_at(const struct lh_worker *worker, uint32_t qp, uint64_t number)
{
    const struct lh_worker_layout *layout = &worker->layout;
    if (!worker->plan->settings.verify)
        return (qp % (uint32_t)layout->slots) * layout->slot_bytes;
    uint64_t qp_slots = layout->slots / layout->qps;
    return layout->slots_at + (qp * qp_slots + number % qp_slots) * layout->slot_bytes;
}

/* Each verified message starts elsewhere in the pattern, so that what an earlier one left in the slot cannot pass. */
static uint64_t pattern_at(uint64_t number)
{
    return number % LH_PATTERN_SHIFTS;
}

static void check_message(struct lh_worker *worker, uint32_t qp, uint64_t number)
{
    const uint8_t *buffer = worker->group->buffer;
    worker->checked_messages++;
    worker->corrupt_messages += memcmp(buffer + slot_at(worker, qp, number), buffer + pattern_at(number),
                                       worker->plan->settings.workload.size_bytes) != 0;
}

static bool post_receives(struct lh_worker *worker, uint32_t qp, uint64_t number, uint32_t count, struct lh_error *err)
{
    struct lh_request request = {.count = count,
                                 .size_bytes = (uint32_t)worker->plan->settings.workload.size_bytes,
                                 .local_offset = slot_at(worker, qp, number)};
    return worker->group->port->transport->post_receives(worker->group, qp, &request, err);
}

static bool fill_receive_queues(struct lh_worker *worker, struct lh_error *err)
{
    uint32_t depth = worker->layout.group.receive_depth, at_once = worker->plan->settings.verify ? 1 : depth;
    for (uint32_t qp = 0; qp < worker->layout.qps; qp++)
        for (uint32_t number = 0; number < depth; number += at_once)
            if (!post_receives(worker, qp, number, at_once, err))
                return false;
    return true;
}

static bool prepare_to_verify(struct lh_worker *worker, struct lh_error *err)
{
    if (!worker->group->buffer)
        return lh_fail(err, "drop --verify", "the transport carries no bytes to verify");
    for (uint64_t at = 0; at < worker->layout.slots_at; at++)
        worker->group->buffer[at] = (uint8_t)(lh_mix64(at / 8 + 1) >> at % 8 * 8);
    worker->qp_arrivals = calloc(worker->layout.qps, sizeof(*worker->qp_arrivals));
    return worker->qp_arrivals || lh_fail_memory(err);
}

static bool open_parts(struct lh_worker *worker, struct lh_port *port, struct lh_error *err)
{
    worker->qps = calloc(worker->layout.qps, sizeof(*worker->qps));
    worker->ready = calloc(worker->layout.qps, sizeof(*worker->ready));
    if (!worker->qps || !worker->ready)
        return lh_fail_memory(err);
    worker->group = port->transport->open_group(port, &worker->layout.group, err);
    return worker->group && (!worker->plan->settings.verify || prepare_to_verify(worker, err)) &&
           fill_receive_queues(worker, err);
}

struct lh_worker *lh_worker_open(struct lh_port *port, const struct lh_run_plan *plan, enum lh_end end, uint32_t index,
                                 struct lh_error *err)
{
    struct lh_worker *worker = calloc(1, sizeof(*worker));
    if (!worker) {
        lh_fail_memory(err);
        return NULL;
    }
    worker->plan = plan;
    worker->layout = lh_worker_layout(plan, end, index);
    if (!open_parts(worker, port, err)) {
        lh_worker_close(worker);
        return NULL;
    }
    return worker;
}

void lh_worker_close(struct lh_worker *worker)
{
    if (!worker)
        return;
    lh_group_close(worker->group);
    free(worker->qp_arrivals);
    free(worker->ready);
    free(worker->qps);
    free(worker);
}

/* The size of the QP's next batch; 0 if there is no room for it, or nothing more to post. */
static uint32_t next_batch(const struct lh_worker *worker, const struct lh_worker_qp *qp)
{
    const struct lh_run_settings *settings = &worker->plan->settings;
    uint64_t count = LH_MIN(worker->plan->stride, settings->workload.depth - qp->phase);
    if (settings->iterations)
        count = LH_MIN(count, settings->iterations - qp->posted);
    return qp->posted - qp->completed + count <= settings->workload.depth ? (uint32_t)count : 0;
}

static void make_ready(struct lh_worker *worker, uint32_t index)
{
    struct lh_worker_qp *qp = &worker->qps[index];
    if (qp->ready || next_batch(worker, qp) == 0)
        return;
    uint32_t tail = worker->ready_head + worker->ready_count++;
    worker->ready[tail < worker->layout.qps ? tail : tail - worker->layout.qps] = index;
    qp->ready = true;
}

void lh_worker_start(struct lh_worker *worker, int64_t start_ns, bool posts)
{
    const struct lh_run_settings *settings = &worker->plan->settings;
    worker->start_ns = start_ns;
    worker->now_ns = 0;
    worker->posts = posts;
    if (!posts)
        return;
    if (settings->rate_limit_bps > 0) {
        double worker_bps = settings->rate_limit_bps * worker->layout.qps / settings->workload.qps;
        worker->message_ns = (double)settings->workload.size_bytes * 8 / worker_bps * (double)LH_NS_PER_S;
    }
    lh_meter_start(&worker->meter, worker->plan->rtt_ns);
    STORE(worker->unsettled_qps, worker->layout.qps);
    for (uint32_t qp = 0; qp < worker->layout.qps; qp++)
        make_ready(worker, qp);
}

static void count_early_completion(struct lh_worker *worker, struct lh_worker_qp *qp)
{
    if (qp->completions++ == 0) {
        qp->completed_ns = LH_MIN(worker->plan->rtt_ns, worker->now_ns); /* no ACK could come sooner */
        worker->all_began_ns = worker->now_ns;
    }
    if (qp->completions == SETTLING_COMPLETIONS)
        STORE(worker->unsettled_qps, LOAD(worker->unsettled_qps) - 1);
}

/* A request's id is the low half of the QP's count of messages, once that request has completed. */
static void complete(struct lh_worker *worker, const struct lh_completion *completion)
{
    const struct lh_run_settings *settings = &worker->plan->settings;
    struct lh_worker_qp *qp = &worker->qps[completion->qp];
    uint32_t count = completion->id - (uint32_t)qp->completed;
    if (settings->verify && settings->workload.op == LH_OP_READ)
        check_message(worker, completion->qp, qp->completed);
    if (qp->completions < SETTLING_COMPLETIONS)
        count_early_completion(worker, qp);
    lh_meter_add(&worker->meter, qp->completed_ns, worker->now_ns, count);
    worker->longest_wait_ns = LH_MAX(worker->longest_wait_ns, worker->now_ns - qp->completed_ns);
    qp->completed += count;
    qp->completed_ns = worker->now_ns;
    STORE(worker->completed_messages, LOAD(worker->completed_messages) + count);
    STORE(worker->completed_ns, worker->now_ns);
    make_ready(worker, completion->qp);
}

static bool receive(struct lh_worker *worker, uint32_t qp, struct lh_error *err)
{
    worker->arrivals.last_ns = worker->start_ns + worker->now_ns;
    if (worker->arrivals.messages++ == 0)
        worker->arrivals.first_ns = worker->arrivals.last_ns;
    uint64_t number = 0;
    if (worker->qp_arrivals) {
        number = worker->qp_arrivals[qp]++;
        check_message(worker, qp, number);
    }
    return post_receives(worker, qp, number + worker->layout.group.receive_depth, 1, err);
}

static bool take_completion(struct lh_worker *worker, const struct lh_completion *completion, bool halted,
                            struct lh_error *err)
{
    worker->gave_up |= completion->status == LH_STATUS_RETRY_EXCEEDED && !halted;
    /* An end that has finished closes its QPs, which fails whatever the other has left in its queues. */
    if (completion->status != 0)
        return halted || (completion->received && completion->status == LH_STATUS_FLUSHED) ||
               lh_fail_completion(err, worker->group->port, completion);
    if (completion->received)
        return receive(worker, completion->qp, err);
    if (completion->qp == worker->layout.qps)
        worker->ping_returned = true;
    else if (!halted)
        complete(worker, completion);
    return true;
}

static struct lh_request take_batch(struct lh_worker *worker, uint32_t index, uint32_t count)
{
    const struct lh_run_settings *settings = &worker->plan->settings;
    struct lh_worker_qp *qp = &worker->qps[index];
    bool reads = settings->workload.op == LH_OP_READ;
    uint64_t sink = slot_at(worker, index, qp->posted), source = settings->verify ? pattern_at(qp->posted) : sink;
    qp->posted += count;
    qp->phase = qp->phase + count == settings->workload.depth ? 0 : qp->phase + count;
    return (struct lh_request){.id = (uint32_t)qp->posted,
                               .count = count,
                               .op = settings->workload.op,
                               .with_immediate = settings->workload.op == LH_OP_WRITE && worker->plan->receive_depth,
                               .size_bytes = (uint32_t)settings->workload.size_bytes,
                               .local_offset = reads ? sink : source,
                               .remote_offset = reads ? source : sink};
}

static bool post_next_qp(struct lh_worker *worker, struct lh_error *err)
{
    uint32_t index = worker->ready[worker->ready_head];
    worker->ready_head = worker->ready_head + 1 == worker->layout.qps ? 0 : worker->ready_head + 1;
    worker->ready_count--;
    worker->qps[index].ready = false;

    struct lh_request requests[POST_BATCH];
    size_t count = 0, most = worker->message_ns > 0 ? 1 : POST_BATCH; /* paced QPs take turns */
    for (uint32_t batch; count < most && (batch = next_batch(worker, &worker->qps[index])) > 0;)
        requests[count++] = take_batch(worker, index, batch);
    if (count == most)
        make_ready(worker, index);
    if (worker->message_ns > 0 && count > 0) {
        double earliest_ns = (double)worker->now_ns - CATCH_UP_NS;
        worker->next_post_ns = fmax(worker->next_post_ns, earliest_ns) + requests[0].count * worker->message_ns;
    }
    return worker->group->port->transport->post(worker->group, index, requests, count, err);
}

bool lh_worker_step(struct lh_worker *worker, struct lh_error *err)
{
    const struct lh_port *port = worker->group->port;
    struct lh_completion completions[POLL_BATCH];
    int count = port->transport->poll(worker->group, completions, POLL_BATCH, err);
    int64_t now_ns = lh_port_now_ns(port) - worker->start_ns;
    bool halted = LOAD(worker->halted);
    if (worker->was_busy && !halted)
        worker->busy_ns += now_ns - worker->now_ns;
    worker->now_ns = now_ns;
    worker->was_busy = count > 0;

    for (int i = 0; i < count; i++)
        if (!take_completion(worker, &completions[i], halted, err))
            return false;
    for (int i = 0; i < QPS_PER_STEP && !halted && worker->ready_count > 0 && worker->next_post_ns <= (double)now_ns;
         i++) {
        worker->was_busy = true;
        if (!post_next_qp(worker, err))
            return false;
    }
    if (worker->was_busy)
        worker->worked_ns = now_ns;
    return count >= 0;
}

int64_t lh_worker_due_ns(const struct lh_worker *worker)
{
    if (worker->ready_count == 0 || LOAD(worker->halted))
        return INT64_MAX;
    return worker->start_ns + (int64_t)ceil(fmin(worker->next_post_ns, (double)worker->plan->most_ns));
}

bool lh_worker_wait(struct lh_worker *worker, int64_t until_ns, int wake_fd, struct lh_error *err)
{
    /* On a short path, waking up would take longer than the answer does. */
    const struct lh_transport *transport = worker->group->port->transport;
    int64_t rtt_ns = worker->plan->rtt_ns;
    bool spins = !transport->virtual_time && rtt_ns <= SHORT_PATH_NS;
    if (spins && worker->now_ns - worker->worked_ns < 2 * rtt_ns + WAKING_NS)
        return true;
    return transport->wait(worker->group, until_ns, wake_fd, err);
}
