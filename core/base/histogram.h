/* The distribution of any number of non-negative samples, in fixed memory (57 KiB). Zero it to start. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* 128 buckets to each power of two, so that a quantile is within 0.4% of the true sample. */
enum { LH_HISTOGRAM_BITS = 7, LH_HISTOGRAM_BUCKETS = (64 - LH_HISTOGRAM_BITS) << LH_HISTOGRAM_BITS };

struct lh_histogram {
    uint64_t count;
    int64_t min, max; /* exact; valid once count > 0 */
    double mean;      /* exact */
    double squares;   /* the sum of squared distances from the mean */
    uint64_t buckets[LH_HISTOGRAM_BUCKETS];
};

/* A negative sample counts as 0. */
void lh_histogram_add(struct lh_histogram *histogram, int64_t sample);

/* The least sample that `fraction` of all samples do not exceed. Unknown if there is none. */
double lh_histogram_quantile(const struct lh_histogram *histogram, double fraction);

/* The sample standard deviation. Unknown with fewer than two samples. */
double lh_histogram_stdev(const struct lh_histogram *histogram);

/* The value that stands for the samples in a bucket. */
double lh_histogram_bucket_value(size_t bucket);
