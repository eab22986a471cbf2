/*
 * The search for the upstream half-loop in a flow's stops.
 *
 * A sender that waits for ACKs stops for as long as they do, and has the same amount outstanding each time. So the
 * ACK that ends a silence like a gap gives a candidate, and the candidate that explains most waiting is the half-loop.
 */
#pragma once

#include "capture/inference/stop.h"

enum { LH_GAPS_MAX = 48 };

/* The longest stop of each part of a log, longest first, each by the burst that ends it. */
struct lh_gaps {
    const struct lh_trace *trace;
    const struct lh_burst *bursts[LH_GAPS_MAX];
    size_t count;
};

/* The set of stops that agree, for some half-loop, and that last longest together. */
struct lh_pattern {
    int64_t upstream_ns;
    double explained_ns;
    size_t stops;
    struct lh_stop usual;
};

void lh_gaps_sample(struct lh_gaps *gaps, const struct lh_trace *trace);

/* For this half-loop; and for the best of all. Either has no stops if none agree. */
struct lh_pattern lh_pattern_at(const struct lh_gaps *gaps, int64_t upstream_ns);
struct lh_pattern lh_pattern_best(const struct lh_gaps *gaps);

/* The half-loop as all of the pattern's stops time it, where its `upstream_ns` comes from only one. */
int64_t lh_pattern_lag_ns(const struct lh_gaps *gaps, const struct lh_pattern *pattern);
