#include <stdio.h>

#include "advisors/runs/run_findings.h"
#include "core/base/numbers.h"
#include "tools/cli/console.h"
#include "tools/cli/document.h"
#include "tools/measure/measure.h"
#include "tools/tune/runner.h"
#include "tools/tune/tune.h"

struct settings {
    struct lh_list lists[LH_AXIS_COUNT];
    struct lh_run_settings run;
    struct lh_connection_settings connection;
    enum lh_app app;
    uint32_t repeats;
    bool all;
};

#define AT(member) .offset = offsetof(struct settings, member)
#define AXIS(axis) .type = LH_OPTION_LIST, AT(lists[axis])

static const struct lh_option list_options[] = {
    {LH_QPS_OPTION, AXIS(LH_AXIS_QPS), .fallback = "1"},
    {LH_DEPTH_OPTION, AXIS(LH_AXIS_DEPTH), .fallback = "128"},
    {LH_SIZE_OPTION, AXIS(LH_AXIS_SIZE), .fallback = "64K"},
    {"all", 'a', .type = LH_OPTION_FLAG, AT(all), .help = "the same as --size 2..8M"},
    {"mtu", 'm', AXIS(LH_AXIS_MTU), .unit = LH_UNIT_BYTES, .min = 1,
     .help = "256 to 4096; otherwise the largest that passes"},
    {LH_OP_OPTION, AXIS(LH_AXIS_OP)},
    {0},
};

static const struct lh_option run_options[] = {
    {"read-depth", 'o', "outs", LH_OPTION_U32, AT(run.workload.read_depth), .min = 1, .max = UINT8_MAX,
     .help = "READs outstanding on each QP; otherwise 16, or the device's most"},
    {"time", 'D', "duration", LH_OPTION_I64, AT(run.duration_ns), .unit = LH_UNIT_SECONDS, .min = LH_NS_PER_US,
     .max = LH_RUN_MAX_NS, .help = "the length of a run; otherwise long enough for the round trip"},
    {"iters", 'n', .type = LH_OPTION_U64, AT(run.iterations), .min = 1, .max = 1e15,
     .help = "messages for each QP, in place of a time"},
    {"repeat", .type = LH_OPTION_U32, AT(repeats), .min = 1, .max = 1000, .fallback = "1",
     .help = "runs of each point; the table has their mean and their spread"},
    {0},
};

static bool make_plan(struct lh_call *call, struct lh_sweep_plan *plan, struct lh_error *err)
{
    static const double path_mtu = 0;
    struct settings *settings = call->settings;
    if (!lh_check_length(call, &settings->run, err))
        return false;
    if (settings->all) {
        static const struct lh_option size = {LH_SIZE_OPTION, AXIS(LH_AXIS_SIZE)};
        lh_option_release(&size, settings);
        if (!lh_option_set(&size, settings, "2..8M", err))
            return false;
    }
    const struct lh_list *mtus = &settings->lists[LH_AXIS_MTU];
    for (size_t i = 0; i < mtus->count; i++)
        if (!lh_check_mtu(mtus->values[i], err))
            return false;

    *plan = (struct lh_sweep_plan){.read_depth = settings->run.workload.read_depth, .repeats = settings->repeats};
    for (enum lh_axis axis = 0; axis < LH_AXIS_COUNT; axis++) {
        const struct lh_list *list = &settings->lists[axis];
        plan->axes[axis].count = LH_MAX(list->count, 1);
        plan->axes[axis].values = list->count ? list->values : &path_mtu;
    }
    double points = lh_sweep_plan_points(plan);
    return points <= LH_SWEEP_POINTS_MAX ||
           lh_fail(err, "list fewer values, or make several sweeps", "the lists give %s points, above the limit of %s",
                   lh_format_count(points).text, lh_format_count(LH_SWEEP_POINTS_MAX).text);
}

static void show_point(const struct lh_sweep *sweep, const struct lh_sweep_point *point, const struct lh_trial *trial,
                       double left_ns)
{
    char place[48], left[48] = "";
    if (sweep->rechecking)
        snprintf(place, sizeof place, "again");
    else if (sweep->plan.double_qps_to)
        snprintf(place, sizeof place, "%zu", sweep->count);
    else
        snprintf(place, sizeof place, "%zu/%zu", sweep->count, sweep->planned);
    if (left_ns >= LH_NS_PER_S)
        snprintf(left, sizeof left, " (%s left)", lh_format_time(round(left_ns / LH_NS_PER_S) * LH_NS_PER_S).text);
    bool measured = trial->end == LH_TRIAL_MEASURED;
    lh_console_note("%5s  %s, MTU %u, %s: %s%s", place, lh_op_names[point->workload.op], trial->seen.evidence.path.mtu,
                    lh_format_settings(&trial->seen.evidence.workload).text,
                    measured ? lh_format_rate(trial->seen.evidence.goodput_bps).text : point->failure.cause, left);
}

/* False if the far end was lost. */
static bool measure_points(const struct settings *settings, struct lh_runner *runner, struct lh_sweep *sweep,
                           struct lh_error *err)
{
    int64_t start_ns = lh_clock_now_ns();
    runner->share = sweep->plan.double_qps_to ? LH_UNKNOWN : 1 / ((double)sweep->planned * sweep->plan.repeats);
    for (struct lh_sweep_point *point; (point = lh_sweep_next(sweep));) {
        struct lh_trial trial = {.asked = {point->workload, settings->connection.by_cm}};
        struct lh_run_settings run = settings->run;
        run.workload = point->workload;
        run.mtu = point->mtu;
        run.by_cm = trial.asked.by_cm;
        if (sweep->rechecking)
            runner->done = LH_UNKNOWN;
        snprintf(runner->status, sizeof runner->status, "%s", lh_format_settings(&run.workload).text);
        struct lh_error failure;
        if (!lh_runner_run(runner, &run, &trial, &failure))
            break;
        lh_sweep_record(sweep, point, &trial, &failure);
        runner->done += runner->share;
        show_point(sweep, point, &trial, (double)(lh_clock_now_ns() - start_ns) * (1 / runner->done - 1));
        if (trial.end != LH_TRIAL_MEASURED && lh_session_lost(runner->connection.session)) {
            *err = failure;
            return false;
        }
    }
    return true;
}

static enum lh_exit sweep_path(struct lh_call *call, struct lh_runner *runner, struct lh_sweep *sweep,
                               struct lh_error *err)
{
    const struct settings *settings = call->settings;
    bool whole = measure_points(settings, runner, sweep, err);
    if (sweep->count == 0) {
        lh_error_set(err, NULL, "interrupted before the first point was measured");
        return LH_EXIT_FAILED;
    }
    lh_sweep_finish(sweep, settings->app, &call->findings);
    lh_adjustment_findings(&runner->adjustments, &call->findings);
    lh_session_findings(lh_session_facts(runner->connection.session), &call->findings);
    if (whole && !sweep->best)
        *err = sweep->points[0].failure;

    json_t *result = lh_json_merge(lh_json_connection(&runner->connection), lh_json_sweep(sweep));
    result = lh_json_set(result, "interrupted", json_boolean(runner->stopped));
    enum lh_exit status = lh_call_finish(call, result, err);
    return whole && sweep->best ? status : LH_EXIT_FAILED;
}

static enum lh_exit run_sweep(struct lh_call *call, struct lh_error *err)
{
    const struct settings *settings = call->settings;
    struct lh_sweep_plan plan;
    if (!make_plan(call, &plan, err))
        return LH_EXIT_USAGE;
    struct lh_runner runner = {.progress = call->progress};
    struct lh_sweep sweep = {0};
    enum lh_exit status = lh_connection_open(&runner.connection, call, &settings->connection, NULL, err);
    if (status == LH_EXIT_DONE) {
        if (lh_sweep_plan_points(&plan) == 1 && !lh_call_given(call, "qps"))
            plan.double_qps_to = LH_MIN(lh_session_facts(runner.connection.session)->max_qps, LH_QPS_MAX);
        status = lh_sweep_open(&sweep, &plan, err) ? sweep_path(call, &runner, &sweep, err) : LH_EXIT_FAILED;
    }
    lh_sweep_close(&sweep);
    lh_connection_close(&runner.connection);
    return status;
}

static const struct lh_example examples[] = {
    {"longhaul sweep far.example.org", "double the QPs until the rate stops growing"},
    {"longhaul sweep far.example.org --qps 1..64 --size 64K,1M --csv", "measure 14 points, for a spreadsheet"},
    {"longhaul sweep far.example.org --size 4K..8M --repeat 3", "look for a size that does badly"},
    {"longhaul sweep sim:rate=40G,rtt=5ms,mtu=1024,window=512", "try it on a simulated link"},
    {0},
};

static const struct lh_option_group groups[] = {
    {"Lists (1,4,16; or 1..64, which doubles)", list_options, 0},
    {"Run", run_options, 0},
    {"Run", lh_pacing_options, offsetof(struct settings, run)},
    {"Run", lh_engine_options, offsetof(struct settings, run)},
    {"Connection", lh_connection_options, offsetof(struct settings, connection)},
    {"Advice", lh_app_options, offsetof(struct settings, app)},
    {0},
};

const struct lh_command lh_command_sweep = {
    .name = "sweep",
    .summary = "measure every combination of listed settings",
    .operands = "[HOST]",
    .max_operands = 1,
    .interruptible = true,
    .description =
        "Measures the goodput to a HOST that runs `longhaul serve` for every combination of the listed values, over "
        "one connection. The QP count changes fastest, then the depth, the size, the MTU and the operation. With no "
        "list, it doubles the QPs until the rate stops growing.\n\n"
        "Beside each point stands the path model's rate, fitted to the sweep, and the knee is marked. A larger size "
        "that gets a lower rate is measured again, and called a size-dip or unsteady. A point that fails is recorded, "
        "and the sweep goes on. Ctrl-C or a lost server keeps every finished point. Unlike tune, sweep does not back "
        "off on loss: give --rate-limit on a link that others use.",
    .examples = examples,
    .groups = groups,
    .settings_bytes = sizeof(struct settings),
    .view = &lh_sweep_view,
    .run = run_sweep,
};
