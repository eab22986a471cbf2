#include "core/engine/end_result.h"

#include <stdlib.h>

#include "core/base/numbers.h"

/* Two round trips to settle, and at least three to measure. */
enum { SETTLING_ROUND_TRIPS = 2, STEADY_ROUND_TRIPS = 5 };

#define ABOVE_PACE 1.1

/* Over all QPs. */
struct extent {
    uint64_t posted, completed;
    int64_t all_began_ns;  /* the latest of the first completions */
    int64_t all_lasted_ns; /* the earliest of the last completions */
    int64_t last_ns;
    int64_t busy_ns;
    int64_t longest_wait_ns; /* between two completions of a QP */
    int64_t open_wait_ns;    /* the longest of the waits that the end of the run cut short */
};

static struct extent extent_of(const struct lh_workers *workers, int64_t end_ns)
{
    struct extent extent = {.all_lasted_ns = INT64_MAX};
    for (uint32_t i = 0; i < workers->count; i++) {
        const struct lh_worker *worker = lh_worker_at(workers, i);
        extent.all_began_ns = LH_MAX(extent.all_began_ns, worker->all_began_ns);
        extent.busy_ns = LH_MAX(extent.busy_ns, worker->busy_ns);
        extent.longest_wait_ns = LH_MAX(extent.longest_wait_ns, worker->longest_wait_ns);
        for (const struct lh_worker_qp *qp = worker->qps; qp < worker->qps + worker->layout.qps; qp++) {
            extent.posted += qp->posted;
            extent.completed += qp->completed;
            extent.last_ns = LH_MAX(extent.last_ns, qp->completed_ns);
            if (qp->posted > qp->completed)
                extent.open_wait_ns = LH_MAX(extent.open_wait_ns, end_ns - qp->completed_ns);
            if (qp->completed > 0)
                extent.all_lasted_ns = LH_MIN(extent.all_lasted_ns, qp->completed_ns);
        }
    }
    return extent;
}

/*
 * The span is the one in which every QP's progress is known: from its first completion to its last. If that is little
 * of the run, as with a few huge messages or a QP that starved, it is the whole run; what was still in flight at its
 * end then goes uncounted, so the rate errs on the low side.
 */
static double steady_messages_per_s(const struct lh_monitor *monitor, const struct extent *extent)
{
    const struct lh_workers *workers = monitor->workers;
    int64_t rtt_ns = workers->plan.rtt_ns;
    bool all_known = extent->all_lasted_ns >= extent->last_ns / 2 &&
                     extent->all_began_ns <= extent->all_lasted_ns / 3 * 2 &&
                     extent->all_lasted_ns >= STEADY_ROUND_TRIPS * rtt_ns;
    int64_t to_ns = all_known ? extent->all_lasted_ns : extent->last_ns;
    bool over_tcp = lh_worker_at(workers, 0)->group->port->facts.framing == LH_FRAMING_IWARP;
    int64_t from_ns = all_known ? LH_MAX(extent->all_began_ns, to_ns / (over_tcp ? 2 : 10)) : 0; /* slow start */

    /* A stall in which the run ended counts like any other, unless the path died: the rate is then that before. */
    int64_t usual_ns = extent->longest_wait_ns + rtt_ns;
    if (extent->open_wait_ns > 2 * usual_ns && !monitor->unreachable && !workers->plan.settings.iterations)
        to_ns = LH_MAX(to_ns, monitor->halted_ns - usual_ns);
    if (to_ns < STEADY_ROUND_TRIPS * rtt_ns)
        return LH_UNKNOWN;
    from_ns = LH_MAX(from_ns, SETTLING_ROUND_TRIPS * rtt_ns);
    int64_t ramp_ns = over_tcp ? lh_meter_long_ramp_ns(to_ns - from_ns, rtt_ns) : rtt_ns;
    double rate = 0;
    for (uint32_t i = 0; i < workers->count; i++)
        rate += lh_meter_rate(&lh_worker_at(workers, i)->meter, from_ns, to_ns, ramp_ns);
    return rate;
}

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

static bool take_transfer(const struct lh_monitor *monitor, struct lh_transfer *transfer, struct lh_error *err)
{
    const struct lh_workers *workers = monitor->workers;
    struct extent extent = extent_of(workers, monitor->halted_ns);
    double elapsed_ns = (double)monitor->halted_ns;
    const struct lh_run_settings *settings = &workers->plan.settings;
    /* A counted run ends with its last message, and not when the monitor next looks. */
    bool counted_out = settings->iterations && extent.completed / settings->workload.qps >= settings->iterations;
    transfer->elapsed_ns = counted_out ? (double)LH_MAX(extent.last_ns, 1) : elapsed_ns;
    transfer->messages = (double)(settings->uc ? extent.posted : extent.completed);
    transfer->longest_wait_ns = (double)LH_MAX(extent.longest_wait_ns, extent.open_wait_ns);
    transfer->loaded_rtt_ns = lh_histogram_quantile(&monitor->pings.rtt_ns, 0.5);
    if (!lh_worker_at(workers, 0)->group->port->transport->virtual_time) {
        transfer->cpu_fraction = (double)monitor->cpu_ns / elapsed_ns;
        transfer->busy_fraction = fmin((double)extent.busy_ns / elapsed_ns, 1);
    }
    if (extent.completed == 0)
        return true;

    /* A paced message takes up its whole turn, however soon it completes: a rate above the pace is of too few turns. */
    double message_bits = 8 * (double)settings->workload.size_bytes,
           pace_bps = lh_unless_zero(settings->rate_limit_bps);
    double steady_bps = steady_messages_per_s(monitor, &extent) * message_bits;
    double whole_bps =
        (double)extent.completed * message_bits / (double)LH_MAX(extent.last_ns, 1) * (double)LH_NS_PER_S;
    transfer->steady = lh_known(steady_bps) && !(steady_bps > ABOVE_PACE * pace_bps);
    transfer->goodput_bps = transfer->steady ? steady_bps : fmin(whole_bps, pace_bps);
    return share_among_qps(workers, (double)extent.completed, transfer, err);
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

void lh_port_counter_rises(struct lh_port *port, const struct lh_counters *before, struct lh_counters *rises)
{
    struct lh_counters after;
    port->transport->read_counters(port, &after);
    rises->count = 0;
    for (size_t i = 0; i < after.count; i++) {
        double rise = lh_counter_rise(before, &after, after.items[i].name);
        if (lh_known(rise) && rise < 0x1p53) {
            rises->items[rises->count] = after.items[i];
            rises->items[rises->count++].value = (uint64_t)rise;
        }
    }
}

bool lh_end_result_take(struct lh_monitor *monitor, const struct lh_counters *before, struct lh_end_result *end_result,
                        struct lh_error *err)
{
    const struct lh_worker *worker = lh_worker_at(monitor->workers, 0);
    lh_monitor_stop(monitor);
    lh_end_result_clear(end_result);
    lh_port_counter_rises(worker->group->port, before, &end_result->counters);
    end_result->ece = worker->group->ece;
    end_result->unreachable = monitor->unreachable;
    take_receipts(monitor->workers, &end_result->receipts);
    return !worker->posts || take_transfer(monitor, &end_result->transfer, err);
}

void lh_end_results_combine(struct lh_end_result end_results[LH_END_COUNT], struct lh_run_result *result)
{
    for (enum lh_end end = 0; end < LH_END_COUNT; end++) {
        struct lh_transfer *transfer = &result->transfers[end];
        *transfer = end_results[end].transfer;
        end_results[end].transfer = lh_transfer_blank();
        result->counters[end] = end_results[end].counters;
        result->ece[end] = end_results[end].ece;
        result->unreachable |= end_results[end].unreachable;
        if (!lh_run_posts_at(&result->settings, end))
            continue;
        const struct lh_receipts *receipts = &end_results[lh_run_data_sink(&result->settings, end)].receipts;
        transfer->arrived_messages = receipts->messages;
        transfer->checked_messages = receipts->checked_messages;
        transfer->corrupt_messages = receipts->corrupt_messages;
        if (result->settings.uc)
            transfer->goodput_bps = receipts->goodput_bps;
    }
}
