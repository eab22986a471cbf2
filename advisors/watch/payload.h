/* A PSN counts packets. This finds their payload, and the way that it goes, from the bytes that the port counted. */
#pragma once

#include "advisors/watch/psn_track.h"
#include "core/base/range.h"
#include "core/wire/path.h"

/*
 * What a packet may have beyond the least headers: a GRH, or else IPv6, a VLAN tag and the FCS; and if it is the first
 * of a WRITE, a RETH.
 */
enum { LH_RETH_BYTES = 16, LH_MORE_HEADER_BYTES = 40 + LH_RETH_BYTES };

/* What turns a port's counts into payload. */
struct lh_port_framing {
    uint32_t mtu; /* the largest that a QP can have there */
    uint32_t header_bytes;
    uint32_t netdev_mtu;
};

struct lh_payload {
    double bytes; /* the mean of a packet; unknown if the range is wide */
    struct lh_range range_bytes;
    bool is_read;        /* the payload goes from the responder to the requester */
    uint32_t mtu;        /* or 0 */
    uint32_t size_bytes; /* of a message, if each is one packet; or 0 */
};

/* Of QPs that had the fraction `share` of the PSNs that all of the port's requesters, or responders, had in `rise`. */
struct lh_payload lh_payload_of(const struct lh_port_totals *rise, const struct lh_port_framing *framing,
                                enum lh_qp_half half, double share);

/* The payload that went one way in all, with that of resends. */
double lh_payload_bytes(const struct lh_traffic *rise, const struct lh_port_framing *framing,
                        enum lh_port_direction direction);
