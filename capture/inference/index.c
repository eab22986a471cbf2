#include "capture/inference/index.h"

#include <stdlib.h>

#include "core/base/numbers.h"

void lh_index_free(struct lh_log_index *log)
{
    free(log->bursts);
    free(log->acks);
    free(log->recoveries);
    *log = (struct lh_log_index){0};
}

static bool reserve(struct lh_log_index *log, size_t count)
{
    if (count <= log->capacity)
        return true;
    lh_index_free(log);
    log->bursts = reallocarray(NULL, count, sizeof *log->bursts);
    log->acks = reallocarray(NULL, count, sizeof *log->acks);
    log->recoveries = reallocarray(NULL, count, sizeof *log->recoveries);
    if (!log->bursts || !log->acks || !log->recoveries)
        return false;
    log->capacity = count;
    return true;
}

/* The part of `whole` that belongs to the packets of a run up to the one at `position`. */
static int64_t part_of_run(const struct lh_step *step, int64_t position, uint32_t whole)
{
    if (position + 1 == lh_step_end(step) || step->count < 2)
        return whole;
    return (int64_t)((double)whole * (double)(position - step->position) / (step->count - 1));
}

int64_t lh_step_time_of(const struct lh_step *step, int64_t position)
{
    return step->start_ns + part_of_run(step, position, step->length_ns);
}

static uint64_t route_bytes_at(const struct lh_step *step, int64_t position)
{
    return step->route_bytes + (uint64_t)part_of_run(step, position, step->span_bytes);
}

static void add_burst(struct lh_log_index *log, const struct lh_step *step)
{
    struct lh_log_burst burst = {step, step->messages};
    if (log->burst_count) {
        const struct lh_log_burst *before = &log->bursts[log->burst_count - 1];
        burst.messages += before->messages;
        burst.gap_ns = LH_MAX(step->start_ns - lh_step_end_ns(before->step), 0);
    }
    log->bursts[log->burst_count++] = burst;
}

/* `*covered` counts the bursts that earlier ACKs covered whole. */
static void add_ack(struct lh_log_index *log, const struct lh_step *step, int64_t resent_end, size_t *covered)
{
    struct lh_log_ack ack = log->acks[log->ack_count - 1];
    if (step->position <= ack.position)
        return;
    bool first_copy = ack.position >= resent_end || !log->flow->naks; /* most resends without one are needless */
    ack = (struct lh_log_ack){step, step->start_ns, step->position, ack.messages, ack.completed, -1};
    if (log->reads)
        ack.carried_bytes = step->route_bytes;
    for (; *covered < log->burst_count; ++*covered) {
        const struct lh_log_burst *burst = &log->bursts[*covered];
        if (burst->step->position >= ack.position)
            break;
        int64_t end = lh_step_end(burst->step);
        if (ack.position <= end && step->kind == LH_STEP_ACK) {
            ack.sample_ns = ack.time_ns - lh_step_time_of(burst->step, ack.position - 1);
            if (first_copy && !log->reads)
                ack.carried_bytes = route_bytes_at(burst->step, ack.position - 1);
        }
        if (end > ack.position)
            break;
        ack.messages = burst->messages;
        if (burst->step->flags & LH_STEP_CLOSES)
            ack.completed = end;
    }
    log->acks[log->ack_count++] = ack;
}

/* Before its first ACK, a log in mid-flow knows only that less was acknowledged than that ACK says. */
static void add_acks(struct lh_log_index *log, const struct lh_flow *flow)
{
    int64_t first = log->burst_count ? log->bursts[0].step->position : flow->next;
    size_t covered = 0;
    int64_t resent_end = INT64_MIN;
    log->opening = !flow->trimmed && !flow->route->joined_late && log->burst_count;
    log->acks[0] = (struct lh_log_ack){NULL, INT64_MIN, first, 0, first, -1};
    log->ack_count = 1;
    for (uint32_t i = 0; i < flow->step_count; i++) {
        const struct lh_step *step = &flow->steps[i];
        if (step->kind == LH_STEP_AGAIN)
            resent_end = LH_MAX(resent_end, lh_step_end(step));
        if (step->kind < LH_STEP_ACK)
            continue;
        if (log->ack_count == 1 && step->kind == LH_STEP_ACK && step->position <= first)
            log->acks[0].position = log->acks[0].completed = step->position - 1;
        add_ack(log, step, resent_end, &covered);
    }
}

bool lh_index_load(struct lh_log_index *log, const struct lh_flow *flow)
{
    if (!reserve(log, (size_t)flow->step_capacity + 1))
        return false;
    log->flow = flow;
    log->reads = lh_flow_reads(flow);
    log->burst_count = log->recovery_count = 0;
    for (uint32_t i = 0; i < flow->step_count; i++)
        if (flow->steps[i].kind == LH_STEP_NEW)
            add_burst(log, &flow->steps[i]);
    add_acks(log, flow);
    return true;
}

const struct lh_log_ack *lh_index_ack_at(const struct lh_log_index *log, int64_t time_ns)
{
    const struct lh_log_ack *ack = log->acks;
    for (size_t left = log->ack_count; left > 1; left -= left / 2)
        ack += ack[left / 2].time_ns <= time_ns ? left / 2 : 0;
    return ack;
}

const struct lh_log_ack *lh_index_ack_of(const struct lh_log_index *log, int64_t position)
{
    const struct lh_log_ack *ack = log->acks;
    for (size_t left = log->ack_count; left > 1; left -= left / 2)
        ack += ack[left / 2].position <= position ? left / 2 : 0;
    return ack + 1 < log->acks + log->ack_count ? ack + 1 : NULL;
}

const struct lh_log_ack *lh_index_completion_after(const struct lh_log_index *log, const struct lh_log_ack *ack)
{
    int64_t messages = ack->messages;
    for (size_t left = log->ack_count - (size_t)(ack - log->acks); left > 1; left -= left / 2)
        ack += ack[left / 2].messages == messages ? left / 2 : 0;
    return ack + 1;
}

const struct lh_log_burst *lh_index_burst_of(const struct lh_log_index *log, int64_t position)
{
    size_t low = 0, high = log->burst_count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (lh_step_end(log->bursts[middle].step) <= position)
            low = middle + 1;
        else
            high = middle;
    }
    return low < log->burst_count ? &log->bursts[low] : NULL;
}

struct lh_span lh_index_whole(const struct lh_log_index *log)
{
    const struct lh_log_ack *first = log->acks, *last = log->acks + log->ack_count - 1;
    while (first < last && !first->carried_bytes)
        first++;
    while (first < last && !last->carried_bytes)
        last--;
    return lh_span_between(first, last);
}

bool lh_index_starts_route(const struct lh_log_index *log)
{
    return log->bursts->step->start_ns == log->flow->route->first_ns;
}

int64_t lh_index_first_resend_ns(const struct lh_log_index *log)
{
    const struct lh_flow *flow = log->flow;
    for (uint32_t i = 0; flow->resent_packets && i < flow->step_count; i++)
        if (flow->steps[i].kind == LH_STEP_AGAIN)
            return flow->steps[i].start_ns;
    return INT64_MAX;
}

bool lh_index_is_mid_read(const struct lh_log_index *log, const struct lh_step *resend)
{
    const struct lh_log_burst *original =
        resend->flags & LH_STEP_READ ? lh_index_burst_of(log, resend->position) : NULL;
    return original && original->step->position < resend->position;
}
