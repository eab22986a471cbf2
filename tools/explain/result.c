#include "tools/explain/result.h"

#include "advisors/perftest/observe.h"
#include "core/base/numbers.h"
#include "tools/cli/document.h"

/* A log of --run_infinitely can hold a million rows. All of them are judged, but no reader wants them all listed. */
enum { LISTED_ROWS_MAX = 10000 };

static json_t *run_json(const struct lh_perftest_run *run, size_t number)
{
    static const char *const tests[] = {[LH_PERFTEST_BANDWIDTH] = "bandwidth", [LH_PERFTEST_LATENCY] = "latency"};
    static const char *const programs[] = {
        [LH_PROGRAM_PERFTEST] = "perftest", [LH_PROGRAM_NCCL] = "nccl-tests", [LH_PROGRAM_UCX] = "ucx_perftest"};
    return LH_JSON_OBJECT({"run", lh_json_whole((double)number)}, {"program", lh_json_text(programs[run->program])},
                          {"test", lh_json_text(tests[run->kind])},
                          {"op", lh_json_text(run->op_known ? lh_op_names[run->workload.op] : NULL)},
                          {"device", lh_json_nonempty(run->device)}, {"connection", lh_json_nonempty(run->connection)},
                          {"qps", lh_json_nonzero(run->workload.qps)}, {"depth", lh_json_nonzero(run->workload.depth)},
                          {"read_depth", lh_json_nonzero(run->workload.read_depth)}, {"mtu", lh_json_nonzero(run->mtu)},
                          {"bidirectional", json_boolean(run->both_ways)},
                          {"rows", lh_json_whole((double)run->row_count)});
}

static json_t *scaled(const struct lh_perftest_row *row, enum lh_column column)
{
    return lh_json_whole(lh_perftest_scaled(row, column));
}

static json_t *bandwidth_json(const struct lh_perftest_row *row)
{
    return LH_JSON_OBJECT({"goodput_bps", lh_json_whole(row->goodput_bps)},
                          {"peak_bps", lh_json_nonzero(lh_perftest_scaled(row, LH_COLUMN_PEAK))},
                          {"messages_per_second", lh_json_nonzero(row->printed[LH_COLUMN_MESSAGE_RATE] * 1e6)});
}

static json_t *latency_json(const struct lh_perftest_row *row)
{
    return LH_JSON_OBJECT({"rtt_ns", lh_json_whole(row->rtt_ns)}, {"min_ns", scaled(row, LH_COLUMN_MIN)},
                          {"mean_ns", scaled(row, LH_COLUMN_MEAN)}, {"stdev_ns", scaled(row, LH_COLUMN_STDEV)},
                          {"p99_ns", scaled(row, LH_COLUMN_P99)}, {"p999_ns", scaled(row, LH_COLUMN_P999)},
                          {"max_ns", scaled(row, LH_COLUMN_MAX)});
}

static json_t *row_json(const struct lh_perftest_run *run, size_t number, const struct lh_perftest_row *row)
{
    return lh_json_merge(LH_JSON_OBJECT({"run", lh_json_whole((double)number)}, {"line", lh_json_whole(row->line)},
                                        {"size_bytes", lh_json_whole(row->printed[LH_COLUMN_SIZE])},
                                        {"iterations", lh_json_whole(row->printed[LH_COLUMN_ITERATIONS])}),
                         run->kind == LH_PERFTEST_BANDWIDTH ? bandwidth_json(row) : latency_json(row));
}

static json_t *tables_json(const struct lh_perftest_output *output)
{
    json_t *runs = json_array();
    json_t *bandwidth = json_array();
    json_t *latency = json_array();
    for (size_t i = 0; i < output->run_count && output->runs[i].first_row < LISTED_ROWS_MAX; i++) {
        const struct lh_perftest_run *run = &output->runs[i];
        json_t **rows = run->kind == LH_PERFTEST_BANDWIDTH ? &bandwidth : &latency;
        if (run->kind)
            runs = lh_json_append(runs, run_json(run, i + 1));
        for (size_t at = run->first_row; at < LH_MIN(run->first_row + run->row_count, LISTED_ROWS_MAX); at++)
            *rows = lh_json_append(*rows, row_json(run, i + 1, &output->rows[at]));
    }
    double unlisted = fmax(0, (double)output->row_count - LISTED_ROWS_MAX);
    return LH_JSON_OBJECT({"runs", runs}, {"bandwidth", bandwidth}, {"latency", latency},
                          {"unlisted_rows", lh_json_nonzero(unlisted)});
}

static json_t *best_json(const struct lh_perftest_output *output)
{
    const struct lh_perftest_row none = lh_perftest_row_blank(0);
    const struct lh_perftest_row *fastest = lh_perftest_fastest(output, true).row;
    const struct lh_perftest_row *quickest = lh_perftest_quickest(output).row;
    quickest = quickest ? quickest : &none;
    return LH_JSON_OBJECT({"goodput_bps", lh_json_whole(fastest ? fastest->goodput_bps : LH_UNKNOWN)},
                          {"rtt_ns", lh_json_whole(quickest->rtt_ns)},
                          {"size_bytes", lh_json_whole((fastest ? fastest : quickest)->printed[LH_COLUMN_SIZE])});
}

json_t *lh_explain_result(const struct lh_perftest_output *output, const struct lh_explanation *explanation)
{
    const struct lh_evidence *evidence = &explanation->evidence;
    json_t *result =
        LH_JSON_OBJECT({"best", best_json(output)}, {"window_packets", lh_json_whole(evidence->in_flight.packets)},
                       {"window_messages", lh_json_real(evidence->in_flight.messages)},
                       {"window_bytes", lh_json_whole(evidence->in_flight.bytes)},
                       {"in_flight_bytes", lh_json_whole(lh_perftest_in_flight_bytes(evidence))},
                       {"path", lh_json_path(&evidence->path)},
                       {"next", LH_JSON_OBJECT({"purpose", lh_json_text(explanation->next_purpose)},
                                               {"server", lh_json_text("longhaul serve")},
                                               {"command", lh_json_text(explanation->next_command)})});
    return lh_json_merge(lh_json_merge(lh_json_verdict(&explanation->verdict), result), tables_json(output));
}

static const struct lh_field bandwidth_fields[] = {
    {"run", "Run"},
    {"size_bytes", "Size"},
    {"iterations", "Messages", .detail = true},
    {"peak_bps", "Peak"},
    {"goodput_bps", "Average"},
    {"messages_per_second", "Messages/s", .detail = true},
    {0},
};

static const struct lh_field latency_fields[] = {
    {"run", "Run"},
    {"size_bytes", "Size"},
    {"iterations", "Samples", .detail = true},
    {"min_ns", "Least"},
    {"rtt_ns", "Typical"},
    {"mean_ns", "Mean", .detail = true},
    {"stdev_ns", "Deviation", .detail = true},
    {"p99_ns", "99%"},
    {"p999_ns", "99.9%", .detail = true},
    {"max_ns", "t_max"},
    {0},
};

static const struct lh_field run_fields[] = {
    {"run", "Run"},
    {"program", "Program", .detail = true},
    {"test", "Test"},
    {"op", "Op"},
    {"device", "Device"},
    {"connection", "Type", .detail = true},
    {"qps", "QPs"},
    {"depth", "Depth"},
    {"read_depth", "READs"},
    {"mtu", "MTU"},
    {0},
};

static const struct lh_field in_flight_fields[] = {
    {"window_packets", "On one QP"}, {"window_messages", "As messages"}, {"in_flight_bytes", "On all QPs"}, {0}};

static const struct lh_field unlisted_fields[] = {{"unlisted_rows", "Rows that were read but are not listed"}, {0}};

static const struct lh_field next_fields[] = {{"purpose", "Purpose"},
                                              {"server", "At the far end", .command = true},
                                              {"command", "At this end", .command = true},
                                              {0}};

static const struct lh_series bandwidth_series[] = {
    {"Average", LH_TRACE_LINE, "bandwidth", "size_bytes", "goodput_bps", .split = "run"},
    {"Peak", LH_TRACE_POINTS, "bandwidth", "size_bytes", "peak_bps"},
    {"Link", LH_TRACE_LEVEL, .y = "path.rate_bps"},
    {0},
};

static const struct lh_series latency_series[] = {
    {"Least to t_max", LH_TRACE_BAND, "latency", "size_bytes", "max_ns", "min_ns", .split = "run"},
    {"Typical", LH_TRACE_LINE, "latency", "size_bytes", "rtt_ns", .split = "run"},
    {0},
};

static const struct lh_block blocks[] = {
    {LH_BLOCK_FACTS, "In flight", .fields = in_flight_fields},
    {LH_BLOCK_TABLE, "Bandwidth", "bandwidth", bandwidth_fields, .terminal_rows = 48, .bar = "goodput_bps"},
    {LH_BLOCK_PLOT, "Bandwidth by size", .detail = true, .series = bandwidth_series, .x_label = "Message size",
     .y_label = "Goodput", .log_x = true},
    {LH_BLOCK_TABLE, "Whole round trips", "latency", latency_fields, .terminal_rows = 48},
    {LH_BLOCK_PLOT, "Round trip by size", .detail = true, .series = latency_series, .x_label = "Message size",
     .y_label = "Round trip", .log_x = true, .log_y = true},
    {LH_BLOCK_TABLE, "Runs", "runs", run_fields, .terminal_rows = 12},
    {LH_BLOCK_FACTS, "Long input", .fields = unlisted_fields},
    {LH_BLOCK_FACTS, "Next", "next", next_fields},
    {0},
};

static const struct lh_metric metrics[] = {
    {"perftest_goodput", "The best average in perftest's output", "best.goodput_bps"},
    {"perftest_rtt", "The lowest typical round trip in perftest's output", "best.rtt_ns"},
    {0},
};

const struct lh_view lh_explain_view = {.blocks = blocks, .metrics = metrics, .rate_key = "best.goodput_bps"};
