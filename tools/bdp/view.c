#include "tools/bdp/bdp.h"

#include "tools/bdp/network.h"

static const struct lh_field point_fields[] = {
    {"varied.rate_bps", "Rate"},
    {"varied.rtt_ns", "RTT"},
    {"varied.mtu", "MTU"},
    {"varied.window_packets", "Window"},
    {"varied.loss_fraction", "Loss"},
    {"varied.size_bytes", "Size"},
    {"varied.depth", "Depth"},
    {"varied.qps", "QPs"},
    {"bdp_bytes", "BDP", .detail = true},
    {"given.goodput_bps", "Gets"},
    {"given.limit", "Limit"},
    {"recommended.qps", "Fill: QPs"},
    {"recommended.depth", "depth"},
    {"recommended.size_bytes", "size"},
    {"recommended.ack_timeout", "ACK timeout", .detail = true},
    {"recommended.goodput_bps", "Then gets", .detail = true},
    {0},
};

static const struct lh_field ceiling_fields[] = {{"name", "Ceiling"}, {"goodput_bps", "Alone allows"}, {0}};

static const struct lh_field way_fields[] = {
    {"way", "Way"},
    {"qps", "QPs"},
    {"depth", "Depth"},
    {"size_bytes", "Size"},
    {"mtu", "MTU", .detail = true},
    {"window_packets", "Window", .detail = true},
    {"rate_limit_bps", "Paced at", .detail = true},
    {"pinned_bytes", "Pinned", .detail = true},
    {"goodput_bps", "Gets"},
    {"cost", "Cost"},
    {0},
};

static const struct lh_field need_fields[] = {
    {"line_goodput_bps", "Goodput of the full link"},
    {"bdp_bytes", "In flight (rate x RTT)"},
    {"bdp_packets", "In flight, in packets"},
    {"needs.window_packets", "Window, to keep to the given QPs"},
    {"recommended.ack_timeout", "ACK timeout (-u)"},
    {"recommended.pinned_bytes", "Memory to pin"},
    {"needs.pfc_headroom_bytes", "PFC headroom for one hop, at least", .detail = true},
    {"needs.link_credits", "Link credits, if it is one hop"},
    {0},
};

static const struct lh_field loss_fields[] = {
    {"with_nak_ns", "If a NAK reports it"},
    {"with_timeout_ns", "If it waits for the ACK timeout"},
    {"with_timeout_bytes", "Data that this holds up"},
    {"timeout_fraction", "Share of losses that wait"},
    {"failure_ns", "A dead path fails the QP after"},
    {0},
};

static const struct lh_series curves[] = {
    {"QPs", LH_TRACE_LINE, "curves", "rtt_ns", "goodput_bps", .split = "qps"},
    {"Given", LH_TRACE_MARKS, "curves", "rtt_ns", "goodput_bps", .only = "given"},
    {"Full link", LH_TRACE_LEVEL, .y = "line_goodput_bps"},
    {0},
};

static const struct lh_block blocks[] = {
    {LH_BLOCK_TABLE, "Cases", "points", point_fields},
    {LH_BLOCK_TABLE, "Ceilings", "ceilings", ceiling_fields, .bar = "goodput_bps", .mark = "role"},
    {LH_BLOCK_TABLE, "Ways to fill the link, cheapest first", "ways", way_fields},
    {LH_BLOCK_FACTS, "What the path needs", NULL, need_fields},
    {LH_BLOCK_FACTS, "What one loss costs a QP", "loss_cost", loss_fields},
    LH_NETWORK_BLOCK,
    {LH_BLOCK_PLOT, "Goodput against round trip", .detail = true, .series = curves, .x_label = "Round trip",
     .y_label = "Goodput", .log_x = true, .log_y = true},
    {0},
};

static const struct lh_metric metrics[] = {
    {"predicted_goodput", "What the model expects of the given workload", "given.goodput_bps"},
    {"line_goodput", "The goodput of the full link", "line_goodput_bps"},
    {"bdp", "Rate times round trip", "bdp_bytes"},
    {0},
};

const struct lh_view lh_bdp_view = {.blocks = blocks, .metrics = metrics, .rate_key = "given.goodput_bps"};
