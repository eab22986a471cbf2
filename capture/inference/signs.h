/* What shows the upstream half-loop apart from a flow's own stops: NAKs, traffic the other way, and TTLs. */
#pragma once

#include "capture/inference/trace.h"

/* Negative if nothing shows it. */
int64_t lh_upstream_by_signs_ns(const struct lh_trace *trace);

/* Whether a router has handled a packet, going by the TTLs that hosts start with. 0 is a packet that has none. */
static inline bool lh_was_routed(uint8_t ttl)
{
    return ttl != 0 && ttl != 64 && ttl != 128 && ttl != UINT8_MAX;
}

static inline bool lh_seems_at_requester(const struct lh_flow *flow)
{
    return !lh_was_routed(flow->ttl) && lh_was_routed(flow->answer_ttl);
}

static inline bool lh_seems_at_responder(const struct lh_flow *flow)
{
    return lh_was_routed(flow->ttl) && !lh_was_routed(flow->answer_ttl);
}
