#include "core/engine/lane.h"

#include <stdlib.h>
#include <string.h>

#include "core/base/numbers.h"
#include "core/base/random.h"

enum { POLL_BATCH = 64, POST_BATCH = 64, QPS_PER_STEP = 64, SETTLING_COMPLETIONS = 2 };

/* A paced lane that has fallen behind makes up no more than this, so that it does not burst. */
#define CATCH_UP_NS 2e6

#define SHORT_PATH_NS (100 * LH_NS_PER_US)
#define WAKING_NS (20 * LH_NS_PER_US)

/* One thread writes each of a lane's atomics, so none needs a locked instruction. */
#define LOAD(member) atomic_load_explicit(&(member), memory_order_relaxed)
#define STORE(member, value) atomic_store_explicit(&(member), value, memory_order_relaxed)

/* Where message `number` of a QP lands. */
static uint64_t slot_at(const struct lh_lane *lane, uint32_t qp, uint64_t number)
{
    const struct lh_lane_layout *layout = &lane->layout;
    if (!lane->plan->settings.verify)
        return (qp % (uint32_t)layout->slots) * layout->slot_bytes;
    uint64_t qp_slots = layout->slots / layout->qps;
    return layout->slots_at + (qp * qp_slots + number % qp_slots) * layout->slot_bytes;
}

/* Each verified message starts elsewhere in the pattern, so that what an earlier one left in the slot cannot pass. */
static uint64_t pattern_at(uint64_t number)
{
    return number % LH_PATTERN_SHIFTS;
}

static void check_message(struct lh_lane *lane, uint32_t qp, uint64_t number)
{
    const uint8_t *buffer = lane->group->buffer;
    lane->checked_messages++;
    lane->corrupt_messages += memcmp(buffer + slot_at(lane, qp, number), buffer + pattern_at(number),
                                     lane->plan->settings.workload.size_bytes) != 0;
}

static bool post_receives(struct lh_lane *lane, uint32_t qp, uint64_t number, uint32_t count, struct lh_error *err)
{
    struct lh_request request = {.count = count,
                                 .size_bytes = (uint32_t)lane->plan->settings.workload.size_bytes,
                                 .local_offset = slot_at(lane, qp, number)};
    return lane->group->port->transport->post_receives(lane->group, qp, &request, err);
}

static bool fill_receive_queues(struct lh_lane *lane, struct lh_error *err)
{
    uint32_t depth = lane->layout.group.receive_depth, at_once = lane->plan->settings.verify ? 1 : depth;
    for (uint32_t qp = 0; qp < lane->layout.qps; qp++)
        for (uint32_t number = 0; number < depth; number += at_once)
            if (!post_receives(lane, qp, number, at_once, err))
                return false;
    return true;
}

static bool prepare_to_verify(struct lh_lane *lane, struct lh_error *err)
{
    if (!lane->group->buffer)
        return lh_fail(err, "drop --verify", "the transport carries no bytes to verify");
    for (uint64_t at = 0; at < lane->layout.slots_at; at++)
        lane->group->buffer[at] = (uint8_t)(lh_mix64(at / 8 + 1) >> at % 8 * 8);
    lane->qp_arrivals = calloc(lane->layout.qps, sizeof(*lane->qp_arrivals));
    return lane->qp_arrivals || lh_fail_memory(err);
}

static bool open_parts(struct lh_lane *lane, struct lh_port *port, struct lh_error *err)
{
    lane->qps = calloc(lane->layout.qps, sizeof(*lane->qps));
    lane->ready = calloc(lane->layout.qps, sizeof(*lane->ready));
    if (!lane->qps || !lane->ready)
        return lh_fail_memory(err);
    lane->group = port->transport->open_group(port, &lane->layout.group, err);
    return lane->group && (!lane->plan->settings.verify || prepare_to_verify(lane, err)) &&
           fill_receive_queues(lane, err);
}

struct lh_lane *lh_lane_open(struct lh_port *port, const struct lh_run_plan *plan, enum lh_end end, uint32_t index,
                             struct lh_error *err)
{
    struct lh_lane *lane = calloc(1, sizeof(*lane));
    if (!lane) {
        lh_fail_memory(err);
        return NULL;
    }
    lane->plan = plan;
    lane->layout = lh_lane_layout(plan, end, index);
    if (!open_parts(lane, port, err)) {
        lh_lane_close(lane);
        return NULL;
    }
    return lane;
}

void lh_lane_close(struct lh_lane *lane)
{
    if (!lane)
        return;
    lh_group_close(lane->group);
    free(lane->qp_arrivals);
    free(lane->ready);
    free(lane->qps);
    free(lane);
}

/* The size of the QP's next batch; 0 if there is no room for it, or nothing more to post. */
static uint32_t next_batch(const struct lh_lane *lane, const struct lh_lane_qp *qp)
{
    const struct lh_run_settings *settings = &lane->plan->settings;
    uint64_t count = LH_MIN(lane->plan->stride, settings->workload.depth - qp->phase);
    if (settings->iterations)
        count = LH_MIN(count, settings->iterations - qp->posted);
    return qp->posted - qp->completed + count <= settings->workload.depth ? (uint32_t)count : 0;
}

static void make_ready(struct lh_lane *lane, uint32_t index)
{
    struct lh_lane_qp *qp = &lane->qps[index];
    if (qp->ready || next_batch(lane, qp) == 0)
        return;
    uint32_t tail = lane->ready_head + lane->ready_count++;
    lane->ready[tail < lane->layout.qps ? tail : tail - lane->layout.qps] = index;
    qp->ready = true;
}

void lh_lane_start(struct lh_lane *lane, int64_t start_ns, bool posts)
{
    const struct lh_run_settings *settings = &lane->plan->settings;
    lane->start_ns = start_ns;
    lane->now_ns = 0;
    lane->posts = posts;
    if (!posts)
        return;
    if (settings->rate_limit_bps > 0) {
        double lane_bps = settings->rate_limit_bps * lane->layout.qps / settings->workload.qps;
        lane->message_ns = (double)settings->workload.size_bytes * 8 / lane_bps * (double)LH_NS_PER_S;
    }
    lh_meter_start(&lane->meter, lane->plan->rtt_ns);
    STORE(lane->unsettled_qps, lane->layout.qps);
    for (uint32_t qp = 0; qp < lane->layout.qps; qp++)
        make_ready(lane, qp);
}

static void count_early_completion(struct lh_lane *lane, struct lh_lane_qp *qp)
{
    if (qp->completions++ == 0) {
        qp->completed_ns = LH_MIN(lane->plan->rtt_ns, lane->now_ns); /* no ACK could come sooner */
        lane->all_began_ns = lane->now_ns;
    }
    if (qp->completions == SETTLING_COMPLETIONS)
        STORE(lane->unsettled_qps, LOAD(lane->unsettled_qps) - 1);
}

/* A request's id is the low half of the QP's count of messages, once that request has completed. */
static void complete(struct lh_lane *lane, const struct lh_completion *completion)
{
    const struct lh_run_settings *settings = &lane->plan->settings;
    struct lh_lane_qp *qp = &lane->qps[completion->qp];
    uint32_t count = completion->id - (uint32_t)qp->completed;
    if (settings->verify && settings->workload.op == LH_OP_READ)
        check_message(lane, completion->qp, qp->completed);
    if (qp->completions < SETTLING_COMPLETIONS)
        count_early_completion(lane, qp);
    lh_meter_add(&lane->meter, qp->completed_ns, lane->now_ns, count);
    lane->longest_wait_ns = LH_MAX(lane->longest_wait_ns, lane->now_ns - qp->completed_ns);
    qp->completed += count;
    qp->completed_ns = lane->now_ns;
    STORE(lane->completed_messages, LOAD(lane->completed_messages) + count);
    STORE(lane->completed_ns, lane->now_ns);
    make_ready(lane, completion->qp);
}

static bool receive(struct lh_lane *lane, uint32_t qp, struct lh_error *err)
{
    lane->arrivals.last_ns = lane->start_ns + lane->now_ns;
    if (lane->arrivals.messages++ == 0)
        lane->arrivals.first_ns = lane->arrivals.last_ns;
    uint64_t number = 0;
    if (lane->qp_arrivals) {
        number = lane->qp_arrivals[qp]++;
        check_message(lane, qp, number);
    }
    return post_receives(lane, qp, number + lane->layout.group.receive_depth, 1, err);
}

static bool take_completion(struct lh_lane *lane, const struct lh_completion *completion, bool halted,
                            struct lh_error *err)
{
    lane->unanswered |= completion->status == LH_STATUS_RETRY_EXCEEDED && !halted;
    /* An end that has finished closes its QPs, which fails whatever the other has left in its queues. */
    if (completion->status != 0)
        return halted || (completion->received && completion->status == LH_STATUS_FLUSHED) ||
               lh_fail_completion(err, lane->group->port, completion);
    if (completion->received)
        return receive(lane, completion->qp, err);
    if (completion->qp == lane->layout.qps)
        lane->ping_returned = true;
    else if (!halted)
        complete(lane, completion);
    return true;
}

static struct lh_request take_batch(struct lh_lane *lane, uint32_t index, uint32_t count)
{
    const struct lh_run_settings *settings = &lane->plan->settings;
    struct lh_lane_qp *qp = &lane->qps[index];
    bool reads = settings->workload.op == LH_OP_READ;
    uint64_t sink = slot_at(lane, index, qp->posted), source = settings->verify ? pattern_at(qp->posted) : sink;
    qp->posted += count;
    qp->phase = qp->phase + count == settings->workload.depth ? 0 : qp->phase + count;
    return (struct lh_request){.id = (uint32_t)qp->posted,
                               .count = count,
                               .op = settings->workload.op,
                               .with_immediate = settings->workload.op == LH_OP_WRITE && lane->plan->receive_depth,
                               .size_bytes = (uint32_t)settings->workload.size_bytes,
                               .local_offset = reads ? sink : source,
                               .remote_offset = reads ? source : sink};
}

static bool post_next_qp(struct lh_lane *lane, struct lh_error *err)
{
    uint32_t index = lane->ready[lane->ready_head];
    lane->ready_head = lane->ready_head + 1 == lane->layout.qps ? 0 : lane->ready_head + 1;
    lane->ready_count--;
    lane->qps[index].ready = false;

    struct lh_request requests[POST_BATCH];
    size_t count = 0, most = lane->message_ns > 0 ? 1 : POST_BATCH; /* paced QPs take turns */
    for (uint32_t batch; count < most && (batch = next_batch(lane, &lane->qps[index])) > 0;)
        requests[count++] = take_batch(lane, index, batch);
    if (count == most)
        make_ready(lane, index);
    if (lane->message_ns > 0 && count > 0) {
        double earliest_ns = (double)lane->now_ns - CATCH_UP_NS;
        lane->next_post_ns = fmax(lane->next_post_ns, earliest_ns) + requests[0].count * lane->message_ns;
    }
    return lane->group->port->transport->post(lane->group, index, requests, count, err);
}

bool lh_lane_step(struct lh_lane *lane, struct lh_error *err)
{
    const struct lh_port *port = lane->group->port;
    struct lh_completion completions[POLL_BATCH];
    int count = port->transport->poll(lane->group, completions, POLL_BATCH, err);
    int64_t now_ns = lh_port_now_ns(port) - lane->start_ns;
    bool halted = LOAD(lane->halted);
    if (lane->was_busy && !halted)
        lane->busy_ns += now_ns - lane->now_ns;
    lane->now_ns = now_ns;
    lane->was_busy = count > 0;

    for (int i = 0; i < count; i++)
        if (!take_completion(lane, &completions[i], halted, err))
            return false;
    for (int i = 0; i < QPS_PER_STEP && !halted && lane->ready_count > 0 && lane->next_post_ns <= (double)now_ns; i++) {
        lane->was_busy = true;
        if (!post_next_qp(lane, err))
            return false;
    }
    if (lane->was_busy)
        lane->worked_ns = now_ns;
    return count >= 0;
}

int64_t lh_lane_due_ns(const struct lh_lane *lane)
{
    if (lane->ready_count == 0 || LOAD(lane->halted))
        return INT64_MAX;
    return lane->start_ns + (int64_t)ceil(fmin(lane->next_post_ns, (double)lane->plan->most_ns));
}

bool lh_lane_wait(struct lh_lane *lane, int64_t until_ns, int wake_fd, struct lh_error *err)
{
    /* On a short path, waking up would take longer than the answer does. */
    const struct lh_transport *transport = lane->group->port->transport;
    int64_t rtt_ns = lane->plan->rtt_ns;
    bool spins = !transport->virtual_time && rtt_ns <= SHORT_PATH_NS;
    if (spins && lane->now_ns - lane->worked_ns < 2 * rtt_ns + WAKING_NS)
        return true;
    return transport->wait(lane->group, until_ns, wake_fd, err);
}
