/*
 * Traces are paths in a square of EXTENT units that is stretched over the frame, with strokes that do not stretch.
 * So report.js zooms by changing the viewBox, and reads the points for hovering from the paths themselves.
 */
#include "tools/report/html_plot.h"

#include "core/base/numbers.h"
#include "tools/report/markup.h"
#include "tools/report/plot.h"
#include "tools/report/value.h"

enum { EXTENT = 1000000, X_TICKS = 9, Y_TICKS = 6, DOTTED_MAX = 40 };

static const char *const kinds[] = {
    [LH_TRACE_LINE] = "line",   [LH_TRACE_POINTS] = "points", [LH_TRACE_BAND] = "band",   [LH_TRACE_BARS] = "bars",
    [LH_TRACE_MODEL] = "model", [LH_TRACE_LEVEL] = "level",   [LH_TRACE_SPANS] = "spans", [LH_TRACE_MARKS] = "marks",
};

static const char *const units[] = {
    [LH_UNIT_COUNT] = "count", [LH_UNIT_BYTES] = "bytes",   [LH_UNIT_BPS] = "bps",           [LH_UNIT_NS] = "ns",
    [LH_UNIT_SECONDS] = "ns",  [LH_UNIT_METRES] = "metres", [LH_UNIT_FRACTION] = "fraction",
};

static long across(const struct lh_plot *plot, double x)
{
    return lround(lh_axis_place(&plot->x, x) * EXTENT);
}

static long down(const struct lh_plot *plot, double y)
{
    return lround((1 - lh_axis_place(&plot->y, y)) * EXTENT);
}

/* Half the width of a bar: it nearly reaches its nearest neighbour. */
static long bar_reach(const struct lh_plot *plot, const struct lh_plot_trace *trace)
{
    long gap = EXTENT / 20;
    for (size_t i = 1; i < trace->count; i++)
        gap = LH_MIN(gap, across(plot, trace->points[i].x) - across(plot, trace->points[i - 1].x));
    return gap * 2 / 5;
}

/* Each point is one absolute "Mx y" or "Lx y", then whatever else its shape needs. */
static void put_shape(FILE *out, const struct lh_plot *plot, const struct lh_plot_trace *trace)
{
    enum lh_trace kind = trace->series->trace;
    bool joined = kind == LH_TRACE_LINE || kind == LH_TRACE_MODEL;
    long reach = bar_reach(plot, trace);
    if (lh_known(trace->level))
        fprintf(out, "M0 %ldH%d", down(plot, trace->level), EXTENT);
    for (size_t i = 0; i < trace->count; i++) {
        const struct lh_point *point = &trace->points[i];
        long x = across(plot, point->x);
        if (trace->series->steps && i > 0)
            fprintf(out, "H%ld", x);
        fprintf(out, "%c%ld %ld", joined && i > 0 ? 'L' : 'M', x, kind == LH_TRACE_SPANS ? 0 : down(plot, point->y));
        if (kind == LH_TRACE_SPANS)
            fprintf(out, "H%ldV%dH%ldz", across(plot, point->x_end), EXTENT, x);
        else if (kind == LH_TRACE_BARS)
            fprintf(out, "h%ldV%dh%ldV%ldz", reach, EXTENT, -2 * reach, down(plot, point->y));
        else if (kind == LH_TRACE_BAND) /* not a filled outline, which would claim a range where no row has one */
            fprintf(out, "V%ld", down(plot, point->y_low));
        else if (!joined)
            fputs("h0", out);
    }
}

static void put_class(FILE *out, const struct lh_plot_trace *trace)
{
    fprintf(out, " class=\"%s c%zu%s\"", kinds[trace->series->trace], trace->colour % LH_HTML_COLOURS,
            trace->count > DOTTED_MAX ? " dense" : "");
}

static void put_trace(FILE *out, const struct lh_plot *plot, const struct lh_plot_trace *trace)
{
    const struct lh_series *series = trace->series;
    fputs("<path", out);
    put_class(out, trace);
    fputs(" data-label=\"", out);
    lh_markup_text(out, trace->label.text);
    fputs("\" data-notes=\"", out); /* one to a line, as no note holds a line feed */
    for (size_t i = 0; series->note && i < trace->count; i++) {
        const json_t *row = json_array_get(trace->rows, trace->points[i].row);
        lh_markup_text(out, lh_value_present(row, series->note) ? lh_phrase_note(row, series->note).text : "");
        fputc('\n', out);
    }
    fputs("\" d=\"", out);
    put_shape(out, plot, trace);
    fputs("\"/>\n", out);
    if (series->trace != LH_TRACE_LINE || series->steps || trace->count > DOTTED_MAX)
        return;
    fprintf(out, "<path class=\"points c%zu\" d=\"", trace->colour % LH_HTML_COLOURS);
    for (size_t i = 0; i < trace->count; i++)
        fprintf(out, "M%ld %ldh0", across(plot, trace->points[i].x), down(plot, trace->points[i].y));
    fputs("\"/>\n", out);
}

static void put_axis(FILE *out, const char *name, const struct lh_axis *axis)
{
    fprintf(out, "<div class=\"axis %s\" data-low=\"%.17g\" data-high=\"%.17g\" data-unit=\"%s\"%s>", name, axis->low,
            axis->high, axis->dates ? "date" : units[axis->unit], axis->log ? " data-log" : "");
    for (size_t i = 0; i < axis->tick_count; i++)
        fprintf(out, "<i style=\"--at:%.2f%%\"><span>%s</span></i>", 100 * lh_axis_place(axis, axis->ticks[i]),
                lh_axis_label(axis, i).text);
    fputs("</div>\n", out);
}

static void put_legend(FILE *out, const struct lh_plot *plot)
{
    fputs("<ul class=\"legend\">", out);
    for (size_t i = 0; plot->trace_count > 1 && i < plot->trace_count; i++) {
        if (!plot->traces[i].in_legend)
            continue;
        fputs("<li><i", out);
        put_class(out, &plot->traces[i]);
        fputs("></i>", out);
        lh_markup_text(out, plot->traces[i].label.text);
        fputs("</li>", out);
    }
    fputs(plot->traces_left_out ? "<li>(others not drawn)</li></ul>\n" : "</ul>\n", out);
}

/* Keeps the outermost points and bars off the frame. */
static void pad(struct lh_axis *axis, double below, double above)
{
    double span = axis->log ? axis->high / axis->low : axis->high - axis->low;
    axis->low = axis->log ? axis->low / pow(span, below) : axis->low - span * below;
    axis->high = axis->log ? axis->high * pow(span, above) : axis->high + span * above;
}

static void put_plot(FILE *out, const struct lh_plot *plot, const struct lh_block *block)
{
    fputs("<section class=\"plot\">", out);
    lh_markup_element(out, "h2", NULL, block->title);
    put_legend(out, plot);
    fputs("<div class=\"frame\">", out);
    lh_markup_element(out, "p", "y-label", block->y_label);
    put_axis(out, "x", &plot->x);
    put_axis(out, "y", &plot->y);
    fprintf(out, "<svg viewBox=\"0 0 %d %d\" preserveAspectRatio=\"none\" role=\"img\" aria-label=\"", EXTENT, EXTENT);
    lh_markup_text(out, block->title);
    fputs("\">\n", out);
    for (size_t i = 0; i < plot->trace_count; i++)
        put_trace(out, plot, lh_plot_layer(plot, i));
    fputs("</svg>", out);
    lh_markup_element(out, "p", "x-label", block->x_label);
    fputs("</div></section>\n", out);
}

bool lh_html_plot(FILE *out, const json_t *document, const struct lh_block *block, size_t most_points,
                  struct lh_error *err)
{
    struct lh_plot *plot = lh_plot_new(document, block, err);
    if (!plot)
        return false;
    if (plot->trace_count > 0) {
        pad(&plot->y, plot->y.log ? 0.04 : 0, 0.06);
        lh_axis_finish(&plot->x, X_TICKS);
        lh_axis_finish(&plot->y, Y_TICKS);
        pad(&plot->x, 0.02, 0.02);
        lh_plot_thin(plot, most_points);
        put_plot(out, plot, block);
    }
    lh_plot_free(plot);
    return true;
}
