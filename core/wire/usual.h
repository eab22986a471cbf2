/* Settings that real NICs and programs have, for recognising them and for standing in where one is not known. */
#pragma once

#include "core/base/numbers.h"

enum {
    LH_USUAL_DEPTH = 128,
    LH_USUAL_READS = 16,
    LH_USUAL_ACK_EVERY = 16,
    LH_USUAL_MAX_REQUESTS = 128,         /* as published dumps of a BlueField-3 and a ConnectX-6 Dx show it */
    LH_USUAL_WINDOW_LEAST_PACKETS = 128, /* no NIC is known to come with a smaller window */
    LH_SOFT_ROCE_WINDOW_PACKETS = 129,
    LH_SOFT_ROCE_ACK_EVERY = 66,
};

static inline bool lh_is_usual_window(int64_t packets)
{
    return (packets >= LH_USUAL_WINDOW_LEAST_PACKETS && lh_is_power_of_two((uint64_t)packets)) ||
           packets == LH_SOFT_ROCE_WINDOW_PACKETS;
}

/* The rates of Ethernet and InfiniBand links, within what a shaper or a tag may take off. */
static inline bool lh_is_usual_link_rate(double rate_bps)
{
    static const double rates_gbps[] = {0.01, 0.1, 1, 2.5, 5, 8, 10, 16, 25, 32, 40, 50, 54.55, 100, 200, 400, 800};
    for (size_t i = 0; i < LH_COUNT_OF(rates_gbps); i++)
        if (fabs(rate_bps / (rates_gbps[i] * 1e9) - 1) < 0.02)
            return true;
    return false;
}

/* Up to a tenth below what a slot carries: 4, 8 or 16 lanes of PCIe 3.0, and each later generation twice as much. */
static inline bool lh_is_usual_bus_goodput(double goodput_bps)
{
    static const double slots_gbps[] = {28.8, 57.6, 115.2, 230.5, 460.9};
    for (size_t i = 0; i < LH_COUNT_OF(slots_gbps); i++)
        if (goodput_bps > 0.9e9 * slots_gbps[i] && goodput_bps <= 1e9 * slots_gbps[i])
            return true;
    return false;
}
