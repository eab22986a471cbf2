#include "tools/replay/replay.h"

static const struct lh_field step_fields[] = {
    {"time", "Time, s"},
    {"step", "Step"},
    {"length_ns", "Length"},
    {"count_packets", "Packets"},
    {"count_bytes", "Bytes"},
    {"in_flight_packets", "In flight"},
    {"in_flight_bytes", "In flight"},
    {"frames", "Frames"},
    {"note", "Note"},
    {0},
};

static const struct lh_series in_flight_series[] = {
    {"Packets", LH_TRACE_LINE, "steps", "start_ns", "in_flight_packets", .note = "step", .steps = true},
    {"Bytes", LH_TRACE_LINE, "steps", "start_ns", "in_flight_bytes", .note = "step", .steps = true},
    {0},
};

static const struct lh_field comparison_fields[] = {
    {"case", "Case"},
    {"goodput_bps", "Goodput"},
    {"limit", "Limit"},
    {"qps", "QPs"},
    {"depth", "Depth"},
    {"read_depth", "READs"},
    {"size_bytes", "Size"},
    {"window_packets", "Window"},
    {"mtu", "MTU"},
    {"rtt_ns", "RTT"},
    {"rate_bps", "Rate"},
    {"loss_fraction", "Loss"},
    {0},
};

static const struct lh_field fit_fields[] = {
    {"workload.op", "Operation"},
    {"workload.qps", "QPs"},
    {"workload.size_bytes", "Size"},
    {"path.mtu", "MTU"},
    {"path.rtt_ns", "Round trip"},
    {"path.window_packets", "Window"},
    {0},
};

static const struct lh_field assumed_fields[] = {{"setting", "Setting"}, {"summary", "Assumption"}, {0}};

static const struct lh_block blocks[] = {
    {LH_BLOCK_TABLE, "The capture, and the simulation of it", "comparison", comparison_fields, .bar = "goodput_bps"},
    {LH_BLOCK_FACTS, "The fit", "fit", fit_fields},
    {LH_BLOCK_TABLE, "Assumed", "assumed", assumed_fields, .detail = true},
    {LH_BLOCK_PLOT, "In flight", .detail = true, .series = in_flight_series, .x_label = "Time"},
    {LH_BLOCK_TABLE, "Steps", "steps", step_fields, .terminal_rows = LH_REPLAY_SHOWN_STEPS,
     .terminal_rows_at = "shown_steps"},
    {0},
};

static const struct lh_metric metrics[] = {
    {"replay_observed_goodput", "Goodput in the capture", "observed.goodput_bps"},
    {"replay_predicted_goodput", "Simulated goodput after the change", "predicted.goodput_bps"},
    {0},
};

const struct lh_view lh_replay_view = {blocks, metrics, "predicted.goodput_bps"};
