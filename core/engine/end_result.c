#include "core/engine/end_result.h"

#include <stdlib.h>

#include "core/base/numbers.h"
#include "core/engine/rate.h"

#define ABOVE_PACE 1.1

static bool share_among_qps(const struct lh_workers *workers, double completed, struct lh_transfer *transfer,
                            struct lh_error *err)
{
    transfer->qp_shares = calloc(workers->plan.settings.workload.qps, sizeof(*transfer->qp_shares));
    if (!transfer->qp_shares)
        return lh_fail_memory(err);
    for (uint32_t i = 0; i < workers->count; i++) {
        const struct lh_worker *worker = lh_worker_at(workers, i);
        for (uint32_t qp = 0; qp < worker->layout.qps; qp++)
            transfer->qp_shares[transfer->qp_count++] = (double)worker->qps[qp].completed / completed;
    }
    return true;
}

static bool take_transfer(const struct lh_monitor *monitor, const struct lh_counters *rises,
                          struct lh_transfer *transfer, struct lh_error *err)
{
    const struct lh_workers *workers = monitor->workers;
    struct lh_qp_totals totals = lh_qp_totals_of(workers, workers->count, monitor->halted_ns);
    double elapsed_ns = (double)monitor->halted_ns;
    const struct lh_run_settings *settings = &workers->plan.settings;
    /* A counted run ends with its last message, and not when the monitor next looks. */
    bool counted_out = settings->iterations && totals.completed / settings->workload.qps >= settings->iterations;
    transfer->elapsed_ns = counted_out ? (double)LH_MAX(totals.last_ns, 1) : elapsed_ns;
    transfer->messages = (double)(settings->uc ? totals.posted : totals.completed);
    transfer->longest_wait_ns = (double)LH_MAX(totals.longest_wait_ns, totals.open_wait_ns);
    transfer->loaded_rtt_ns = lh_histogram_quantile(&monitor->pings.rtt_ns, 0.5);
    transfer->tail_rtt_ns = lh_histogram_quantile(&monitor->pings.rtt_ns, 0.99);
    if (!lh_worker_at(workers, 0)->group->port->transport->virtual_time) {
        transfer->cpu_fraction = (double)monitor->cpu_ns / elapsed_ns;
        transfer->busy_fraction = fmin((double)totals.busy_ns / elapsed_ns, 1);
    }
    if (totals.completed == 0)
        return true;

    /* A paced message takes up its whole turn, however soon it completes: a rate above the pace is of too few turns. */
    double message_bits = 8 * (double)settings->workload.size_bytes,
           pace_bps = lh_unless_zero(settings->rate_limit_bps);
    totals.losses = lh_losses_counted(rises, settings->workload.op);
    totals.lost_packets = lh_counters_show_loss(rises, settings->workload.op);
    struct lh_rate rate = lh_steady_rate(workers, &totals, monitor->unreachable);
    double whole_bps =
        (double)totals.completed * message_bits / (double)LH_MAX(totals.last_ns, 1) * (double)LH_NS_PER_S;
    transfer->steady = lh_known(rate.goodput_bps) && !(rate.goodput_bps > ABOVE_PACE * pace_bps);
    transfer->goodput_bps = transfer->steady ? rate.goodput_bps : fmin(whole_bps, pace_bps);
    transfer->margin_bps = transfer->steady && !settings->uc ? rate.margin_bps : LH_UNKNOWN;
    return share_among_qps(workers, (double)totals.completed, transfer, err);
}

static void take_receipts(const struct lh_workers *workers, struct lh_receipts *receipts)
{
    const struct lh_run_settings *settings = &workers->plan.settings;
    double messages = 0, checked = 0, corrupt = 0, first_ns = LH_UNKNOWN, last_ns = LH_UNKNOWN;
    for (uint32_t i = 0; i < workers->count; i++) {
        const struct lh_worker *worker = lh_worker_at(workers, i);
        messages += (double)worker->arrivals.messages;
        checked += (double)worker->checked_messages;
        corrupt += (double)worker->corrupt_messages;
        if (worker->arrivals.messages > 0) {
            first_ns = fmin(first_ns, (double)worker->arrivals.first_ns);
            last_ns = fmax(last_ns, (double)worker->arrivals.last_ns);
        }
    }
    if (lh_worker_at(workers, 0)->layout.group.receive_depth > 0) {
        /* The first batch was already on the way before the span began. */
        double bits = fmax(messages - workers->plan.stride, 0) * 8 * (double)settings->workload.size_bytes;
        receipts->messages = messages;
        receipts->goodput_bps = messages == 0 ? 0 : bits / lh_unless_zero(last_ns - first_ns) * (double)LH_NS_PER_S;
    }
    if (settings->verify) {
        receipts->checked_messages = checked;
        receipts->corrupt_messages = corrupt;
    }
}

void lh_end_result_clear(struct lh_end_result *end_result)
{
    *end_result = (struct lh_end_result){.transfer = lh_transfer_blank(),
                                         .receipts = {.messages = LH_UNKNOWN,
                                                      .goodput_bps = LH_UNKNOWN,
                                                      .checked_messages = LH_UNKNOWN,
                                                      .corrupt_messages = LH_UNKNOWN}};
}

bool lh_end_result_take(struct lh_monitor *monitor, struct lh_end_result *end_result, struct lh_error *err)
{
    const struct lh_worker *worker = lh_worker_at(monitor->workers, 0);
    lh_monitor_stop(monitor);
    lh_end_result_clear(end_result);
    lh_port_counter_rises(worker->group->port, monitor->start_counters, &end_result->counters);
    end_result->ece = worker->group->ece;
    end_result->unreachable = monitor->unreachable;
    end_result->retries_exceeded = monitor->retries_exceeded;
    end_result->needs_longer_timeout = monitor->needs_longer_timeout;
    take_receipts(monitor->workers, &end_result->receipts);
    return !worker->posts || take_transfer(monitor, &end_result->counters, &end_result->transfer, err);
}

void lh_end_result_share(struct lh_end_result *end_result, struct lh_sharing sharing)
{
    end_result->sharing = sharing;
    if (sharing.server_port)
        end_result->counters.count = 0;
    if (sharing.other_clients > 0)
        end_result->transfer.cpu_fraction = LH_UNKNOWN;
}

void lh_end_results_combine(struct lh_end_result end_results[LH_END_COUNT], struct lh_run_result *result)
{
    if (end_results[LH_END_SERVER].sharing.client_port)
        end_results[LH_END_CLIENT].counters.count = 0;
    for (enum lh_end end = 0; end < LH_END_COUNT; end++) {
        struct lh_transfer *transfer = &result->transfers[end];
        *transfer = end_results[end].transfer;
        end_results[end].transfer = lh_transfer_blank();
        result->counters[end] = end_results[end].counters;
        result->ece[end] = end_results[end].ece;
        result->needs_longer_timeout |= end_results[end].needs_longer_timeout;
        result->unreachable |= end_results[end].unreachable;
        result->retries_exceeded |= end_results[end].retries_exceeded;
        if (!lh_run_posts_at(&result->settings, end))
            continue;
        const struct lh_receipts *receipts = &end_results[lh_run_data_sink(&result->settings, end)].receipts;
        transfer->arrived_messages = receipts->messages;
        transfer->checked_messages = receipts->checked_messages;
        transfer->corrupt_messages = receipts->corrupt_messages;
        /* A receiver that is told late to start finds messages waiting, and so times them as faster than they were
         * sent. */
        if (result->settings.uc)
            transfer->goodput_bps =
                fmin(receipts->goodput_bps, transfer->goodput_bps * receipts->messages / transfer->messages);
    }
}
