/* A few dozen measurements of one quantity, for quantiles that an outlier does not move. */
#pragma once

#include <stddef.h>

enum { LH_SAMPLES_MAX = 47 };

/* Starts as zeros. */
struct lh_samples {
    size_t count;
    double values[LH_SAMPLES_MAX]; /* least first */
};

/* Once it is full, it takes no more. */
void lh_samples_add(struct lh_samples *samples, double value);

/* The value that `fraction` of them are below. Unknown if there are none. */
double lh_samples_quantile(const struct lh_samples *samples, double fraction);
