#include "tools/tune/tune.h"

#include <stdlib.h>

#include "advisors/runs/run_findings.h"
#include "core/base/clock.h"
#include "tools/cli/console.h"
#include "tools/cli/document.h"
#include "tools/measure/measure.h"
#include "tools/tune/tuning.h"

struct settings {
    struct lh_tuning_settings tuning;
    struct lh_connection_settings connection;
    int64_t budget_ns;
};

#define AT(member) .offset = offsetof(struct settings, member)

static const struct lh_option bound_options[] = {
    {"max-qps", .type = LH_OPTION_U32, AT(tuning.max_qps), .min = 1, .max = LH_QPS_MAX,
     .help = "use no more QPs than this; otherwise what both ends allow"},
    {"budget", .type = LH_OPTION_I64, AT(budget_ns), .unit = LH_UNIT_SECONDS, .min = LH_NS_PER_MS, .max = LH_RUN_MAX_NS,
     .help = "end within this time, with the best so far"},
    {"max-trials", .type = LH_OPTION_U32, AT(tuning.max_trials), .min = 1, .max = LH_TRIALS_MAX, .fallback = "10",
     .help = "make no more runs than this"},
    {0},
};

static const struct lh_option trial_options[] = {
    {"time", 'D', "duration", LH_OPTION_I64, AT(tuning.run.duration_ns), .unit = LH_UNIT_SECONDS, .min = LH_NS_PER_US,
     .max = LH_RUN_MAX_NS, .help = "the length of a trial; otherwise long enough for the round trip"},
    {"mtu", 'm', .type = LH_OPTION_U32, AT(tuning.run.mtu), .unit = LH_UNIT_BYTES, .min = 1,
     .help = "256 to 4096; otherwise the largest that passes"},
    {0},
};

static const struct lh_option connecting_options[] = {
    {"no-cm", .type = LH_OPTION_FLAG, AT(tuning.no_cm),
     .help = "tune QPs that are connected without rdma_cm, even if those with it get less"},
    {0},
};

static enum lh_exit tune_path(struct lh_call *call, struct lh_tuning *tuning, struct lh_error *err)
{
    const struct lh_connection *connection = &tuning->runner.connection;
    const struct lh_session_facts *facts = lh_session_facts(connection->session);
    int64_t least_ns = LH_TRIAL_LEAST_ROUND_TRIPS * facts->rtt_ns;
    if (tuning->settings->run.duration_ns && tuning->settings->run.duration_ns < least_ns) {
        lh_error_set(err, "raise --time, or drop it", "--time: a trial needs %d round trips, which is %s on this path",
                     LH_TRIAL_LEAST_ROUND_TRIPS, lh_format_time((double)least_ns).text);
        return LH_EXIT_USAGE;
    }
    bool tuned = lh_tuning_run(tuning, &call->findings, err);
    if (tuning->tune.count == 0)
        return LH_EXIT_FAILED;
    lh_session_findings(facts, &call->findings);

    json_t *result = lh_json_merge(lh_json_connection(connection),
                                   lh_json_tune(&tuning->tune, &tuning->conclusion, tuning->failures));
    enum lh_exit status = lh_call_finish(call, lh_json_set(result, "interrupted", json_boolean(lh_interrupted())), err);
    return tuned ? status : LH_EXIT_FAILED;
}

static bool check_usage(const struct lh_call *call, const struct lh_tuning_settings *settings, struct lh_error *err)
{
    if (settings->no_cm && settings->run.by_cm)
        return lh_fail(err, "keep one of them", "--cm and --no-cm contradict each other");
    if (settings->max_qps && settings->run.workload.qps > settings->max_qps)
        return lh_fail(err, "keep one of them", "--qps holds the count at %u, above --max-qps",
                       settings->run.workload.qps);
    return lh_check_length(call, &settings->run, err);
}

static enum lh_exit run_tune(struct lh_call *call, struct lh_error *err)
{
    struct settings *settings = call->settings;
    struct lh_tuning_settings *search = &settings->tuning;
    search->run.by_cm = settings->connection.by_cm;
    if (!check_usage(call, search, err))
        return LH_EXIT_USAGE;
    search->hold_size = lh_call_given(call, "size");
    search->hold_depth = lh_call_given(call, "depth");
    search->hold_read_depth = lh_call_given(call, "read-depth");
    if (lh_call_given(call, "qps"))
        search->max_qps = search->run.workload.qps;
    struct lh_tuning *tuning = calloc(1, sizeof *tuning);
    if (!tuning) {
        lh_fail_memory(err);
        return LH_EXIT_FAILED;
    }
    tuning->settings = search;
    tuning->runner = (struct lh_runner){.progress = call->progress, .share = 1};
    if (settings->budget_ns)
        tuning->runner.deadline_ns = lh_clock_now_ns() + settings->budget_ns;
    enum lh_exit status = lh_connection_open(&tuning->runner.connection, call, &settings->connection, NULL, err);
    if (status == LH_EXIT_DONE)
        status = tune_path(call, tuning, err);
    lh_connection_close(&tuning->runner.connection);
    free(tuning);
    return status;
}

static const struct lh_example examples[] = {
    {"longhaul tune far.example.org", "find the window, and the least settings that fill the link"},
    {"longhaul tune far.example.org --qps 1", "keep to one QP, and see what window it would need"},
    {"longhaul tune far.example.org --rate-limit 10G --budget 30", "go easy on a link that others use"},
    {"longhaul tune far.example.org --for lustre", "give the answer in Lustre's settings too"},
    {"longhaul tune sim:rate=40G,rtt=5ms,mtu=1024,window=512", "try it on a simulated link"},
    {0},
};

static const struct lh_option_group groups[] = {
    {"Workload (what is given is held; the rest is tuned, from these defaults)", lh_workload_options,
     offsetof(struct settings, tuning.run.workload)},
    {"Bounds", lh_pacing_options, offsetof(struct settings, tuning.run)},
    {"Bounds", bound_options, 0},
    {"Run", trial_options, 0},
    {"Run", lh_engine_options, offsetof(struct settings, tuning.run)},
    {"Connection", lh_connection_options, offsetof(struct settings, connection)},
    {"Connection", connecting_options, 0},
    {"Advice", lh_app_options, offsetof(struct settings, tuning.app)},
    {0},
};

const struct lh_command lh_command_tune = {
    .name = "tune",
    .summary = "find the window, and the least settings that fill the link",
    .operands = "[HOST]",
    .max_operands = 1,
    .interruptible = true,
    .description =
        "Finds what one QP can carry to a HOST that runs `longhaul serve`, and whether the NIC's window, its cap on "
        "requests or the send queue holds it. It times single messages to learn the link's rate, runs the settings "
        "that should fill it, and confirms them with a repeat. A line on standard error says what each trial is "
        "for.\n\n"
        "The answer is the smallest settings within 2% of the best rate, as command lines for longhaul and perftest. "
        "Where bursts overflow a queue on the path, it is paced and has little in flight on each QP. QPs are tried "
        "with "
        "and without rdma_cm; if the two differ, the slower is tuned, unless --cm or --no-cm chooses. Ctrl-C ends the "
        "search with the best so far.",
    .examples = examples,
    .groups = groups,
    .settings_bytes = sizeof(struct settings),
    .view = &lh_tune_view,
    .run = run_tune,
};
