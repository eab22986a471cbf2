#include "tools/accept/accept.h"
#include "tools/bdp/network.h"
#include "tools/measure/measure.h"
#include "tools/mesh/mesh.h"

static const struct lh_field check_fields[] = {
    {"result", "Result"}, {"name", "Check"}, {"required", "Required"}, {"measured", "Measured"}, {0},
};

static const struct lh_field run_fields[] = {
    {"run", "Run"},
    {"qps", "QPs"},
    {"depth", "Depth"},
    {"size_bytes", "Size"},
    {"rate_limit_bps", "Paced at"},
    {"mtu", "MTU", .detail = true},
    {"ack_timeout", "ACK timeout", .detail = true},
    {"connected_by", "Connected by", .detail = true},
    {"forward_bps", "Forward"},
    {"reverse_bps", "Reverse"},
    {"loaded_rtt_ns", "Loaded RTT", .detail = true},
    {0},
};

static const struct lh_field end_fields[] = {
    {"link_rate_bps", "Link rate, as measured"},
    {"ends.client.device", "Device here"},
    {"ends.client.gid", "GID here"},
    {"ends.client.rate_bps", "Port rate here"},
    {"ends.server.device", "Device there"},
    {"ends.server.gid", "GID there"},
    {"ends.server.rate_bps", "Port rate there"},
    {0},
};

static const struct lh_block blocks[] = {
    {LH_BLOCK_TABLE, "Checks", "checks", check_fields, .passed = "passed"},
    {LH_BLOCK_TABLE, "Settings for each sending host, and what they got", "runs", run_fields},
    LH_NETWORK_BLOCK,
    {LH_BLOCK_PLOT, "Goodput during the soak", .detail = true, .series = lh_interval_rate_series, .x_label = "Time",
     .y_label = "Goodput"},
    {LH_BLOCK_PLOT, "Round trip during the soak", .detail = true, .series = lh_interval_rtt_series, .x_label = "Time",
     .y_label = "Round trip"},
    {LH_BLOCK_MATRIX, "Goodput from each sender to each receiver", "pairs", lh_mesh_matrix_fields, .detail = true},
    {LH_BLOCK_TABLE, "Pairs, forward", "pairs", lh_mesh_pair_fields, .detail = true, .bar = "goodput_bps",
     .mark = "mark"},
    {LH_BLOCK_FACTS, "The link", NULL, end_fields, .detail = true},
    {0},
};

static const char *const by_check[] = {"id", NULL};

static const struct lh_metric metrics[] = {
    {"accepted", "1 if the link passed every check", "passed"},
    {"check_passed", "1 if the link passed this check", "passed", "checks", by_check},
    {"both_ways_goodput", "Payload delivered in the slower direction, with both running", "goodput_bps"},
    {"rtt", "The round trip of the idle path", "rtt_ns"},
    {0},
};

const struct lh_view lh_accept_view = {
    .blocks = blocks, .metrics = metrics, .rate_key = "goodput_bps", .passed_key = "passed", .leading_blocks = 3};
