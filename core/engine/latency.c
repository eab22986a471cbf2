#include "core/engine/latency.h"

#include <stdlib.h>
#include <string.h>

#include "core/base/numbers.h"
#include "core/engine/client.h"

enum { USUAL_SAMPLES = 1000, LEAST_SAMPLES = 5 };

struct run {
    struct lh_session *session;
    const struct lh_progress *progress;
    int64_t budget_ns;
    int64_t report_ns;
    struct lh_latency *latency;
};

double lh_latency_quantile_ns(const struct lh_latency *latency, double fraction)
{
    return lh_quantiles_at(&latency->quantiles_ns, fraction);
}

/* Keeps the longest samples, the longest first. */
static void keep_if_long(struct lh_latency *latency, struct lh_sample sample)
{
    size_t at = latency->spike_count;
    if (at == LH_SPIKES_MAX && sample.rtt_ns <= latency->spikes[--at].rtt_ns)
        return;
    latency->spike_count = at + 1;
    for (; at > 0 && latency->spikes[at - 1].rtt_ns < sample.rtt_ns; at--)
        latency->spikes[at] = latency->spikes[at - 1];
    latency->spikes[at] = sample;
}

static int by_time(const void *a, const void *b)
{
    int64_t first_ns = ((const struct lh_sample *)a)->at_ns, second_ns = ((const struct lh_sample *)b)->at_ns;
    return (first_ns > second_ns) - (first_ns < second_ns);
}

static void keep_only_spikes(struct lh_latency *latency)
{
    /* Half as long again; and on a short path, beyond what any interrupt costs. */
    double median_ns = lh_latency_quantile_ns(latency, 0.5);
    double spike_ns = median_ns + fmax(median_ns / 2, 50 * (double)LH_NS_PER_US);
    while (latency->spike_count > 0 && (double)latency->spikes[latency->spike_count - 1].rtt_ns <= spike_ns)
        latency->spike_count--;
    qsort(latency->spikes, latency->spike_count, sizeof(latency->spikes[0]), by_time);
}

static double fraction_done(const struct run *run, int64_t now_ns)
{
    const struct lh_run_plan *plan = &run->session->workers->plan;
    double samples = (double)run->latency->rtt_ns.count, of_cap = (double)now_ns / (double)plan->most_ns;
    if (plan->settings.iterations)
        return fmax(samples / (double)plan->settings.iterations, of_cap);
    if (!plan->duration_was_chosen)
        return (double)now_ns / (double)plan->settings.duration_ns;
    double of_budget = fmin((double)now_ns / (double)run->budget_ns, samples / LEAST_SAMPLES);
    return fmax(fmax(samples / USUAL_SAMPLES, of_budget), of_cap);
}

static bool is_wanted(struct run *run, int64_t now_ns)
{
    if (now_ns >= run->report_ns && !run->latency->interrupted) {
        run->report_ns = now_ns + LH_GLANCE_NS;
        run->latency->interrupted =
            !lh_progress_report(run->progress, fmin(fraction_done(run, now_ns), 1), "measuring");
    }
    return !run->latency->interrupted;
}

static bool take_sample(struct run *run, struct lh_error *err)
{
    struct lh_session *session = run->session;
    const struct lh_run_plan *plan = &session->workers->plan;
    const struct lh_worker *worker = lh_worker_at(session->workers, 0);
    double patience_ns = (double)lh_run_plan_patience_ns(plan) + lh_run_plan_slowest_batch_ns(plan, plan->rtt_ns);

    int64_t at_ns = lh_port_now_ns(session->port) - worker->start_ns;
    if (!lh_client_post(session, 0, plan->settings.workload.op, plan->settings.workload.size_bytes, err))
        return false;
    struct lh_completion completion;
    int count;
    do
        count = lh_client_await(session, worker->start_ns + worker->now_ns + LH_GLANCE_NS, &completion, err);
    while (count == 0 && (double)(worker->now_ns - at_ns) <= patience_ns && is_wanted(run, worker->now_ns));

    struct lh_sample sample = {.at_ns = at_ns, .rtt_ns = worker->now_ns - at_ns};
    if (count > 0 && completion.status == 0) {
        lh_histogram_add(&run->latency->rtt_ns, sample.rtt_ns);
        lh_quantiles_add(&run->latency->quantiles_ns, sample.rtt_ns);
        keep_if_long(run->latency, sample);
        return true;
    }
    run->latency->unanswered_ns = (double)sample.rtt_ns;
    if (count != 0)
        return count > 0 && lh_fail_completion(err, session->port, &completion);
    return run->latency->interrupted || lh_fail_dead_path(err, session->port, (double)sample.rtt_ns);
}

/* A server's cap on the rate holds for large messages too. */
static bool keep_pace(struct run *run, struct lh_error *err)
{
    const struct lh_run_settings *settings = &run->latency->settings;
    const struct lh_worker *worker = lh_worker_at(run->session->workers, 0);
    double bits = (double)run->latency->rtt_ns.count * (double)settings->workload.size_bytes * 8;
    double due_ns = bits / lh_unless_zero(settings->rate_limit_bps) * (double)LH_NS_PER_S;
    while ((double)worker->now_ns < due_ns && fraction_done(run, worker->now_ns) < 1 &&
           is_wanted(run, worker->now_ns)) {
        int64_t until_ns = (int64_t)ceil(fmin(due_ns, (double)(worker->now_ns + LH_GLANCE_NS)));
        if (lh_client_await(run->session, worker->start_ns + until_ns, &(struct lh_completion){0}, err) < 0)
            return false;
    }
    return true;
}

static bool take_samples(struct run *run, struct lh_error *err)
{
    const struct lh_worker *worker = lh_worker_at(run->session->workers, 0);
    bool going;
    do
        going = take_sample(run, err) && keep_pace(run, err);
    while (going && fraction_done(run, worker->now_ns) < 1 && is_wanted(run, worker->now_ns));
    run->latency->elapsed_ns = (double)worker->now_ns;
    run->latency->ece[LH_END_CLIENT] = worker->group->ece;
    lh_port_counter_rises(run->session->port, &run->session->counters, &run->latency->counters[LH_END_CLIENT]);
    keep_only_spikes(run->latency);
    return going;
}

bool lh_session_latency(struct lh_session *session, const struct lh_run_settings *settings, int64_t budget_ns,
                        const struct lh_run_observer *observer, struct lh_latency *latency, struct lh_error *err)
{
    memset(latency, 0, sizeof(*latency));
    latency->elapsed_ns = latency->unanswered_ns = LH_UNKNOWN;
    latency->settings = *settings;
    latency->settings.direction = LH_RUN_FORWARD;
    latency->settings.workload.qps = latency->settings.workload.depth = latency->settings.threads = 1;
    struct lh_run_plan plan;
    if (!lh_run_plan_make(&session->facts, &latency->settings, &plan, &latency->adjustments, err))
        return false;
    plan.is_probe = true;
    latency->settings = plan.settings;

    struct run run = {.session = session,
                      .progress = observer ? observer->progress : NULL,
                      .budget_ns = budget_ns,
                      .latency = latency};
    bool going =
        lh_client_prepare(session, &plan, err) && lh_client_start(session, observer, err) && take_samples(&run, err);
    struct lh_end_result far;
    going = lh_client_finish(session, going, &far, err);
    if (far.sharing.client_port)
        latency->counters[LH_END_CLIENT].count = 0;
    latency->counters[LH_END_SERVER] = far.counters;
    latency->ece[LH_END_SERVER] = far.ece;
    lh_transfer_free(&far.transfer);
    return going;
}
