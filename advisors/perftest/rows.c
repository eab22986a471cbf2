#include "advisors/perftest/rows.h"

#include <string.h>

#include "advisors/perftest/words.h"
#include "core/base/numbers.h"

static void take_row(struct lh_paste *paste, const struct lh_number *numbers, size_t count, uint32_t line)
{
    struct lh_perftest_row row = {.line = line};
    const struct lh_layout *layout = &paste->now.layout;
    bool cut = count < layout->count;
    bool fits = lh_table_fill_row(layout, numbers, count, &row);
    bool has_result = lh_known(row.printed[LH_COLUMN_AVERAGE]) || lh_known(row.printed[LH_COLUMN_TYPICAL]) ||
                      lh_known(row.printed[LH_COLUMN_MEAN]);
    if (!fits || (cut && !has_result)) {
        lh_perftest_note_flaw(paste->output, LH_FLAW_UNREAD, line);
        return;
    }
    if (cut)
        lh_perftest_note_flaw(paste->output, LH_FLAW_CUT, line);
    lh_paste_add_row(paste, &row);
}

/* Its last number may lack digits, unless it got as far as its decimals. */
void lh_rows_release_held(struct lh_paste *paste)
{
    size_t count = paste->held_count;
    paste->held_count = 0;
    if (count > 0)
        take_row(paste, paste->held, paste->held[count - 1].step < 1 ? count : count - 1, paste->held_line);
}

/* With --output, perftest prints one number and nothing else. */
static bool read_bare_number(struct lh_paste *paste, const struct lh_figures *figures)
{
    const struct lh_perftest_run *run = &paste->now.run;
    if (figures->count != 1 || !figures->starts_line || !figures->ends_line || figures->numbers[0].step >= 1 ||
        !(run->kind == LH_PERFTEST_BANDWIDTH ? run->bare_bandwidth : run->bare_latency))
        return false;
    struct lh_perftest_row row = lh_perftest_row_blank(paste->line);
    row.printed[LH_COLUMN_SIZE] = lh_unless_zero((double)run->workload.size_bytes);
    lh_table_set(&row, run->bare_bandwidth ? LH_COLUMN_AVERAGE : LH_COLUMN_TYPICAL, figures->numbers[0]);
    paste->recognised = true;
    lh_paste_add_row(paste, &row);
    return true;
}

static bool looks_like_row(const struct lh_figures *figures)
{
    return figures->count >= 4 && figures->numbers[0].step >= 1 && figures->numbers[figures->count - 1].step < 1;
}

static void read_without_heading(struct lh_paste *paste, const struct lh_figures *figures)
{
    struct lh_perftest_row row = {.line = paste->line};
    bool in_table = !paste->now.closed && (paste->now.layout.kind || paste->now.run.row_count > 0);
    bool alone = figures->starts_line && figures->ends_line;
    bool trusts_title = alone && !paste->now.closed && paste->now.layout.count == 0;
    const struct lh_layout *layout = lh_table_infer(figures, trusts_title ? paste->now.run.kind : 0, &row);
    if (layout) {
        if (paste->now.closed)
            lh_paste_end_run(paste);
        lh_paste_settle_kind(paste, layout->kind);
        lh_paste_add_row(paste, &row);
    } else if (in_table || looks_like_row(figures)) {
        lh_perftest_note_flaw(paste->output, LH_FLAW_UNREAD, paste->line);
    }
}

static void hold(struct lh_paste *paste, const struct lh_number *numbers, size_t count)
{
    paste->held_line = paste->held_count ? paste->held_line : paste->line;
    memcpy(paste->held + paste->held_count, numbers, count * sizeof *numbers);
    paste->held_count += count;
    bool may_be_cut = paste->unended && numbers[count - 1].step >= 1;
    if (paste->held_count == paste->now.layout.count && !may_be_cut) {
        take_row(paste, paste->held, paste->held_count, paste->held_line);
        paste->held_count = 0;
    }
}

static void place_figures(struct lh_paste *paste, const struct lh_figures *figures)
{
    const struct lh_paste_run *now = &paste->now;
    size_t margin = LH_MIN(now->margin, figures->count);
    const struct lh_number *numbers = figures->numbers + margin;
    size_t count = figures->count - margin;
    size_t columns = now->layout.kind ? now->layout.count : 0;
    bool alone = figures->starts_line && figures->ends_line;
    if (count == 0 || read_bare_number(paste, figures))
        return;
    /* A row starts with a whole number, and the rest of a wrapped one does not. */
    if (paste->held_count > 0 && alone && numbers[0].step < 1 && paste->held_count + count <= columns) {
        hold(paste, numbers, count);
        return;
    }
    if (!alone && count < 3 && !(figures->starts_line && count + figures->count_elsewhere >= 3))
        return;
    lh_rows_release_held(paste);
    bool whole_or_begun = count == columns || (count < columns && alone && !now->closed);
    if (whole_or_begun && figures->ends_line && figures->count_elsewhere < columns) {
        hold(paste, numbers, count);
    } else if (columns > 0 && count % columns == 0 && count < LH_FIGURES_MAX) {
        for (size_t at = 0; at < count; at += columns)
            take_row(paste, numbers + at, columns, paste->line);
        if (figures->count_elsewhere >= columns)
            lh_perftest_note_flaw(paste->output, LH_FLAW_UNREAD, paste->line);
    } else if (columns > 0 || now->layout.count == 0) {
        read_without_heading(paste, figures);
    }
}

/* The samples that -H and -U list: "17, 2904.73". */
static bool is_sample(const char *line, const struct lh_figures *figures)
{
    return figures->count == 2 && strstr(line, ", ");
}

void lh_rows_read_figures(struct lh_paste *paste, const char *line)
{
    struct lh_figures figures;
    lh_figures_read(line, &figures);
    if (!is_sample(line, &figures))
        place_figures(paste, &figures);
}

void lh_rows_note_unread(struct lh_paste *paste, const char *line)
{
    struct lh_figures figures;
    lh_figures_read(line, &figures);
    if (figures.count >= 4 && figures.ends_line)
        lh_perftest_note_flaw(paste->output, LH_FLAW_UNREAD, paste->line);
}

void lh_rows_release_keyed(struct lh_paste *paste)
{
    if (paste->keyed_kind) {
        if (paste->now.titled_late || paste->now.layout.count > 0)
            lh_paste_end_run(paste);
        lh_paste_settle_kind(paste, paste->keyed_kind);
        paste->now.keyed = true;
        lh_paste_add_row(paste, &paste->keyed_row);
    }
    paste->keyed_columns = 0;
    paste->keyed_kind = LH_PERFTEST_UNSAID;
}

static void take_result(struct lh_paste *paste, const struct lh_result *result)
{
    uint32_t bit = UINT32_C(1) << result->column;
    if (paste->keyed_columns & bit)
        lh_rows_release_keyed(paste);
    if (paste->keyed_columns == 0)
        paste->keyed_row = lh_perftest_row_blank(paste->line);
    paste->keyed_columns |= bit;
    paste->keyed_kind = result->kind ? result->kind : paste->keyed_kind;
    lh_table_set(&paste->keyed_row, result->column, result->number);
    if (result->legacy && result->kind) {
        lh_paste_end_run(paste);
        paste->now = (struct lh_paste_run){.run = {.op_known = true, .unit_bps = LH_PERFTEST_MIB_BPS}};
    }
}

bool lh_rows_read_results(struct lh_paste *paste, const char *line)
{
    bool found = false;
    for (const char *word = strchr(line, ':') ? lh_words_first(line) : NULL; word; word = lh_words_next(word)) {
        struct lh_result result;
        const char *rest = lh_table_read_result(word, &result);
        if (rest && paste->unended && *rest == '\0' && result.number.step >= 1)
            lh_perftest_note_flaw(paste->output, LH_FLAW_UNREAD, paste->line);
        else if (rest)
            take_result(paste, &result);
        found |= rest != NULL;
    }
    return found;
}
