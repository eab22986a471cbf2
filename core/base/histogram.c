#include "core/base/histogram.h"

#include "core/base/numbers.h"

enum { PER_OCTAVE = 1 << LH_HISTOGRAM_BITS };

static size_t bucket_of(uint64_t sample)
{
    if (sample < PER_OCTAVE)
        return sample;
    size_t shift = (size_t)(63 - LH_HISTOGRAM_BITS - __builtin_clzll(sample));
    return shift * PER_OCTAVE + (sample >> shift);
}

double lh_histogram_bucket_value(size_t bucket)
{
    if (bucket < PER_OCTAVE)
        return (double)bucket;
    size_t shift = bucket / PER_OCTAVE - 1;
    double width = ldexp(1, (int)shift);
    return (double)(PER_OCTAVE + bucket % PER_OCTAVE) * width + (width - 1) / 2;
}

void lh_histogram_add(struct lh_histogram *histogram, int64_t sample)
{
    sample = LH_MAX(sample, 0);
    if (histogram->count == 0 || sample < histogram->min)
        histogram->min = sample;
    histogram->max = LH_MAX(histogram->max, sample);
    histogram->count++;
    histogram->buckets[bucket_of((uint64_t)sample)]++;

    /* Welford's method: a plain sum of squares would lose a microsecond of jitter on a long path. */
    double distance = (double)sample - histogram->mean;
    histogram->mean += distance / (double)histogram->count;
    histogram->squares += distance * ((double)sample - histogram->mean);
}

double lh_histogram_quantile(const struct lh_histogram *histogram, double fraction)
{
    if (histogram->count == 0)
        return LH_UNKNOWN;
    double rank = ceil(fraction * (double)histogram->count);
    if (rank <= 1)
        return (double)histogram->min;
    if (rank >= (double)histogram->count)
        return (double)histogram->max;

    size_t bucket = 0;
    for (uint64_t seen = histogram->buckets[0]; (double)seen < rank; seen += histogram->buckets[bucket])
        bucket++;
    return fmin(fmax(lh_histogram_bucket_value(bucket), (double)histogram->min), (double)histogram->max);
}

double lh_histogram_stdev(const struct lh_histogram *histogram)
{
    return histogram->count < 2 ? LH_UNKNOWN : sqrt(histogram->squares / (double)(histogram->count - 1));
}
