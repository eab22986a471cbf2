#include "tools/tune/runner.h"

#include <string.h>

#include "advisors/runs/run_evidence.h"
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

/* Soft-RoCE counts every time that it goes back, also for a NAK. */
static double timeout_share(const struct lh_run_result *result, const struct lh_evidence *seen)
{
    const struct lh_counters *own = &result->counters[LH_END_CLIENT], *peer = &result->counters[LH_END_SERVER];
    double naks = fmax(lh_run_counted(own, LH_COUNTED_SEQUENCE_NAK), lh_run_counted(peer, LH_COUNTED_PSN_GAP));
    double go_backs = seen->workload.op == LH_OP_READ ? LH_UNKNOWN : lh_run_counted(own, LH_COUNTED_GO_BACK) - naks;
    double timeouts = fmin(fmax(lh_run_counted(own, LH_COUNTED_ACK_TIMEOUT), go_backs), seen->events.losses);
    const struct lh_transfer *transfer = &result->transfers[LH_END_CLIENT];
    /* A run can also end while it waits, before the timer has counted. */
    bool stalled = seen->events.losses > 0 && transfer->worst.goodput_bps == 0;
    double stall_ns = stalled ? transfer->worst.end_ns - transfer->worst.start_ns : 0;
    double share = fmax(timeouts * seen->ack_timeout_ns / seen->workload.qps, stall_ns) / transfer->elapsed_ns;
    return share > 0 ? fmin(share, 1) : 0;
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
    trial->seen = lh_run_evidence(lh_session_facts(session), &result, LH_END_CLIENT);
    trial->seen.host = runner->connection.host;
    trial->verdict = lh_run_verdict(&result, LH_END_CLIENT, &trial->seen);
    trial->timeout_share = timeout_share(&result, &trial->seen);
    if (ran && !(trial->seen.goodput_bps > 0))
        ran = lh_fail(failure, "raise --time, or lower --size", "no message completed");
    trial->end = ran ? LH_TRIAL_MEASURED : result.started ? LH_TRIAL_BROKE : LH_TRIAL_NEVER_STARTED;
    if (!ran)
        trial->seen.goodput_bps = LH_UNKNOWN;
    keep_adjustments(&runner->adjustments, &result.adjustments);
    /* Ctrl-C can also break a blocking call, which is no failure of the path. */
    bool whole = !result.interrupted && (ran || may_go_on(runner, 1, NULL));
    lh_run_result_free(&result);
    return whole;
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
