#include "tools/report/axis.h"

#include <time.h>

#include "core/base/numbers.h"

enum { MINUTE_S = 60, HOUR_S = 60 * MINUTE_S, DAY_S = 24 * HOUR_S };

bool lh_axis_takes(const struct lh_axis *axis, double value)
{
    return fabs(value) < 1e30 && (!axis->log || value > 1e-30);
}

void lh_axis_include(struct lh_axis *axis, double value)
{
    if (!lh_axis_takes(axis, value))
        return;
    axis->low = fmin(axis->low, value);
    axis->high = fmax(axis->high, value);
}

/* 1, 2, 5, 10, 20 and so on; or the powers of two. */
static double round_number(int rank, bool binary)
{
    static const double leads[] = {1, 2, 5};
    double decade = floor(rank / 3.0);
    return binary ? ldexp(1, rank) : leads[rank - 3 * (int)decade] * pow(10, decade);
}

/* The rank of the least round number that is not below `value`. */
static int rank_of(double value, bool binary)
{
    int rank = binary ? ilogb(value) : 3 * (int)floor(log10(value));
    while (round_number(rank, binary) < value * (1 - 1e-9))
        rank++;
    return rank;
}

static void add_tick(struct lh_axis *axis, double value)
{
    if (axis->tick_count < LH_TICKS_MAX && value <= axis->high + fabs(axis->high) * 1e-9)
        axis->ticks[axis->tick_count++] = value + 0.0; /* not -0 */
}

static void linear_ticks(struct lh_axis *axis, size_t most)
{
    bool binary = axis->unit == LH_UNIT_BYTES;
    double step = round_number(rank_of((axis->high - axis->low) / (double)most * 1.001, binary), binary);
    if (axis->unit == LH_UNIT_COUNT && axis->high - axis->low >= 1)
        step = fmax(step, 1);
    for (size_t i = 0; i < most; i++)
        add_tick(axis, (ceil(axis->low / step) + (double)i) * step);
}

static void log_ticks(struct lh_axis *axis, size_t most)
{
    bool binary = axis->unit == LH_UNIT_BYTES || (axis->unit == LH_UNIT_COUNT && axis->high <= 16384);
    int first = rank_of(axis->low, binary), count = rank_of(axis->high * 1.001, binary) - first;
    int stride = LH_MAX((count + (int)most - 1) / (int)most, 1);
    if (!binary && stride > 1) { /* whole decades */
        stride = (stride + 2) / 3 * 3;
        first = 3 * (int)ceil(first / 3.0);
    }
    for (int i = 0; i < (int)most; i++)
        add_tick(axis, round_number(first + i * stride, binary));
}

/* Steps of less than a day divide it, so that every midnight has a tick. */
static void date_ticks(struct lh_axis *axis, size_t most)
{
    static const double steps_s[] = {MINUTE_S, 5 * MINUTE_S, 15 * MINUTE_S, HOUR_S, 3 * HOUR_S, 12 * HOUR_S};
    axis->high = fmax(axis->high, axis->low + MINUTE_S);
    double least_s = (axis->high - axis->low) / (double)most * 1.001, step_s = ceil(least_s / DAY_S) * DAY_S;
    for (size_t i = LH_COUNT_OF(steps_s); i-- > 0 && steps_s[i] >= least_s;)
        step_s = steps_s[i];
    for (size_t i = 0; i < most; i++)
        add_tick(axis, (ceil(axis->low / step_s) + (double)i) * step_s);
}

struct lh_figure lh_axis_label(const struct lh_axis *axis, size_t tick)
{
    if (!axis->dates)
        return lh_format(axis->ticks[tick], axis->unit);
    struct lh_figure label = {""};
    time_t time_s = (time_t)axis->ticks[tick];
    struct tm utc;
    if (gmtime_r(&time_s, &utc))
        strftime(label.text, sizeof label.text, time_s % DAY_S ? "%H:%M" : "%Y-%m-%d", &utc);
    return label;
}

void lh_axis_finish(struct lh_axis *axis, size_t most)
{
    if (axis->dates) {
        date_ticks(axis, most);
        return;
    }
    if (!(axis->high - axis->low > fabs(axis->high) * 1e-9 + 1e-30)) {
        double margin = fabs(axis->high) > 1e-30 ? fabs(axis->high) / 2 : 1;
        axis->low -= axis->low == 0 ? 0 : margin;
        axis->high += margin;
    }
    if (axis->log)
        log_ticks(axis, most);
    if (axis->tick_count < 2) {
        axis->tick_count = 0;
        linear_ticks(axis, most);
    }
}

double lh_axis_place(const struct lh_axis *axis, double value)
{
    double place = axis->log ? log(value / axis->low) / log(axis->high / axis->low)
                             : (value - axis->low) / (axis->high - axis->low);
    return fmin(fmax(place, 0), 1);
}
