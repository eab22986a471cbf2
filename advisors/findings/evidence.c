#include "advisors/findings/evidence.h"

#include <stddef.h>

#include "core/base/numbers.h"

const char *const lh_confidence_names[] = {"low", "medium", "high", NULL};

struct lh_evidence lh_evidence_blank(enum lh_origin origin)
{
    const double unknown = LH_UNKNOWN;
    struct lh_evidence evidence = {
        .origin = origin,
        .gid_index = unknown,
        .port_rate_bps = unknown,
        .member_rate_bps = unknown,
        .pcie_goodput_bps = unknown,
        .rate_limit_bps = unknown,
        .goodput_bps = unknown,
        .loaded_rtt_ns = unknown,
        .in_flight = {unknown, unknown, unknown},
        .window_range_packets = LH_RANGE_UNKNOWN,
        .events = {unknown, unknown, unknown, unknown, unknown, unknown, unknown, unknown, unknown, unknown, unknown},
        .ack_timeout_ns = unknown,
        .resend_after_ns = unknown,
        .resend_growth = unknown,
        .rnr_wait_ns = unknown,
        .tcp_window_bytes = unknown,
    };
    for (size_t limit = 0; limit < LH_LIMIT_COUNT; limit++)
        evidence.time_share[limit] = unknown;
    return evidence;
}

double lh_settled_window_packets(const struct lh_evidence *evidence)
{
    return evidence->window_range_packets.low > 0 ? LH_UNKNOWN : lh_unless_zero(evidence->path.window_packets);
}

double lh_bond_reach_bps(const struct lh_evidence *evidence)
{
    return evidence->member_rate_bps * LH_MAX(evidence->workload.qps, 1);
}
