#include "tools/measure/measure.h"

static const struct lh_field run_fields[] = {
    {"goodput_bps", "Goodput", .detail = true},
    {"rtt_ns", "Round trip, idle"},
    {"loaded_rtt_ns", "Round trip, under load"},
    {"settings.op", "Operation"},
    {"settings.size_bytes", "Message size"},
    {"settings.depth", "Depth"},
    {"settings.read_depth", "Read depth"},
    {"settings.qps", "QPs"},
    {"settings.mtu", "MTU"},
    {"settings.ack_timeout_ns", "ACK timeout"},
    {"settings.rate_limit_bps", "Rate limit"},
    {"settings.connected_by", "Connected by"},
    {"settings.ece.client.options", "ECE options here"},
    {"settings.ece.server.options", "ECE options there"},
    {"ends.client.device", "Device here"},
    {"ends.server.device", "Device there"},
    {"ends.client.gid", "GID here", .detail = true},
    {"ends.server.gid", "GID there", .detail = true},
    {"extra_trials", "Extra trials"},
    {"capture.file", "Capture"},
    {0},
};

static const struct lh_field point_fields[] = {
    {"size_bytes", "Size"},          {"goodput_bps", "Goodput"}, {"messages_per_second", "Messages/s"},
    {"loaded_rtt_ns", "Loaded RTT"}, {"limit", "Limit"},         {0},
};

static const struct lh_field direction_fields[] = {
    {"direction", "Direction"},
    {"goodput_bps", "Goodput"},
    {"goodput_margin_bps", "Give or take"},
    {"worst_interval_bps", "Worst interval"},
    {"in_flight_bytes", "In flight"},
    {"loss_fraction", "Loss"},
    {"cpu_fraction", "CPU"},
    {"checked_messages", "Verified"},
    {"limit", "Limit"},
    {"messages_per_second", "Messages/s", .detail = true},
    {"loaded_rtt_ns", "Loaded RTT", .detail = true},
    {"elapsed_ns", "Time", .detail = true},
    {0},
};

static const struct lh_field interval_fields[] = {
    {"direction", "Direction"},
    {"start_ns", "From"},
    {"end_ns", "To"},
    {"goodput_bps", "Goodput"},
    {"rtt_ns", "Round trip"},
    {"in_flight_bytes", "In flight"},
    {0},
};

static const struct lh_field qp_fields[] = {
    {"direction", "Direction"}, {"qp", "QP"}, {"share_fraction", "Share"}, {"goodput_bps", "Goodput"}, {0},
};

const struct lh_field lh_counter_fields[] = {
    {"end", "End"}, {"name", "Counter"}, {"rise", "Rose by"}, {"meaning", "Meaning", .detail = true}, {0},
};

static const struct lh_series size_series[] = {
    {"Goodput", LH_TRACE_LINE, "points", .x = "size_bytes", .y = "goodput_bps", .note = "limit"},
    {0},
};

const struct lh_series lh_interval_rate_series[] = {
    {"Goodput", LH_TRACE_LINE, "intervals", .x = "end_ns", .y = "goodput_bps", .split = "direction"},
    {0},
};

const struct lh_series lh_interval_rtt_series[] = {
    {"Under load", LH_TRACE_LINE, "intervals", .x = "end_ns", .y = "rtt_ns", .split = "direction"},
    {"Idle", LH_TRACE_LEVEL, .y = "rtt_ns"},
    {0},
};

static const struct lh_block blocks[] = {
    {LH_BLOCK_TABLE, "Sizes", "points", point_fields, .bar = "goodput_bps"},
    {LH_BLOCK_PLOT, "Goodput by size", .detail = true, .series = size_series, .x_label = "Message size",
     .y_label = "Goodput", .log_x = true},
    {LH_BLOCK_TABLE, "Measured", "directions", direction_fields},
    {LH_BLOCK_FACTS, "The run", NULL, run_fields},
    {LH_BLOCK_PLOT, "Goodput over time", .detail = true, .series = lh_interval_rate_series, .x_label = "Time",
     .y_label = "Goodput"},
    {LH_BLOCK_PLOT, "Round trip over time", .detail = true, .series = lh_interval_rtt_series, .x_label = "Time",
     .y_label = "Round trip"},
    {LH_BLOCK_TABLE, "Each QP's share", "qps", qp_fields, .terminal_rows = 8, .bar = "goodput_bps"},
    {LH_BLOCK_TABLE, "Counters that rose", "counters", lh_counter_fields, .terminal_rows = 10},
    {LH_BLOCK_TABLE, "Intervals", "intervals", interval_fields, .detail = true},
    {0},
};

static const char *const by_direction[] = {"direction", NULL};

static const struct lh_metric metrics[] = {
    {"goodput", "Payload delivered in the steady state, over all directions", "goodput_bps"},
    {"rtt", "The round trip of the idle path", "rtt_ns"},
    {"loaded_rtt", "The median round trip under load", "loaded_rtt_ns"},
    {"direction_goodput", "Payload delivered in the steady state", "goodput_bps", "directions", by_direction},
    {"worst_interval", "The goodput of the worst interval", "worst_interval_bps", "directions", by_direction},
    {"loss", "Losses for each data packet", "loss_fraction", "directions", by_direction},
    {0},
};

const struct lh_view lh_bw_view = {blocks, metrics, "goodput_bps"};
