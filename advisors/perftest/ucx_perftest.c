#include "advisors/perftest/ucx_perftest.h"

#include <stdio.h>
#include <string.h>

#include "advisors/perftest/words.h"
#include "core/base/numbers.h"

/* The columns that are of use, all over the whole run so far. The last row of several threads has only four. */
static const struct columns {
    size_t count, median, time, bandwidth, message_rate;
    bool of_threads;
} shapes[] = {{8, 1, 3, 5, 7}, {4, 1, 1, 2, 3, .of_threads = true}};

static void begin_run(struct lh_paste *paste)
{
    lh_paste_end_run(paste);
    lh_paste_settle_program(paste, LH_PROGRAM_UCX);
}

/* `name` is that of -t, or the description that is printed for it. A get is timed as a stream, and so is a bandwidth.
 */
static void read_test(const char *name, struct lh_perftest_run *run)
{
    bool get = lh_words_find(name, "get");
    bool atomic = lh_words_find(name, "atomic") || strstr(name, "add") || strstr(name, "swap");
    run->ping_pong = !get && lh_words_find(name, "lat") && !lh_words_find(name, "rate");
    run->kind = run->ping_pong ? LH_PERFTEST_LATENCY : LH_PERFTEST_BANDWIDTH;
    run->workload.op = get ? LH_OP_READ : atomic && !run->ping_pong ? LH_OP_ATOMIC : LH_OP_WRITE;
    /* Tags, streams and active messages move by whichever operation UCX chooses. */
    run->op_known = get || run->workload.op == LH_OP_ATOMIC || lh_words_find(name, "put");
}

static bool read_settings(struct lh_paste *paste, const char *line)
{
    const char *command = lh_words_find(line, "ucxperftest");
    if (command || lh_words_find(line, "api:protocollayer") || lh_words_find(line, "api:transportlayer"))
        begin_run(paste);
    if (paste->now.run.program != LH_PROGRAM_UCX)
        return false;
    const char *option = command ? strstr(command, " -t") : NULL;
    const char *test = option ? option + 3 + strspn(option + 3, " ") : lh_words_find(line, "test:");
    if (test && paste->now.run.row_count == 0) {
        char name[64];
        snprintf(name, sizeof name, "%.*s", (int)LH_MIN(strcspn(test, option ? " " : ":"), sizeof name), test);
        read_test(name, &paste->now.run);
    }
    const char *size = command ? strstr(command, " -s") : NULL;
    double size_bytes = lh_words_count(size ? size + 3 : lh_words_find(line, "messagesize:"));
    if (lh_known(size_bytes))
        paste->now.run.workload.size_bytes = lh_to_u32(size_bytes);
    return command;
}

static bool read_heading(struct lh_paste *paste, const char *line)
{
    if (!lh_words_find(line, "(usec)bandwidth(mb/s)") && !lh_words_find(line, "overalllat,avgbw"))
        return false;
    begin_run(paste);
    /* Every test has a "latency" in old releases, but only one that is timed as a stream has an "overhead". */
    enum lh_perftest_kind kind = lh_words_find(line, "overhead") ? LH_PERFTEST_BANDWIDTH : paste->now.run.kind;
    paste->now.run.kind = kind;
    paste->recognised = true;
    return true;
}

/* The time of a message times the message rate is one second, or that for each thread, as far as their digits tell. */
static bool fits(const struct lh_figures *figures, const struct columns *shape)
{
    if (figures->count != shape->count || figures->numbers[0].step != 1)
        return false;
    struct lh_number time = figures->numbers[shape->time];
    struct lh_number rate = figures->numbers[shape->message_rate];
    double excess = rate.value - 1e6 / time.value;
    double slack = rate.step + rate.value * time.step / time.value;
    return time.value > 0 && time.step < 1 && excess >= -slack && (excess <= slack || shape->of_threads);
}

/* As given, if the bandwidth over the message rate agrees; otherwise the roundest size that does. */
static double size_of(const struct lh_figures *figures, const struct columns *shape, double given_bytes)
{
    struct lh_number time = figures->numbers[shape->time];
    struct lh_number bandwidth = figures->numbers[shape->bandwidth];
    struct lh_number rate = figures->numbers[shape->message_rate];
    bool by_rate = shape->of_threads || rate.step / rate.value < time.step / time.value;
    double bytes = bandwidth.value * (1 << 20) / (by_rate ? rate.value : 1e6 / time.value);
    double slack_bytes =
        bytes * (bandwidth.step / bandwidth.value + (by_rate ? rate.step / rate.value : time.step / time.value));
    if (given_bytes > 0 && !(fabs(given_bytes - bytes) > slack_bytes))
        return given_bytes;
    double power_of_two = exp2(round(log2(bytes)));
    return !(bytes >= 0.5 && bytes < 1e15)             ? LH_UNKNOWN
           : fabs(power_of_two - bytes) <= slack_bytes ? power_of_two
                                                       : round(bytes);
}

static void take_row(struct lh_paste *paste, const struct lh_figures *figures, const struct columns *shape,
                     bool labelled, bool final)
{
    lh_paste_settle_program(paste, LH_PROGRAM_UCX);
    struct lh_paste_run *now = &paste->now;
    struct lh_perftest_row row = lh_perftest_row_blank(paste->line);
    row.printed[LH_COLUMN_SIZE] = size_of(figures, shape, (double)now->run.workload.size_bytes);
    row.printed[LH_COLUMN_ITERATIONS] = figures->numbers[0].value;
    if (now->run.kind == LH_PERFTEST_LATENCY) {
        row.printed[LH_COLUMN_TYPICAL] = figures->numbers[shape->median].value;
        row.printed[LH_COLUMN_MEAN] = figures->numbers[shape->time].value;
    } else {
        if (!now->run.kind && final)
            lh_perftest_note_flaw(paste->output, LH_FLAW_NO_TEST, paste->line);
        now->run.unit_bps = LH_PERFTEST_MIB_BPS;
        lh_table_set(&row, LH_COLUMN_AVERAGE, figures->numbers[shape->bandwidth]);
    }
    /* A row of progress stands only until the next, which covers its messages too. Old releases do not label them. */
    struct lh_perftest_row *last = now->in_progress ? &paste->output->rows[paste->output->row_count - 1] : NULL;
    if (last && (labelled || last->printed[LH_COLUMN_ITERATIONS] < row.printed[LH_COLUMN_ITERATIONS]))
        *last = row;
    else
        lh_paste_add_row(paste, &row);
    now->in_progress = !final && !paste->out_of_memory;
    paste->recognised = true;
}

void lh_ucx_perftest_release_held(struct lh_paste *paste)
{
    if (paste->ucx_held[0])
        lh_perftest_note_flaw(paste->output, LH_FLAW_UNREAD, paste->held_line);
    paste->ucx_held[0] = '\0';
}

/* Where the line breaks were lost, rows of progress stand before the final one. */
static bool read_row(struct lh_paste *paste, const char *line)
{
    const char *final = lh_words_find(line, "final:");
    bool labelled = final || lh_words_find(line, "thread*]");
    if (!labelled && paste->now.run.program != LH_PROGRAM_UCX)
        return false;
    struct lh_figures figures;
    lh_figures_read(final ? final : line, &figures);
    for (size_t i = 0; i < LH_COUNT_OF(shapes); i++) {
        if (fits(&figures, &shapes[i])) {
            take_row(paste, &figures, &shapes[i], labelled, final);
            return true;
        }
    }
    bool wrapped = labelled && paste->now.run.program == LH_PROGRAM_UCX && figures.ends_line && figures.count > 0 &&
                   figures.count < shapes[0].count;
    if (wrapped) {
        snprintf(paste->ucx_held, sizeof paste->ucx_held, "%s", line);
        paste->held_line = paste->line;
    }
    return wrapped;
}

static bool read_rest_of_row(struct lh_paste *paste, const char *line)
{
    if (!paste->ucx_held[0])
        return false;
    char joined[2 * sizeof paste->ucx_held];
    snprintf(joined, sizeof joined, "%s %s", paste->ucx_held, line);
    paste->ucx_held[0] = '\0';
    if (line[strspn(line, " .,0123456789")] == '\0' && read_row(paste, joined))
        return true;
    lh_perftest_note_flaw(paste->output, LH_FLAW_UNREAD, paste->held_line);
    return false;
}

bool lh_ucx_perftest_read_line(struct lh_paste *paste, const char *line)
{
    if (read_rest_of_row(paste, line))
        return true;
    bool has_command = read_settings(paste, line);
    return read_heading(paste, line) || read_row(paste, line) || has_command;
}
