#include "tools/measure/measure.h"

static const struct lh_field point_fields[] = {
    {"size_bytes", "Size"},  {"samples", "Samples"},
    {"rtt_ns.min", "Min"},   {"rtt_ns.p50", "Median"},
    {"rtt_ns.mean", "Mean"}, {"rtt_ns.stdev", "Stdev"},
    {"rtt_ns.p99", "p99"},   {"rtt_ns.p999", "p99.9"},
    {"rtt_ns.max", "Max"},   {0},
};

/* Three digits of a long path's round trip hide all its jitter. */
static const struct lh_field jitter_fields[] = {
    {"size_bytes", "Size"},
    {"above_min_ns.p50", "Median"},
    {"above_min_ns.mean", "Mean"},
    {"above_min_ns.p99", "p99"},
    {"above_min_ns.p999", "p99.9"},
    {"above_min_ns.max", "Max"},
    {0},
};

static const struct lh_field spike_fields[] = {
    {"size_bytes", "Size"}, {"at_ns", "At"}, {"rtt_ns", "Round trip"}, {"matches", "Matches"}, {0},
};

static const struct lh_field run_fields[] = {
    {"unanswered_ns", "Last message, unanswered for"},
    {"settings.op", "Operation"},
    {"settings.mtu", "MTU"},
    {"settings.ack_timeout_ns", "ACK timeout"},
    {"settings.connected_by", "Connected by"},
    {"settings.ece.client.options", "ECE options here"},
    {"settings.ece.server.options", "ECE options there"},
    {"ends.client.device", "Device here"},
    {"ends.server.device", "Device there"},
    {0},
};

static const struct lh_series distribution_series[] = {
    {"Samples", LH_TRACE_BARS, "distribution", .x = "rtt_ns", .y = "samples"},
    {0},
};

static const struct lh_series spike_series[] = {
    {"Spikes", LH_TRACE_MARKS, "spikes", .x = "at_ns", .y = "rtt_ns", .note = "matches"},
    {"Median", LH_TRACE_LEVEL, .y = "rtt_ns.p50"},
    {0},
};

static const struct lh_block blocks[] = {
    {LH_BLOCK_TABLE, "The whole round trip", "points", point_fields},
    {LH_BLOCK_TABLE, "Above the minimum", "points", jitter_fields},
    {LH_BLOCK_PLOT, "Distribution", .detail = true, .series = distribution_series, .x_label = "Round trip",
     .y_label = "Samples", .log_x = true, .log_y = true},
    {LH_BLOCK_PLOT, "Spikes in time", .detail = true, .series = spike_series, .x_label = "Time",
     .y_label = "Round trip"},
    {LH_BLOCK_TABLE, "Spikes", "spikes", spike_fields, .terminal_rows = 10},
    {LH_BLOCK_FACTS, "The run", NULL, run_fields},
    {LH_BLOCK_TABLE, "Counters that rose", "counters", lh_counter_fields, .terminal_rows = 10},
    {0},
};

static const char *const by_size[] = {"size_bytes", NULL};

static const struct lh_metric metrics[] = {
    {"latency_min", "The shortest whole round trip", "rtt_ns.min", "points", by_size},
    {"latency_median", "The median whole round trip", "rtt_ns.p50", "points", by_size},
    {"latency_p99", "The 99th percentile of the whole round trip", "rtt_ns.p99", "points", by_size},
    {"latency_max", "The longest whole round trip", "rtt_ns.max", "points", by_size},
    {0},
};

const struct lh_view lh_lat_view = {blocks, metrics, NULL};
