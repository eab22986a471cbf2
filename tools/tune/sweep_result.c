/* The document of `longhaul sweep`, and its view. */
#include <stdio.h>
#include <string.h>

#include "core/base/numbers.h"
#include "tools/cli/document.h"
#include "tools/tune/runner.h"
#include "tools/tune/tune.h"

/* The key of each axis in a point, and of the array that plots the points against it. */
static const struct {
    const char *key, *plot;
} axes[LH_AXIS_COUNT] = {
    [LH_AXIS_OP] = {"op"},
    [LH_AXIS_MTU] = {"mtu", "mtu"},
    [LH_AXIS_SIZE] = {"size_bytes", "size"},
    [LH_AXIS_DEPTH] = {"depth", "depth"},
    [LH_AXIS_QPS] = {"qps", "qps"},
};

/* The settings that tell the point's series from the others: "read, 64 KiB". */
static json_t *json_series(const struct lh_sweep *sweep, const struct lh_sweep_point *point)
{
    char parts[LH_AXIS_QPS][40], text[sizeof parts + 8] = "";
    snprintf(parts[LH_AXIS_OP], sizeof *parts, "%s", lh_op_names[point->workload.op]);
    snprintf(parts[LH_AXIS_MTU], sizeof *parts, "MTU %u", point->mtu);
    snprintf(parts[LH_AXIS_SIZE], sizeof *parts, "%s", lh_format_size((double)point->workload.size_bytes).text);
    snprintf(parts[LH_AXIS_DEPTH], sizeof *parts, "depth %u", point->workload.depth);
    for (enum lh_axis axis = 0; axis < sweep->axis && axis < LH_AXIS_QPS; axis++) {
        size_t length = strlen(text);
        if (sweep->plan.axes[axis].count > 1)
            snprintf(text + length, sizeof text - length, "%s%.39s", length ? ", " : "", parts[axis]);
    }
    return lh_json_text(*text ? text : NULL);
}

static json_t *json_point(const struct lh_sweep *sweep, const struct lh_sweep_point *point)
{
    double spread = point->runs > 1 ? (point->most_bps - point->least_bps) / point->trial.seen.goodput_bps : LH_UNKNOWN;
    json_t *row = LH_JSON_OBJECT(
        {"predicted_bps", lh_json_whole(point->predicted_bps)}, {"runs", json_integer(point->runs)},
        {"least_bps", lh_json_whole(point->least_bps)}, {"most_bps", lh_json_whole(point->most_bps)},
        {"spread_fraction", lh_json_real(spread)}, {"limit", json_string(lh_limit_name(point->trial.verdict.limit))},
        {"mark", lh_json_text(lh_mark_names[point->mark])}, {"series", json_series(sweep, point)},
        {"error", lh_json_text(point->runs < point->attempts ? point->failure.cause : NULL)});
    return lh_json_merge(lh_json_measurement(&point->trial.seen), row);
}

/* A view is constant, so it has a plot for each axis, and only the one that the sweep ran along gets rows. */
static json_t *json_plots(const struct lh_sweep *sweep, const json_t *points)
{
    const char *key = axes[sweep->axis].key;
    if (!axes[sweep->axis].plot || sweep->count < 2)
        return json_object();
    json_t *rows = json_array();
    for (size_t i = 0; i < json_array_size(points); i++) {
        const json_t *point = json_array_get(points, i);
        json_t *row = LH_JSON_OBJECT({"knee", json_boolean(sweep->points[i].mark == LH_MARK_KNEE)});
        const char *const copied[] = {key, "goodput_bps", "predicted_bps", "series", "limit"};
        for (size_t k = 0; k < LH_COUNT_OF(copied); k++)
            row = lh_json_set(row, copied[k], json_incref(json_object_get(point, copied[k])));
        rows = lh_json_append(rows, row);
    }
    return LH_JSON_OBJECT({axes[sweep->axis].plot, rows});
}

json_t *lh_json_sweep(const struct lh_sweep *sweep)
{
    json_t *points = json_array();
    for (size_t i = 0; i < sweep->count; i++)
        points = lh_json_append(points, json_point(sweep, &sweep->points[i]));
    json_t *plots = json_plots(sweep, points);
    json_t *result =
        LH_JSON_OBJECT({"best", sweep->best ? lh_json_measurement(&sweep->best->trial.seen) : json_null()},
                       {"planned_points", lh_json_whole(sweep->plan.double_qps_to ? LH_UNKNOWN : (double)sweep->planned)},
                       {"points", points}, {"plots", plots});
    return lh_json_merge(result, lh_json_verdict(sweep->best ? &sweep->best->trial.verdict : &(struct lh_verdict){0}));
}

static const struct lh_field point_fields[] = {
    {"op", "op"},
    {"mtu", "MTU"},
    {"size_bytes", "size"},
    {"depth", "depth"},
    {"qps", "QPs"},
    {"predicted_bps", "model"},
    {"goodput_bps", "goodput"},
    {"spread_fraction", "spread"},
    {"read_depth", "read depth", .detail = true},
    {"loaded_rtt_ns", "loaded RTT", .detail = true},
    {"loss_fraction", "loss", .detail = true},
    {"limit", "limit", .detail = true},
    {"runs", "runs", .detail = true},
    {"error", "error", .detail = true},
    {0},
};

#define SERIES(rows, key)                                                                                              \
    (const struct lh_series[])                                                                                         \
    {                                                                                                                  \
        {"measured", LH_TRACE_LINE, rows, .x = (key), .y = "goodput_bps", .split = "series", .note = "limit"},         \
            {"model", LH_TRACE_MODEL, rows, .x = (key), .y = "predicted_bps", .split = "series"},                      \
            {"knee", LH_TRACE_MARKS, rows, .x = (key), .y = "goodput_bps", .only = "knee"}, {0},                       \
    }
#define PLOT(title, rows, key, label)                                                                                  \
    {                                                                                                                  \
        LH_BLOCK_PLOT, title, .detail = true, .series = SERIES(rows, key), .x_label = (label), .y_label = "goodput",   \
                              .log_x = true                                                                            \
    }

static const struct lh_block blocks[] = {
    PLOT("Goodput by QP count", "plots.qps", "qps", "QPs"),
    PLOT("Goodput by depth", "plots.depth", "depth", "depth"),
    PLOT("Goodput by size", "plots.size", "size_bytes", "message size"),
    PLOT("Goodput by MTU", "plots.mtu", "mtu", "MTU"),
    {LH_BLOCK_TABLE, "Points", "points", point_fields, .bar = "goodput_bps", .mark = "mark"},
    {0},
};

static const char *const by_host[] = {"host", NULL};
static const char *const by_settings[] = {"op", "mtu", "size_bytes", "depth", "qps", NULL};

static const struct lh_metric metrics[] = {
    {"goodput", "Payload delivered at the best point", "best.goodput_bps", .labels = by_host},
    {"rtt", "The round trip of the idle path", "rtt_ns", .labels = by_host},
    {"point_goodput", "Payload delivered at each point", "goodput_bps", "points", by_settings},
    {0},
};

const struct lh_view lh_sweep_view = {blocks, metrics, "best.goodput_bps"};
