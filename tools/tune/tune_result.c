/* The document of `longhaul tune`, and its view. */
#include "bdp/model.h"
#include "core/base/numbers.h"
#include "tools/bdp/network.h"
#include "tools/cli/document.h"
#include "tools/tune/runner.h"
#include "tools/tune/tune.h"

static json_t *json_trial(const struct lh_tune *tune, const struct lh_conclusion *conclusion, size_t index,
                          const struct lh_error *failure)
{
    const struct lh_trial *trial = &tune->trials[index];
    bool best = trial == conclusion->best_trial, failed = trial->end != LH_TRIAL_MEASURED;
    json_t *row = LH_JSON_OBJECT({"number", json_integer((json_int_t)index + 1)},
                                 {"purpose", json_string(lh_purpose_names[trial->purpose])},
                                 {"why", lh_json_text(trial->why)}, {"best", json_boolean(best)},
                                 {"mark", lh_json_text(best                                     ? "best"
                                                       : failed                                 ? "failed"
                                                       : trial->seen.evidence.events.losses > 0 ? "loss"
                                                                                                : NULL)},
                                 {"error", lh_json_text(failed ? failure->cause : NULL)});
    return lh_json_merge(row, lh_json_measurement(&trial->seen.evidence));
}

/* The model's rate against the QP count, with the settings that one QP does best with, to twice the best count. */
static json_t *json_curve(const struct lh_tune *tune, const struct lh_conclusion *conclusion)
{
    json_t *curve = json_array();
    if (!conclusion->best_trial)
        return curve;
    struct lh_workload workload = conclusion->best.evidence.workload;
    uint32_t best_qps = workload.qps, last = LH_MIN(2 * best_qps, LH_QPS_MAX);
    for (workload.qps = tune->task.start.qps; workload.qps <= last;) {
        double goodput_bps = lh_model_predict(&conclusion->model, &workload).goodput_bps;
        curve = lh_json_append(
            curve, LH_JSON_OBJECT({"qps", json_integer(workload.qps)}, {"predicted_bps", lh_json_whole(goodput_bps)}));
        uint32_t next = workload.qps + 1 + workload.qps / 8;
        workload.qps = workload.qps < best_qps ? LH_MIN(next, best_qps) : next;
    }
    return curve;
}

static json_t *json_best(const struct lh_conclusion *conclusion)
{
    if (!conclusion->best_trial)
        return json_null();
    const struct lh_repeats *repeats = &conclusion->repeats;
    double spread = repeats->count > 1 ? (repeats->most_bps - repeats->least_bps) / repeats->mean_bps : LH_UNKNOWN;
    return lh_json_merge(lh_json_measurement(&conclusion->best.evidence),
                         LH_JSON_OBJECT({"runs", json_integer((json_int_t)repeats->count)},
                                        {"spread_fraction", lh_json_real(round(spread * 1e4) / 1e4)}));
}

json_t *lh_json_tune(const struct lh_tune *tune, const struct lh_conclusion *conclusion,
                     const struct lh_error *failures)
{
    json_t *trials = json_array();
    for (size_t i = 0; i < tune->count; i++)
        trials = lh_json_append(trials, json_trial(tune, conclusion, i, &failures[i]));
    bool filled = conclusion->outcome == LH_OUTCOME_FILLED;
    double link_bps = lh_unless_zero(conclusion->model.rate_bps);
    struct lh_path known = conclusion->model;
    known.rate_bps = conclusion->link_was_timed ? known.rate_bps : 0;
    json_t *result = LH_JSON_OBJECT(
        {"outcome", json_string(lh_outcome_names[conclusion->outcome])},
        {"before", lh_json_measurement(&conclusion->first_trial->seen.evidence)}, {"best", json_best(conclusion)},
        {"window_packets", lh_json_whole(conclusion->window_packets)},
        {"window_bytes", lh_json_whole(conclusion->window_bytes)},
        {"max_requests", lh_json_whole(conclusion->max_requests)},
        {"link_rate_bps", lh_json_whole(filled ? link_bps : LH_UNKNOWN)},
        {"likely_link_rate_bps", lh_json_whole(filled ? LH_UNKNOWN : link_bps)},
        {"needed", LH_JSON_OBJECT({"qps", lh_json_whole(conclusion->needed_qps)},
                                  {"window_packets", lh_json_whole(conclusion->needed_window_packets)})},
        {"connections", LH_JSON_OBJECT({"differ", json_boolean(conclusion->connections_differ)},
                                       {"by_cm_bps", lh_json_whole(conclusion->by_cm_bps)},
                                       {"by_verbs_bps", lh_json_whole(conclusion->by_verbs_bps)})},
        {"network", lh_network_json(&known)}, {"trials", trials}, {"curve", json_curve(tune, conclusion)});
    return lh_json_merge(result, lh_json_verdict(&conclusion->best.verdict));
}

static const struct lh_field trial_fields[] = {
    {"number", "#"},
    {"purpose", "Trial"},
    {"qps", "QPs"},
    {"depth", "Depth"},
    {"size_bytes", "Size"},
    {"read_depth", "Read depth", .detail = true},
    {"connected_by", "Connected by", .detail = true},
    {"rate_limit_bps", "Paced at", .detail = true},
    {"loaded_rtt_ns", "RTT"},
    {"loss_fraction", "Loss", .detail = true},
    {"goodput_bps", "Goodput"},
    {"why", "Why", .detail = true},
    {"error", "Error", .detail = true},
    {0},
};

static const struct lh_field result_fields[] = {
    {"before.goodput_bps", "Goodput before"},
    {"best.goodput_bps", "Goodput after"},
    {"best.spread_fraction", "Spread between runs"},
    {"limit", "Limit that remains"},
    {"window_packets", "Window", .detail = true},
    {"window_bytes", "Window in bytes", .detail = true},
    {"max_requests", "Cap on requests", .detail = true},
    {"link_rate_bps", "Link rate", .detail = true},
    {"likely_link_rate_bps", "Likely link rate", .detail = true},
    {"needed.qps", "QPs needed", .detail = true},
    {"needed.window_packets", "Or window needed", .detail = true},
    {"rtt_ns", "Round trip, idle", .detail = true},
    {"best.mtu", "MTU", .detail = true},
    {"best.op", "Operation", .detail = true},
    {"best.connected_by", "Connected by", .detail = true},
    {"ends.client.device", "Device here", .detail = true},
    {"ends.server.device", "Device there", .detail = true},
    {0},
};

static const struct lh_series qp_series[] = {
    {"model", LH_TRACE_MODEL, "curve", .x = "qps", .y = "predicted_bps"},
    {"trials", LH_TRACE_POINTS, "trials", .x = "qps", .y = "goodput_bps", .note = "why"},
    {"best", LH_TRACE_MARKS, "trials", .x = "qps", .y = "goodput_bps", .only = "best"},
    {0},
};

static const struct lh_series rtt_series[] = {
    {"under load", LH_TRACE_POINTS, "trials", .x = "goodput_bps", .y = "loaded_rtt_ns", .note = "why"},
    {"idle", LH_TRACE_LEVEL, .y = "rtt_ns"},
    {0},
};

static const struct lh_block blocks[] = {
    {LH_BLOCK_PLOT, "Goodput by QP count", .detail = true, .series = qp_series, .x_label = "QPs", .y_label = "goodput"},
    {LH_BLOCK_TABLE, "Trials", "trials", trial_fields, .bar = "goodput_bps", .mark = "mark"},
    {LH_BLOCK_FACTS, "Result", NULL, result_fields},
    LH_NETWORK_BLOCK,
    {LH_BLOCK_PLOT, "Round trip by goodput", .detail = true, .series = rtt_series, .x_label = "goodput",
     .y_label = "round trip"},
    {0},
};

static const struct lh_metric metrics[] = {
    {"best_goodput", "Payload delivered with the best settings", "best.goodput_bps"},
    {"untuned_goodput", "Payload delivered with the starting settings", "before.goodput_bps"},
    {"qps", "The fewest QPs that get the best rate", "best.qps"},
    {"window", "The NIC's window for each QP", "window_packets"},
    {"link_rate", "The rate of the narrowest link", "link_rate_bps"},
    {"rtt", "The round trip of the idle path", "rtt_ns"},
    {0},
};

const struct lh_view lh_tune_view = {.blocks = blocks, .metrics = metrics, .rate_key = "best.goodput_bps"};
