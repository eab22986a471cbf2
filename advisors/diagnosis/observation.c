#include "advisors/diagnosis/observation.h"

#include <stddef.h>

struct lh_observation lh_observation_blank(enum lh_origin origin)
{
    struct lh_evidence evidence = lh_evidence_blank(origin);
    return lh_observation_of(&evidence, 0);
}

struct lh_observation lh_observation_of(const struct lh_evidence *evidence, double error)
{
    struct lh_observation observation = {
        .evidence = *evidence,
        .goodput_bps = lh_range_around(evidence->goodput_bps, error),
        .rtt_ns = lh_range_around(lh_unless_zero((double)evidence->path.rtt_ns), error),
        .loaded_rtt_ns = lh_range_around(evidence->loaded_rtt_ns, error),
        .link_bps = LH_RANGE_UNKNOWN,
        .bus_bps = {INFINITY, INFINITY},
        .in_flight_packets = LH_RANGE_UNKNOWN,
        .in_flight_messages = LH_RANGE_UNKNOWN,
        .longest_wait_ns = LH_UNKNOWN,
    };
    /* How much of a bus's goodput a NIC gets depends on the sizes of its reads and writes. */
    if (lh_known(evidence->pcie_goodput_bps))
        observation.bus_bps = (struct lh_range){0.85 * evidence->pcie_goodput_bps, evidence->pcie_goodput_bps};
    for (size_t limit = 0; limit < LH_LIMIT_COUNT; limit++)
        observation.time_share[limit] = LH_RANGE_UNKNOWN;
    return observation;
}

double lh_message_queue_ns(const struct lh_evidence *evidence)
{
    return fmax(8e9 * (double)evidence->workload.size_bytes / evidence->goodput_bps, 0);
}
