#include "advisors/perftest/table.h"

#include <string.h>

#include "advisors/perftest/scale.h"
#include "advisors/perftest/words.h"
#include "core/base/numbers.h"

/* A label that begins another comes after it. */
static const struct {
    const char *label, *key; /* in a heading, and in JSON */
    enum lh_column column;
    enum lh_perftest_kind kind;
} names[] = {
    {"bytes", "msgsize:", LH_COLUMN_SIZE},
    {"iterations", "niterations:", LH_COLUMN_ITERATIONS},
    {"iters", NULL, LH_COLUMN_ITERATIONS},
    {"sl", NULL, LH_COLUMN_OTHER},
    {"bwpeak", "bwpeak:", LH_COLUMN_PEAK, LH_PERFTEST_BANDWIDTH},
    {"bwaverage", "bwaverage:", LH_COLUMN_AVERAGE, LH_PERFTEST_BANDWIDTH},
    {"bwavg", NULL, LH_COLUMN_AVERAGE, LH_PERFTEST_BANDWIDTH},
    {"msgrateport1", NULL, LH_COLUMN_OTHER},
    {"msgrateport2", NULL, LH_COLUMN_OTHER},
    {"msgrate", "msgrate:", LH_COLUMN_MESSAGE_RATE},
    {"tmin", "tmin:", LH_COLUMN_MIN},
    {"tmax", "tmax:", LH_COLUMN_MAX},
    {"ttypical", "ttypical:", LH_COLUMN_TYPICAL, LH_PERFTEST_LATENCY},
    {"tavg", "tavg:", LH_COLUMN_MEAN, LH_PERFTEST_LATENCY},
    {"tstdev", "tstdev:", LH_COLUMN_STDEV},
    {"99%percentile", "percentile99:", LH_COLUMN_P99},
    {"99.9%percentile", "percentile99.9:", LH_COLUMN_P999},
    {"99,9%percentile", NULL, LH_COLUMN_P999},
    {"tpsaverage", "tpsaverage:", LH_COLUMN_TPS},
};

const char *lh_table_find_heading(const char *line)
{
    static const char *const second_labels[] = {"iter", "sl", "bw", "tmin", "tavg", "ttypical", "repetitions"};
    for (const char *at = line; (at = lh_words_find(at, "bytes"));)
        for (size_t i = 0; i < LH_COUNT_OF(second_labels); i++)
            if (lh_words_match(at + strspn(at, " ,"), second_labels[i]) && at - line >= 5)
                return at - 5;
    return NULL;
}

/* Reads the "[unit]" that may follow a label. */
static const char *read_unit(const char *text, enum lh_column column, struct lh_layout *layout)
{
    const char *open = text + strspn(text, " ");
    if (*open != '[' && *open != '(')
        return text;
    const char *unit = open + 1;
    if (column == LH_COLUMN_AVERAGE && (lh_words_match(unit, "mib/s") || strncmp(unit, "MB/s", 4) == 0))
        layout->unit_bps = LH_PERFTEST_MIB_BPS;
    else if (column == LH_COLUMN_AVERAGE && strncmp(unit, "Gb", 2) == 0)
        layout->unit_bps = LH_PERFTEST_GBIT_BPS;
    bool is_time = column >= LH_COLUMN_MIN && column <= LH_COLUMN_P999;
    if (is_time && !lh_words_match(unit, "us") && !lh_words_match(unit, "\u00b5s") && !lh_words_match(unit, "\u03bcs"))
        layout->columns[layout->count - 1] = LH_COLUMN_OTHER;
    const char *close = unit + strcspn(unit, "])");
    return *close ? close + 1 : close;
}

/* A label that a later release has added is known by its unit: "BW min[Gb/sec]". */
static const char *match_other_label(const char *text)
{
    size_t length = strspn(text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_%. ");
    if (length < 2 || length > 24 || text[length] != '[')
        return NULL;
    static const char *const units[] = {"mb/sec]", "mib/sec]", "gb/sec]", "mpps]", "usec]", "%]"};
    for (size_t i = 0; i < LH_COUNT_OF(units); i++)
        if (lh_words_match(text + length + 1, units[i]))
            return text + length;
    return NULL;
}

const char *lh_table_read_labels(const char *text, struct lh_layout *layout)
{
    while (layout->count < LH_LAYOUT_MAX) {
        const char *start = text + strspn(text, " ,");
        const char *rest = NULL;
        size_t i = 0;
        while (i < LH_COUNT_OF(names) && !(rest = lh_words_match(start, names[i].label)))
            i++;
        if (!rest && !(rest = match_other_label(start)))
            break;
        bool known = i < LH_COUNT_OF(names);
        enum lh_column column = known ? names[i].column : LH_COLUMN_OTHER;
        if (known && !layout->kind)
            layout->kind = names[i].kind;
        layout->columns[layout->count++] = column;
        text = read_unit(rest, column, layout);
    }
    return text;
}

void lh_table_set(struct lh_perftest_row *row, enum lh_column column, struct lh_number number)
{
    row->printed[column] = number.value;
    if (column == LH_COLUMN_AVERAGE)
        row->average_step = number.step;
    if (column == LH_COLUMN_MESSAGE_RATE)
        row->message_rate_step = number.step;
}

static bool is_whole(double value)
{
    return value == floor(value);
}

bool lh_table_fill_row(const struct lh_layout *layout, const struct lh_number *numbers, size_t count,
                       struct lh_perftest_row *row)
{
    *row = lh_perftest_row_blank(row->line);
    for (size_t i = 0; i < count; i++) {
        enum lh_column column = layout->columns[i];
        if ((column == LH_COLUMN_SIZE || column == LH_COLUMN_ITERATIONS) && !is_whole(numbers[i].value))
            return false;
        lh_table_set(row, column, numbers[i]);
    }
    const double *printed = row->printed;
    bool in_order = !(printed[LH_COLUMN_MIN] > printed[LH_COLUMN_TYPICAL]) &&
                    !(printed[LH_COLUMN_TYPICAL] > printed[LH_COLUMN_MAX]);
    /* Where a cell has gone from the middle, the message rate would pass for the average. */
    bool shifted = count < layout->count && printed[LH_COLUMN_AVERAGE] < printed[LH_COLUMN_PEAK] / 4;
    return printed[LH_COLUMN_SIZE] >= 1 && printed[LH_COLUMN_SIZE] <= LH_SIZE_MAX_BYTES && in_order && !shifted;
}

static bool rate_proves(const struct lh_perftest_row *row)
{
    return row->printed[LH_COLUMN_MESSAGE_RATE] > 0 && row->printed[LH_COLUMN_AVERAGE] > 0 &&
           (lh_scale_fits_rate(row, LH_PERFTEST_MIB_BPS) || lh_scale_fits_rate(row, LH_PERFTEST_GBIT_BPS));
}

static bool tps_proves(const struct lh_perftest_row *row)
{
    return lh_known(lh_scale_by_tps(row));
}

static bool order_proves(const struct lh_perftest_row *row)
{
    const double *printed = row->printed;
    return printed[LH_COLUMN_MIN] > 0 && printed[LH_COLUMN_MIN] <= printed[LH_COLUMN_MEAN] &&
           printed[LH_COLUMN_MEAN] <= printed[LH_COLUMN_MAX] && printed[LH_COLUMN_TYPICAL] <= printed[LH_COLUMN_P99] &&
           printed[LH_COLUMN_P99] <= printed[LH_COLUMN_P999];
}

#define BANDWIDTH LH_COLUMN_SIZE, LH_COLUMN_ITERATIONS, LH_COLUMN_PEAK, LH_COLUMN_AVERAGE, LH_COLUMN_MESSAGE_RATE
#define TIMED LH_COLUMN_SIZE, LH_COLUMN_ITERATIONS, LH_COLUMN_MEAN, LH_COLUMN_TPS
#define LATENCY                                                                                                        \
    LH_COLUMN_SIZE, LH_COLUMN_ITERATIONS, LH_COLUMN_MIN, LH_COLUMN_MAX, LH_COLUMN_TYPICAL, LH_COLUMN_MEAN,             \
        LH_COLUMN_STDEV, LH_COLUMN_P99, LH_COLUMN_P999

static const struct {
    struct lh_layout layout;
    bool (*proves)(const struct lh_perftest_row *row); /* NULL where it takes a title */
} usual[] = {
    {{LH_PERFTEST_BANDWIDTH, 5, {BANDWIDTH}}, rate_proves}, {{LH_PERFTEST_BANDWIDTH, 6, {BANDWIDTH}}, rate_proves},
    {{LH_PERFTEST_LATENCY, 9, {LATENCY}}, order_proves},    {{LH_PERFTEST_LATENCY, 4, {TIMED}}, tps_proves},
    {{LH_PERFTEST_LATENCY, 5, {TIMED}}, tps_proves},        {{LH_PERFTEST_LATENCY, 5, {LATENCY}}, NULL},
    {{LH_PERFTEST_BANDWIDTH, 5, {BANDWIDTH}}, NULL},        {{LH_PERFTEST_BANDWIDTH, 4, {BANDWIDTH}}, NULL},
};

const struct lh_layout *lh_table_infer(const struct lh_figures *figures, enum lh_perftest_kind titled,
                                       struct lh_perftest_row *row)
{
    for (size_t i = 0; i < LH_COUNT_OF(usual); i++) {
        const struct lh_layout *layout = &usual[i].layout;
        if (layout->count == figures->count && lh_table_fill_row(layout, figures->numbers, figures->count, row) &&
            (usual[i].proves ? usual[i].proves(row) : titled == layout->kind))
            return layout;
    }
    return NULL;
}

static const char *read_legacy_result(const char *word, struct lh_result *result)
{
    static const struct {
        const char *key, *unit;
        enum lh_column column;
        enum lh_perftest_kind kind;
    } legacy[] = {
        {"bandwidthaverage:", "mb/sec", LH_COLUMN_AVERAGE, LH_PERFTEST_BANDWIDTH},
        {"latencytypical:", "usec", LH_COLUMN_TYPICAL, LH_PERFTEST_LATENCY},
        {"latencybest:", "usec", LH_COLUMN_MIN},
        {"latencyworst:", "usec", LH_COLUMN_MAX},
    };
    for (size_t i = 0; i < LH_COUNT_OF(legacy); i++) {
        const char *rest = lh_words_match(word, legacy[i].key);
        *result = (struct lh_result){.column = legacy[i].column, .kind = legacy[i].kind, .legacy = true};
        if (rest && (rest = lh_figures_read_one(rest, &result->number)))
            return lh_words_match(rest, legacy[i].unit);
    }
    return NULL;
}

const char *lh_table_read_result(const char *word, struct lh_result *result)
{
    for (size_t i = 0; i < LH_COUNT_OF(names); i++) {
        const char *rest = names[i].key ? lh_words_match(word, names[i].key) : NULL;
        if (rest) {
            *result = (struct lh_result){.column = names[i].column, .kind = names[i].kind};
            return lh_figures_read_one(rest, &result->number);
        }
    }
    return read_legacy_result(word, result);
}
