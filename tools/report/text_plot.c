/* Curves are Braille dots where colour can tell them apart, and otherwise one letter-sized sign for each. */
#include "tools/report/text_plot.h"

#include <string.h>

#include "core/base/numbers.h"
#include "tools/report/plot.h"

enum { ROWS = 8, AXIS_ROW = ROWS, MARGIN = 12, Y_TICKS = 4, COLUMNS_PER_TICK = 10, DOTS_ACROSS = 2, DOTS_DOWN = 4 };

struct sign {
    const char *unicode, *ascii;
};

struct cell {
    const char *sign;
    unsigned dots;
    enum lh_style style;
};

struct canvas {
    const struct lh_plot *plot;
    bool unicode, braille;
    size_t columns;
    struct cell cells[ROWS + 1][LH_COLUMNS_MAX];
};

/* How one trace is drawn. With no sign, it is drawn in dots. */
struct pen {
    const char *sign;
    enum lh_style style;
};

static const char *pick(const struct canvas *canvas, struct sign sign)
{
    return canvas->unicode ? sign.unicode : sign.ascii;
}

static struct pen pen_of(const struct canvas *canvas, const struct lh_plot_trace *trace)
{
    static const enum lh_style styles[] = {LH_STYLE_ACCENT,  LH_STYLE_WARNING, LH_STYLE_GOOD,
                                           LH_STYLE_MAGENTA, LH_STYLE_BLUE,    LH_STYLE_PLAIN};
    static const char *const signs[] = {"*", "o", "+", "%", "@", "~", "^", "&"};
    enum lh_style style = styles[trace->colour % LH_COUNT_OF(styles)];
    switch (trace->series->trace) {
    case LH_TRACE_MARKS:
        return (struct pen){pick(canvas, (struct sign){"×", "X"}), LH_STYLE_BAD};
    case LH_TRACE_SPANS:
        return (struct pen){pick(canvas, (struct sign){"━", "="}), LH_STYLE_BAD};
    case LH_TRACE_LEVEL:
        return (struct pen){pick(canvas, trace->colour % 2 ? (struct sign){"╌", "-"} : (struct sign){"┈", "_"}), style};
    case LH_TRACE_BARS:
        return (struct pen){pick(canvas, (struct sign){"█", "#"}), style};
    case LH_TRACE_BAND:
        return (struct pen){pick(canvas, (struct sign){"░", ":"}), LH_STYLE_FAINT};
    case LH_TRACE_MODEL:
        if (!canvas->braille && !trace->split_value)
            return (struct pen){".", style};
        break;
    case LH_TRACE_LINE:
    case LH_TRACE_POINTS:
        break;
    }
    bool sparse = trace->series->trace == LH_TRACE_POINTS && trace->count < canvas->columns;
    return (struct pen){!canvas->braille ? signs[trace->colour % LH_COUNT_OF(signs)] : sparse ? "•" : NULL, style};
}

/* Which of `steps` a place from 0 to 1 falls in. */
static size_t step_of(double place, size_t steps)
{
    return LH_MIN((size_t)lh_to_u32(place * (double)steps), steps - 1);
}

static void draw_dot(struct canvas *canvas, struct pen pen, double x, double y)
{
    static const unsigned bits[DOTS_DOWN][DOTS_ACROSS] = {{0x01, 0x08}, {0x02, 0x10}, {0x04, 0x20}, {0x40, 0x80}};
    size_t across = step_of(x, canvas->columns * DOTS_ACROSS), down = step_of(1 - y, (size_t)ROWS * DOTS_DOWN);
    struct cell *cell = &canvas->cells[down / DOTS_DOWN][across / DOTS_ACROSS];
    unsigned dots = pen.sign ? 0 : cell->dots | bits[down % DOTS_DOWN][across % DOTS_ACROSS];
    *cell = (struct cell){pen.sign, dots, pen.style};
}

static void draw_line(struct canvas *canvas, struct pen pen, double x0, double y0, double x1, double y1)
{
    double across = fabs(x1 - x0) * (double)canvas->columns, down = fabs(y1 - y0) * ROWS;
    uint32_t steps = 1 + lh_to_u32(pen.sign ? fmax(across, down) : fmax(across * DOTS_ACROSS, down * DOTS_DOWN));
    for (uint32_t i = 0; i <= steps; i++)
        draw_dot(canvas, pen, x0 + (x1 - x0) * i / steps, y0 + (y1 - y0) * i / steps);
}

static void join(struct canvas *canvas, struct pen pen, const struct lh_point *from, const struct lh_point *to,
                 bool step)
{
    double x0 = lh_axis_place(&canvas->plot->x, from->x), y0 = lh_axis_place(&canvas->plot->y, from->y);
    double x1 = lh_axis_place(&canvas->plot->x, to->x), y1 = lh_axis_place(&canvas->plot->y, to->y);
    if (step)
        draw_line(canvas, pen, x0, y0, x1, y0);
    draw_line(canvas, pen, step ? x1 : x0, y0, x1, y1);
}

static void draw_trace(struct canvas *canvas, const struct lh_plot_trace *trace)
{
    const struct lh_axis *x_axis = &canvas->plot->x, *y_axis = &canvas->plot->y;
    struct pen pen = pen_of(canvas, trace);
    enum lh_trace kind = trace->series->trace;
    if (lh_known(trace->level))
        draw_line(canvas, pen, 0, lh_axis_place(y_axis, trace->level), 1, lh_axis_place(y_axis, trace->level));
    for (size_t i = 0; i < trace->count; i++) {
        const struct lh_point *point = &trace->points[i];
        double x = lh_axis_place(x_axis, point->x), y = lh_axis_place(y_axis, point->y);
        size_t last = step_of(lh_axis_place(x_axis, point->x_end), canvas->columns);
        if (kind == LH_TRACE_SPANS)
            for (size_t column = step_of(x, canvas->columns); column <= last; column++)
                canvas->cells[AXIS_ROW][column] = (struct cell){pen.sign, 0, pen.style};
        else if (kind == LH_TRACE_LINE || kind == LH_TRACE_MODEL)
            join(canvas, pen, i ? point - 1 : point, point, trace->series->steps);
        else if (kind != LH_TRACE_BARS)
            draw_line(canvas, pen, x, lh_axis_place(y_axis, point->y_low), x, y);
        else if (point->y > 0)
            draw_line(canvas, pen, x, 0, x, y);
    }
}

static void put_cells(struct lh_terminal *terminal, const struct cell *cells, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const char braille[] = {'\xe2', (char)(0xa0 | cells[i].dots >> 6), (char)(0x80 | (cells[i].dots & 0x3f)), 0};
        lh_terminal_tab(terminal, MARGIN + 1 + i);
        if (cells[i].sign || cells[i].dots)
            lh_terminal_put(terminal, cells[i].style, cells[i].sign ? cells[i].sign : braille);
    }
    lh_terminal_end_line(terminal);
}

static void put_row(struct lh_terminal *terminal, const struct canvas *canvas, size_t row)
{
    const struct lh_axis *y = &canvas->plot->y;
    struct lh_figure label = {""};
    for (size_t i = 0; i < y->tick_count; i++)
        if (step_of(1 - lh_axis_place(y, y->ticks[i]), ROWS) == row)
            label = lh_axis_label(y, i);
    lh_terminal_tab(terminal, MARGIN - 1 - LH_MIN(strlen(label.text), MARGIN - 1));
    lh_terminal_put_within(terminal, LH_STYLE_FAINT, label.text, MARGIN - 1);
    lh_terminal_tab(terminal, MARGIN);
    struct sign edge = {row == AXIS_ROW ? "└" : *label.text ? "┤" : "│", row == AXIS_ROW || *label.text ? "+" : "|"};
    lh_terminal_put(terminal, LH_STYLE_FAINT, pick(canvas, edge));
    put_cells(terminal, canvas->cells[row], canvas->columns);
}

static void draw_x_axis(struct canvas *canvas)
{
    const struct lh_axis *x = &canvas->plot->x;
    struct cell *cells = canvas->cells[AXIS_ROW];
    for (size_t i = 0; i < canvas->columns; i++)
        cells[i] = (struct cell){pick(canvas, (struct sign){"─", "-"}), 0, LH_STYLE_FAINT};
    for (size_t i = 0; i < x->tick_count; i++)
        cells[step_of(lh_axis_place(x, x->ticks[i]), canvas->columns)].sign = pick(canvas, (struct sign){"┬", "+"});
}

static void put_x_labels(struct lh_terminal *terminal, const struct canvas *canvas, const char *title)
{
    const struct lh_axis *x = &canvas->plot->x;
    if (title && strlen(title) < MARGIN - 4) {
        lh_terminal_tab(terminal, 2);
        lh_terminal_put(terminal, LH_STYLE_FAINT, title);
    }
    for (size_t i = 0; i < x->tick_count; i++) {
        struct lh_figure label = lh_axis_label(x, i);
        size_t length = strlen(label.text),
               middle = MARGIN + 1 + step_of(lh_axis_place(x, x->ticks[i]), canvas->columns);
        size_t start = LH_MIN(middle - length / 2, terminal->width - length);
        if (start > terminal->column) {
            lh_terminal_tab(terminal, start);
            lh_terminal_put(terminal, LH_STYLE_FAINT, label.text);
        }
    }
    lh_terminal_end_line(terminal);
}

static void put_legend(struct lh_terminal *terminal, const struct canvas *canvas)
{
    const struct lh_plot *plot = canvas->plot;
    if (plot->trace_count < 2)
        return;
    for (size_t i = 0; i < plot->trace_count; i++) {
        const char *label = plot->traces[i].label.text;
        struct pen pen = pen_of(canvas, &plot->traces[i]);
        if (!plot->traces[i].in_legend)
            continue;
        if (terminal->column && terminal->column + 2 + lh_terminal_measure(label) > terminal->width)
            lh_terminal_end_line(terminal);
        lh_terminal_tab(terminal, MARGIN + 1);
        lh_terminal_put(terminal, pen.style, pen.sign ? pen.sign : "⠶");
        lh_terminal_tab(terminal, terminal->column + 1);
        lh_terminal_put_within(terminal, LH_STYLE_FAINT, label, terminal->width - terminal->column);
        lh_terminal_tab(terminal, terminal->column + 2);
    }
    if (plot->traces_left_out)
        lh_terminal_keep_together(terminal, LH_STYLE_FAINT, "(others not drawn)", MARGIN + 1);
    lh_terminal_end_line(terminal);
}

static void put_plot(struct lh_terminal *terminal, struct lh_plot *plot, const struct lh_block *block)
{
    struct canvas canvas = {.plot = plot,
                            .unicode = terminal->unicode,
                            .braille = terminal->unicode && terminal->colour,
                            .columns = terminal->width - MARGIN - 3};
    lh_axis_finish(&plot->x, canvas.columns / COLUMNS_PER_TICK + 1);
    lh_axis_finish(&plot->y, Y_TICKS);
    draw_x_axis(&canvas);
    for (size_t i = 0; i < plot->trace_count; i++)
        draw_trace(&canvas, lh_plot_layer(plot, i));
    lh_terminal_heading(terminal, block->title);
    for (size_t row = 0; row <= AXIS_ROW; row++)
        put_row(terminal, &canvas, row);
    put_x_labels(terminal, &canvas, block->x_label);
    put_legend(terminal, &canvas);
}

bool lh_text_plot(struct lh_terminal *terminal, const json_t *document, const struct lh_block *block,
                  struct lh_error *err)
{
    struct lh_plot *plot = lh_plot_new(document, block, err);
    if (!plot)
        return false;
    if (plot->trace_count > 0)
        put_plot(terminal, plot, block);
    lh_plot_free(plot);
    return true;
}
