#include "bdp/needs.h"

#include "bdp/load.h"
#include "bdp/model.h"
#include "core/base/numbers.h"
#include "core/wire/overhead.h"

double lh_bdp_packets(const struct lh_path *path, const struct lh_workload *workload)
{
    double wire_bytes = (double)lh_message_wire_bytes(path->framing, path->mtu, workload->op, workload->size_bytes);
    return ceil(lh_bdp_bytes(path) / wire_bytes * (double)lh_message_packets(workload->size_bytes, path->mtu));
}

double lh_most_in_flight_bytes(const struct lh_path *path, const struct lh_workload *workload)
{
    struct lh_load load = lh_load_of(path, workload);
    return lh_in_flight_packets(&load.qp) * workload->qps * load.payload_bits / 8;
}

/* The queue at which the path starts to drop, to mark or to pause. */
static double harmless_queue_bytes(const struct lh_path *path)
{
    double marking_bytes = path->congestion_control == LH_CONGESTION_NONE ? 0 : (double)path->ecn.min_bytes;
    return fmin((double)lh_path_queue_bytes(path),
                fmin(lh_unless_zero(marking_bytes), lh_unless_zero((double)path->pfc_bytes)));
}

static double payload_of_one_host(const struct lh_path *path, double wire_bytes)
{
    return wire_bytes * path->mtu / (path->mtu + lh_packet_overhead_bytes(path->framing)) / lh_path_hosts(path);
}

double lh_path_holds_bytes(const struct lh_path *path)
{
    double left = 1 - path->other_bps / path->rate_bps;
    return payload_of_one_host(path, (lh_bdp_bytes(path) + harmless_queue_bytes(path)) * left);
}

static double burst_share(const struct lh_path *path)
{
    struct lh_load load = lh_load_of(path, &(struct lh_workload){.size_bytes = path->mtu, .depth = 1, .qps = 1});
    return lh_load_burst_share(&load);
}

double lh_path_holds_unpaced_bytes(const struct lh_path *path)
{
    bool paused = path->pfc_bytes && (double)path->pfc_bytes == harmless_queue_bytes(path);
    double burst_bytes = paused ? LH_UNKNOWN : harmless_queue_bytes(path) / lh_unless_zero(burst_share(path));
    return fmin(lh_path_holds_bytes(path), payload_of_one_host(path, burst_bytes));
}

bool lh_path_has_bottleneck(const struct lh_path *path)
{
    return burst_share(path) > 0;
}

struct lh_path lh_path_for_search(const struct lh_path *path)
{
    struct lh_path faster = *path;
    faster.marks = 0;
    if (path->port_bps > 0 || path->pause > 0 || lh_path_has_bottleneck(path))
        return faster;
    faster.port_bps = 2 * path->rate_bps;
    faster.pfc_bytes = faster.queue_bytes = (uint64_t)harmless_queue_bytes(path);
    faster.ecn = (struct lh_ecn){0};
    return faster;
}

double lh_pinned_bytes(const struct lh_workload *workload)
{
    uint32_t depth = workload->depth;
    if (workload->op == LH_OP_READ && workload->read_depth)
        depth = LH_MIN(depth, workload->read_depth);
    return (double)workload->qps * depth * (double)workload->size_bytes;
}

double lh_pfc_headroom_bytes(const struct lh_path *path)
{
    /* Each end may have just begun a frame when the pause is due. */
    return lh_bdp_bytes(path) + 2.0 * (path->mtu + lh_packet_overhead_bytes(path->framing));
}

double lh_link_credits(const struct lh_path *path)
{
    return ceil(lh_bdp_bytes(path) / LH_CREDIT_BYTES);
}
