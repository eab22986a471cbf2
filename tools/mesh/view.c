#include "tools/mesh/mesh.h"

const struct lh_field lh_mesh_pair_fields[] = {
    {"from", "From"},
    {"to", "To"},
    {"goodput_bps", "Goodput"},
    {"share_fraction", "Share"},
    {"alone_bps", "Alone"},
    {"limit", "Limit"},
    {"round", "Round", .detail = true},
    {"rtt_ns", "Idle RTT", .detail = true},
    {"loaded_rtt_ns", "Loaded RTT", .detail = true},
    {"loss_fraction", "Loss", .detail = true},
    {"mtu", "MTU", .detail = true},
    {"error", "Error", .detail = true},
    {0},
};

const struct lh_field lh_mesh_matrix_fields[] = {{"from", "From"}, {"to", "To"}, {"goodput_bps", "Goodput"}, {0}};

static const struct lh_field round_fields[] = {
    {"round", "Round"},     {"counted_pairs", "Pairs"},
    {"goodput_bps", "Sum"}, {"fairness_fraction", "Fairness"},
    {"limit", "Limit"},     {0},
};

static const struct lh_field trial_fields[] = {
    {"qps", "QPs"},
    {"depth", "Depth"},
    {"size_bytes", "Size"},
    {"rate_limit_bps", "Paced at"},
    {"goodput_bps", "Sum"},
    {"loaded_rtt_ns", "Loaded RTT"},
    {"loss_fraction", "Loss"},
    {0},
};

static const struct lh_field mesh_fields[] = {
    {"goodput_bps", "Sum"},
    {"goodput_margin_bps", "Give or take"},
    {"fairness_fraction", "Fairness (Jain)"},
    {"loss_fraction", "Loss"},
    {"rtt_ns", "Round trip, idle"},
    {"loaded_rtt_ns", "Round trip, under load"},
    {"pattern", "Pattern"},
    {"counted_ns", "Time counted"},
    {"start_skew_ns", "Starts within"},
    {"settings.op", "Operation"},
    {"settings.size_bytes", "Message size"},
    {"settings.depth", "Depth"},
    {"settings.read_depth", "Read depth"},
    {"settings.qps", "QPs for each pair"},
    {"settings.rate_limit_bps", "Rate limit for each pair"},
    {"settings.mtu", "MTU"},
    {"settings.ack_timeout_ns", "ACK timeout"},
    {"extra_runs", "Extra runs"},
    {0},
};

static const struct lh_block blocks[] = {
    {LH_BLOCK_MATRIX, "Goodput from each sender to each receiver", "pairs", lh_mesh_matrix_fields},
    {LH_BLOCK_TABLE, "Pairs", "pairs", lh_mesh_pair_fields, .terminal_rows = 16, .bar = "goodput_bps", .mark = "mark"},
    {LH_BLOCK_TABLE, "Rounds", "rounds", round_fields, .terminal_rows = 8},
    {LH_BLOCK_TABLE, "Trials, with the settings of each sender", "trials", trial_fields, .mark = "mark"},
    {LH_BLOCK_FACTS, "The mesh", NULL, mesh_fields},
    {0},
};

static const char *const by_pair[] = {"from", "to", NULL};

static const struct lh_metric metrics[] = {
    {"goodput", "Payload delivered in the steady state, over all directions", "goodput_bps"},
    {"rtt", "The round trip of the idle path", "rtt_ns"},
    {"loaded_rtt", "The median round trip under load", "loaded_rtt_ns"},
    {"fairness", "Jain's index of the pairs' goodputs", "fairness_fraction"},
    {"failed_pairs", "Pairs that did not run to the end", "failed_pairs"},
    {"pair_goodput", "Payload that one pair delivered", "goodput_bps", "pairs", by_pair},
    {0},
};

const struct lh_view lh_mesh_view = {blocks, metrics, "goodput_bps"};
