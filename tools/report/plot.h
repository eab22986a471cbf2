/* What a plot block draws, gathered from a document; the terminal and the page each draw it in their own way. */
#pragma once

#include "tools/report/axis.h"
#include "tools/report/view.h"
#include "tools/report/wording.h"

struct lh_point {
    double x, y;
    double y_low, x_end; /* `y` and `x`, unless the series names them */
    size_t row;
};

struct lh_plot_trace {
    const struct lh_series *series;
    const json_t *rows;
    const json_t *split_value; /* shared by the rows that it draws, or NULL */
    struct lh_phrase label;
    bool in_legend;
    size_t colour;           /* an index, which traces of the same split value share */
    size_t count;            /* 0 for a level */
    struct lh_point *points; /* in the order of x */
    double level;            /* unknown, unless it is a level that lies within the plot */
};

enum { LH_PLOT_TRACES_MAX = 24 };

struct lh_plot {
    struct lh_axis x, y;
    size_t trace_count; /* 0 if there is too little to draw */
    struct lh_plot_trace traces[LH_PLOT_TRACES_MAX];
    bool traces_left_out;
};

/* The plot borrows from the document. Release it with lh_plot_free(). Its axes are not yet finished. */
struct lh_plot *lh_plot_new(const json_t *document, const struct lh_block *block, struct lh_error *err);
void lh_plot_free(struct lh_plot *plot);

/*
 * Leaves about `most` points in all. Of each slice of x it keeps the first, the last, the lowest, the highest and the
 * longest, so that no spike and no stall disappears.
 */
void lh_plot_thin(struct lh_plot *plot, size_t most);

/* The traces from the back to the front, for `depth` below `trace_count`: shading first, marks last. */
const struct lh_plot_trace *lh_plot_layer(const struct lh_plot *plot, size_t depth);
