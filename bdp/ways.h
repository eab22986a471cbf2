/* The different ways to fill one path. */
#pragma once

#include <stddef.h>

#include "bdp/recommend.h"

/* From the cheapest to make to the dearest. */
enum lh_way_kind {
    LH_WAY_LESS_IN_FLIGHT,
    LH_WAY_DEEPER_QUEUE,
    LH_WAY_LARGER_MESSAGES,
    LH_WAY_MORE_QPS,
    LH_WAY_PACING,
    LH_WAY_LARGER_MTU,
    LH_WAY_LARGER_WINDOW, /* or a larger cap on outstanding requests: a change in the NIC's firmware settings */
    LH_WAY_COUNT,
};

struct lh_way {
    enum lh_way_kind kind;
    struct lh_plan plan;
};

/* Gives the number of ways that help: first those that fill the link, cheapest first, and then the others, best first.
 */
size_t lh_ways_to_fill(const struct lh_path *path, const struct lh_workload *given, struct lh_way ways[LH_WAY_COUNT]);

/* The same, within the caps of an application or a user. */
size_t lh_ways_within(const struct lh_path *path, const struct lh_workload *given, const struct lh_bounds *bounds,
                      struct lh_way ways[LH_WAY_COUNT]);

const char *lh_way_name(enum lh_way_kind kind);

/* What it takes, as a phrase. */
const char *lh_way_cost(enum lh_way_kind kind);
