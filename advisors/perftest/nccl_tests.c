#include "advisors/perftest/nccl_tests.h"

#include <stdio.h>
#include <string.h>

#include "advisors/perftest/words.h"
#include "core/base/numbers.h"

/* Its GB/s are decimal. */
#define UNIT_BPS 8e9

static const char *next_word(const char *word)
{
    word += strcspn(word, " ");
    return word + strspn(word, " ");
}

static struct lh_number number_at(const char *word)
{
    struct lh_number number;
    const char *rest = lh_figures_read_one(word, &number);
    return rest && (*rest == ' ' || *rest == '\0') ? number : (struct lh_number){LH_UNKNOWN, 0};
}

static bool is_type(const char *word)
{
    static const char *const types[] = {"int8", "uint8", "int32",  "uint32",   "int64",  "uint64",
                                        "half", "float", "double", "bfloat16", "f8e4m3", "f8e5m2"};
    size_t length = strcspn(word, " ");
    for (size_t i = 0; i < LH_COUNT_OF(types); i++)
        if (length == strlen(types[i]) && strncmp(word, types[i], length) == 0)
            return true;
    return false;
}

/* algbw is the size over the time, which finds the columns whatever the release puts around them. */
static bool are_results(double size_bytes, const struct lh_number numbers[3])
{
    double expected = size_bytes / numbers[0].value / 1000;
    return numbers[0].value > 0 && lh_known(numbers[2].value) && numbers[2].step < 1 &&
           fabs(expected - numbers[1].value) <= numbers[1].step + expected * numbers[0].step / numbers[0].value;
}

static void begin_table(struct lh_paste *paste)
{
    lh_paste_settle_program(paste, LH_PROGRAM_NCCL);
    lh_paste_settle_kind(paste, LH_PERFTEST_BANDWIDTH);
    paste->now.run.unit_bps = UNIT_BPS;
}

/* The first results of a row are out-of-place, and the second in-place. The faster stand for it. */
static void take_results(struct lh_paste *paste, struct lh_number bus)
{
    struct lh_nccl_row *reading = &paste->now.nccl;
    if (reading->halves++ == 0) {
        struct lh_perftest_row row = lh_perftest_row_blank(reading->line);
        row.printed[LH_COLUMN_SIZE] = reading->size_bytes;
        lh_table_set(&row, LH_COLUMN_AVERAGE, bus);
        lh_paste_add_row(paste, &row);
    } else if (!paste->out_of_memory) {
        struct lh_perftest_row *row = &paste->output->rows[paste->output->row_count - 1];
        if (bus.value > row->printed[LH_COLUMN_AVERAGE])
            lh_table_set(row, LH_COLUMN_AVERAGE, bus);
    }
}

/*
 * A row's words are size, count, type, perhaps redop and root, and then twice time, algbw, busbw and errors. Mail wraps
 * it, and with NCCL_DEBUG set NCCL's own lines come in the middle of it, so it goes on until the next begins.
 */
static bool read_rows(struct lh_paste *paste, const char *line)
{
    struct lh_nccl_row *reading = &paste->now.nccl;
    struct lh_number last[3];
    memcpy(last, reading->last, sizeof last);
    bool found = false;
    for (const char *word = line + strspn(line, " "); *word; word = next_word(word)) {
        if (last[1].step == 1 && last[2].step == 1 && is_type(word)) {
            lh_paste_release_nccl_row(paste);
            begin_table(paste);
            *reading = (struct lh_nccl_row){.size_bytes = last[1].value, .line = paste->line};
            found = true;
        }
        memmove(last, last + 1, 2 * sizeof *last);
        last[2] = number_at(word);
        if (reading->size_bytes > 0 && reading->halves < 2 && are_results(reading->size_bytes, last)) {
            take_results(paste, last[2]);
            found = true;
        }
    }
    memcpy(reading->last, last, sizeof last);
    return found;
}

/* "Rank 0 Group 0 Pid 100 on node1 device 0" */
static bool read_ranks(struct lh_paste *paste, const char *line)
{
    bool found = false;
    for (const char *at = line; (at = lh_words_find(at, "pid*on")) && lh_words_find(line, "rank"); found = true) {
        lh_paste_end_run(paste);
        lh_paste_settle_program(paste, LH_PROGRAM_NCCL);
        struct lh_paste_run *now = &paste->now;
        char host[sizeof now->first_host];
        at += strspn(at, " ");
        snprintf(host, sizeof host, "%.*s", (int)LH_MIN(strcspn(at, " "), sizeof host), at);
        now->run.separate_jobs |= now->run.ranks > 0 && !found && lh_words_count(lh_words_find(line, "rank")) == 0;
        if (now->run.ranks++ == 0)
            memcpy(now->first_host, host, sizeof host);
        now->run.several_hosts |= strcmp(host, now->first_host) != 0;
    }
    return found;
}

bool lh_nccl_tests_read_line(struct lh_paste *paste, const char *line)
{
    bool has_ranks = read_ranks(paste, line);
    bool has_heading = lh_words_find(line, "algbwbusbw");
    if (has_heading) {
        lh_paste_end_run(paste);
        begin_table(paste);
    }
    return read_rows(paste, line) || has_heading || has_ranks;
}
