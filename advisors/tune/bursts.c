#include "advisors/tune/bursts.h"

#include "core/wire/overhead.h"

/* A message that a loss or a full window held up takes a round trip more than its size explains. */
static bool was_held_up(const struct lh_bursts *bursts, size_t index, double time_ns, const struct lh_path *path)
{
    if (index < 2)
        return !lh_known(time_ns) ||
               (bursts->timed[index].losses >= LH_BURST_TRIES && time_ns > 1.5 * (double)path->rtt_ns);
    const struct lh_burst *reference = bursts->timed, *burst = &bursts->timed[index], *half = burst - 1;
    double growth = (double)(burst->size_bytes - path->mtu) / (double)(half->size_bytes - path->mtu);
    double expected_ns = reference->quickest_ns + growth * (half->quickest_ns - reference->quickest_ns);
    return time_ns > expected_ns + (double)path->rtt_ns / 2;
}

/* Random loss and other traffic's marks would have hit the burst of half the size about half as often. */
static bool overflowed(const struct lh_bursts *bursts, size_t index, const struct lh_path *path)
{
    const struct lh_burst *burst = &bursts->timed[index], *half = burst - 1;
    bool lost = burst->losses >= LH_BURST_TRIES && was_held_up(bursts, index, burst->quickest_ns, path);
    return (lost && 2 * half->losses < LH_BURST_TRIES) || (burst->cnps >= LH_BURST_TRIES && half->cnps == 0);
}

static bool passed(const struct lh_bursts *bursts, size_t index, const struct lh_path *path)
{
    return !was_held_up(bursts, index, bursts->timed[index].median_ns, path) &&
           !(index > 0 && overflowed(bursts, index, path));
}

uint64_t lh_bursts_next_bytes(const struct lh_bursts *bursts, const struct lh_path *path)
{
    if (bursts->count == 0)
        return path->mtu;
    uint64_t next_bytes = bursts->first_bytes << (bursts->count - 1);
    bool goes_on = bursts->count < LH_BURSTS_MAX && passed(bursts, bursts->count - 1, path);
    return goes_on && next_bytes <= bursts->last_bytes ? next_bytes : 0;
}

bool lh_bursts_add(struct lh_bursts *bursts, const struct lh_burst *burst, const struct lh_path *path)
{
    bursts->timed[bursts->count] = *burst;
    return passed(bursts, bursts->count++, path);
}

static double wire_bits(const struct lh_burst *burst, const struct lh_path *path, enum lh_op op)
{
    return 8 * (double)lh_message_wire_bytes(path->framing, path->mtu, op, burst->size_bytes);
}

struct lh_bottleneck lh_bursts_bottleneck(const struct lh_bursts *bursts, const struct lh_path *path, enum lh_op op)
{
    struct lh_bottleneck found = {.rate_bps = LH_UNKNOWN, .range_bps = LH_RANGE_UNKNOWN, .overflowed_bytes = INFINITY};
    const struct lh_burst *reference = bursts->timed;
    double noise_ns = 1; /* the clock's step */
    for (size_t i = 0; i < bursts->count; i++) {
        const struct lh_burst *burst = &bursts->timed[i];
        if (i > 0 && overflowed(bursts, i, path))
            found.overflowed_bytes = (double)burst->size_bytes;
        found.marks |= burst->cnps > 0;
        if (!passed(bursts, i, path))
            break;
        found.passed_bytes = (double)burst->size_bytes;
        found.packets += LH_BURST_TRIES * (double)lh_message_packets(burst->size_bytes, path->mtu);
        found.signs += burst->losses + burst->cnps;
        if (burst->losses + burst->cnps == 0)
            noise_ns = fmax(noise_ns, burst->median_ns - burst->quickest_ns);

        double bit_ns = (wire_bits(burst, path, op) - wire_bits(reference, path, op)) * LH_NS_PER_S;
        double extra_ns = burst->quickest_ns - reference->quickest_ns;
        if (extra_ns > 2 * noise_ns && bit_ns / (extra_ns + noise_ns) > found.range_bps.low) {
            found.rate_bps = bit_ns / extra_ns;
            /* A burst waits for the most delayed of its packets, so all of the jitter is in it at every try. That is
             * about three times the step from the quickest try to the median. */
            double least_ns = fmax(extra_ns - 3 * noise_ns, extra_ns / 2);
            found.range_bps = (struct lh_range){bit_ns / (extra_ns + noise_ns), bit_ns / least_ns};
        }
    }
    return found;
}
