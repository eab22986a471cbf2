#include "tools/report/text_blocks.h"

#include <string.h>

#include "core/base/numbers.h"
#include "tools/report/matrix.h"
#include "tools/report/text_plot.h"
#include "tools/report/value.h"
#include "tools/report/wording.h"

enum { INDENT = 2, FOLD_INDENT = 6, GAP = 2, COLUMNS_MAX = 24, BAR_MIN = 8, BAR_MAX = 30, SQUEEZED_MIN = 15 };

static void put_bar(struct lh_terminal *terminal, double fraction, size_t columns)
{
    static const char *const eighths[] = {"", "▏", "▎", "▍", "▌", "▋", "▊", "▉"};
    if (!(fraction > 0))
        return;
    size_t steps = terminal->unicode ? 8 : 1;
    size_t length = LH_MAX(lh_to_u32(round(fmin(fraction, 1) * (double)(columns * steps))), 1);
    char bar[(BAR_MAX + 1) * sizeof "█"], *end = bar;
    for (size_t i = 0; i < length / steps; i++)
        end = stpcpy(end, terminal->unicode ? "█" : "#");
    stpcpy(end, eighths[length % steps]);
    lh_terminal_put(terminal, LH_STYLE_ACCENT, bar);
}

static void put_right(struct lh_terminal *terminal, enum lh_style style, const char *text, size_t end_column)
{
    lh_terminal_tab(terminal, end_column - LH_MIN(end_column, lh_terminal_measure(text)));
    lh_terminal_put(terminal, style, text);
}

static void put_facts(struct lh_terminal *terminal, const json_t *object, const struct lh_block *block)
{
    size_t margin = 0;
    for (const struct lh_field *field = block->fields; field->key; field++)
        if (!field->detail && lh_value_present(object, field->key))
            margin = LH_MAX(margin, INDENT + lh_terminal_measure(lh_field_label(field)) + GAP);
    for (const struct lh_field *field = block->fields; field->key; field++) {
        if (field->detail || !lh_value_present(object, field->key))
            continue;
        lh_terminal_tab(terminal, INDENT);
        lh_terminal_put(terminal, LH_STYLE_FAINT, lh_field_label(field));
        lh_terminal_tab(terminal, margin);
        if (field->command && lh_value_text(object, field->key)) {
            lh_terminal_command(terminal, lh_value_text(object, field->key), margin);
            continue;
        }
        lh_terminal_wrap(terminal, LH_STYLE_PLAIN, lh_phrase_field(object, block, field).text, margin);
        lh_terminal_end_line(terminal);
    }
}

static void put_shares(struct lh_terminal *terminal, const json_t *object)
{
    struct lh_share shares[LH_SHARES_MAX];
    size_t count = lh_shares_of(object, shares), name_columns = 0, figure_columns = strlen("0.123%");
    for (size_t i = 0; i < count; i++)
        name_columns = LH_MAX(name_columns, lh_terminal_measure(lh_phrase_key(shares[i].name).text));
    name_columns = LH_MIN(name_columns, terminal->width / 2);
    size_t figure_end = INDENT + name_columns + GAP + figure_columns;
    for (size_t i = 0; i < count; i++) {
        lh_terminal_tab(terminal, INDENT);
        lh_terminal_put_within(terminal, LH_STYLE_PLAIN, lh_phrase_key(shares[i].name).text, name_columns);
        put_right(terminal, LH_STYLE_PLAIN, lh_format_fraction(shares[i].fraction).text, figure_end);
        lh_terminal_tab(terminal, figure_end + GAP);
        put_bar(terminal, shares[i].fraction, LH_MIN(BAR_MAX, terminal->width - figure_end - GAP));
        lh_terminal_end_line(terminal);
    }
}

struct column {
    const struct lh_field *field;
    size_t width;
    bool numbers;
    size_t start;
    bool folds; /* it starts a further line of the row */
};

struct table {
    const struct lh_block *block;
    const json_t *rows;
    size_t row_count; /* of those that are shown */
    struct column columns[COLUMNS_MAX];
    size_t column_count;
    size_t bar_width;
    struct column mark; /* of no width if no row has one */
    double bar_max;
};

/* 0 if none of the rows that are shown has the key. */
static size_t widest_cell(const struct table *table, const char *key)
{
    size_t width = 0;
    for (size_t i = 0; i < table->row_count; i++) {
        const json_t *row = json_array_get(table->rows, i);
        size_t cell = lh_terminal_measure(lh_phrase_cell(row, table->block, key).text);
        if (lh_value_present(row, key))
            width = LH_MAX(width, cell);
    }
    return width;
}

static size_t table_width(const struct table *table)
{
    size_t width = table->mark.width ? GAP + table->mark.width : 0;
    for (size_t i = 0; i < table->column_count; i++)
        width += (i ? GAP : INDENT) + table->columns[i].width;
    return width;
}

/* Shortens the longest texts until a row fits one line, or says that it cannot. A figure is never cut. */
static bool squeeze(struct table *table, size_t width)
{
    while (table_width(table) > width) {
        struct column *widest = &table->mark;
        for (size_t i = 0; i < table->column_count; i++)
            if (!table->columns[i].numbers && table->columns[i].width > widest->width)
                widest = &table->columns[i];
        if (widest->width <= SQUEEZED_MIN)
            return false;
        widest->width--;
    }
    return true;
}

/* Puts the column at `*next`, or on a further line if it would pass `width`. */
static void place(struct column *column, size_t *next, size_t width)
{
    if (!column->numbers)
        column->width = LH_MIN(column->width, width - FOLD_INDENT);
    column->folds = column->width > 0 && *next + column->width > width;
    column->start = column->folds ? FOLD_INDENT : *next;
    *next = column->start + column->width + GAP;
}

/* No column is left out: rows that cannot be made to fit go on over further lines, and lose only their bars. */
static void fit_table(struct table *table, size_t width)
{
    struct table squeezed = *table;
    if (squeeze(&squeezed, width))
        *table = squeezed;
    size_t spare = width - LH_MIN(width, table_width(table) + GAP);
    if (table->block->bar && spare >= BAR_MIN)
        table->bar_width = LH_MIN(spare, BAR_MAX);

    size_t next = INDENT;
    for (size_t i = 0; i < table->column_count; i++)
        place(&table->columns[i], &next, width);
    next += table->bar_width ? table->bar_width + GAP : 0;
    place(&table->mark, &next, width);
}

/* One row more is shown, rather than a line that says that there is one more. */
static size_t rows_shown(const json_t *document, const struct lh_block *block)
{
    size_t count = json_array_size(lh_value_at(document, block->at));
    size_t asked = block->terminal_rows_at ? lh_to_u32(lh_value_number(document, block->terminal_rows_at)) : 0;
    size_t most = asked ? asked : block->terminal_rows;
    return most && count > most + 1 ? most : count;
}

static struct table lay_out(const struct lh_terminal *terminal, const json_t *document, const struct lh_block *block)
{
    const json_t *rows = lh_value_at(document, block->at);
    struct table table = {.block = block, .rows = rows, .row_count = rows_shown(document, block)};
    for (const struct lh_field *field = block->fields; field->key && table.column_count < COLUMNS_MAX; field++) {
        size_t width = field->detail ? 0 : widest_cell(&table, field->key);
        size_t heading = lh_terminal_measure(lh_field_label(field));
        if (width > 0)
            table.columns[table.column_count++] = (struct column){
                .field = field, .width = LH_MAX(width, heading), .numbers = lh_rows_are_numbers(rows, field->key)};
    }
    table.mark.width = block->mark ? widest_cell(&table, block->mark) : 0;
    table.bar_max = block->bar ? lh_rows_max(rows, block->bar) : 0;
    fit_table(&table, terminal->width);
    return table;
}

static void move_to(struct lh_terminal *terminal, const struct column *column)
{
    if (column->folds)
        lh_terminal_end_line(terminal);
    lh_terminal_tab(terminal, column->start);
}

/* With no row, puts the headings. */
static void put_row(struct lh_terminal *terminal, const struct table *table, const json_t *row)
{
    const struct lh_block *block = table->block;
    bool failed = block->passed && json_is_false(lh_value_at(row, block->passed));
    for (size_t i = 0; i < table->column_count; i++) {
        enum lh_style style = !row ? LH_STYLE_FAINT : failed && i == 0 ? LH_STYLE_BAD : LH_STYLE_PLAIN;
        const struct column *column = &table->columns[i];
        struct lh_phrase cell = lh_phrase_cell(row, block, column->field->key);
        const char *text = row ? cell.text : lh_field_label(column->field);
        move_to(terminal, column);
        bool last = i + 1 == table->column_count && !table->bar_width && !table->mark.width;
        if (column->numbers)
            put_right(terminal, style, text, column->start + column->width);
        else if (last && strchr(text, ' '))
            lh_terminal_wrap(terminal, style, text, column->start);
        else
            lh_terminal_put_within(terminal, style, text, column->width);
    }
    if (table->bar_width) {
        lh_terminal_tab(terminal, table->mark.start - GAP - table->bar_width);
        put_bar(terminal, lh_value_number(row, block->bar) / table->bar_max, table->bar_width);
    }
    if (block->mark && lh_value_text(row, block->mark)) {
        move_to(terminal, &table->mark);
        lh_terminal_put_within(terminal, LH_STYLE_WARNING, lh_value_text(row, block->mark), table->mark.width);
    }
    lh_terminal_end_line(terminal);
}

static void put_table(struct lh_terminal *terminal, const json_t *document, const struct lh_block *block)
{
    struct table table = lay_out(terminal, document, block);
    const json_t *rows = table.rows;
    put_row(terminal, &table, NULL);
    for (size_t i = 0; i < table.row_count; i++)
        put_row(terminal, &table, json_array_get(rows, i));
    if (table.row_count < json_array_size(rows)) {
        struct lh_phrase more = {""};
        lh_phrase_format(&more, "and %s more; --table %s has them all",
                         lh_format_count((double)(json_array_size(rows) - table.row_count)).text, block->at);
        lh_terminal_wrap(terminal, LH_STYLE_FAINT, more.text, INDENT);
        lh_terminal_end_line(terminal);
    }
}

bool lh_text_block(struct lh_terminal *terminal, const json_t *document, const struct lh_block *block,
                   struct lh_error *err)
{
    if (block->kind == LH_BLOCK_PLOT)
        return lh_text_plot(terminal, document, block, err);
    if (block->kind == LH_BLOCK_MATRIX)
        return lh_text_matrix(terminal, document, block, err);
    if (!lh_block_has_data(document, block))
        return true;
    lh_terminal_heading(terminal, block->title);
    const json_t *data = lh_value_at(document, block->at);
    if (block->kind == LH_BLOCK_FACTS)
        put_facts(terminal, data, block);
    else if (block->kind == LH_BLOCK_TABLE)
        put_table(terminal, document, block);
    else
        put_shares(terminal, data);
    return true;
}
