/* Finds where a figure that was measured again and again moved to a new level. docs/reports.md describes the method. */
#pragma once

#include <stddef.h>

#include "core/base/error.h"

struct lh_measured {
    double value;
    double margin; /* the run's own, with 95% confidence; 0 if it gave none */
};

struct lh_level {
    size_t first, count; /* among the measurements */
    double value;        /* their median */
    double margin;       /* the median of theirs */
};

/* What counts as a change. */
struct lh_tolerance {
    double fraction; /* the user's, which then stands for the spread; otherwise unknown */
    bool counted;    /* the figure is a count of rare events, whose margin holds whatever the user's fraction */
};

/* Release with lh_levels_free(). */
struct lh_levels {
    struct lh_tolerance tolerance;
    double scatter; /* how far chance takes one measurement from its level; 0 if there are too few to tell */
    size_t count;
    struct lh_level *items; /* in order, and together they hold every measurement */
};

/* `measured` is in the order of time, and all of it is known. After a failure there is nothing to release. */
bool lh_levels_find(struct lh_levels *levels, const struct lh_measured *measured, size_t count,
                    struct lh_tolerance tolerance, struct lh_error *err);
void lh_levels_free(struct lh_levels *levels);

/* The last level, if it is worse than the best before it. */
struct lh_decline {
    const struct lh_level *best;  /* NULL if there is no decline */
    const struct lh_level *since; /* from this one on, all are worse than `best` */
    const struct lh_level *last;
    double allowed; /* the difference that would have passed */
};

struct lh_decline lh_levels_decline(const struct lh_levels *levels, bool higher_is_better);
