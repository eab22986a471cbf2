#include "core/engine/meter.h"

#include <string.h>

#include "core/base/clock.h"
#include "core/base/numbers.h"

enum { BINS_PER_RTT = 64, LONG_RAMP_ROUND_TRIPS = 16 };

void lh_meter_start(struct lh_meter *meter, int64_t rtt_ns)
{
    memset(meter, 0, sizeof(*meter));
    meter->shift = lh_log2_up((uint64_t)rtt_ns / BINS_PER_RTT);
}

static void widen(struct lh_meter *meter)
{
    double width_ns = (double)(INT64_C(1) << meter->shift);
    for (size_t i = 0; i < LH_METER_BINS / 2; i++) {
        struct lh_meter_bin first = meter->bins[2 * i], second = meter->bins[2 * i + 1];
        meter->bins[i] = (struct lh_meter_bin){.amount = first.amount + first.rate * width_ns + second.amount,
                                               .rate = first.rate + second.rate};
    }
    memset(meter->bins + LH_METER_BINS / 2, 0, sizeof(meter->bins) / 2);
    meter->shift++;
}

static void change_rate(struct lh_meter *meter, int64_t at_ns, double rate)
{
    int64_t bin = at_ns >> meter->shift;
    meter->bins[bin].amount += rate * (double)(((bin + 1) << meter->shift) - at_ns);
    meter->bins[bin].rate += rate;
}

void lh_meter_spread(struct lh_meter *meter, int64_t from_ns, int64_t to_ns, double amount)
{
    while (to_ns >> meter->shift >= LH_METER_BINS)
        widen(meter);
    from_ns = LH_MIN(from_ns, to_ns - 1);
    double rate = amount / (double)(to_ns - from_ns);
    change_rate(meter, from_ns, rate);
    change_rate(meter, to_ns, -rate);
}

int64_t lh_meter_long_ramp_ns(int64_t span_ns, int64_t rtt_ns)
{
    int64_t round_trips = span_ns / 20 * 9 / rtt_ns; /* just under half, since a span loses its broken bins */
    return rtt_ns * LH_MAX(LH_MIN(round_trips, LONG_RAMP_ROUND_TRIPS), 1);
}

double lh_meter_rate(const struct lh_meter *meter, int64_t from_ns, int64_t to_ns, int64_t ramp_ns)
{
    int64_t width_ns = INT64_C(1) << meter->shift;
    int64_t first = (from_ns + width_ns - 1) / width_ns, end = to_ns / width_ns;
    double ramp = fmax(round((double)ramp_ns / (double)width_ns), 1);
    if ((double)(end - first) < 2 * ramp)
        return LH_UNKNOWN;

    double rate = 0, amount = 0, weights = (double)(end - first) - ramp;
    for (int64_t i = 0; i < LH_MIN(end, LH_METER_BINS); i++) {
        struct lh_meter_bin bin = meter->bins[i];
        if (i >= first) {
            double weight = fmin(((double)LH_MIN(i - first, end - 1 - i) + 0.5) / ramp, 1);
            amount += weight * (bin.amount + rate * (double)width_ns);
        }
        rate += bin.rate;
    }
    return fmax(amount, 0) / (weights * (double)width_ns) * (double)LH_NS_PER_S;
}
