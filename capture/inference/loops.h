/* Times the loops in a log: from a packet to its ACK, and from an ACK or a NAK to the packet that it releases. */
#pragma once

#include "capture/inference/stats.h"

/* Needs no more than the log. */
void lh_loops_time_acks(struct lh_path_stats *path, const struct lh_log_index *log);

/* Needs the path's rates, and the log's gaps marked. */
void lh_loops_time_stops(struct lh_path_stats *path, const struct lh_log_index *log);

/* Even the quickest loop holds this share of jitter and of the hosts' own delay, and a ping differs by as much. */
#define LH_LOOP_NOISE 0.05

/* A loop, less the time that a link of this rate takes for its bytes. */
static inline double lh_unloaded_ns(struct lh_span loop, double link_bps)
{
    return loop.length_ns - (loop.bytes > 0 ? 8e9 * loop.bytes / link_bps : 0);
}

/* Whether a router has handled a packet, going by the TTLs that hosts start with. 0 is a packet that has none. */
static inline bool lh_was_routed(uint8_t ttl)
{
    return ttl != 0 && ttl != 64 && ttl != 128 && ttl != UINT8_MAX;
}

/* Whether no router lies between the requester and the tap, and one lies beyond it. */
static inline bool lh_ttls_say_requester(const struct lh_flow *flow)
{
    return !lh_was_routed(flow->ttl) && lh_was_routed(flow->answer_ttl);
}
