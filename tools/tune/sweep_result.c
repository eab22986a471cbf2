/* The document of `longhaul sweep`, and its view. */
#include <stdio.h>
#include <string.h>

#include "core/base/append.h"
#include "core/base/numbers.h"
#include "tools/cli/document.h"
#include "tools/tune/runner.h"
#include "tools/tune/tune.h"

/* The key of each axis in a point, and of the array that plots the points against it. */
static const struct {
    const char *key, *plot;
} axes[LH_AXIS_COUNT] = {
    [LH_AXIS_MTU] = {"mtu", "mtu"},
    [LH_AXIS_SIZE] = {"size_bytes", "size"},
    [LH_AXIS_DEPTH] = {"depth", "depth"},
    [LH_AXIS_QPS] = {"qps", "qps"},
};

/* The settings that tell the point's line from the others, in a plot along `along`: "read, 64 KiB". */
static json_t *json_series(const struct lh_sweep *sweep, const struct lh_sweep_point *point, enum lh_axis along)
{
    const struct lh_workload *workload = &point->workload;
    char parts[LH_AXIS_COUNT][40], text[sizeof parts + 8] = "";
    snprintf(parts[LH_AXIS_OP], sizeof *parts, "%s", lh_op_names[workload->op]);
    snprintf(parts[LH_AXIS_MTU], sizeof *parts, "MTU %u", point->mtu);
    snprintf(parts[LH_AXIS_SIZE], sizeof *parts, "%s", lh_format_size((double)workload->size_bytes).text);
    snprintf(parts[LH_AXIS_DEPTH], sizeof *parts, "depth %u", workload->depth);
    snprintf(parts[LH_AXIS_QPS], sizeof *parts, "%u QP%s", workload->qps, workload->qps == 1 ? "" : "s");
    for (enum lh_axis axis = 0; axis < LH_AXIS_COUNT; axis++)
        if (axis != along && sweep->plan.axes[axis].count > 1)
            lh_append(text, sizeof text, "%s%.39s", *text ? ", " : "", parts[axis]);
    return lh_json_nonempty(text);
}

static json_t *json_point(const struct lh_sweep_point *point)
{
    double spread =
        point->runs > 1 ? (point->most_bps - point->least_bps) / point->trial.seen.evidence.goodput_bps : LH_UNKNOWN;
    json_t *row = LH_JSON_OBJECT(
        {"predicted_bps", lh_json_whole(point->predicted_bps)}, {"runs", json_integer(point->runs)},
        {"least_bps", lh_json_whole(point->least_bps)}, {"most_bps", lh_json_whole(point->most_bps)},
        {"spread_fraction", lh_json_real(round(spread * 1e4) / 1e4)},
        {"limit", json_string(lh_limit_name(point->verdict.limit))}, {"mark", lh_json_text(lh_mark_names[point->mark])},
        {"error", lh_json_text(point->runs < point->attempts ? point->failure.cause : NULL)});
    return lh_json_merge(lh_json_measurement(&point->trial.seen.evidence), row);
}

static json_t *json_plot(const struct lh_sweep *sweep, const json_t *points, enum lh_axis along)
{
    const char *const copied[] = {axes[along].key, "goodput_bps", "predicted_bps", "limit"};
    json_t *rows = json_array();
    for (size_t i = 0; i < json_array_size(points); i++) {
        const struct lh_sweep_point *point = &sweep->points[i];
        json_t *row = LH_JSON_OBJECT({"series", json_series(sweep, point, along)},
                                     {"knee", json_boolean(point->mark == LH_MARK_KNEE && along == sweep->axis)});
        for (size_t k = 0; k < LH_COUNT_OF(copied); k++)
            row = lh_json_set(row, copied[k], json_incref(json_object_get(json_array_get(points, i), copied[k])));
        rows = lh_json_append(rows, row);
    }
    return rows;
}

/* A view is constant, so it has a plot for each setting, and only those that were swept get rows. */
static json_t *json_plots(const struct lh_sweep *sweep, const json_t *points)
{
    json_t *plots = json_object();
    for (enum lh_axis axis = LH_AXIS_MTU; axis < LH_AXIS_COUNT && sweep->count > 1; axis++)
        if (axis == sweep->axis || sweep->plan.axes[axis].count > 1)
            plots = lh_json_set(plots, axes[axis].plot, json_plot(sweep, points, axis));
    return plots;
}

json_t *lh_json_sweep(const struct lh_sweep *sweep)
{
    json_t *points = json_array();
    for (size_t i = 0; i < sweep->count; i++)
        points = lh_json_append(points, json_point(&sweep->points[i]));
    json_t *plots = json_plots(sweep, points);
    json_t *result = LH_JSON_OBJECT(
        {"best", sweep->best ? lh_json_measurement(&sweep->best->trial.seen.evidence) : json_null()},
        {"planned_points", lh_json_whole(sweep->plan.double_qps_to ? LH_UNKNOWN : (double)sweep->planned)},
        {"points", points}, {"plots", plots});
    return lh_json_merge(result, lh_json_verdict(sweep->best ? &sweep->limited->verdict : &(struct lh_verdict){0}));
}

static const struct lh_field point_fields[] = {
    {"op", "Op"},
    {"mtu", "MTU"},
    {"size_bytes", "Size"},
    {"depth", "Depth"},
    {"qps", "QPs"},
    {"predicted_bps", "Model"},
    {"goodput_bps", "Goodput"},
    {"spread_fraction", "Spread"},
    {"read_depth", "Read depth", .detail = true},
    {"loaded_rtt_ns", "Loaded RTT", .detail = true},
    {"loss_fraction", "Loss", .detail = true},
    {"limit", "Limit", .detail = true},
    {"runs", "Runs", .detail = true},
    {"error", "Error", .detail = true},
    {0},
};

#define SERIES(rows, key)                                                                                              \
    {                                                                                                                  \
        {"measured", LH_TRACE_LINE, rows, .x = (key), .y = "goodput_bps", .split = "series", .note = "limit"},         \
            {"model", LH_TRACE_MODEL, rows, .x = (key), .y = "predicted_bps", .split = "series"},                      \
            {"knee", LH_TRACE_MARKS, rows, .x = (key), .y = "goodput_bps", .only = "knee"},                            \
        {                                                                                                              \
            0                                                                                                          \
        }                                                                                                              \
    }

static const struct lh_series qps_series[] = SERIES("plots.qps", "qps");
static const struct lh_series depth_series[] = SERIES("plots.depth", "depth");
static const struct lh_series size_series[] = SERIES("plots.size", "size_bytes");
static const struct lh_series mtu_series[] = SERIES("plots.mtu", "mtu");

#define AGAINST_GOODPUT .y_label = "goodput", .log_x = true, .detail = true

static const struct lh_block blocks[] = {
    {LH_BLOCK_PLOT, "Goodput by QP count", .series = qps_series, .x_label = "QPs", AGAINST_GOODPUT},
    {LH_BLOCK_PLOT, "Goodput by depth", .series = depth_series, .x_label = "depth", AGAINST_GOODPUT},
    {LH_BLOCK_PLOT, "Goodput by size", .series = size_series, .x_label = "message size", AGAINST_GOODPUT},
    {LH_BLOCK_PLOT, "Goodput by MTU", .series = mtu_series, .x_label = "MTU", AGAINST_GOODPUT},
    {LH_BLOCK_TABLE, "Points", "points", point_fields, .bar = "goodput_bps", .mark = "mark"},
    {0},
};

static const char *const by_settings[] = {"op", "mtu", "size_bytes", "depth", "qps", NULL};

static const struct lh_metric metrics[] = {
    {"best_goodput", "Payload delivered with the best settings", "best.goodput_bps"},
    {"rtt", "The round trip of the idle path", "rtt_ns"},
    {"point_goodput", "Payload delivered at each point", "goodput_bps", "points", by_settings},
    {0},
};

const struct lh_view lh_sweep_view = {.blocks = blocks, .metrics = metrics, .rate_key = "best.goodput_bps"};
