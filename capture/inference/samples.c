#include "capture/inference/samples.h"

#include "core/base/numbers.h"

void lh_samples_add(struct lh_samples *samples, double value)
{
    if (samples->count == LH_SAMPLES_MAX)
        return;
    size_t at = samples->count++;
    for (; at > 0 && samples->values[at - 1] > value; at--)
        samples->values[at] = samples->values[at - 1];
    samples->values[at] = value;
}

double lh_samples_quantile(const struct lh_samples *samples, double fraction)
{
    if (!samples->count)
        return LH_UNKNOWN;
    return samples->values[LH_MIN((size_t)(fraction * (double)samples->count), samples->count - 1)];
}
