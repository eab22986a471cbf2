#include "tools/report/matrix.h"

#include <stdlib.h>

#include "core/base/numbers.h"
#include "tools/report/markup.h"
#include "tools/report/wording.h"

enum { INDENT = 2, GAP = 2, TEXT_ROWS_MAX = 32, FIGURE_COLUMNS_MAX = 10, NAMED_COLUMNS_MAX = 64, NAMES_ON_AXIS = 16 };
enum { ROW, COLUMN, FIGURE };

struct cell {
    size_t at[2]; /* its row and its column */
    const json_t *item;
};

struct matrix {
    const struct lh_block *block;
    json_t *indices[2]; /* objects from each name to its index, in order of first appearance */
    size_t count;
    struct cell *cells; /* row by row */
};

static int compare_cells(const void *first, const void *second)
{
    const size_t *a = ((const struct cell *)first)->at, *b = ((const struct cell *)second)->at;
    size_t axis = a[ROW] == b[ROW] ? COLUMN : ROW;
    return (a[axis] > b[axis]) - (a[axis] < b[axis]);
}

static void free_matrix(struct matrix *matrix)
{
    json_decref(matrix->indices[ROW]);
    json_decref(matrix->indices[COLUMN]);
    free(matrix->cells);
}

/* Release with free_matrix(), even if it fails. */
static bool read_matrix(const json_t *document, const struct lh_block *block, struct matrix *matrix,
                        struct lh_error *err)
{
    const json_t *items = lh_value_at(document, block->at);
    *matrix = (struct matrix){
        block, {json_object(), json_object()}, .cells = calloc(json_array_size(items) + 1, sizeof *matrix->cells)};
    if (!matrix->cells)
        return lh_fail_memory(err);
    for (; matrix->count < json_array_size(items); matrix->count++) {
        struct cell *cell = &matrix->cells[matrix->count];
        cell->item = json_array_get(items, matrix->count);
        for (size_t axis = ROW; axis <= COLUMN; axis++) {
            json_t *indices = matrix->indices[axis];
            struct lh_phrase name = lh_phrase_cell(cell->item, block, block->fields[axis].key);
            const json_t *known = json_object_get(indices, name.text);
            cell->at[axis] = known ? (size_t)json_integer_value(known) : json_object_size(indices);
            if (!known &&
                json_object_set_new_nocheck(indices, name.text, json_integer((json_int_t)cell->at[axis])) != 0)
                return lh_fail_memory(err);
        }
    }
    qsort(matrix->cells, matrix->count, sizeof *matrix->cells, compare_cells);
    return true;
}

static struct lh_phrase phrase_of(const struct matrix *matrix, const struct cell *cell, size_t field)
{
    return lh_phrase_cell(cell->item, matrix->block, matrix->block->fields[field].key);
}

static bool starts_row(const struct matrix *matrix, const struct cell *cell)
{
    return cell == matrix->cells || cell[-1].at[ROW] != cell->at[ROW];
}

static void put_right(struct lh_terminal *terminal, enum lh_style style, const char *text, size_t end_column)
{
    lh_terminal_tab(terminal, end_column - lh_terminal_measure(text));
    lh_terminal_put(terminal, style, text);
}

static void put_text(struct lh_terminal *terminal, const struct matrix *matrix)
{
    const struct cell *end = matrix->cells + matrix->count;
    size_t rows = json_object_size(matrix->indices[ROW]), columns = json_object_size(matrix->indices[COLUMN]);
    size_t margin = 0, width = 0;
    for (const struct cell *cell = matrix->cells; cell < end; cell++) {
        margin = LH_MAX(margin, INDENT + lh_terminal_measure(phrase_of(matrix, cell, ROW).text));
        for (size_t field = COLUMN; field <= FIGURE; field++)
            width = LH_MAX(width, GAP + lh_terminal_measure(phrase_of(matrix, cell, field).text));
    }
    if (matrix->count <= LH_MAX(rows, columns) || rows > TEXT_ROWS_MAX || margin + columns * width > terminal->width)
        return;
    lh_terminal_heading(terminal, matrix->block->title);
    const char *name;
    const json_t *index;
    json_object_foreach (matrix->indices[COLUMN], name, index)
        put_right(terminal, LH_STYLE_FAINT, name, margin + ((size_t)json_integer_value(index) + 1) * width);
    for (const struct cell *cell = matrix->cells; cell < end; cell++) {
        if (starts_row(matrix, cell)) {
            lh_terminal_end_line(terminal);
            lh_terminal_tab(terminal, INDENT);
            lh_terminal_put(terminal, LH_STYLE_FAINT, phrase_of(matrix, cell, ROW).text);
        }
        put_right(terminal, LH_STYLE_PLAIN, phrase_of(matrix, cell, FIGURE).text,
                  margin + (cell->at[COLUMN] + 1) * width);
    }
    lh_terminal_end_line(terminal);
}

bool lh_text_matrix(struct lh_terminal *terminal, const json_t *document, const struct lh_block *block,
                    struct lh_error *err)
{
    struct matrix matrix;
    bool read = read_matrix(document, block, &matrix, err);
    if (read)
        put_text(terminal, &matrix);
    free_matrix(&matrix);
    return read;
}

/* Only the cells that exist are written, each with its place in the grid, so a sparse matrix stays small. */
static void put_cell(FILE *out, const struct matrix *matrix, const struct cell *cell, double most, bool with_figure)
{
    double figure = lh_value_number(cell->item, matrix->block->fields[FIGURE].key);
    fprintf(out, "<i style=\"grid-area:%zu/%zu", cell->at[ROW] + 2, cell->at[COLUMN] + 2);
    if (lh_known(figure))
        fprintf(out, ";--v:%.0f%%\"", 100 * fmax(figure / lh_unless_zero(most), 0));
    else
        fputs("\" class=\"none\"", out);
    fputs(" title=\"", out);
    for (size_t field = ROW; field <= FIGURE; field++) {
        fputs(field == COLUMN ? " to " : field == FIGURE ? ": " : "", out);
        lh_markup_text(out, phrase_of(matrix, cell, field).text);
    }
    fputs("\">", out);
    lh_markup_text(out, with_figure ? phrase_of(matrix, cell, FIGURE).text : NULL);
    fputs("</i>", out);
}

static void put_names(FILE *out, const struct matrix *matrix, size_t axis, size_t step)
{
    const char *name;
    const json_t *index;
    json_object_foreach (matrix->indices[axis], name, index) {
        size_t at = (size_t)json_integer_value(index);
        if (at % step != 0)
            continue;
        size_t span = LH_MIN(step, json_object_size(matrix->indices[axis]) - at);
        fprintf(out, "<b class=\"%s\" style=\"grid-%s:%zu/span %zu\">", axis == ROW ? "side" : "top",
                axis == ROW ? "row" : "column", at + 2, span);
        lh_markup_text(out, name);
        fputs("</b>", out);
    }
}

static void put_html(FILE *out, const struct matrix *matrix, double most)
{
    size_t rows = json_object_size(matrix->indices[ROW]), columns = json_object_size(matrix->indices[COLUMN]);
    size_t longest = LH_MAX(rows, columns);
    bool with_figures = columns <= FIGURE_COLUMNS_MAX && longest <= NAMED_COLUMNS_MAX;
    fputs("<section>", out);
    lh_markup_element(out, "h2", NULL, matrix->block->title);
    fprintf(out, "<div class=\"scroll\"><div class=\"heat%s\" style=\"--rows:%zu;--columns:%zu;--longest:%zu\">",
            with_figures ? "" : " dense", rows, columns, longest);
    for (size_t axis = ROW; axis <= COLUMN; axis++)
        put_names(out, matrix, axis, longest <= NAMED_COLUMNS_MAX ? 1 : lh_divide_up(longest, NAMES_ON_AXIS));
    for (const struct cell *cell = matrix->cells; cell < matrix->cells + matrix->count; cell++)
        put_cell(out, matrix, cell, most, with_figures);
    fputs("</div></div>\n<p class=\"scale\">0<i></i>", out);
    lh_markup_text(out, lh_format(most, lh_quantity_of(NULL, matrix->block->fields[FIGURE].key)->unit).text);
    fputs("</p></section>\n", out);
}

bool lh_html_matrix(FILE *out, const json_t *document, const struct lh_block *block, size_t most_cells,
                    struct lh_error *err)
{
    const json_t *items = lh_value_at(document, block->at);
    if (json_array_size(items) < 2 || json_array_size(items) > most_cells)
        return true;
    struct matrix matrix;
    bool read = read_matrix(document, block, &matrix, err);
    if (read)
        put_html(out, &matrix, lh_rows_max(items, block->fields[FIGURE].key));
    free_matrix(&matrix);
    return read;
}
