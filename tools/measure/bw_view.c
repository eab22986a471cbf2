#include "tools/measure/measure.h"

static const struct lh_field run_fields[] = {
    {"goodput_bps", "goodput"},
    {"rtt_ns", "round trip, idle"},
    {"loaded_rtt_ns", "round trip, under load"},
    {"settings.op", "operation"},
    {"settings.size_bytes", "message size"},
    {"settings.depth", "depth"},
    {"settings.read_depth", "read depth"},
    {"settings.qps", "QPs"},
    {"settings.mtu", "MTU"},
    {"settings.ack_timeout_ns", "ACK timeout"},
    {"settings.rate_limit_bps", "rate limit"},
    {"settings.connected_by", "connected by"},
    {"settings.ece.client.options", "ECE options here"},
    {"settings.ece.server.options", "ECE options there"},
    {"ends.client.device", "device here"},
    {"ends.server.device", "device there"},
    {"ends.client.gid", "GID here", .detail = true},
    {"ends.server.gid", "GID there", .detail = true},
    {"capture.file", "capture"},
    {0},
};

static const struct lh_field point_fields[] = {
    {"size_bytes", "size"},          {"goodput_bps", "goodput"}, {"messages_per_second", "messages/s"},
    {"loaded_rtt_ns", "loaded RTT"}, {"limit", "limit"},         {0},
};

static const struct lh_field direction_fields[] = {
    {"direction", "direction"},
    {"goodput_bps", "goodput"},
    {"worst_interval_bps", "worst interval"},
    {"in_flight_bytes", "in flight"},
    {"loss_fraction", "loss"},
    {"cpu_fraction", "CPU"},
    {"checked_messages", "verified"},
    {"limit", "limit"},
    {"messages_per_second", "messages/s", .detail = true},
    {"loaded_rtt_ns", "loaded RTT", .detail = true},
    {"elapsed_ns", "time", .detail = true},
    {0},
};

static const struct lh_field interval_fields[] = {
    {"direction", "direction"}, {"start_ns", "from"},             {"end_ns", "to"}, {"goodput_bps", "goodput"},
    {"rtt_ns", "round trip"},   {"in_flight_bytes", "in flight"}, {0},
};

static const struct lh_field qp_fields[] = {
    {"direction", "direction"}, {"qp", "QP"}, {"share_fraction", "share"}, {"goodput_bps", "goodput"}, {0},
};

const struct lh_field lh_counter_fields[] = {
    {"end", "end"}, {"name", "counter"}, {"rise", "rose by"}, {"meaning", "meaning", .detail = true}, {0},
};

static const struct lh_series size_series[] = {
    {"goodput", LH_TRACE_LINE, "points", .x = "size_bytes", .y = "goodput_bps", .note = "limit"},
    {0},
};

static const struct lh_series rate_series[] = {
    {"goodput", LH_TRACE_LINE, "intervals", .x = "end_ns", .y = "goodput_bps", .split = "direction"},
    {0},
};

static const struct lh_series rtt_series[] = {
    {"under load", LH_TRACE_LINE, "intervals", .x = "end_ns", .y = "rtt_ns", .split = "direction"},
    {"idle", LH_TRACE_LEVEL, .y = "rtt_ns"},
    {0},
};

static const struct lh_block blocks[] = {
    {LH_BLOCK_TABLE, "Sizes", "points", point_fields, .bar = "goodput_bps"},
    {LH_BLOCK_PLOT, "Goodput by size", .detail = true, .series = size_series, .x_label = "message size",
     .y_label = "goodput", .log_x = true},
    {LH_BLOCK_TABLE, "Measured", "directions", direction_fields},
    {LH_BLOCK_FACTS, "The run", NULL, run_fields},
    {LH_BLOCK_PLOT, "Goodput over time", .detail = true, .series = rate_series, .x_label = "time", .y_label = "goodput"},
    {LH_BLOCK_PLOT, "Round trip over time", .detail = true, .series = rtt_series, .x_label = "time",
     .y_label = "round trip"},
    {LH_BLOCK_TABLE, "Each QP's share", "qps", qp_fields, .terminal_rows = 8, .bar = "goodput_bps"},
    {LH_BLOCK_TABLE, "Counters that rose", "counters", lh_counter_fields, .terminal_rows = 10},
    {LH_BLOCK_TABLE, "Intervals", "intervals", interval_fields, .detail = true},
    {0},
};

static const char *const by_host[] = {"host", NULL};
static const char *const by_direction[] = {"direction", NULL};

static const struct lh_metric metrics[] = {
    {"goodput", "Payload delivered in the steady state, over all directions", "goodput_bps", .labels = by_host},
    {"rtt", "The round trip of the idle path", "rtt_ns", .labels = by_host},
    {"loaded_rtt", "The median round trip under load", "loaded_rtt_ns", .labels = by_host},
    {"direction_goodput", "Payload delivered in the steady state", "goodput_bps", "directions", by_direction},
    {"worst_interval", "The goodput of the worst interval", "worst_interval_bps", "directions", by_direction},
    {"loss", "Losses for each data packet", "loss_fraction", "directions", by_direction},
    {0},
};

const struct lh_view lh_bw_view = {blocks, metrics, "goodput_bps"};
