#include "tools/tune/runner.h"

#include <string.h>

#include "advisors/runs/run_evidence.h"
#include "advisors/runs/tie_break.h"
#include "core/base/numbers.h"
#include "tools/cli/document.h"

const struct lh_option lh_pacing_options[] = {
    {"rate-limit", .type = LH_OPTION_DOUBLE, .offset = offsetof(struct lh_run_settings, rate_limit_bps),
     .unit = LH_UNIT_BPS, .min = 1e3, .max = LH_RATE_MAX_BPS, .help = "pace every run at no more than this goodput"},
    {0},
};

static bool may_go_on(void *context, double fraction, const char *status)
{
    (void)status;
    struct lh_runner *runner = context;
    runner->stopped |=
        !lh_progress_report(runner->progress, runner->done + runner->share * fmax(fraction, 0), runner->status) ||
        (runner->deadline_ns && lh_clock_now_ns() >= runner->deadline_ns);
    return !runner->stopped;
}

static void keep_adjustments(struct lh_adjustments *kept, const struct lh_adjustments *made)
{
    for (const struct lh_adjustment *item = made->items; item < made->items + made->count; item++) {
        size_t at = 0;
        while (at < kept->count && strcmp(kept->items[at].option, item->option) != 0)
            at++;
        /* There are no more threads than QPs, which only says that a trial had few. */
        if (at == kept->count && at < LH_ADJUSTMENTS_MAX && strcmp(item->option, "threads") != 0)
            kept->items[kept->count++] = *item;
    }
}

bool lh_runner_run(struct lh_runner *runner, const struct lh_run_settings *settings, struct lh_trial *trial,
                   struct lh_error *failure)
{
    struct lh_session *session = runner->connection.session;
    struct lh_progress progress = {may_go_on, runner};
    if (!may_go_on(runner, 0, NULL))
        return false;
    struct lh_run_result result;
    *failure = (struct lh_error){0};
    bool ran = lh_session_run(session, settings, &(struct lh_run_observer){.progress = &progress}, &result, failure);
    trial->seen = lh_run_observation(lh_session_facts(session), &result, lh_run_main_end(settings));
    struct lh_evidence *seen = &trial->seen.evidence;
    seen->host = runner->connection.host;
    if (ran && !(seen->goodput_bps > 0))
        ran = lh_fail(failure, "raise --time, or lower --size", "no message completed");
    trial->end = ran ? LH_TRIAL_MEASURED : result.started ? LH_TRIAL_BROKE : LH_TRIAL_NEVER_STARTED;
    if (!ran)
        seen->goodput_bps = LH_UNKNOWN;
    keep_adjustments(&runner->adjustments, &result.adjustments);
    /* Ctrl-C can also break a blocking call, which is no failure of the path. */
    bool whole = !result.interrupted && (ran || may_go_on(runner, 1, NULL));
    lh_run_result_free(&result);
    return whole;
}

bool lh_runner_time_bursts(struct lh_runner *runner, const struct lh_run_settings *settings, struct lh_tune *tune,
                           struct lh_trial *trial, struct lh_error *failure)
{
    struct lh_session *session = runner->connection.session;
    struct lh_progress progress = {may_go_on, runner};
    struct lh_run_settings one = *settings;
    if (settings->direction ==
        LH_RUN_REVERSE) /* only the client times messages, so it fetches what should come its way */
        one.workload.op = settings->workload.op == LH_OP_READ ? LH_OP_WRITE : LH_OP_READ;
    struct lh_bursts *bursts = &tune->bursts;
    trial->end = LH_TRIAL_BROKE;
    trial->seen = lh_observation_blank(LH_ORIGIN_RUN);
    trial->seen.evidence.workload = settings->workload;
    while ((one.workload.size_bytes = lh_bursts_next_bytes(bursts, &tune->task.path)) > 0) {
        struct lh_burst burst = {one.workload.size_bytes, INFINITY, INFINITY, .losses = LH_BURST_TRIES};
        struct lh_timed_message timed;
        bool sent = lh_time_message(session, &one, LH_BURST_TRIES, &progress, &timed, failure);
        if (!may_go_on(runner, LH_UNKNOWN, NULL))
            return false;
        if (sent) {
            const struct lh_events *events = &timed.observation.evidence.events;
            burst = (struct lh_burst){burst.size_bytes, timed.quickest_ns, timed.median_ns, fmax(events->losses, 0),
                                      fmax(events->cnps, 0)};
        }
        if (lh_bursts_add(bursts, &burst, &tune->task.path) && sent) {
            trial->seen = timed.observation;
            trial->end = LH_TRIAL_MEASURED;
        }
    }
    /* A burst that the queue never lets through is a finding, and no failure. */
    if (lh_session_lost(session))
        trial->end = LH_TRIAL_BROKE;
    else if (trial->end == LH_TRIAL_MEASURED)
        *failure = (struct lh_error){0};
    else if (!failure->cause[0])
        lh_error_set(failure, NULL, "even single packets were lost at every try");
    return true;
}

void lh_runner_break_tie(struct lh_runner *runner, const struct lh_run_settings *settings, const struct lh_trial *trial,
                         struct lh_diagnosis *diagnosis)
{
    if (diagnosis->verdict.limit != LH_LIMIT_UNKNOWN || !diagnosis->verdict.candidates ||
        !may_go_on(runner, LH_UNKNOWN, NULL))
        return;
    struct lh_observation seen = trial->seen;
    seen.evidence.bounds.max_qps = settings->workload.qps;
    uint32_t trials;
    struct lh_diagnosis found = lh_break_tie(runner->connection.session, settings, lh_run_main_end(settings), &seen,
                                             &(struct lh_progress){may_go_on, runner}, &trials, &(struct lh_error){0});
    if (!(diagnosis->verdict.candidates & lh_limit_bit(found.verdict.limit)))
        return;
    diagnosis->verdict = found.verdict;
    diagnosis->evidence.path.window_packets = found.evidence.path.window_packets;
    diagnosis->evidence.window_range_packets = found.evidence.window_range_packets;
    diagnosis->evidence.path.ack_every = found.evidence.path.ack_every;
}

json_t *lh_json_measurement(const struct lh_evidence *seen)
{
    double loss = seen->events.losses / lh_unless_zero(seen->events.data_packets);
    return lh_json_merge(lh_json_workload(&seen->workload),
                         LH_JSON_OBJECT({"mtu", lh_json_nonzero(seen->path.mtu)},
                                        {"connected_by", json_string(seen->by_cm ? "rdma_cm" : "verbs")},
                                        {"rate_limit_bps", lh_json_whole(seen->rate_limit_bps)},
                                        {"goodput_bps", lh_json_whole(seen->goodput_bps)},
                                        {"loaded_rtt_ns", lh_json_whole(seen->loaded_rtt_ns)},
                                        {"loss_fraction", lh_json_real(loss > 1 ? 1 : loss)}));
}
