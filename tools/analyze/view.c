#include "tools/analyze/analyze.h"

static const struct lh_field flow_fields[] = {
    {"flow", "Flow"},
    {"source", "From", .detail = true},
    {"destination", "To", .detail = true},
    {"transport", "Transport", .detail = true},
    {"qp", "QP"},
    {"op", "Op"},
    {"mtu", "MTU", .detail = true},
    {"size_bytes", "Size", .detail = true},
    {"payload_bytes", "Payload"},
    {"goodput_bps", "Goodput"},
    {"rtt_ns", "RTT"},
    {"window_packets", "In flight"},
    {"window_messages", "Messages", .detail = true},
    {"resent_packets", "Resent"},
    {"longest_stall_ns", "Longest stall", .detail = true},
    {"limit", "Limit"},
    {"confidence", "Confidence", .detail = true},
    {0},
};

static const struct lh_field group_fields[] = {
    {"source", "From"},
    {"destination", "To"},
    {"flows", "Flows"},
    {"payload_bytes", "Payload", .detail = true},
    {"goodput_bps", "Goodput"},
    {"rtt_ns", "RTT", .detail = true},
    {"tap", "Tap"},
    {"limit", "Limit"},
    {"confidence", "Confidence"},
    {0},
};

static const struct lh_field stall_fields[] = {
    {"flow", "Flow"},
    {"start_ns", "At"},
    {"length_ns", "For"},
    {"frames", "Frames"},
    {"cause", "Cause"},
    {"ended_by", "Ended by"},
    {0},
};

static const struct lh_field phase_fields[] = {
    {"start_ns", "From"}, {"end_ns", "To"}, {"cause", "Limit"}, {"goodput_bps", "Goodput"}, {0},
};

static const struct lh_field capture_fields[] = {
    {"packets", "Packets"},
    {"rdma_packets", "With RDMA"},
    {"duration_ns", "Length"},
    {"flows", "Flows"},
    {"listed_flows", "Flows listed, the busiest", .detail = true},
    {"dropped_packets", "Dropped while capturing"},
    {0},
};

static const struct lh_series progress[] = {
    {"Stall", LH_TRACE_SPANS, "stalls", "start_ns", .x_end = "end_ns", .only = "in_timeline", .note = "cause"},
    {"Sent", LH_TRACE_LINE, "timeline", "time_ns", "sent_packets", .steps = true},
    {"Acknowledged", LH_TRACE_LINE, "timeline", "time_ns", "acked_packets", .steps = true},
    {"Resent", LH_TRACE_MARKS, "timeline", "time_ns", "resent_from_packets"},
    {0},
};

static const struct lh_series in_flight[] = {
    {"In flight", LH_TRACE_BAND, "timeline", "time_ns", "in_flight_packets", "in_flight_low_packets"},
    {"", LH_TRACE_LINE, "timeline", "time_ns", "in_flight_packets", .steps = true},
    {"Ceiling", LH_TRACE_LEVEL, .y = "flows.0.window_packets"},
    {"BDP at the rate seen", LH_TRACE_LEVEL, .y = "bdp_packets"},
    {0},
};

static const struct lh_series goodput[] = {
    {"Goodput", LH_TRACE_LINE, "timeline", "time_ns", "goodput_bps", .steps = true},
    {"Mean", LH_TRACE_LEVEL, .y = "flows.0.goodput_bps"},
    {0},
};

static const struct lh_series round_trips[] = {
    {"Longest", LH_TRACE_POINTS, "timeline", "time_ns", "rtt_ns"},
    {"Without queueing", LH_TRACE_LEVEL, .y = "flows.0.rtt_ns"},
    {0},
};

static const struct lh_block blocks[] = {
    {LH_BLOCK_SHARES, "Where the time went", "groups.0.time_split"},
    {LH_BLOCK_PLOT, "Progress of flow 0", .series = progress, .x_label = "time", .y_label = "PSN, from the first"},
    {LH_BLOCK_TABLE, "Flows", "flows", flow_fields, .terminal_rows = 6},
    {LH_BLOCK_TABLE, "Hosts", "groups", group_fields, .terminal_rows = 6},
    {LH_BLOCK_TABLE, "Phases of flow 0", "phases", phase_fields},
    {LH_BLOCK_PLOT, "In flight", .detail = true, .series = in_flight, .x_label = "time", .y_label = "packets"},
    {LH_BLOCK_PLOT, "Goodput", .detail = true, .series = goodput, .x_label = "time", .y_label = "goodput"},
    {LH_BLOCK_PLOT, "Round trip", .detail = true, .series = round_trips, .x_label = "time", .y_label = "RTT"},
    {LH_BLOCK_TABLE, "Longest waits with data outstanding", "stalls", stall_fields, .terminal_rows = 3},
    {LH_BLOCK_FACTS, "Capture", "capture", capture_fields, .detail = true},
    {0},
};

static const char *const hosts[] = {"source", "destination", NULL};

static const struct lh_metric metrics[] = {
    {"capture_goodput", "Goodput from one host to another", "goodput_bps", "groups", hosts},
    {"capture_rtt", "Round trip without queueing", "rtt_ns", "groups", hosts},
    {"capture_window", "The most that a QP had in flight", "window_packets", "groups", hosts},
    {"capture_resent", "Packets that were sent again", "resent_packets", "groups", hosts},
    {"capture_longest_stall", "The longest wait with data outstanding", "longest_stall_ns", "groups", hosts},
    {"capture_rdma", "Captured packets with an RDMA header", "capture.rdma_packets"},
    {"capture_missed", "Packets that the capture missed", "capture.missed_packets"},
    {0},
};

const struct lh_view lh_analyze_view = {blocks, metrics, "goodput_bps"};
