#include "tools/report/plot.h"

#include <stdlib.h>

#include "core/base/numbers.h"
#include "tools/report/value.h"

enum { SPLITS_MAX = 8, KEPT_PER_SLICE = 5 };

/* A level that is further above the data than this would flatten them, so only the legend gives it. */
static const double level_reach = 4;

static bool read_point(const struct lh_plot *plot, const struct lh_series *series, const json_t *row,
                       struct lh_point *point)
{
    if (series->only && !(lh_value_number(row, series->only) > 0) && !lh_value_text(row, series->only))
        return false;
    point->x = plot->x.dates ? lh_value_time_s(row, series->x) : lh_value_number(row, series->x);
    point->y = series->trace == LH_TRACE_SPANS ? 1 : lh_value_number(row, series->y);
    point->x_end = series->x_end ? fmax(lh_value_number(row, series->x_end), point->x) : point->x;
    point->y_low = series->y_low ? fmin(lh_value_number(row, series->y_low), point->y) : point->y;
    return lh_axis_takes(&plot->x, point->x) && lh_axis_takes(&plot->y, point->y);
}

static bool same_value(const json_t *a, const json_t *b)
{
    return a == b || json_equal(a, b);
}

static int in_order_of_x(const void *left, const void *right)
{
    const struct lh_point *a = left, *b = right;
    return a->x != b->x ? (a->x > b->x) - (a->x < b->x) : (a->row > b->row) - (a->row < b->row);
}

static bool gather_points(struct lh_plot *plot, struct lh_plot_trace *trace, const json_t *split_value)
{
    const struct lh_series *series = trace->series;
    trace->points = calloc(json_array_size(trace->rows), sizeof *trace->points);
    if (!trace->points)
        return false;
    for (size_t i = 0; i < json_array_size(trace->rows); i++) {
        const json_t *row = json_array_get(trace->rows, i);
        struct lh_point point = {.row = i};
        if (!read_point(plot, series, row, &point) ||
            (series->split && !same_value(lh_value_at(row, series->split), split_value)))
            continue;
        trace->points[trace->count++] = point;
        lh_axis_include(&plot->x, point.x);
        lh_axis_include(&plot->x, point.x_end);
        if (series->trace != LH_TRACE_SPANS) {
            lh_axis_include(&plot->y, point.y);
            lh_axis_include(&plot->y, point.y_low);
        }
    }
    qsort(trace->points, trace->count, sizeof *trace->points, in_order_of_x);
    return true;
}

/* NULL if the plot is full. */
static struct lh_plot_trace *add_trace(struct lh_plot *plot, const struct lh_series *series)
{
    if (plot->trace_count == LH_PLOT_TRACES_MAX) {
        plot->traces_left_out = true;
        return NULL;
    }
    struct lh_plot_trace *trace = &plot->traces[plot->trace_count++];
    *trace = (struct lh_plot_trace){.series = series, .level = LH_UNKNOWN};
    lh_phrase_add(&trace->label, series->label ? series->label : "");
    trace->in_legend = trace->label.text[0];
    return trace;
}

/* The values of the series' `split` among the rows that it draws; a series that is not split has one, NULL. */
static size_t split_values(struct lh_plot *plot, const struct lh_series *series, const json_t *rows,
                           const json_t *values[SPLITS_MAX])
{
    size_t count = 0;
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i), *value = series->split ? lh_value_at(row, series->split) : NULL;
        size_t seen = 0;
        while (seen < count && !same_value(values[seen], value))
            seen++;
        if (seen < count || !read_point(plot, series, row, &(struct lh_point){0}))
            continue;
        if (count < SPLITS_MAX)
            values[count++] = value;
        else
            plot->traces_left_out = true;
    }
    return count;
}

static bool add_series(struct lh_plot *plot, const json_t *document, const struct lh_series *series)
{
    const json_t *rows = lh_value_at(document, series->at), *values[SPLITS_MAX];
    size_t count = split_values(plot, series, rows, values);
    if (count > 0 && series->trace != LH_TRACE_SPANS) {
        plot->x.unit = lh_quantity_of(series->at, series->x)->unit;
        plot->y.unit = lh_quantity_of(NULL, series->y)->unit;
    }
    for (size_t i = 0; i < count; i++) {
        struct lh_plot_trace *trace = add_trace(plot, series);
        if (!trace)
            break;
        trace->rows = rows;
        trace->split_value = count > 1 ? values[i] : NULL;
        if (trace->split_value)
            lh_phrase_format(&trace->label, "%s%s", trace->in_legend ? " " : "",
                             lh_phrase_value(values[i], series->split, NULL).text);
        trace->in_legend = trace->label.text[0];
        if (!gather_points(plot, trace, values[i]))
            return false;
    }
    return true;
}

static void add_level(struct lh_plot *plot, const json_t *document, const struct lh_series *series, double data_high)
{
    double level = lh_value_number(document, series->y);
    struct lh_plot_trace *trace = lh_axis_takes(&plot->y, level) ? add_trace(plot, series) : NULL;
    if (!trace)
        return;
    lh_phrase_format(&trace->label, " %s", lh_phrase_value(document, NULL, series->y).text);
    if (!plot->y.log && level > data_high * level_reach) {
        lh_phrase_add(&trace->label, " (far above)");
        return;
    }
    trace->level = level;
    lh_axis_include(&plot->y, level);
}

/* A band takes the colour of the line that it stands beside; marks and spans have colours of their own. */
static void choose_colours(struct lh_plot *plot)
{
    size_t next = 0;
    for (size_t i = 0; i < plot->trace_count; i++) {
        struct lh_plot_trace *trace = &plot->traces[i];
        enum lh_trace kind = trace->series->trace;
        if (kind == LH_TRACE_MARKS || kind == LH_TRACE_SPANS)
            continue;
        size_t twin = 0;
        while (twin < i && !json_equal(plot->traces[twin].split_value, trace->split_value))
            twin++;
        trace->in_legend &= twin == i || trace[-1].series != trace->series; /* one entry stands for all the twins */
        bool next_to_band = i > 0 && kind == LH_TRACE_LINE && trace[-1].series->trace == LH_TRACE_BAND;
        trace->colour = twin < i ? plot->traces[twin].colour : next_to_band ? trace[-1].colour : next++;
    }
}

/* One point shows nothing, unless it is a mark that stands out from a level. */
static bool worth_drawing(const struct lh_plot *plot)
{
    bool marked = false, level = false;
    for (const struct lh_plot_trace *trace = plot->traces; trace < plot->traces + plot->trace_count; trace++) {
        if (trace->count > 1 && trace->series->trace != LH_TRACE_SPANS)
            return true;
        marked |= trace->series->trace == LH_TRACE_MARKS;
        level |= trace->series->trace == LH_TRACE_LEVEL;
    }
    return marked && level;
}

static void clear(struct lh_plot *plot)
{
    while (plot->trace_count > 0)
        free(plot->traces[--plot->trace_count].points);
}

struct lh_plot *lh_plot_new(const json_t *document, const struct lh_block *block, struct lh_error *err)
{
    struct lh_plot *plot = calloc(1, sizeof *plot);
    bool done = plot != NULL;
    if (done) {
        plot->x = (struct lh_axis){.low = LH_UNKNOWN, .high = LH_UNKNOWN, .log = block->log_x, .dates = block->dates};
        plot->y = (struct lh_axis){.low = LH_UNKNOWN, .high = LH_UNKNOWN, .log = block->log_y};
    }
    for (const struct lh_series *series = block->series; done && (series->at || series->y); series++)
        done = series->trace == LH_TRACE_LEVEL || add_series(plot, document, series);
    if (!done) {
        lh_plot_free(plot);
        (void)lh_fail_memory(err);
        return NULL;
    }
    double data_high = plot->y.high;
    for (const struct lh_series *series = block->series; series->at || series->y; series++)
        if (series->trace == LH_TRACE_LEVEL)
            add_level(plot, document, series, data_high);
    lh_axis_include(&plot->y, 0);
    choose_colours(plot);
    if (!worth_drawing(plot))
        clear(plot);
    return plot;
}

void lh_plot_free(struct lh_plot *plot)
{
    if (plot)
        clear(plot);
    free(plot);
}

/* Moves what is kept of points[first..end) to `kept`, which is not beyond `first`, and gives the new `kept`. */
static size_t thin_slice(struct lh_point *points, size_t kept, size_t first, size_t end)
{
    size_t lowest = first, highest = first, longest = first;
    for (size_t i = first; i < end; i++) {
        if (points[i].y_low < points[lowest].y_low)
            lowest = i;
        if (points[i].y > points[highest].y)
            highest = i;
        if (points[i].x_end - points[i].x > points[longest].x_end - points[longest].x)
            longest = i;
    }
    for (size_t i = first; i < end; i++)
        if (i == first || i == end - 1 || i == lowest || i == highest || i == longest)
            points[kept++] = points[i];
    return kept;
}

static void thin_trace(struct lh_plot_trace *trace, const struct lh_axis *x, size_t most)
{
    if (trace->count <= most)
        return;
    double slices = ceil((double)most / KEPT_PER_SLICE);
    size_t kept = 0;
    for (size_t first = 0, end = 0; first < trace->count; first = end) {
        double slice = floor(lh_axis_place(x, trace->points[first].x) * slices);
        while (end < trace->count && floor(lh_axis_place(x, trace->points[end].x) * slices) == slice)
            end++;
        kept = thin_slice(trace->points, kept, first, end);
    }
    trace->count = kept;
}

void lh_plot_thin(struct lh_plot *plot, size_t most)
{
    for (size_t i = 0; i < plot->trace_count; i++)
        thin_trace(&plot->traces[i], &plot->x, most / plot->trace_count + 1);
}

const struct lh_plot_trace *lh_plot_layer(const struct lh_plot *plot, size_t depth)
{
    static const enum lh_trace order[] = {LH_TRACE_SPANS, LH_TRACE_BAND, LH_TRACE_BARS,   LH_TRACE_LEVEL,
                                          LH_TRACE_MODEL, LH_TRACE_LINE, LH_TRACE_POINTS, LH_TRACE_MARKS};
    for (size_t kind = 0; kind < LH_COUNT_OF(order); kind++)
        for (size_t i = 0; i < plot->trace_count; i++)
            if (plot->traces[i].series->trace == order[kind] && depth-- == 0)
                return &plot->traces[i];
    return plot->traces;
}
