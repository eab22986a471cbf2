#include <stdio.h>
#include <stdlib.h>

#include "advisors/runs/run_findings.h"
#include "core/base/numbers.h"
#include "tools/cli/console.h"
#include "tools/cli/document.h"
#include "tools/measure/bw_capture.h"
#include "tools/measure/measure.h"

struct settings {
    struct lh_run_settings run;
    struct lh_connection_settings connection;
    enum lh_app app;
    bool all, both, reverse, json_stream;
    const char *capture;
    double path_rate_bps;
};

#define AT(member) .offset = offsetof(struct settings, member)

static const struct lh_option options[] = {
    {"all", 'a', .type = LH_OPTION_FLAG, AT(all), .help = "measure every size from 2 bytes to 8 MiB"},
    {"bidirectional", 'b', .type = LH_OPTION_FLAG, AT(both), .help = "both ends post at once; each is reported apart"},
    {"reverse", .alias = "reversed", .type = LH_OPTION_FLAG, AT(reverse), .help = "the server posts the requests"},
    {"rate-limit", .type = LH_OPTION_DOUBLE, AT(run.rate_limit_bps), .unit = LH_UNIT_BPS, .min = 1e3,
     .max = LH_RATE_MAX_BPS, .help = "pace each direction at this goodput"},
    {"rate", .type = LH_OPTION_DOUBLE, AT(path_rate_bps), .unit = LH_UNIT_BPS, .min = 1e3, .max = LH_RATE_MAX_BPS,
     .help = "the rate of the path's slowest link, if you know it: it informs the verdict, and limits nothing"},
    {"uc", .type = LH_OPTION_FLAG, AT(run.uc),
     .help = "send unacknowledged packets at --rate-limit, and count those that arrive"},
    {"verify", .type = LH_OPTION_FLAG, AT(run.verify), .help = "check the bytes of every message that arrives"},
    {"capture", .type = LH_OPTION_OUTPUT, AT(capture), .help = "record the run as a pcap, and use it in the diagnosis"},
    {"interval", .type = LH_OPTION_I64, AT(run.interval_ns), .unit = LH_UNIT_SECONDS, .min = 10 * LH_NS_PER_MS,
     .max = LH_RUN_MAX_NS, .help = "the time between two lines of progress; otherwise about 1 s"},
    {"json-stream", .type = LH_OPTION_FLAG, AT(json_stream),
     .help = "give a JSON line for each interval, and then the result as one more"},
    {0},
};

struct measurement {
    struct lh_call *call;
    const struct settings *settings;
    struct lh_connection connection;
    struct lh_bw_result *best, *latest; /* `best` is NULL until a run has ended */
    struct lh_bw_result results[2];
    json_t *points;
    bool stream_broken;
};

static bool stream_line(const json_t *line)
{
    return line && json_dumpf(line, stdout, JSON_COMPACT | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(9)) == 0 &&
           putchar('\n') != EOF && fflush(stdout) == 0;
}

static void show_interval(void *context, enum lh_end poster, const struct lh_interval *interval)
{
    struct measurement *measurement = context;
    const struct settings *settings = measurement->settings;
    bool simulated = lh_session_facts(measurement->connection.session)->simulated;
    if (settings->json_stream) {
        json_t *line = lh_json_set(lh_json_interval(poster, interval), "simulated", json_boolean(simulated));
        lh_console_clear();
        measurement->stream_broken |= !stream_line(line);
        json_decref(line);
    } else if (!settings->all && !simulated) {
        lh_console_note("%6.1f s  %s%10s   round trip %9s   %9s in flight", interval->end_ns / (double)LH_NS_PER_S,
                        !settings->both           ? ""
                        : poster == LH_END_CLIENT ? "forward "
                                                  : "reverse ",
                        lh_format_rate(interval->goodput_bps).text, lh_format_time(interval->rtt_ns).text,
                        lh_format_size(lh_in_flight_bytes(interval->goodput_bps, interval->rtt_ns)).text);
    }
}

/* Nobody reads the stream any more, so there is no reason to go on loading the link. */
static bool report_progress(void *context, double fraction, const char *status)
{
    const struct measurement *measurement = context;
    return lh_progress_report(measurement->call->progress, fraction, status) && !measurement->stream_broken;
}

/* Of the two results, it reuses the one that is not the best so far. */
static bool measure_size(struct measurement *measurement, uint64_t size_bytes, struct lh_error *err)
{
    struct lh_run_settings settings = measurement->settings->run;
    settings.workload.size_bytes = size_bytes;
    struct lh_progress progress = {report_progress, measurement};
    struct lh_run_observer observer = {.progress = &progress, .interval = show_interval, .context = measurement};
    struct lh_bw_result *result = &measurement->results[measurement->best == measurement->results];
    measurement->latest = result;
    lh_run_result_free(&result->run);
    bool measured = lh_session_run(measurement->connection.session, &settings, &observer, &result->run, err);
    lh_bw_diagnose(&measurement->connection, measurement->settings->path_rate_bps, result);

    double goodput_bps = lh_run_goodput_bps(&result->run);
    if (measurement->settings->all && lh_known(goodput_bps)) {
        measurement->points = lh_json_append(measurement->points, lh_json_bw_point(result));
        lh_console_note("%9s  %10s", lh_format_size((double)size_bytes).text, lh_format_rate(goodput_bps).text);
    }
    if (!measurement->best || goodput_bps > lh_run_goodput_bps(&measurement->best->run))
        measurement->best = result;
    return measured;
}

static bool measure_sizes(struct measurement *measurement, struct lh_error *err)
{
    const struct settings *settings = measurement->settings;
    if (!settings->all)
        return measure_size(measurement, settings->run.workload.size_bytes, err);
    uint64_t last_bytes = settings->run.uc ? lh_session_facts(measurement->connection.session)->mtu : LH_ALL_SIZES_LAST;
    for (uint64_t size_bytes = LH_ALL_SIZES_FIRST; size_bytes <= last_bytes; size_bytes *= 2) {
        if (!measure_size(measurement, size_bytes, err))
            return false;
        if (measurement->latest->run.interrupted)
            break;
    }
    return true;
}

static enum lh_exit report(struct measurement *measurement, bool measured, struct lh_error *err)
{
    struct lh_call *call = measurement->call;
    const struct settings *settings = measurement->settings;
    struct lh_bw_result *best = measurement->best;
    if (!measured)
        lh_failure_finding(err, &call->findings);
    best->run.interrupted = measurement->latest->run.interrupted;

    struct lh_error later;
    struct lh_bw_capture capture = {0};
    if (settings->capture)
        measured &=
            lh_bw_capture_read(&capture, &measurement->connection, settings->capture, best, measured ? err : &later);
    if (measured && !best->run.interrupted)
        lh_bw_break_ties(&measurement->connection, &(struct lh_progress){report_progress, measurement}, best);
    lh_bw_findings(&measurement->connection, best, settings->app, &call->findings);
    json_t *result = lh_json_bw(&measurement->connection, best, &call->findings);
    if (settings->capture)
        result =
            lh_json_set(result, "capture", lh_bw_capture_finish(&capture, &measurement->connection, &call->findings));
    if (settings->all)
        result = lh_json_set(result, "points", json_incref(measurement->points));
    if (settings->json_stream) {
        result = lh_json_document(call->command->name, result, &call->findings);
        call->written = true;
        if (result && !stream_line(result) && measured)
            measured = lh_fail(err, NULL, "cannot write to standard output");
    }
    enum lh_exit status = lh_call_finish(call, result, err);
    return measured ? status : LH_EXIT_FAILED;
}

static enum lh_exit measure(struct measurement *measurement, struct lh_error *err)
{
    struct lh_connection *connection = &measurement->connection;
    if (connection->capture &&
        !lh_run_capture_start(connection->capture, lh_session_facts(connection->session), connection->port, err))
        return LH_EXIT_FAILED;
    bool measured = measure_sizes(measurement, err);
    return measurement->best->run.started ? report(measurement, measured, err) : LH_EXIT_FAILED;
}

static bool check_usage(const struct lh_call *call, const struct settings *settings, struct lh_error *err)
{
    const struct lh_run_settings *run = &settings->run;
    const struct lh_output_settings *output = &call->output;
    if (settings->both && settings->reverse)
        return lh_fail(err, "keep one of them", "--bidirectional already includes --reverse");
    if (run->uc && run->rate_limit_bps == 0)
        return lh_fail(err, "add --rate-limit, such as 1G", "--uc needs a rate, since nothing else holds UC back");
    if (run->uc && (run->workload.op != LH_OP_WRITE || settings->connection.by_cm || run->verify))
        return lh_fail(err, "drop --op, --cm and --verify",
                       "--uc sends only plain WRITEs, on QPs that are connected without rdma_cm");
    if (settings->all && settings->capture)
        return lh_fail(err, "capture one size, with --size", "--capture records one run, and --all makes many");
    if (settings->json_stream && !output->output &&
        (output->json || output->csv || output->table || output->prometheus))
        return lh_fail(err, "send the other to a file, with --output", "--json-stream takes standard output");
    return lh_check_length(call, run, err);
}

static enum lh_exit run_bw(struct lh_call *call, struct lh_error *err)
{
    struct settings *settings = call->settings;
    if (!check_usage(call, settings, err))
        return LH_EXIT_USAGE;
    settings->run.by_cm = settings->connection.by_cm;
    settings->run.direction = settings->both ? LH_RUN_BOTH : settings->reverse ? LH_RUN_REVERSE : LH_RUN_FORWARD;
    if (!lh_call_given(call, "read-depth"))
        settings->run.workload.read_depth = 0;

    struct measurement *measurement = calloc(1, sizeof(*measurement));
    if (!measurement) {
        lh_fail_memory(err);
        return LH_EXIT_FAILED;
    }
    measurement->call = call;
    measurement->settings = settings;
    measurement->points = json_array();
    enum lh_exit status =
        lh_connection_open(&measurement->connection, call, &settings->connection, settings->capture, err);
    if (status == LH_EXIT_DONE)
        status = measure(measurement, err);
    lh_connection_close(&measurement->connection);
    for (size_t i = 0; i < LH_COUNT_OF(measurement->results); i++)
        lh_run_result_free(&measurement->results[i].run);
    json_decref(measurement->points);
    free(measurement);
    return status;
}

static const struct lh_example examples[] = {
    {"longhaul bw far.example.org", "measure one QP, and name what limits it"},
    {"longhaul bw --ssh me@far.example.org -q 16 -s 1M", "start the server too, and use 16 QPs"},
    {"longhaul bw far.example.org --uc --rate-limit 10G", "see what the path carries and loses, with no window"},
    {"longhaul bw sim:rate=40G,rtt=5ms,mtu=1024,window=512", "try it on a simulated link"},
    {0},
};

static const struct lh_option_group groups[] = {
    {"Workload", lh_workload_options, offsetof(struct settings, run.workload)},
    {"Run", lh_length_options, offsetof(struct settings, run)},
    {"Run", options, 0},
    {"Run", lh_engine_options, offsetof(struct settings, run)},
    {"Connection", lh_connection_options, offsetof(struct settings, connection)},
    {"Advice", lh_app_options, offsetof(struct settings, app)},
    {0},
};

const struct lh_command lh_command_bw = {
    .name = "bw",
    .summary = "measure the bandwidth to a host, and name what limits it",
    .operands = "[HOST]",
    .max_operands = 1,
    .interruptible = true,
    .description =
        "Measures the goodput of RDMA WRITE, READ or SEND to a HOST that runs 'longhaul serve', or across a simulated "
        "path such as sim:rate=40G,rtt=5ms. Only this end takes settings. The device and the GID follow from the "
        "route; the MTU, the ACK timeout and the length of the run follow from probing the path.\n\n"
        "The rate is that of the steady state, without the first round trips. The run goes on until that rate is "
        "steady, and gives its margin. The limit is named from the rate, the round trip under load and both ends' "
        "counters. Where they leave a tie, a few short extra trials break it; these keep to --rate-limit, and are not "
        "part of the rate or of --capture. Ctrl-C ends the run and reports what was measured.",
    .examples = examples,
    .groups = groups,
    .settings_bytes = sizeof(struct settings),
    .view = &lh_bw_view,
    .run = run_bw,
};
