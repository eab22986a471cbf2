#include "advisors/tune/results.h"

#include "advisors/diagnosis/bounds.h"
#include "core/base/numbers.h"

/* One way of connecting has a window of its own if it gets less than this share of the other's rate. */
#define SLOWER 0.88

static struct lh_trial_result result_of(const struct lh_tune_task *task, const struct lh_trial *trial)
{
    const struct lh_evidence *seen = &trial->seen.evidence;
    const struct lh_events *events = &seen->events;
    struct lh_trial_result result = {
        .trial = trial,
        .seen = seen,
        .workload = &trial->asked.workload,
        .packets = fmax(events->data_packets, 1),
        .go_backs = fmax(events->losses, 0) + fmax(events->reorderings, 0) + fmax(events->rnr_naks, 0),
    };
    if (trial->end != LH_TRIAL_MEASURED)
        return result;
    result.rate_bps = seen->goodput_bps * lh_wire_factor(&task->path, result.workload);
    double packets_per_round_trip = result.rate_bps / lh_one_message_bps(&task->path, result.workload) *
                                    (double)lh_message_packets(result.workload->size_bytes, task->path.mtu);
    result.waste = result.go_backs / result.packets * packets_per_round_trip / result.workload->qps;
    return result;
}

static void compare_connections(struct lh_trial_results *results, const struct lh_tune *tune)
{
    const struct lh_trial *end = tune->trials + tune->count, *other = tune->trials, *own = tune->trials;
    results->by_cm = own->asked.by_cm;
    while (other < end && !(other->purpose == LH_PURPOSE_CONNECTION && other->end == LH_TRIAL_MEASURED))
        other++;
    while (other < end && own < other &&
           !(own->end == LH_TRIAL_MEASURED && lh_workloads_alike(&own->asked.workload, &other->asked.workload)))
        own++;
    if (other == end || own == other)
        return;
    results->with_cm = other->asked.by_cm ? other : own;
    results->without_cm = other->asked.by_cm ? own : other;

    struct lh_trial_result slower = result_of(&tune->task, other), faster = result_of(&tune->task, own);
    if (slower.rate_bps > faster.rate_bps) {
        slower = faster;
        faster = result_of(&tune->task, other);
    }
    /* Chance decides what loss and CNPs cost, so a difference counts only if they cannot explain it. */
    results->connections_differ = slower.rate_bps < SLOWER * faster.rate_bps && slower.waste < 1 - SLOWER &&
                                  !(slower.seen->events.cnps > 0) &&
                                  !(slower.seen->events.losses > 0 && slower.workload->pacing_bps > 0);
    if (results->connections_differ && tune->task.connecting == LH_CONNECTING_SLOWER)
        results->by_cm = slower.trial->asked.by_cm;
}

/* Losses and CNPs: the signs of a queue that is too full. */
static double signs_of(const struct lh_trial_result *result)
{
    return fmax(result->seen->events.losses, 0) + fmax(result->seen->events.cnps, 0);
}

/* The means of a Poisson count that lie within two standard deviations of `count`. */
static struct lh_range mean_of_count(double count)
{
    return (struct lh_range){pow(fmax(sqrt(count) - 1, 0), 2), pow(sqrt(count + 1) + 1, 2)};
}

/* Random loss takes the same share of the packets at any load, so over twice the share of others is not random. */
static bool lost_more_than_others(const struct lh_trial_results *results, const struct lh_trial_result *result)
{
    double share = mean_of_count(signs_of(result)).low / result->packets;
    double packets = results->bottleneck.packets, signs = results->bottleneck.signs;
    LH_EACH_RESULT (other, results) {
        if (signs_of(other) < share * other->packets) {
            packets += other->packets;
            signs += signs_of(other);
        }
    }
    return share * packets > 2 * mean_of_count(signs).high;
}

static bool has_overflowed(const struct lh_trial_results *results, const struct lh_trial_result *result)
{
    const struct lh_bottleneck *bottleneck = &results->bottleneck;
    bool bursts_too_much = lh_known(bottleneck->overflowed_bytes) &&
                           lh_outstanding_bytes(result->workload) / result->workload->qps > bottleneck->passed_bytes;
    if (result->trial->end == LH_TRIAL_BROKE)
        return true;
    /* Marks are how a link with ECN is shared. They do no harm as long as they leave it full. */
    if (!(result->seen->events.losses > 0) && result->rate_bps > (1 - LH_SAME_RATE) * bottleneck->range_bps.high)
        return false;
    return signs_of(result) > 0 && (bursts_too_much || lost_more_than_others(results, result));
}

void lh_trial_results_make(struct lh_trial_results *results, const struct lh_tune *tune)
{
    *results = (struct lh_trial_results){
        .bottleneck = lh_bursts_bottleneck(&tune->bursts, &tune->task.path, tune->task.start.op)};
    compare_connections(results, tune);
    struct lh_observation others[LH_TRIALS_MAX];
    size_t other_count = 0;
    for (const struct lh_trial *trial = tune->trials; trial < tune->trials + tune->count; trial++) {
        if (trial->asked.by_cm != results->by_cm && results->connections_differ) {
            if (trial->end == LH_TRIAL_MEASURED)
                others[other_count++] = trial->seen;
        } else if (trial->purpose == LH_PURPOSE_BURSTS) {
            results->bursts = trial;
        } else if (trial->end != LH_TRIAL_NEVER_STARTED) {
            results->items[results->count++] = result_of(&tune->task, trial);
        }
    }
    results->link_bps = lh_path_bounds_of(others, other_count).link_bps;
    /* No queue builds before a link that is as fast as the port. */
    if (results->bottleneck.range_bps.low * LH_HEADROOM > tune->trials[0].seen.evidence.port_rate_bps &&
        !results->bottleneck.marks)
        results->bottleneck.overflowed_bytes = INFINITY;
    for (struct lh_trial_result *result = results->items; result < results->items + results->count; result++)
        result->overflowed = has_overflowed(results, result);
}

size_t lh_trial_results_observations(const struct lh_trial_results *results, struct lh_observation seen[LH_TRIALS_MAX])
{
    size_t count = 0;
    LH_EACH_RESULT (result, results)
        if (result->trial->end == LH_TRIAL_MEASURED)
            seen[count++] = result->trial->seen;
    if (results->bursts && results->bursts->end == LH_TRIAL_MEASURED) {
        seen[count] = results->bursts->seen;
        /* A slow host lengthens a burst just as a slow link does, so it shows only what the link carries at least. */
        seen[count++].time_share[LH_LIMIT_SENDER] = (struct lh_range){0, 1};
    }
    for (size_t i = 0; i < count; i++)
        seen[i].link_bps = lh_range_narrow(seen[i].link_bps, results->link_bps);
    return count;
}
