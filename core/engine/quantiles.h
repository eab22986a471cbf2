/*
 * Quantiles of samples that lie close together and far from zero, as microseconds of jitter on a path of milliseconds
 * do. A histogram is good to 0.4% of a value, so this one holds each sample's distance from the least of the first
 * samples. Its memory is fixed. Zero it to start.
 */
#pragma once

#include "core/base/histogram.h"

enum { LH_QUANTILES_FIRST = 1024 };

struct lh_quantiles {
    size_t first_count;
    int64_t first[LH_QUANTILES_FIRST]; /* kept in order, until they are so many */
    struct lh_histogram below, above;  /* then the distance of every sample from first[0] */
};

void lh_quantiles_add(struct lh_quantiles *quantiles, int64_t sample);

/* The least sample that `fraction` of all samples do not exceed. Exact among the first; unknown if there is none. */
double lh_quantiles_at(const struct lh_quantiles *quantiles, double fraction);
