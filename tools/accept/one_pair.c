/* An acceptance test between this host and one server. */
#include <stdlib.h>

#include "advisors/runs/latency_findings.h"
#include "advisors/runs/run_evidence.h"
#include "advisors/runs/run_findings.h"
#include "core/base/numbers.h"
#include "core/engine/plan.h"
#include "tools/accept/link.h"
#include "tools/cli/document.h"
#include "tools/measure/bw_result.h"
#include "tools/tune/tuning.h"

/* A 99th percentile takes at least 100 samples. */
enum { LEAST_PINGS = 100, TRIALS = 10 };
#define PINGING_NS (10 * LH_NS_PER_S)

struct pair {
    struct lh_accept_link link;
    struct lh_tuning tuning;
    struct lh_latency latency;
    json_t *intervals; /* of the soak */
};

static struct lh_session *session_of(const struct pair *pair)
{
    return pair->tuning.runner.connection.session;
}

static bool note_end(struct pair *pair, bool done)
{
    pair->link.lost = lh_session_lost(session_of(pair));
    return done;
}

static bool ping(struct lh_accept_link *link, const struct lh_run_settings *start, struct lh_error *err)
{
    struct pair *pair = (struct pair *)link;
    const struct lh_session_facts *facts = lh_session_facts(session_of(pair));
    struct lh_run_settings settings = {.workload = {.op = LH_OP_READ, .size_bytes = LH_PING_BYTES},
                                       .by_cm = start->by_cm};
    bool done = lh_session_latency(session_of(pair), &settings, LH_MAX(PINGING_NS, LEAST_PINGS * facts->rtt_ns),
                                   &(struct lh_run_observer){.progress = link->call->progress}, &pair->latency, err);
    link->measured.rtt_ns = lh_latency_quantile_ns(&pair->latency, 0.5);
    if (done && !pair->latency.interrupted) {
        link->measured.tail_rtt_ns = lh_latency_quantile_ns(&pair->latency, 0.99);
        lh_latency_findings(facts, &pair->latency, &link->call->findings);
    }
    return note_end(pair, done);
}

static bool tune(struct lh_accept_link *link, struct lh_run_settings *settings, struct lh_error *err)
{
    struct pair *pair = (struct pair *)link;
    struct lh_tuning *tuning = &pair->tuning;
    const struct lh_tuning_settings search = {
        .run = *settings, .hold_size = lh_call_given(link->call, "size"), .max_trials = TRIALS};
    tuning->settings = &search;
    bool tuned = lh_tuning_run(tuning, &link->call->findings, err);
    link->measured.rate_limit_bps = lh_unless_zero(tuning->tune.task.rate_limit_bps);
    if (tuned) {
        *settings = lh_tuning_run_settings(tuning, tuning->conclusion.best_trial);
        lh_accept_note_link(&link->measured, &tuning->conclusion.model, tuning->conclusion.link_was_timed);
    }
    tuning->settings = NULL;
    return note_end(pair, tuned);
}

/* It leaves out a slow start: the intervals of the first tenth of the run that are each faster than the last. */
static double slowest_fraction(const struct lh_transfer *transfer)
{
    const struct lh_interval *at = transfer->intervals, *end = at + transfer->interval_count;
    if (transfer->interval_count == 0)
        return LH_UNKNOWN;
    while (at + 1 < end && at->goodput_bps < at[1].goodput_bps && at->start_ns < transfer->elapsed_ns / 10)
        at++;
    /* A long run's intervals are merged, and only the worst is kept as it was. */
    double slowest_bps = transfer->worst.start_ns >= at->start_ns ? transfer->worst.goodput_bps : INFINITY;
    for (; at < end; at++)
        slowest_bps = fmin(slowest_bps, at->goodput_bps);
    return lh_known(transfer->goodput_bps) ? fmin(slowest_bps / transfer->goodput_bps, 1) : LH_UNKNOWN;
}

static bool run(struct lh_accept_link *link, enum lh_accept_step step, const struct lh_run_settings *settings,
                struct lh_accept_run *run, struct lh_error *err)
{
    struct pair *pair = (struct pair *)link;
    const struct lh_session_facts *facts = lh_session_facts(session_of(pair));
    struct lh_run_result result;
    bool ran = lh_session_run(session_of(pair), settings, &(struct lh_run_observer){.progress = link->call->progress},
                              &result, err);
    run->settings = result.settings;
    for (enum lh_end end = 0; end < LH_END_COUNT && result.started; end++) {
        const struct lh_transfer *transfer = &result.transfers[end];
        if (!lh_run_posts_at(settings, end))
            continue;
        struct lh_evidence seen = lh_run_evidence(facts, &result, end);
        run->directions[end] = lh_accept_direction_of(&seen);
        run->elapsed_ns = fmax(run->elapsed_ns, transfer->elapsed_ns);
        run->longest_wait_ns = fmax(run->longest_wait_ns, transfer->longest_wait_ns);
        run->slowest_fraction = fmin(run->slowest_fraction, slowest_fraction(transfer));
        for (size_t i = 0; step == LH_ACCEPT_SOAK && i < transfer->interval_count; i++)
            pair->intervals = lh_json_append(pair->intervals, lh_json_interval(end, &transfer->intervals[i]));
    }
    if (step == LH_ACCEPT_SOAK && result.started)
        lh_run_findings(facts, &result, &link->call->findings);
    lh_run_result_free(&result);
    return note_end(pair, ran);
}

static json_t *finish(struct lh_accept_link *link)
{
    struct pair *pair = (struct pair *)link;
    const struct lh_session_facts *facts = lh_session_facts(session_of(pair));
    lh_session_findings(facts, &link->call->findings);
    lh_accept_note_pair(&link->measured, facts, (const char *[]){"this host", "the server"},
                        link->measured.runs[LH_ACCEPT_FORWARD].directions[LH_END_CLIENT].goodput_bps,
                        &link->call->findings);
    return lh_json_set(lh_json_connection(&pair->tuning.runner.connection), "intervals", json_incref(pair->intervals));
}

static void close_pair(struct lh_accept_link *link)
{
    struct pair *pair = (struct pair *)link;
    lh_connection_close(&pair->tuning.runner.connection);
    json_decref(pair->intervals);
    free(pair);
}

static const struct lh_accept_link_ops ops = {ping, tune, run, finish, close_pair};

enum lh_exit lh_accept_open_pair(struct lh_accept_link **link, struct lh_call *call,
                                 const struct lh_connection_settings *connection, struct lh_error *err)
{
    struct pair *pair = calloc(1, sizeof *pair);
    *link = (struct lh_accept_link *)pair;
    if (!pair) {
        lh_fail_memory(err);
        return LH_EXIT_FAILED;
    }
    pair->link.ops = &ops;
    pair->link.call = call;
    lh_accept_measured_clear(&pair->link.measured);
    pair->intervals = json_array();
    pair->tuning.runner = (struct lh_runner){.progress = call->progress, .share = 1};
    enum lh_exit status = lh_connection_open(&pair->tuning.runner.connection, call, connection, NULL, err);
    pair->link.connected = status == LH_EXIT_DONE;
    pair->link.measured.simulated = pair->link.connected && lh_session_facts(session_of(pair))->simulated;
    return status;
}
