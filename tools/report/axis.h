/* One axis of a plot: its range, and round numbers to label along it. */
#pragma once

#include <stddef.h>

#include "core/base/units.h"

enum { LH_TICKS_MAX = 16 };

struct lh_axis {
    double low, high;
    bool log;
    bool dates; /* its values are seconds since 1970, and it has no unit */
    enum lh_unit unit;
    size_t tick_count;
    double ticks[LH_TICKS_MAX];
};

/* Whether the value has a place on such an axis. */
bool lh_axis_takes(const struct lh_axis *axis, double value);

/* Widens the range. Start with `low` and `high` unknown. */
void lh_axis_include(struct lh_axis *axis, double value);

/* Chooses at most `most` ticks, after giving a range of one value some width. */
void lh_axis_finish(struct lh_axis *axis, size_t most);

struct lh_figure lh_axis_label(const struct lh_axis *axis, size_t tick);

/* From 0 at `low` to 1 at `high`; what lies outside gives the nearer end. */
double lh_axis_place(const struct lh_axis *axis, double value);
