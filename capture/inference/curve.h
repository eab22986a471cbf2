/* How many bytes two hosts had delivered, or sent, at some moments; and the rate at which that grows between pauses. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { LH_CURVE_POINTS = 512 };

/* Starts with a count of 0. */
struct lh_curve {
    size_t count;
    struct lh_curve_point {
        int64_t time_ns;
        double bytes;
    } points[LH_CURVE_POINTS];
};

/* Once it is full, it takes no more. */
static inline void lh_curve_add(struct lh_curve *curve, int64_t time_ns, uint64_t bytes)
{
    if (curve->count < LH_CURVE_POINTS)
        curve->points[curve->count++] = (struct lh_curve_point){time_ns, (double)bytes};
}

/* Puts the points in order of time, as the next function needs them. */
void lh_curve_sort(struct lh_curve *curve);

/* The mean rate outside of pauses that are longer than `noise_ns`; 0 if there are no intervals. `lossy`: a queue may
 * have dropped some of the bytes, which then seem to have been delivered in no time. */
double lh_curve_rate_bps(const struct lh_curve *curve, double noise_ns, bool lossy);
