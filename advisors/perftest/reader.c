#include "advisors/perftest/reader.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "advisors/perftest/failures.h"
#include "advisors/perftest/nccl_tests.h"
#include "advisors/perftest/rows.h"
#include "advisors/perftest/scale.h"
#include "advisors/perftest/settings.h"
#include "advisors/perftest/ucx_perftest.h"
#include "advisors/perftest/words.h"

static void read_command(struct lh_paste *paste, const char *line)
{
    struct lh_perftest_run said;
    struct lh_paste_run *now = &paste->now;
    now->in_command = now->in_command && lh_settings_read_more_options(line, &now->run);
    if (!lh_settings_read_command(line, &said))
        return;
    lh_paste_end_run(paste);
    if (now->titled && !said.has_options)
        return;
    /* Of two commands above one table, either may have made it. */
    const struct lh_workload *before = &now->run.workload;
    said.options_in_doubt |= (before->qps && !said.workload.qps) || (before->depth && !said.workload.depth);
    bool disputed = now->op_disputed || (now->run.op_known && now->run.workload.op != said.workload.op);
    *now =
        (struct lh_paste_run){.run = said, .in_command = true, .op_disputed = disputed && now->run.kind == said.kind};
}

static void read_title(struct lh_paste *paste, const char *line)
{
    struct lh_perftest_title title;
    struct lh_paste_run *now = &paste->now;
    if (!lh_settings_read_title(line, &title))
        return;
    now->titled_late = now->keyed && !now->titled;
    if (!now->titled_late)
        lh_paste_end_run(paste);
    if (now->run.row_count == 0 && now->run.op_known && now->run.workload.op != title.op)
        *now = (struct lh_paste_run){0};
    lh_paste_settle_kind(paste, title.kind);
    now->titled = now->run.op_known = true;
    now->op_disputed = false;
    now->run.workload.op = title.op;
    now->run.both_ways = title.both_ways;
}

static void read_settings(struct lh_paste *paste, const char *line)
{
    struct lh_paste_run *now = &paste->now;
    if (lh_words_find(line, "waitingforclienttoconnect")) {
        lh_paste_end_run(paste);
        paste->recognised = now->run.server = true;
    }
    /* --report-both follows the sum with a table for each direction. */
    if (now->run.row_count > 0 && (lh_words_find(line, "localresults:") || lh_words_find(line, "remoteresults:"))) {
        struct lh_perftest_run direction = now->run;
        lh_paste_end_run(paste);
        now->run = direction;
        now->run.row_count = 0;
        now->run.both_ways = false;
        now->run.one_direction = true;
    }
    if (now->run.row_count > 0 && !now->keyed && lh_settings_read_pairs(line, &(struct lh_perftest_run){0}))
        lh_paste_end_run(paste);
    lh_settings_read_pairs(line, &now->run);
    lh_settings_read_address(line, &paste->remote, &now->run);
    now->run.cycles |= lh_words_match(line, ",cycles") != NULL;
}

/* Adds the labels at `text` to `layout`, makes that the run's, and gives what follows them. */
static const char *read_labels(struct lh_paste *paste, const char *text, struct lh_layout layout)
{
    struct lh_paste_run *now = &paste->now;
    const char *rest = lh_table_read_labels(text, &layout);
    if (layout.kind)
        lh_paste_settle_kind(paste, layout.kind);
    now->layout = layout;
    if (layout.unit_bps != 0)
        now->run.unit_bps = layout.unit_bps;
    snprintf(now->label_start, sizeof now->label_start, "%s", rest + strspn(rest, " "));
    return rest;
}

/* Mail wraps a heading, at times within a label. */
static void read_rest_of_heading(struct lh_paste *paste, const char *line)
{
    const struct lh_paste_run *now = &paste->now;
    if (now->layout.count == 0 || now->run.row_count > 0 || !strchr(line, '['))
        return;
    char joined[256];
    snprintf(joined, sizeof joined, "%s %s", now->label_start, line + strspn(line, " "));
    read_labels(paste, joined, now->layout);
}

/* Gives what follows the heading, which is the whole line if it has none. */
static const char *read_heading(struct lh_paste *paste, char *line)
{
    const char *start = lh_table_find_heading(line);
    if (!start) {
        read_rest_of_heading(paste, line);
        return line;
    }
    lh_paste_end_run(paste);
    const char *rest = read_labels(paste, start, (struct lh_layout){0});
    struct lh_figures before;
    line[start - line - (start > line && start[-1] == '#')] = '\0';
    lh_figures_read(line, &before);
    paste->now.margin = before.starts_line && before.ends_line ? before.count : 0;
    paste->now.headings++;
    return rest;
}

static bool has_letters(const char *line)
{
    while (*line && !isalpha((unsigned char)*line))
        line++;
    return *line;
}

/* True if the line belongs to the output of nccl-tests or ucx_perftest, which lasts until perftest's begins. */
static bool read_other_program(struct lh_paste *paste, const char *line)
{
    bool may_be_nccl = paste->now.run.program == LH_PROGRAM_NCCL || has_letters(line);
    bool taken = (may_be_nccl && lh_nccl_tests_read_line(paste, line)) || lh_ucx_perftest_read_line(paste, line);
    if (paste->now.run.program == LH_PROGRAM_PERFTEST)
        return taken;
    if (!taken && (lh_table_find_heading(line) || lh_settings_read_title(line, &(struct lh_perftest_title){0}) ||
                   lh_settings_read_command(line, &(struct lh_perftest_run){0}))) {
        lh_paste_settle_program(paste, LH_PROGRAM_PERFTEST);
        return false;
    }
    if (!taken && paste->now.run.program == LH_PROGRAM_UCX)
        lh_rows_note_unread(paste, line);
    paste->recognised |= lh_failures_read(line, &paste->output->errors);
    return true;
}

static void read_line(struct lh_paste *paste, char *line)
{
    if (read_other_program(paste, line))
        return;
    const char *rest = line;
    if (has_letters(line)) {
        bool has_results = lh_rows_read_results(paste, line);
        if (lh_table_find_heading(line) || strstr(line, "Test") || strstr(line, "ib_"))
            lh_rows_release_held(paste);
        if (!has_results)
            lh_rows_release_keyed(paste);
        read_command(paste, line);
        read_title(paste, line);
        read_settings(paste, line);
        /* A row that follows a finished table and some words is another run's, unless two ends share the text. */
        if (paste->now.closed && paste->now.headings < 2)
            lh_paste_end_run(paste);
        paste->recognised |= lh_failures_read(line, &paste->output->errors);
        rest = read_heading(paste, line);
    }
    lh_rows_read_figures(paste, rest);
}

static void read_lines(struct lh_paste *paste, char *text)
{
    static const char line_breaks[] = {'\n', LH_INNER_BREAK, LH_RULE, '\0'};
    for (char *line = text; *line && !paste->out_of_memory;) {
        char *end = line + strcspn(line, line_breaks);
        char line_break = *end;
        *end = '\0';
        paste->unended = !line_break;
        read_line(paste, line);
        if (line_break == LH_RULE) {
            lh_rows_release_held(paste);
            paste->now.closed = paste->now.run.row_count > 0;
        }
        paste->line += line_break == '\n';
        line = line_break ? end + 1 : end;
    }
    lh_rows_release_held(paste);
    lh_rows_release_keyed(paste);
    lh_ucx_perftest_release_held(paste);
}

static bool refuse(const struct lh_perftest_output *output, struct lh_error *err)
{
    const char *remedy = "paste all that ib_write_bw, ib_send_lat or the like printed: its title, the line that starts "
                         "with #bytes and the rows below it; or its --out_json file, or its error. The tables of "
                         "nccl-tests and ucx_perftest, and NCCL's WARN lines, are read too. "
                         "'longhaul analyze' reads captures";
    if (output->flaws[LH_FLAW_UNREAD].count > 0)
        return lh_fail(err, remedy, "line %u has figures, but without perftest's heading their meaning cannot be known",
                       output->flaws[LH_FLAW_UNREAD].first_line);
    return lh_fail(err, remedy, "the text holds no perftest output");
}

bool lh_perftest_read(char *text, const struct lh_perftest_hints *hints, struct lh_perftest_output *output,
                      struct lh_error *err)
{
    *output = (struct lh_perftest_output){.errors = lh_failures_none()};
    struct lh_paste paste = {.output = output, .hints = hints, .line = 1};
    lh_words_strip_markup(text);
    read_lines(&paste, text);
    if (paste.now.run.row_count > 0 || paste.now.titled || paste.now.run.ranks > 0 || output->run_count == 0)
        lh_paste_store_run(&paste);

    bool read = paste.out_of_memory ? lh_fail_memory(err) : paste.recognised || refuse(output, err);
    if (read)
        lh_scale_rows(output);
    else
        lh_perftest_output_free(output);
    return read;
}
