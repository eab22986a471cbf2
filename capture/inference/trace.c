#include "capture/inference/trace.h"

#include <stdlib.h>

#include "core/base/numbers.h"

void lh_trace_free(struct lh_trace *trace)
{
    free(trace->bursts);
    free(trace->acks);
    free(trace->recoveries);
    *trace = (struct lh_trace){0};
}

static bool reserve(struct lh_trace *trace, size_t count)
{
    if (count <= trace->capacity)
        return true;
    lh_trace_free(trace);
    trace->bursts = reallocarray(NULL, count, sizeof *trace->bursts);
    trace->acks = reallocarray(NULL, count, sizeof *trace->acks);
    trace->recoveries = reallocarray(NULL, count, sizeof *trace->recoveries);
    if (!trace->bursts || !trace->acks || !trace->recoveries)
        return false;
    trace->capacity = count;
    return true;
}

int64_t lh_step_time_of(const struct lh_step *step, int64_t position)
{
    if (step->count < 2)
        return step->start_ns;
    return step->start_ns +
           (int64_t)((double)step->length_ns * (double)(position - step->position) / (step->count - 1));
}

static void add_burst(struct lh_trace *trace, const struct lh_step *step)
{
    struct lh_burst burst = {step, step->messages};
    if (trace->burst_count) {
        const struct lh_burst *before = &trace->bursts[trace->burst_count - 1];
        burst.messages += before->messages;
        burst.gap_ns = LH_MAX(step->start_ns - lh_step_end_ns(before->step), 0);
    }
    trace->bursts[trace->burst_count++] = burst;
}

/* `*covered` counts the bursts that earlier ACKs covered whole. */
static void add_ack(struct lh_trace *trace, const struct lh_step *step, size_t *covered)
{
    struct lh_ack ack = trace->acks[trace->ack_count - 1];
    if (step->position <= ack.position)
        return;
    ack = (struct lh_ack){step, step->start_ns, step->position, ack.messages, ack.completed, -1};
    for (; *covered < trace->burst_count; ++*covered) {
        const struct lh_burst *burst = &trace->bursts[*covered];
        if (burst->step->position >= ack.position)
            break;
        int64_t end = lh_step_end(burst->step);
        if (ack.position <= end && step->kind == LH_STEP_ACK)
            ack.sample_ns = ack.time_ns - lh_step_time_of(burst->step, ack.position - 1);
        if (end > ack.position)
            break;
        ack.messages = burst->messages;
        if (burst->step->flags & LH_STEP_CLOSES)
            ack.completed = end;
    }
    trace->acks[trace->ack_count++] = ack;
}

/* Before its first ACK, a log in mid-flow knows only that less was acknowledged than that ACK says. */
static void add_acks(struct lh_trace *trace, const struct lh_flow *flow)
{
    int64_t first = trace->burst_count ? trace->bursts[0].step->position : flow->next;
    size_t covered = 0;
    trace->opening = !flow->forgetful && trace->burst_count;
    trace->acks[0] = (struct lh_ack){NULL, INT64_MIN, first, 0, first, -1};
    trace->ack_count = 1;
    for (const struct lh_step *step = flow->steps; step < flow->steps + flow->step_count; step++) {
        if (step->kind < LH_STEP_ACK)
            continue;
        if (trace->ack_count == 1 && step->kind == LH_STEP_ACK && step->position <= first) {
            trace->opening = false;
            trace->acks[0].position = trace->acks[0].completed = step->position - 1;
        }
        add_ack(trace, step, &covered);
    }
}

bool lh_trace_load(struct lh_trace *trace, const struct lh_flow *flow)
{
    if (!reserve(trace, (size_t)flow->step_capacity + 1))
        return false;
    trace->flow = flow;
    trace->burst_count = trace->recovery_count = 0;
    for (uint32_t i = 0; i < flow->step_count; i++)
        if (flow->steps[i].kind == LH_STEP_NEW)
            add_burst(trace, &flow->steps[i]);
    add_acks(trace, flow);
    return true;
}

const struct lh_ack *lh_trace_ack_at(const struct lh_trace *trace, int64_t time_ns)
{
    const struct lh_ack *ack = trace->acks;
    for (size_t left = trace->ack_count; left > 1; left -= left / 2)
        ack += ack[left / 2].time_ns <= time_ns ? left / 2 : 0;
    return ack;
}

const struct lh_ack *lh_trace_ack_of(const struct lh_trace *trace, int64_t position)
{
    const struct lh_ack *ack = trace->acks;
    for (size_t left = trace->ack_count; left > 1; left -= left / 2)
        ack += ack[left / 2].position <= position ? left / 2 : 0;
    return ack + 1 < trace->acks + trace->ack_count ? ack + 1 : NULL;
}

const struct lh_burst *lh_trace_burst_of(const struct lh_trace *trace, int64_t position)
{
    size_t low = 0, high = trace->burst_count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (lh_step_end(trace->bursts[middle].step) <= position)
            low = middle + 1;
        else
            high = middle;
    }
    return low < trace->burst_count ? &trace->bursts[low] : NULL;
}

bool lh_trace_is_mid_read(const struct lh_trace *trace, const struct lh_step *resend)
{
    const struct lh_burst *original = resend->flags & LH_STEP_READ ? lh_trace_burst_of(trace, resend->position) : NULL;
    return original && original->step->position < resend->position;
}

/* An insertion sort: there are a few dozen values at most. */
double lh_quantile(double *values, size_t count, double fraction)
{
    for (size_t i = 1; i < count; i++) {
        double value = values[i];
        size_t at = i;
        for (; at > 0 && values[at - 1] > value; at--)
            values[at] = values[at - 1];
        values[at] = value;
    }
    return values[LH_MIN((size_t)(fraction * (double)count), count - 1)];
}
