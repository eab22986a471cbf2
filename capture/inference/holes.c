#include "capture/inference/holes.h"

#include "core/base/numbers.h"

struct scan {
    const struct lh_log_index *log;
    int64_t rtt_ns;
    size_t recovery; /* the first that had not ended at the latest hole */
};

/* A hole that is acknowledged, with nothing resent from there or before it meanwhile, was never the network's. */
static uint64_t missed_in(struct scan *scan, int64_t shown_ns, int64_t from, int64_t to)
{
    enum { LOOKED_AT_MAX = 64 };
    const struct lh_log_index *log = scan->log;
    const struct lh_log_ack *covering = to > from ? lh_index_ack_of(log, to - 1) : NULL;
    if (!covering)
        return 0;
    int64_t until_ns = LH_MAX(covering->time_ns, shown_ns) + scan->rtt_ns;
    while (scan->recovery < log->recovery_count && log->recoveries[scan->recovery].end_ns < shown_ns)
        scan->recovery++;
    for (size_t i = scan->recovery; i < log->recovery_count && log->recoveries[i].step->start_ns <= until_ns; i++)
        if (log->recoveries[i].step->position < to || i - scan->recovery == LOOKED_AT_MAX)
            return 0;
    return log->flow->transport == LH_OVER_IWARP ? 1 : (uint64_t)(to - from);
}

uint64_t lh_holes_count_missed(const struct lh_log_index *log, int64_t rtt_ns, int64_t from_ns, int64_t until_ns)
{
    const struct lh_flow *flow = log->flow;
    const struct lh_step *before = NULL, *end = flow->steps + flow->step_count;
    struct scan scan = {.log = log, .rtt_ns = rtt_ns};
    uint64_t missed = 0;
    for (const struct lh_step *step = flow->steps; step < end && step->start_ns < until_ns; step++) {
        bool due = step->start_ns >= from_ns;
        /* Amid recoveries, no gap in READ data is surely the capture's. */
        if (due && step->kind == LH_STEP_GAP && step + 1 < end && !flow->resent_packets)
            missed += missed_in(&scan, step->start_ns, step->position, step[1].position - 1);
        if (step->kind != LH_STEP_NEW)
            continue;
        if (due && before)
            missed += missed_in(&scan, step->start_ns, lh_step_end(before), step->position);
        before = step;
    }
    return missed;
}
