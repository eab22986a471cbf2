#include "core/engine/tally.h"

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

static struct extent extent_of(const struct lh_crew *crew, int64_t end_ns)
{
    struct extent extent = {.all_lasted_ns = INT64_MAX};
    for (uint32_t i = 0; i < crew->count; i++) {
        const struct lh_lane *lane = lh_crew_lane(crew, i);
        extent.all_began_ns = LH_MAX(extent.all_began_ns, lane->all_began_ns);
        extent.busy_ns = LH_MAX(extent.busy_ns, lane->busy_ns);
        extent.longest_wait_ns = LH_MAX(extent.longest_wait_ns, lane->longest_wait_ns);
        for (const struct lh_lane_qp *qp = lane->qps; qp < lane->qps + lane->layout.qps; qp++) {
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
    const struct lh_crew *crew = monitor->crew;
    int64_t rtt_ns = crew->plan.rtt_ns;
    bool all_known = extent->all_lasted_ns >= extent->last_ns / 2 &&
                     extent->all_began_ns <= extent->all_lasted_ns / 3 * 2 &&
                     extent->all_lasted_ns >= STEADY_ROUND_TRIPS * rtt_ns;
    int64_t to_ns = all_known ? extent->all_lasted_ns : extent->last_ns;
    bool over_tcp = lh_crew_lane(crew, 0)->group->port->facts.framing == LH_FRAMING_IWARP;
    int64_t from_ns = all_known ? LH_MAX(extent->all_began_ns, to_ns / (over_tcp ? 2 : 10)) : 0; /* slow start */

    /* A stall in which the run ended counts like any other, unless the path died: the rate is then that before. */
    int64_t usual_ns = extent->longest_wait_ns + rtt_ns;
    if (extent->open_wait_ns > 2 * usual_ns && !monitor->unreachable && !crew->plan.settings.iterations)
        to_ns = LH_MAX(to_ns, monitor->halted_ns - usual_ns);
    if (to_ns < STEADY_ROUND_TRIPS * rtt_ns)
        return LH_UNKNOWN;
    from_ns = LH_MAX(from_ns, SETTLING_ROUND_TRIPS * rtt_ns);
    int64_t ramp_ns = over_tcp ? lh_meter_long_ramp_ns(to_ns - from_ns, rtt_ns) : rtt_ns;
    double rate = 0;
    for (uint32_t i = 0; i < crew->count; i++)
        rate += lh_meter_rate(&lh_crew_lane(crew, i)->meter, from_ns, to_ns, ramp_ns);
    return rate;
}

static bool share_among_qps(const struct lh_crew *crew, double completed, struct lh_transfer *transfer,
                            struct lh_error *err)
{
    transfer->qp_shares = calloc(crew->plan.settings.workload.qps, sizeof(*transfer->qp_shares));
    if (!transfer->qp_shares)
        return lh_fail_memory(err);
    for (uint32_t i = 0; i < crew->count; i++) {
        const struct lh_lane *lane = lh_crew_lane(crew, i);
        for (uint32_t qp = 0; qp < lane->layout.qps; qp++)
            transfer->qp_shares[transfer->qp_count++] = (double)lane->qps[qp].completed / completed;
    }
    return true;
}

static bool take_transfer(const struct lh_monitor *monitor, struct lh_transfer *transfer, struct lh_error *err)
{
    const struct lh_crew *crew = monitor->crew;
    struct extent extent = extent_of(crew, monitor->halted_ns);
    double elapsed_ns = (double)monitor->halted_ns;
    const struct lh_run_settings *settings = &crew->plan.settings;
    /* A counted run ends with its last message, and not when the monitor next looks. */
    bool counted_out = settings->iterations && extent.completed / settings->workload.qps >= settings->iterations;
    transfer->elapsed_ns = counted_out ? (double)LH_MAX(extent.last_ns, 1) : elapsed_ns;
    transfer->messages = (double)(settings->uc ? extent.posted : extent.completed);
    transfer->longest_wait_ns = (double)LH_MAX(extent.longest_wait_ns, extent.open_wait_ns);
    transfer->loaded_rtt_ns = lh_histogram_quantile(&monitor->pings.rtt_ns, 0.5);
    if (!lh_crew_lane(crew, 0)->group->port->transport->virtual_time) {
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
    return share_among_qps(crew, (double)extent.completed, transfer, err);
}

static void take_receipts(const struct lh_crew *crew, struct lh_receipts *receipts)
{
    const struct lh_run_settings *settings = &crew->plan.settings;
    double messages = 0, checked = 0, corrupt = 0, first_ns = LH_UNKNOWN, last_ns = LH_UNKNOWN;
    for (uint32_t i = 0; i < crew->count; i++) {
        const struct lh_lane *lane = lh_crew_lane(crew, i);
        messages += (double)lane->arrivals.messages;
        checked += (double)lane->checked_messages;
        corrupt += (double)lane->corrupt_messages;
        if (lane->arrivals.messages > 0) {
            first_ns = fmin(first_ns, (double)lane->arrivals.first_ns);
            last_ns = fmax(last_ns, (double)lane->arrivals.last_ns);
        }
    }
    if (lh_crew_lane(crew, 0)->layout.group.receive_depth > 0) {
        /* The first batch was already on the way before the span began. */
        double bits = fmax(messages - crew->plan.stride, 0) * 8 * (double)settings->workload.size_bytes;
        receipts->messages = messages;
        receipts->goodput_bps = messages == 0 ? 0 : bits / lh_unless_zero(last_ns - first_ns) * (double)LH_NS_PER_S;
    }
    if (settings->verify) {
        receipts->checked_messages = checked;
        receipts->corrupt_messages = corrupt;
    }
}

void lh_tally_clear(struct lh_tally *tally)
{
    *tally = (struct lh_tally){.transfer = lh_transfer_blank(),
                               .receipts = {.messages = LH_UNKNOWN,
                                            .goodput_bps = LH_UNKNOWN,
                                            .checked_messages = LH_UNKNOWN,
                                            .corrupt_messages = LH_UNKNOWN}};
}

void lh_tally_counters(struct lh_port *port, const struct lh_counters *before, struct lh_counters *rises)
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

bool lh_tally_take(struct lh_monitor *monitor, const struct lh_counters *before, struct lh_tally *tally,
                   struct lh_error *err)
{
    const struct lh_lane *lane = lh_crew_lane(monitor->crew, 0);
    lh_monitor_stop(monitor);
    lh_tally_clear(tally);
    lh_tally_counters(lane->group->port, before, &tally->counters);
    tally->ece = lane->group->ece;
    tally->unreachable = monitor->unreachable;
    take_receipts(monitor->crew, &tally->receipts);
    return !lane->posts || take_transfer(monitor, &tally->transfer, err);
}

void lh_tally_combine(struct lh_tally tallies[LH_END_COUNT], struct lh_run_result *result)
{
    for (enum lh_end end = 0; end < LH_END_COUNT; end++) {
        struct lh_transfer *transfer = &result->transfers[end];
        *transfer = tallies[end].transfer;
        tallies[end].transfer = lh_transfer_blank();
        result->counters[end] = tallies[end].counters;
        result->ece[end] = tallies[end].ece;
        result->unreachable |= tallies[end].unreachable;
        if (!lh_run_posts_at(&result->settings, end))
            continue;
        const struct lh_receipts *receipts = &tallies[lh_run_data_sink(&result->settings, end)].receipts;
        transfer->arrived_messages = receipts->messages;
        transfer->checked_messages = receipts->checked_messages;
        transfer->corrupt_messages = receipts->corrupt_messages;
        if (result->settings.uc)
            transfer->goodput_bps = receipts->goodput_bps;
    }
}
