/* A quantity that is known only to lie between two bounds. No quantity here is negative. */
#pragma once

#include "core/base/numbers.h"

struct lh_range {
    double low, high; /* `high` may be infinite */
};

#define LH_RANGE_UNKNOWN ((struct lh_range){0, INFINITY})

/* `value`, give or take the fraction `error` of it. An unknown value gives the unknown range. */
static inline struct lh_range lh_range_around(double value, double error)
{
    return isnan(value) ? LH_RANGE_UNKNOWN : (struct lh_range){value * (1 - error), value * (1 + error)};
}

static inline struct lh_range lh_range_exactly(double value)
{
    return lh_range_around(value, 0);
}

static inline bool lh_range_holds(struct lh_range range, double value)
{
    return range.low <= value && value <= range.high;
}

static inline bool lh_ranges_overlap(struct lh_range a, struct lh_range b)
{
    return a.low <= b.high && b.low <= a.high;
}

/* What both allow. Where they do not overlap, it is the end of `range` that is nearest to `other`. */
static inline struct lh_range lh_range_narrow(struct lh_range range, struct lh_range other)
{
    return (struct lh_range){fmin(fmax(range.low, other.low), range.high),
                             fmax(fmin(range.high, other.high), range.low)};
}
