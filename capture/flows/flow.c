#include "capture/flows/flow.h"

#include "core/base/numbers.h"
#include "core/wire/overhead.h"

const char *const lh_transport_names[] = {"rc", "xrc", "iwarp", "uc", "ud", "dc"};

uint64_t lh_flow_payload_bytes(const struct lh_flow *flow)
{
    uint64_t bytes = 0;
    for (size_t op = 0; op < LH_OPS; op++)
        bytes += flow->payload_bytes[op];
    return bytes;
}

double lh_flow_wire_bytes_each(const struct lh_flow *flow)
{
    if (!lh_flow_reads(flow))
        return (double)flow->wire_bytes / (double)LH_MAX(flow->next, 1);
    return (double)flow->payload_bytes[LH_OP_READ] / (double)LH_MAX(flow->acked, 1) +
           lh_packet_overhead_bytes((enum lh_framing)flow->framing);
}

enum lh_op lh_flow_op(const struct lh_flow *flow)
{
    enum lh_op most = LH_OP_WRITE;
    for (enum lh_op op = LH_OP_WRITE; op <= LH_OP_ATOMIC; op++)
        if (flow->payload_bytes[op] > flow->payload_bytes[most])
            most = op;
    return most;
}
