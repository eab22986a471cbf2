#include "core/engine/intervals.h"

#include <stdlib.h>
#include <string.h>

#include "core/base/numbers.h"

static struct lh_interval merge(const struct lh_interval *first, const struct lh_interval *second)
{
    double first_share = (first->end_ns - first->start_ns) / (second->end_ns - first->start_ns);
    return (struct lh_interval){
        .start_ns = first->start_ns,
        .end_ns = second->end_ns,
        .goodput_bps = first->goodput_bps * first_share + second->goodput_bps * (1 - first_share),
        .rtt_ns = fmax(first->rtt_ns, second->rtt_ns),
    };
}

void lh_intervals_add(struct lh_intervals *intervals, const struct lh_interval *interval)
{
    if (intervals->added == 0 || interval->goodput_bps < intervals->worst.goodput_bps)
        intervals->worst = *interval;
    if (intervals->added++ % (UINT64_C(1) << intervals->halvings) != 0) {
        intervals->items[intervals->count - 1] = merge(&intervals->items[intervals->count - 1], interval);
        return;
    }
    if (intervals->count == LH_INTERVALS_MAX) {
        intervals->count /= 2;
        intervals->halvings++;
        for (size_t i = 0; i < intervals->count; i++)
            intervals->items[i] = merge(&intervals->items[2 * i], &intervals->items[2 * i + 1]);
    }
    intervals->items[intervals->count++] = *interval;
}

bool lh_intervals_copy(const struct lh_intervals *intervals, struct lh_transfer *transfer, struct lh_error *err)
{
    if (intervals->count == 0)
        return true;
    transfer->worst = intervals->worst;
    transfer->intervals = calloc(intervals->count, sizeof(*transfer->intervals));
    if (!transfer->intervals)
        return lh_fail_memory(err);
    memcpy(transfer->intervals, intervals->items, intervals->count * sizeof(*transfer->intervals));
    transfer->interval_count = intervals->count;
    return true;
}
