#include "tools/tune/tuning.h"

#include <stdio.h>
#include <string.h>

#include "advisors/runs/run_findings.h"
#include "advisors/tune/search.h"
#include "advisors/tune/tune_findings.h"
#include "bdp/recommend.h"
#include "core/base/numbers.h"
#include "core/engine/plan.h"
#include "tools/cli/console.h"

#define LEAST_TRIAL_NS (100 * LH_NS_PER_MS)

/* What it takes to set a run up; and to stop one and leave. */
enum { SETUP_ROUND_TRIPS = 3, ENDING_ROUND_TRIPS = 3 };

static enum lh_connecting connecting_of(const struct lh_tuning_settings *settings, const struct lh_session_facts *facts)
{
    if (facts->needs_cm)
        return LH_CONNECTING_ONLY_CM;
    if (settings->run.by_cm)
        return LH_CONNECTING_WITH_CM;
    if (settings->no_cm || lh_app_connection(settings->app) == LH_APP_WITHOUT_CM)
        return LH_CONNECTING_WITHOUT_CM;
    return lh_app_connection(settings->app) == LH_APP_BY_CM ? LH_CONNECTING_WITH_CM : LH_CONNECTING_SLOWER;
}

static struct lh_tune_task task_of(const struct lh_tuning_settings *settings, const struct lh_session_facts *facts)
{
    const struct lh_port_facts *near = &facts->ends[LH_END_CLIENT].port, *far = &facts->ends[LH_END_SERVER].port;
    struct lh_tune_task task = {
        .path = {.rtt_ns = LH_MAX(facts->rtt_ns, 1),
                 .mtu = settings->run.mtu ? LH_MIN(settings->run.mtu, facts->mtu) : facts->mtu,
                 .framing = near->framing},
        .start = settings->run.workload,
        .hold = {.size = settings->hold_size, .depth = settings->hold_depth, .read_depth = settings->hold_read_depth},
        .max_qps = LH_MIN(settings->max_qps ? settings->max_qps : LH_QPS_MAX, facts->max_qps),
        .max_depth = LH_MIN(LH_USUAL_DEPTH_MAX, facts->max_depth),
        .max_read_depth = facts->max_read_depth,
        .max_size_bytes = LH_MIN(LH_USUAL_SIZE_MAX_BYTES, LH_MIN(near->max_size_bytes, far->max_size_bytes)),
        .rate_limit_bps =
            fmax(fmin(lh_unless_zero(settings->run.rate_limit_bps), lh_unless_zero(facts->caps.rate_bps)), 0),
        .connecting = connecting_of(settings, facts),
        .for_application = settings->app != LH_APP_NONE,
        .max_trials = settings->max_trials,
    };
    if (!task.hold.depth)
        task.start.depth = LH_MIN(task.start.depth, task.max_depth);
    struct lh_bounds app = lh_app_bounds(settings->app);
    if (settings->app != LH_APP_NONE) {
        task.max_qps = LH_MIN(task.max_qps, app.max_qps);
        task.max_depth = LH_MIN(task.max_depth, app.max_depth);
        task.max_size_bytes = LH_MIN(task.max_size_bytes, app.max_size_bytes);
    }
    task.start.qps = LH_MIN(task.start.qps, task.max_qps);
    if (!task.hold.read_depth)
        task.start.read_depth = LH_MIN(task.start.read_depth, task.max_read_depth);
    return task;
}

/*
 * 0 leaves the length to the engine, which draws a run out until its rate is steady. A trial that overloads the path
 * never is, so on a real link only the repeat may run that long. A tight budget makes the trials shorter still.
 */
static int64_t duration_ns(const struct lh_tuning *tuning, const struct lh_trial *trial)
{
    const struct lh_session_facts *facts = lh_session_facts(tuning->runner.connection.session);
    const struct lh_tune *tune = &tuning->tune;
    if (tuning->settings->run.duration_ns || facts->virtual_time)
        return tuning->settings->run.duration_ns;
    int64_t usual_ns = lh_run_usual_duration_ns(facts);
    if (!tuning->runner.deadline_ns)
        return trial->confirms ? 0 : usual_ns;
    /* Connecting and draining take about as long as the least run. */
    int64_t least_ns = LH_MAX(LH_TRIAL_LEAST_ROUND_TRIPS * facts->rtt_ns, LEAST_TRIAL_NS);
    int64_t share_ns =
        (tuning->runner.deadline_ns - lh_clock_now_ns()) / (int64_t)(tune->task.max_trials - tune->count);
    return LH_MIN(LH_MAX(share_ns - least_ns, least_ns), usual_ns);
}

/* Setting a run up cannot be cut short, and a run that is cut short teaches nothing. */
static bool fits_budget(const struct lh_tuning *tuning, int64_t run_ns)
{
    const struct lh_session_facts *facts = lh_session_facts(tuning->runner.connection.session);
    return !tuning->runner.deadline_ns || facts->virtual_time ||
           lh_clock_now_ns() + run_ns + SETUP_ROUND_TRIPS * facts->rtt_ns < tuning->runner.deadline_ns;
}

struct lh_run_settings lh_tuning_run_settings(const struct lh_tuning *tuning, const struct lh_trial *trial)
{
    struct lh_run_settings run = tuning->settings->run;
    run.workload = trial->asked.workload;
    run.by_cm = trial->asked.by_cm;
    run.workload.pacing_bps = 0;
    if (trial->asked.workload.pacing_bps > 0)
        run.rate_limit_bps = trial->asked.workload.pacing_bps;
    return run;
}

static void show_trial(const struct lh_tune *tune, const struct lh_trial *trial, const struct lh_error *failure)
{
    const struct lh_evidence *seen = &trial->seen.evidence;
    if (trial->end != LH_TRIAL_MEASURED) {
        lh_console_note("   %s: failed: %s", lh_format_settings(&trial->asked.workload).text, failure->cause);
        return;
    }
    if (trial->purpose == LH_PURPOSE_BURSTS) {
        struct lh_bottleneck found = lh_bursts_bottleneck(&tune->bursts, &tune->task.path, tune->task.start.op);
        lh_console_note("   Up to %s passed whole. The slowest link's rate: %s",
                        lh_format_size(found.passed_bytes).text, lh_format_rate(found.rate_bps).text);
        return;
    }
    lh_console_note("   %s%s: %s, round trip %s%s", lh_format_settings(&seen->workload).text,
                    trial->asked.workload.pacing_bps > 0 ? ", paced" : "", lh_format_rate(seen->goodput_bps).text,
                    lh_format_time(seen->loaded_rtt_ns).text, seen->events.losses > 0 ? ", with loss" : "");
}

/* Gives the failure that ended the search, or NULL. */
static const struct lh_error *search(struct lh_tuning *tuning)
{
    struct lh_tune *tune = &tuning->tune;
    struct lh_runner *runner = &tuning->runner;
    for (struct lh_trial *trial; (trial = lh_search_next(tune));) {
        struct lh_error *failure = &tuning->failures[tune->count];
        struct lh_run_settings run = lh_tuning_run_settings(tuning, trial);
        run.duration_ns = duration_ns(tuning, trial);
        if (!fits_budget(tuning, run.duration_ns)) {
            runner->stopped = true;
            return NULL;
        }
        lh_console_note("%zu. %s", tune->count + 1, trial->why);
        snprintf(runner->status, sizeof runner->status, "%s", lh_format_settings(&run.workload).text);
        if (!(trial->purpose == LH_PURPOSE_BURSTS ? lh_runner_time_bursts(runner, &run, tune, trial, failure)
                                                  : lh_runner_run(runner, &run, trial, failure)))
            return NULL;
        show_trial(tune, trial, failure);
        tune->count++;
        if (trial->end == LH_TRIAL_MEASURED)
            continue;
        bool again = tune->count > 1 && trial[-1].end == LH_TRIAL_BROKE && trial->end == LH_TRIAL_BROKE;
        if (again || lh_session_lost(runner->connection.session))
            return failure;
    }
    return NULL;
}

static void add_trial_failure(const struct lh_tuning *tuning, struct lh_findings *findings)
{
    for (size_t i = 0; i < tuning->tune.count; i++) {
        const struct lh_trial *trial = &tuning->tune.trials[i];
        const struct lh_error *failure = &tuning->failures[i];
        bool meant_to_overload = trial->purpose == LH_PURPOSE_UNPACED || trial->purpose == LH_PURPOSE_OVERFILL;
        if (!failure->cause[0] || (meant_to_overload && trial->end == LH_TRIAL_BROKE))
            continue;
        /* Other trials got through, so the usual causes of a broken connection do not apply. */
        if (trial->end == LH_TRIAL_BROKE && trial->seen.evidence.events.losses > 0) {
            struct lh_finding *finding = lh_findings_add(findings, "run-failed", LH_SEVERITY_WARNING,
                                                         "Trial %zu, with %s, lost so many packets that it failed.",
                                                         i + 1, lh_format_settings(&trial->asked.workload).text);
            lh_finding_detail(finding, "The error: %s.", failure->cause);
            return;
        }
        struct lh_finding *finding =
            lh_findings_add(findings, "run-failed", LH_SEVERITY_WARNING, "Trial %zu%s failed: %s.", i + 1,
                            trial->asked.by_cm ? ", by rdma_cm," : "", failure->cause);
        lh_finding_next_step(finding, failure);
        return;
    }
}

static void explain_no_result(const struct lh_tuning *tuning, struct lh_error *err)
{
    if (tuning->tune.count > 0 && tuning->failures[0].cause[0])
        *err = tuning->failures[0];
    else if (lh_interrupted())
        lh_error_set(err, NULL, "interrupted before any trial gave settings to recommend");
    else if (tuning->runner.stopped)
        lh_error_set(err, "raise --budget", "the time ran out before any trial gave settings to recommend");
    else
        lh_error_set(err, "raise --max-trials, or give a smaller --size or a --rate-limit",
                     "no trial within the bounds got a rate");
}

bool lh_tuning_run(struct lh_tuning *tuning, struct lh_findings *findings, struct lh_error *err)
{
    const struct lh_session_facts *facts = lh_session_facts(tuning->runner.connection.session);
    struct lh_conclusion *conclusion = &tuning->conclusion;
    struct lh_tune *tune = &tuning->tune;
    memset(tune, 0, sizeof *tune);
    memset(tuning->failures, 0, sizeof tuning->failures);
    tune->task = task_of(tuning->settings, facts);
    if (tuning->runner.deadline_ns && !facts->virtual_time)
        tuning->runner.deadline_ns -= ENDING_ROUND_TRIPS * facts->rtt_ns;
    lh_console_note("The %sround trip is %s, and the MTU is %u.", facts->simulated ? "simulated " : "",
                    lh_format_time((double)facts->rtt_ns).text, tune->task.path.mtu);
    const struct lh_error *fatal = search(tuning);

    *conclusion = lh_conclude(tune);
    bool failed = fatal || conclusion->outcome == LH_OUTCOME_FAILED;
    if (!failed && !tuning->runner.deadline_ns) {
        struct lh_run_settings run = lh_tuning_run_settings(tuning, conclusion->best_trial);
        lh_runner_break_tie(&tuning->runner, &run, conclusion->best_trial, &conclusion->best);
    }
    if (fatal)
        *err = *fatal;
    else if (failed)
        explain_no_result(tuning, err);
    if (tune->count == 0)
        return false;
    if (failed)
        lh_failure_finding(err, findings);
    lh_tune_findings(tune, conclusion, tuning->settings->app, findings);
    if (!failed)
        add_trial_failure(tuning, findings);
    lh_adjustment_findings(&tuning->runner.adjustments, findings);
    return !failed;
}
