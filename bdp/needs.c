#include "bdp/needs.h"

#include "bdp/model.h"
#include "core/base/numbers.h"
#include "core/wire/overhead.h"

double lh_bdp_packets(const struct lh_path *path, const struct lh_workload *workload)
{
    double wire_bytes = (double)lh_message_wire_bytes(path->framing, path->mtu, workload->op, workload->size_bytes);
    return ceil(lh_bdp_bytes(path) / wire_bytes * (double)lh_message_packets(workload->size_bytes, path->mtu));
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
