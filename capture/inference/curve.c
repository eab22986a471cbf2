#include "capture/inference/curve.h"

#include <stdlib.h>

#include "capture/inference/samples.h"
#include "core/base/numbers.h"
#include "core/wire/limit.h"

static int earliest_first(const void *left, const void *right)
{
    const struct lh_curve_point *a = left, *b = right;
    if (a->time_ns != b->time_ns)
        return a->time_ns < b->time_ns ? -1 : 1;
    return (a->bytes > b->bytes) - (a->bytes < b->bytes);
}

void lh_curve_sort(struct lh_curve *curve)
{
    qsort(curve->points, curve->count, sizeof *curve->points, earliest_first);
}

/* Starts from the mean of all intervals, and leaves out those that are too long for that rate. It goes on until none is
 * left to leave out, or until only the few would remain in which a host caught up after a hiccup. */
static double ns_per_byte_between_pauses(const struct lh_curve *curve, double noise_ns)
{
    enum { PASSES_MAX = 8 };
    const struct lh_curve_point *end = curve->points + curve->count;
    double ns_per_byte = LH_UNKNOWN, least_bytes = (end[-1].bytes - curve->points->bytes) / 8;
    for (size_t pass = 0, kept_before = 0; pass < PASSES_MAX; pass++) {
        double kept_ns = 0, kept_bytes = 0;
        size_t kept = 0;
        for (const struct lh_curve_point *point = curve->points + 1; point < end; point++) {
            double length_ns = (double)(point->time_ns - point[-1].time_ns), bytes = point->bytes - point[-1].bytes;
            if (length_ns > fmax(bytes, 0) * ns_per_byte / LH_FULL_SHARE + noise_ns)
                continue;
            kept_ns += length_ns;
            kept_bytes += bytes;
            kept++;
        }
        if (kept == kept_before || kept_ns == 0 || kept_bytes <= fmax(least_bytes, 0))
            break;
        kept_before = kept;
        ns_per_byte = kept_ns / kept_bytes;
    }
    return ns_per_byte;
}

double lh_curve_rate_bps(const struct lh_curve *curve, double noise_ns, bool lossy)
{
    enum { INTERVALS_LEAST = 8 };
    double ns_per_byte = curve->count ? ns_per_byte_between_pauses(curve, noise_ns) : LH_UNKNOWN;
    struct lh_samples rates_bps = {0};
    for (size_t i = 1; lossy && i < curve->count; i += curve->count / LH_SAMPLES_MAX + 1) {
        const struct lh_curve_point *point = &curve->points[i];
        double length_ns = (double)(point->time_ns - point[-1].time_ns), bytes = point->bytes - point[-1].bytes;
        if (length_ns > 0 && length_ns < 8 * bytes * ns_per_byte)
            lh_samples_add(&rates_bps, 8e9 * bytes / length_ns);
    }
    double usual_bps = rates_bps.count >= INTERVALS_LEAST ? lh_samples_quantile(&rates_bps, 0.6) : LH_UNKNOWN;
    return fmax(fmin(8e9 / ns_per_byte, usual_bps), 0);
}
