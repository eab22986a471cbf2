#include <stdlib.h>

#include "advisors/runs/latency_findings.h"
#include "advisors/runs/run_findings.h"
#include "core/base/numbers.h"
#include "tools/cli/console.h"
#include "tools/cli/document.h"
#include "tools/measure/connection.h"
#include "tools/measure/measure.h"
#include "tools/measure/run_json.h"

/* With no --time or --iters: what all the sizes may take together, and the least that one gets. */
#define BUDGET_NS (5 * LH_NS_PER_S)
#define SIZE_BUDGET_NS LH_NS_PER_S

struct settings {
    struct lh_run_settings run;
    struct lh_connection_settings connection;
    struct lh_list sizes;
    bool all;
};

#define AT(member) .offset = offsetof(struct settings, member)

static const struct lh_option options[] = {
    {LH_OP_OPTION, .type = LH_OPTION_CHOICE, AT(run.workload.op)},
    {"size", 's', .type = LH_OPTION_LIST, AT(sizes), .unit = LH_UNIT_BYTES, .min = 1, .max = LH_SIZE_MAX_BYTES,
     .fallback = "2", .help = "bytes in a message; a list, or a range of doublings such as 64..4K"},
    {"all", 'a', .type = LH_OPTION_FLAG, AT(all), .help = "measure every size from 2 bytes to 8 MiB"},
    {0},
};

/* Each figure less `base_ns`. */
static json_t *json_statistics(const struct lh_latency *latency, double base_ns)
{
    double mean_ns = latency->rtt_ns.count ? latency->rtt_ns.mean : LH_UNKNOWN;
    return LH_JSON_OBJECT({"p50", lh_json_whole(lh_latency_quantile_ns(latency, 0.5) - base_ns)},
                          {"mean", lh_json_whole(mean_ns - base_ns)},
                          {"p99", lh_json_whole(lh_latency_quantile_ns(latency, 0.99) - base_ns)},
                          {"p999", lh_json_whole(lh_latency_quantile_ns(latency, 0.999) - base_ns)},
                          {"max", lh_json_whole(lh_latency_quantile_ns(latency, 1) - base_ns)});
}

static json_t *json_distribution(const struct lh_histogram *rtt_ns)
{
    json_t *rows = json_array();
    for (size_t bucket = 0; bucket < LH_HISTOGRAM_BUCKETS; bucket++)
        if (rtt_ns->buckets[bucket] > 0)
            rows = lh_json_append(rows, LH_JSON_OBJECT({"rtt_ns", lh_json_whole(lh_histogram_bucket_value(bucket))},
                                                       {"samples", json_integer((json_int_t)rtt_ns->buckets[bucket])}));
    return rows;
}

static json_t *append_spikes(json_t *rows, const struct lh_session_facts *facts, const struct lh_latency *latency)
{
    for (const struct lh_sample *spike = latency->spikes; spike < latency->spikes + latency->spike_count; spike++) {
        const char *timer = lh_spike_cause_names[lh_spike_cause(facts, latency, spike->rtt_ns)];
        rows = lh_json_append(
            rows, LH_JSON_OBJECT({"size_bytes", json_integer((json_int_t)latency->settings.workload.size_bytes)},
                                 {"at_ns", json_integer(spike->at_ns)}, {"rtt_ns", json_integer(spike->rtt_ns)},
                                 {"matches", lh_json_text(timer)}));
    }
    return rows;
}

static json_t *json_point(const struct lh_latency *latency)
{
    double min_ns = lh_latency_quantile_ns(latency, 0);
    json_t *rtt = lh_json_merge(LH_JSON_OBJECT({"min", lh_json_whole(min_ns)}), json_statistics(latency, 0));
    return LH_JSON_OBJECT({"size_bytes", json_integer((json_int_t)latency->settings.workload.size_bytes)},
                          {"samples", json_integer((json_int_t)latency->rtt_ns.count)},
                          {"rtt_ns", lh_json_set(rtt, "stdev", lh_json_whole(lh_histogram_stdev(&latency->rtt_ns)))},
                          {"above_min_ns", json_statistics(latency, min_ns)},
                          {"elapsed_ns", lh_json_whole(latency->elapsed_ns)},
                          {"unanswered_ns", lh_json_whole(latency->unanswered_ns)});
}

static json_t *json_summary(const struct lh_latency *latency)
{
    const struct lh_workload *workload = &latency->settings.workload;
    if (latency->rtt_ns.count == 0)
        return json_string("No message completed.");
    double median_ns = lh_latency_quantile_ns(latency, 0.5);
    return json_sprintf("The whole round trip of a %s %s takes %s (median of %s); the longest took %s more.",
                        lh_format_size((double)workload->size_bytes).text, lh_op_names[workload->op],
                        lh_format_time(median_ns).text, lh_format_count((double)latency->rtt_ns.count).text,
                        lh_format_time(round((double)latency->rtt_ns.max - median_ns)).text);
}

/* The first size stands for the whole. */
static json_t *json_first(const struct lh_connection *connection, const struct lh_latency *latency)
{
    const struct lh_session_facts *facts = lh_session_facts(connection->session);
    json_t *own = LH_JSON_OBJECT(
        {"summary", json_summary(latency)}, {"settings", lh_json_run_settings(facts, &latency->settings, latency->ece)},
        {"distribution", json_distribution(&latency->rtt_ns)}, {"counters", lh_json_counters(latency->counters)});
    return lh_json_merge(lh_json_merge(lh_json_connection(connection), json_point(latency)), own);
}

static size_t count_sizes(const struct settings *settings)
{
    return settings->all ? lh_log2_up(LH_ALL_SIZES_LAST / LH_ALL_SIZES_FIRST) + 1 : settings->sizes.count;
}

static enum lh_exit measure(struct lh_call *call, const struct lh_connection *connection, struct lh_latency *latency,
                            struct lh_error *err)
{
    const struct settings *settings = call->settings;
    const struct lh_session_facts *facts = lh_session_facts(connection->session);
    struct lh_run_settings run = settings->run;
    struct lh_run_observer observer = {.progress = call->progress};
    size_t count = count_sizes(settings), done = 0;
    int64_t budget_ns = LH_MAX(BUDGET_NS / (int64_t)count, SIZE_BUDGET_NS);
    json_t *first = NULL, *points = json_array(), *spikes = json_array();
    bool measured = true;
    for (; done < count && measured && !latency->interrupted; done++) {
        run.workload.size_bytes =
            settings->all ? (uint64_t)LH_ALL_SIZES_FIRST << done : (uint64_t)settings->sizes.values[done];
        measured = lh_session_latency(connection->session, &run, budget_ns, &observer, latency, err);
        if (!lh_known(latency->elapsed_ns))
            break;
        first = done == 0 ? json_first(connection, latency) : first;
        points = lh_json_append(points, json_point(latency));
        spikes = append_spikes(spikes, facts, latency);
        lh_latency_findings(facts, latency, &call->findings);
    }
    if (!measured)
        lh_failure_finding(err, &call->findings);
    lh_session_findings(facts, &call->findings);
    json_t *result = lh_json_merge(first, LH_JSON_OBJECT({"points", points}, {"spikes", spikes},
                                                         {"interrupted", json_boolean(latency->interrupted)}));
    if (done == 0)
        return LH_EXIT_FAILED;
    enum lh_exit status = lh_call_finish(call, result, err);
    return measured ? status : LH_EXIT_FAILED;
}

static enum lh_exit run_lat(struct lh_call *call, struct lh_error *err)
{
    struct settings *settings = call->settings;
    if (!lh_check_length(call, &settings->run, err))
        return LH_EXIT_USAGE;
    if (settings->run.threads > 1) {
        lh_error_set(err, "drop --threads", "lat sends one message at a time");
        return LH_EXIT_USAGE;
    }
    settings->run.by_cm = settings->connection.by_cm;

    struct lh_latency *latency = calloc(1, sizeof(*latency));
    if (!latency) {
        lh_fail_memory(err);
        return LH_EXIT_FAILED;
    }
    struct lh_connection connection;
    enum lh_exit status = lh_connection_open(&connection, call, &settings->connection, NULL, err);
    if (status == LH_EXIT_DONE)
        status = measure(call, &connection, latency, err);
    lh_connection_close(&connection);
    free(latency);
    return status;
}

static const struct lh_example examples[] = {
    {"longhaul lat far.example.org", "time a small WRITE"},
    {"longhaul lat far.example.org --op read -s 64,4K,1M", "time READs of three sizes"},
    {"longhaul lat far.example.org -D 600 --fail-on stall", "watch for ten minutes, and exit 3 after a stall"},
    {0},
};

static const struct lh_option_group groups[] = {
    {"Run", options, 0},
    {"Run", lh_length_options, offsetof(struct settings, run)},
    {"Run", lh_engine_options, offsetof(struct settings, run)},
    {"Connection", lh_connection_options, offsetof(struct settings, connection)},
    {0},
};

const struct lh_command lh_command_lat = {
    .name = "lat",
    .summary = "measure the round trip to a host, and list its spikes",
    .operands = "[HOST]",
    .max_operands = 1,
    .interruptible = true,
    .description =
        "Sends one message at a time to a HOST that runs 'longhaul serve', or across a simulated path, and times each "
        "from posting it until the far end's answer completes it. Every figure is the whole round trip, where perftest "
        "prints half of one for WRITE and SEND.\n\n"
        "No sample is dropped. The longest spikes are listed with their times, and with the timer that each matches. "
        "By default it takes 1,000 samples, or as many as fit in 5 s. Ctrl-C ends the run and reports what was "
        "measured.",
    .examples = examples,
    .groups = groups,
    .settings_bytes = sizeof(struct settings),
    .view = &lh_lat_view,
    .run = run_lat,
};
