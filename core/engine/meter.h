/*
 * The steady rate of a transfer, from the times of its completions, in fixed memory.
 *
 * Completions come in lumps: a window releases them in bursts, and one message can take many round trips. Counting
 * them between two instants is therefore wrong by up to a lump. The meter spreads each completion over the time since
 * its QP's previous one, and weighs both ends of a span on a ramp, which cancels whatever repeats a whole number of
 * times within the ramp and damps the rest.
 */
#pragma once

#include <stdint.h>

enum { LH_METER_BINS = 2048 };

/* Times are since the start of the run. */
struct lh_meter {
    uint32_t shift; /* a bin is 2^shift ns; it doubles when the bins run out */
    struct lh_meter_bin {
        double amount; /* beside what the rates of earlier bins put here */
        double rate;   /* the change, per ns, for all later bins */
    } bins[LH_METER_BINS];
};

void lh_meter_start(struct lh_meter *meter, int64_t rtt_ns);

/* Spreads `amount` evenly over the time; 0 <= from_ns <= to_ns. */
void lh_meter_spread(struct lh_meter *meter, int64_t from_ns, int64_t to_ns, double amount);

/* The same, but quick for the usual case of a short time. */
static inline void lh_meter_add(struct lh_meter *meter, int64_t from_ns, int64_t to_ns, double amount)
{
    int64_t bin = to_ns >> meter->shift;
    if (bin == from_ns >> meter->shift && bin < LH_METER_BINS)
        meter->bins[bin].amount += amount;
    else
        lh_meter_spread(meter, from_ns, to_ns, amount);
}

/* The amount per second. Unknown if the span is under two ramps. */
double lh_meter_rate(const struct lh_meter *meter, int64_t from_ns, int64_t to_ns, int64_t ramp_ns);

/* A ramp for TCP, which under iWARP hands messages over in patterns that take several round trips. */
int64_t lh_meter_long_ramp_ns(int64_t span_ns, int64_t rtt_ns);
