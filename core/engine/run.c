#include "core/engine/run.h"

#include <stdlib.h>

#include "core/base/numbers.h"

const char *const lh_run_direction_names[] = {"forward", "reverse", "both", NULL};

struct lh_interval lh_interval_blank(void)
{
    return (struct lh_interval){
        .start_ns = LH_UNKNOWN, .end_ns = LH_UNKNOWN, .goodput_bps = LH_UNKNOWN, .rtt_ns = LH_UNKNOWN};
}

struct lh_transfer lh_transfer_blank(void)
{
    return (struct lh_transfer){
        .goodput_bps = LH_UNKNOWN,
        .margin_bps = LH_UNKNOWN,
        .elapsed_ns = LH_UNKNOWN,
        .messages = LH_UNKNOWN,
        .loaded_rtt_ns = LH_UNKNOWN,
        .tail_rtt_ns = LH_UNKNOWN,
        .longest_wait_ns = LH_UNKNOWN,
        .cpu_fraction = LH_UNKNOWN,
        .busy_fraction = LH_UNKNOWN,
        .worst = lh_interval_blank(),
        .arrived_messages = LH_UNKNOWN,
        .checked_messages = LH_UNKNOWN,
        .corrupt_messages = LH_UNKNOWN,
    };
}

void lh_transfer_free(struct lh_transfer *transfer)
{
    free(transfer->intervals);
    free(transfer->qp_shares);
    *transfer = lh_transfer_blank();
}

void lh_run_result_free(struct lh_run_result *result)
{
    for (enum lh_end end = 0; end < LH_END_COUNT; end++)
        lh_transfer_free(&result->transfers[end]);
}

double lh_run_goodput_bps(const struct lh_run_result *result)
{
    double sum_bps = 0;
    for (enum lh_end end = 0; end < LH_END_COUNT; end++)
        if (lh_run_posts_at(&result->settings, end))
            sum_bps += result->transfers[end].goodput_bps;
    return sum_bps;
}
