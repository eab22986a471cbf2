#include "core/wire/path.h"

#include <stddef.h>

#include <math.h>

#include "core/base/numbers.h"

const char *const lh_op_names[] = {"write", "read", "send", "atomic", NULL};

const char *const lh_framing_names[] = {"roce2",      "roce2-vlan",     "roce2-ipv6", "roce1",
                                        "infiniband", "infiniband-grh", "iwarp",      NULL};

const char *const lh_recovery_names[] = {"go-back-n", "selective", "soft-roce", NULL};

const char *const lh_congestion_control_names[] = {"dcqcn", "none", NULL};

/* One round trip of data is how routers on long links are sized. It holds any burst that the path could carry. */
uint64_t lh_path_queue_bytes(const struct lh_path *path)
{
    enum { LEAST_BYTES = 256 << 10 }; /* a port's share of a shallow-buffered switch */
    if (path->queue_bytes)
        return path->queue_bytes;
    uint64_t round_trip_bytes = (uint64_t)fmin(path->rate_bps * (double)path->rtt_ns / 8e9, 0x1p62);
    uint64_t threshold_bytes = LH_MAX(LH_MAX(path->ecn.min_bytes, path->ecn.max_bytes), path->pfc_bytes);
    return LH_MAX(LH_MAX(round_trip_bytes, 2 * threshold_bytes), LEAST_BYTES);
}

double lh_ecn_chance(const struct lh_ecn *ecn, double queued_bytes)
{
    if (ecn->min_bytes == 0 || queued_bytes <= (double)ecn->min_bytes)
        return 0;
    if (queued_bytes > (double)ecn->max_bytes)
        return 1;
    double rise = (queued_bytes - (double)ecn->min_bytes) / (double)(ecn->max_bytes - ecn->min_bytes);
    return ecn->max_chance > 0 ? rise * ecn->max_chance : rise;
}
