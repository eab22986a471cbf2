/* What headers cost on the wire. */
#pragma once

#include "core/wire/path.h"

/* The bytes that every packet takes beside its payload, with the preamble and the gap between frames. */
uint32_t lh_packet_overhead_bytes(enum lh_framing framing);

/* The bytes that one message takes in the direction of its data. */
uint64_t lh_message_wire_bytes(enum lh_framing framing, uint32_t mtu, enum lh_op op, uint64_t size_bytes);

/* The goodput of a full link. Unknown if the path's rate or MTU, or the size, is. */
double lh_line_goodput_bps(const struct lh_path *path, enum lh_op op, uint64_t size_bytes);
