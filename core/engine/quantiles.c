#include "core/engine/quantiles.h"

#include "core/base/numbers.h"

static void add_distance(struct lh_quantiles *quantiles, int64_t sample)
{
    int64_t distance = sample - quantiles->first[0];
    if (distance < 0)
        lh_histogram_add(&quantiles->below, -distance);
    else
        lh_histogram_add(&quantiles->above, distance);
}

void lh_quantiles_add(struct lh_quantiles *quantiles, int64_t sample)
{
    if (quantiles->first_count == LH_QUANTILES_FIRST) {
        add_distance(quantiles, sample);
        return;
    }
    size_t at = quantiles->first_count++;
    for (; at > 0 && quantiles->first[at - 1] > sample; at--)
        quantiles->first[at] = quantiles->first[at - 1];
    quantiles->first[at] = sample;
    for (size_t i = 0; quantiles->first_count == LH_QUANTILES_FIRST && i < LH_QUANTILES_FIRST; i++)
        add_distance(quantiles, quantiles->first[i]);
}

/* Ranks count from 1. */
static double at_rank(const struct lh_histogram *histogram, double rank)
{
    return lh_histogram_quantile(histogram, (rank - 0.5) / (double)histogram->count);
}

double lh_quantiles_at(const struct lh_quantiles *quantiles, double fraction)
{
    if (quantiles->first_count == 0)
        return LH_UNKNOWN;
    if (quantiles->first_count < LH_QUANTILES_FIRST)
        return (double)quantiles->first[(size_t)fmax(ceil(fraction * (double)quantiles->first_count), 1) - 1];
    double below = (double)quantiles->below.count;
    double rank = fmax(ceil(fraction * (below + (double)quantiles->above.count)), 1);
    return (double)quantiles->first[0] +
           (rank <= below ? -at_rank(&quantiles->below, below + 1 - rank) : at_rank(&quantiles->above, rank - below));
}
