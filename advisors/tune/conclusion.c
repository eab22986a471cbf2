#include "advisors/tune/conclusion.h"

#include "advisors/tune/sizing.h"
#include "bdp/recommend.h"
#include "core/base/numbers.h"

/* On a shorter path, the pace at which a NIC works through one QP passes for a window. */
#define LEAST_RTT_NS (10 * LH_NS_PER_US)

/* A window is given only if the trials bound it to within this factor. */
#define WINDOW_PRECISION 1.2

const char *const lh_outcome_names[] = {"filled", "rate-limited", "levelled", "bounded", "unfinished", "failed", NULL};

static struct lh_diagnosis diagnose(const struct lh_estimate *estimate, const struct lh_trial_result *subject)
{
    struct lh_observation seen[LH_TRIALS_MAX + 1] = {subject->trial->seen};
    size_t count = 1 + lh_trial_results_observations(&estimate->results, seen + 1);
    /* The subject stands for all the runs of its settings. */
    double mean_bps = lh_estimate_repeats(estimate, subject).mean_bps, scale = mean_bps / subject->seen->goodput_bps;
    seen[0].evidence.goodput_bps = mean_bps;
    seen[0].goodput_bps = (struct lh_range){seen[0].goodput_bps.low * scale, seen[0].goodput_bps.high * scale};
    seen[0].link_bps = lh_range_narrow(seen[0].link_bps, estimate->link_bps);
    struct lh_diagnosis diagnosis = lh_diagnose_among(seen, count, 0);
    const struct lh_tune_task *task = estimate->task;
    diagnosis.evidence.tuned = true;
    if (diagnosis.evidence.path.rate_bps == 0) /* no remedy may promise more than single messages got */
        diagnosis.evidence.port_rate_bps = lh_unless_zero(estimate->path.rate_bps);
    diagnosis.evidence.bounds = (struct lh_bounds){
        .max_qps = task->max_qps,
        .max_depth = task->hold.depth ? task->start.depth : task->max_depth,
        .max_size_bytes = task->hold.size ? task->start.size_bytes : task->max_size_bytes,
    };
    if (lh_known(estimate->most_qp_bytes)) { /* with more on each QP, its resends would overflow the queue */
        diagnosis.evidence.bounds.max_depth = subject->workload->depth;
        diagnosis.evidence.bounds.max_size_bytes = subject->workload->size_bytes;
    }
    return diagnosis;
}

/* The least settings that get a rate could also be what holds it. A trial that had more, and got no more, settles that.
 */
static void settle_verdict(const struct lh_estimate *estimate, struct lh_verdict *verdict)
{
    const struct lh_trial_result *best = estimate->best, *most = best;
    LH_EACH_RESULT (result, &estimate->results)
        if (!result->overflowed && fabs(result->rate_bps - best->rate_bps) < LH_SAME_RATE * best->rate_bps &&
            (result->workload->qps != most->workload->qps
                 ? result->workload->qps > most->workload->qps
                 : lh_outstanding_bytes(result->workload) > lh_outstanding_bytes(most->workload)))
            most = result;
    struct lh_verdict other = diagnose(estimate, most).verdict;
    if (verdict->candidates & lh_limit_bit(other.limit))
        *verdict = other;
}

/* The more messages a window holds, the more finely they measure it. */
static void find_caps(const struct lh_estimate *estimate, struct lh_conclusion *conclusion)
{
    double most_messages = 0;
    LH_EACH_RESULT (result, &estimate->results) {
        double messages = lh_estimate_messages(estimate, result);
        bool at_shared_limit = result->rate_bps > (1 - LH_SAME_RATE) * estimate->most_bps.high;
        if (result->overflowed || at_shared_limit || estimate->path.rtt_ns < LEAST_RTT_NS)
            continue;
        struct lh_diagnosis found = diagnose(estimate, result);
        const struct lh_path *path = &found.evidence.path;
        enum lh_limit limit = found.verdict.candidates ? LH_LIMIT_UNKNOWN : found.verdict.limit;
        if (limit == LH_LIMIT_SEND_QUEUE)
            conclusion->model.max_requests = LH_MAX(conclusion->model.max_requests, path->max_requests);
        if ((limit != LH_LIMIT_NIC_WINDOW && limit != LH_LIMIT_TCP_WINDOW) || messages <= most_messages)
            continue;
        most_messages = messages;
        conclusion->model.window_packets = path->window_packets;
        if (limit == LH_LIMIT_TCP_WINDOW) {
            conclusion->window_bytes = round(messages * (double)result->workload->size_bytes);
        } else if (found.path.window_packets.high <= WINDOW_PRECISION * found.path.window_packets.low) {
            conclusion->window_packets = path->window_packets;
            conclusion->window_bytes = conclusion->window_packets * path->mtu;
        }
    }
    conclusion->max_requests = lh_unless_zero(conclusion->model.max_requests);
}

/* What the NIC or TCP allows each QP is what a user cannot see. Otherwise say what held the first trial. */
static void find_limit_before(const struct lh_estimate *estimate, struct lh_conclusion *conclusion)
{
    LH_EACH_RESULT (result, &estimate->results) {
        if (result->overflowed || result->rate_bps * LH_HEADROOM >= estimate->best->rate_bps)
            continue;
        struct lh_diagnosis found = diagnose(estimate, result);
        bool hidden = found.verdict.limit == LH_LIMIT_NIC_WINDOW || found.verdict.limit == LH_LIMIT_TCP_WINDOW ||
                      found.evidence.path.max_requests > 0;
        if (hidden || result == estimate->results.items)
            conclusion->before = found;
        if (hidden)
            return;
    }
}

static enum lh_outcome outcome_of(const struct lh_estimate *estimate, const struct lh_diagnosis *best)
{
    const struct lh_tune_task *task = estimate->task;
    if (best->verdict.limit == LH_LIMIT_LINK && (estimate->done || !best->verdict.candidates))
        return LH_OUTCOME_FILLED;
    if (estimate->done)
        return best->evidence.goodput_bps * LH_HEADROOM >= lh_unless_zero(task->rate_limit_bps)
                   ? LH_OUTCOME_RATE_LIMITED
                   : LH_OUTCOME_LEVELLED;
    struct lh_workload next = lh_size_workload(estimate);
    LH_EACH_RESULT (result, &estimate->results)
        if (lh_workloads_alike(result->workload, &next))
            return next.qps >= task->max_qps ? LH_OUTCOME_BOUNDED : LH_OUTCOME_LEVELLED;
    return LH_OUTCOME_UNFINISHED;
}

static void find_needs(const struct lh_estimate *estimate, struct lh_conclusion *conclusion)
{
    const struct lh_trial_result *best = estimate->best;
    if (best->waste > LH_HEADROOM - 1) /* more such QPs would fill the link with resends */
        return;
    double times = lh_unless_zero(conclusion->model.rate_bps) / best->rate_bps;
    conclusion->needed_qps = ceil(times * best->workload->qps);
    if (lh_known(conclusion->window_packets + times))
        conclusion->needed_window_packets =
            lh_unless_zero(lh_window_needed_packets(&conclusion->model, best->workload));
}

static void find_queue(const struct lh_estimate *estimate, struct lh_conclusion *conclusion)
{
    const struct lh_workload *best = estimate->best->workload;
    conclusion->burst_bytes = best->pacing_bps > 0 ? estimate->burst_bytes : LH_UNKNOWN;
    conclusion->resends_fit = lh_estimate_resends_fit(estimate, estimate->best);
    LH_EACH_RESULT (result, &estimate->results) {
        struct lh_workload paced = *result->workload;
        paced.pacing_bps = best->pacing_bps;
        if (result->workload->pacing_bps == 0 && best->pacing_bps > 0 && lh_workloads_alike(&paced, best))
            conclusion->unpaced_bps = fmin(conclusion->unpaced_bps, fmax(result->seen->goodput_bps, 0));
        if (!result->overflowed && estimate->done && best->pacing_bps == 0 && lh_estimate_meets_slower_link(estimate))
            conclusion->most_in_flight_bytes =
                fmax(conclusion->most_in_flight_bytes, result->workload->qps * lh_estimate_qp_bytes(estimate, result));
    }
}

static void compare_connections(const struct lh_tune *tune, const struct lh_trial_results *results,
                                struct lh_conclusion *conclusion)
{
    if (!results->with_cm)
        return;
    conclusion->connections_differ = results->connections_differ;
    conclusion->by_cm_bps = results->with_cm->seen.evidence.goodput_bps;
    conclusion->by_verbs_bps = results->without_cm->seen.evidence.goodput_bps;
    double most_bps = (1 - LH_SAME_RATE) * conclusion->repeats.least_bps;
    for (const struct lh_trial *trial = tune->trials; trial < tune->trials + tune->count; trial++) {
        if (results->connections_differ && trial->asked.by_cm != results->by_cm && trial->end == LH_TRIAL_MEASURED &&
            lh_task_allows(&tune->task, &trial->asked.workload) && trial->seen.evidence.goodput_bps > most_bps) {
            conclusion->other_way = trial;
            most_bps = trial->seen.evidence.goodput_bps;
        }
    }
}

struct lh_conclusion lh_conclude(const struct lh_tune *tune)
{
    const double unknown = LH_UNKNOWN;
    struct lh_conclusion conclusion = {
        .outcome = LH_OUTCOME_FAILED,
        .first_trial = tune->trials,
        .window_packets = unknown,
        .window_bytes = unknown,
        .max_requests = unknown,
        .needed_qps = unknown,
        .needed_window_packets = unknown,
        .unpaced_bps = unknown,
        .by_cm_bps = unknown,
        .by_verbs_bps = unknown,
    };
    struct lh_estimate estimate;
    lh_estimate_make(&estimate, tune);
    if (!estimate.best)
        return conclusion;

    conclusion.first_trial = estimate.results.items[0].trial;
    conclusion.best_trial = estimate.best->trial;
    conclusion.repeats = lh_estimate_repeats(&estimate, estimate.best);
    conclusion.best = diagnose(&estimate, estimate.best);
    settle_verdict(&estimate, &conclusion.best.verdict);
    conclusion.outcome = outcome_of(&estimate, &conclusion.best);
    conclusion.is_gain =
        !lh_workloads_alike(&conclusion.first_trial->asked.workload, estimate.best->workload) &&
        conclusion.repeats.least_bps > (1 + LH_SAME_RATE) * conclusion.first_trial->seen.goodput_bps.high;
    conclusion.model = estimate.path;
    conclusion.link_was_timed = estimate.link_was_timed || conclusion.outcome == LH_OUTCOME_FILLED;
    find_caps(&estimate, &conclusion);

    find_limit_before(&estimate, &conclusion);
    conclusion.model.ack_every =
        LH_MAX(conclusion.before.evidence.path.ack_every, conclusion.best.evidence.path.ack_every);
    if (conclusion.outcome == LH_OUTCOME_BOUNDED)
        find_needs(&estimate, &conclusion);
    find_queue(&estimate, &conclusion);
    compare_connections(tune, &estimate.results, &conclusion);
    return conclusion;
}
