#include "advisors/tune/trial.h"

#include <stdio.h>

#include "core/base/numbers.h"
#include "core/base/units.h"
#include "core/wire/overhead.h"

const char *const lh_purpose_names[] = {
    "baseline", "bursts", "resize", "connection", "fill", "paced", "unpaced", "overfill", "repeat", NULL,
};

bool lh_task_allows(const struct lh_tune_task *task, const struct lh_workload *workload)
{
    return (!task->hold.size || workload->size_bytes == task->start.size_bytes) &&
           (task->hold.depth ? workload->depth == task->start.depth : workload->depth <= task->max_depth) &&
           (!task->hold.read_depth || workload->op != LH_OP_READ || workload->read_depth == task->start.read_depth) &&
           workload->size_bytes <= LH_MAX(task->max_size_bytes, task->start.size_bytes);
}

static bool is_near(double a, double b, double fraction)
{
    return fabs(a - b) <= fraction * fmax(a, b);
}

bool lh_workloads_alike(const struct lh_workload *a, const struct lh_workload *b)
{
    return a->size_bytes == b->size_bytes && is_near(a->qps, b->qps, LH_SAME_RATE) &&
           is_near(lh_outstanding_bytes(a), lh_outstanding_bytes(b), LH_SAME_RATE) &&
           is_near(a->pacing_bps, b->pacing_bps, LH_SAME_RATE / 2);
}

uint32_t lh_outstanding_messages(const struct lh_workload *workload)
{
    bool by_read_depth = workload->op == LH_OP_READ && workload->read_depth;
    return by_read_depth ? LH_MIN(workload->depth, workload->read_depth) : workload->depth;
}

double lh_outstanding_bytes(const struct lh_workload *workload)
{
    return (double)workload->qps * lh_outstanding_messages(workload) * (double)workload->size_bytes;
}

double lh_wire_factor(const struct lh_path *path, const struct lh_workload *workload)
{
    return (double)lh_message_wire_bytes(path->framing, path->mtu, workload->op, workload->size_bytes) /
           (double)workload->size_bytes;
}

double lh_one_message_bps(const struct lh_path *path, const struct lh_workload *workload)
{
    double bits = 8 * (double)workload->size_bytes * lh_wire_factor(path, workload);
    return bits / ((double)path->rtt_ns / LH_NS_PER_S + (path->rate_bps > 0 ? bits / path->rate_bps : 0));
}

struct lh_settings_text lh_format_settings(const struct lh_workload *workload)
{
    struct lh_settings_text settings;
    snprintf(settings.text, sizeof settings.text, "%u QP%s x %u x %s", workload->qps, workload->qps == 1 ? "" : "s",
             lh_outstanding_messages(workload), lh_format_size((double)workload->size_bytes).text);
    return settings;
}
