/*
 * The goodput grows with the window, with the cap on requests and with the link's rate. So each of them is at least
 * what it takes to reach an observed goodput when everything else is at its best, and at most what keeps to that
 * goodput when everything else is at its worst.
 */
#include "advisors/diagnosis/bounds.h"

#include "advisors/diagnosis/delays.h"
#include "advisors/diagnosis/guess.h"

/* No NIC has less: NVIDIA's firmware takes the logarithm of each, from 3 and from 5. */
enum { LEAST_WINDOW_PACKETS = 8, LEAST_MAX_REQUESTS = 32 };

/* A search ends when it has a value to within this factor. */
#define PRECISION 1.002

enum quantity { WINDOW, REQUESTS, LINK };

static struct lh_range *range_of(struct lh_path_bounds *bounds, enum quantity quantity)
{
    return quantity == WINDOW ? &bounds->window_packets : quantity == LINK ? &bounds->link_bps : &bounds->max_requests;
}

static double goodput_with(const struct lh_observation *observation, struct lh_guess guess, enum quantity quantity,
                           double value)
{
    *(quantity == WINDOW ? &guess.window_packets : quantity == LINK ? &guess.link_bps : &guess.max_requests) = value;
    return lh_guess_goodput_bps(observation, guess);
}

/* The last value in `range` that falls short of `goodput_bps`, and the first that reaches it. Unknown if they all do
 * the one or the other. */
static struct lh_range crossing(const struct lh_observation *observation, struct lh_guess guess, enum quantity quantity,
                                struct lh_range range, double goodput_bps)
{
    range.high = fmin(range.high, quantity == LINK ? LH_RATE_MAX_BPS : LH_WINDOW_MAX);
    if (goodput_with(observation, guess, quantity, range.low) >= goodput_bps ||
        !(goodput_with(observation, guess, quantity, range.high) >= goodput_bps))
        return LH_RANGE_UNKNOWN;
    while (range.high > range.low + 1 && (quantity != LINK || range.high > range.low * PRECISION)) {
        double middle = fmax(floor(sqrt(range.low * range.high)), range.low + 1);
        *(goodput_with(observation, guess, quantity, middle) >= goodput_bps ? &range.high : &range.low) = middle;
    }
    return range;
}

static void raise_low(struct lh_path_bounds *bounds, const struct lh_observation *observation, enum quantity quantity)
{
    struct lh_range *range = range_of(bounds, quantity);
    struct lh_range found = crossing(observation, lh_fastest_guess(observation, bounds), quantity, *range,
                                     lh_goodput_to_explain(observation).low);
    if (lh_known(found.high))
        range->low = quantity == REQUESTS ? fmin(exp2(ceil(log2(found.high))), range->high) : found.high;
}

static void lower_high(struct lh_path_bounds *bounds, const struct lh_observation *observation, enum quantity quantity)
{
    double undelayed_bps =
        lh_undelayed_goodput_bps(observation) / observation->goodput_bps.high * lh_goodput_to_explain(observation).high;
    if (!(undelayed_bps < fmin(observation->evidence.rate_limit_bps, INFINITY)) && !observation->one_message)
        return;
    struct lh_range *range = range_of(bounds, quantity);
    struct lh_range found =
        crossing(observation, lh_slowest_guess(observation, bounds), quantity, *range, undelayed_bps);
    if (lh_known(found.high))
        range->high = quantity == LINK ? found.high : found.low;
}

static struct lh_range setting(double value)
{
    return lh_range_exactly(lh_unless_zero(value));
}

/* Takes in what the source knew or saw directly. */
static void take_in(struct lh_path_bounds *bounds, const struct lh_observation *observation)
{
    const struct lh_evidence *evidence = &observation->evidence;
    struct lh_range link = evidence->path.rate_bps > 0 ? setting(evidence->path.rate_bps) : observation->link_bps;
    /* A port that carried more than its rate has reported the wrong one. */
    if (evidence->port_rate_bps >= fmax(observation->goodput_bps.low, link.low))
        link.high = fmin(link.high, evidence->port_rate_bps);
    bounds->link_bps = lh_range_narrow(bounds->link_bps, link);

    struct lh_range window = setting(evidence->path.window_packets), requests = setting(evidence->path.max_requests);
    window.low = fmax(window.low, floor(observation->in_flight_packets.low));
    /* A READ may start while any of the window is free, so the last one need not fit in it. */
    if (evidence->workload.op == LH_OP_READ && evidence->path.mtu && !evidence->path.window_packets)
        window.low -= (double)lh_message_packets(evidence->workload.size_bytes, evidence->path.mtu) - 1;
    requests.low = fmax(requests.low, exp2(ceil(log2(observation->in_flight_messages.low))));
    bounds->window_packets = lh_range_narrow(bounds->window_packets, window);
    bounds->max_requests = lh_range_narrow(bounds->max_requests, requests);
}

struct lh_path_bounds lh_path_bounds_of(const struct lh_observation *observations, size_t count)
{
    /*
     * A step never undoes an earlier one, so the surer evidence comes first. A single message may pass a shaper faster
     * than a steady stream can, and it takes only one member of a bond.
     */
    enum { STEADY = 1, ONE_MESSAGE = 2 };
    static const struct {
        void (*narrow)(struct lh_path_bounds *, const struct lh_observation *, enum quantity);
        enum quantity quantity;
        unsigned kinds;
    } steps[] = {
        {raise_low, LINK, STEADY},         {raise_low, WINDOW, ONE_MESSAGE},
        {lower_high, WINDOW, ONE_MESSAGE}, {raise_low, WINDOW, STEADY},
        {raise_low, REQUESTS, STEADY},     {raise_low, LINK, STEADY},
        {lower_high, LINK, STEADY},        {raise_low, LINK, ONE_MESSAGE},
        {lower_high, LINK, ONE_MESSAGE},   {lower_high, WINDOW, STEADY | ONE_MESSAGE},
        {lower_high, REQUESTS, STEADY},
    };
    struct lh_path_bounds bounds = {{LEAST_WINDOW_PACKETS, INFINITY}, {LEAST_MAX_REQUESTS, INFINITY}, {1, INFINITY}};
    for (size_t i = 0; i < count; i++)
        take_in(&bounds, &observations[i]);
    for (size_t step = 0; step < LH_COUNT_OF(steps); step++)
        for (const struct lh_observation *each = observations; each < observations + count; each++)
            if (!each->obstacle && each->goodput_bps.low > 0 &&
                steps[step].kinds & (each->one_message ? ONE_MESSAGE : STEADY))
                steps[step].narrow(&bounds, each, steps[step].quantity);
    return bounds;
}
