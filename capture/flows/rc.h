/* Packets with a base transport header: requests and answers on reliable connections, and all else by count. */
#pragma once

#include "capture/flows/table.h"

void lh_track_rdma(struct lh_tracker *tracker, const struct lh_packet *packet);

static inline uint32_t lh_rc_wire_bytes(const struct lh_tracker *tracker, const struct lh_packet *packet)
{
    return packet->payload_bytes + lh_opcode_of(packet->bth.opcode)->extension_bytes +
           tracker->overhead_bytes[packet->framing];
}
