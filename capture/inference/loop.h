/*
 * The upstream half-loop: the time from an ACK passing the tap to the data that it releases passing it.
 *
 * A sender that waits for ACKs stops for as long as they do, and has the same amount outstanding each time. So the
 * ACK that ends a like silence gives a candidate, and the candidate that explains most waiting is the half-loop.
 */
#pragma once

#include "capture/inference/trace.h"

/* The sender's state during the gap before a burst, for some half-loop. */
struct lh_stop {
    int64_t gap_ns;
    int64_t window;            /* the packets that were not acknowledged */
    int64_t packets, messages; /* the same, but between messages all of each one that is not complete counts */
    int64_t unsure;            /* so many of the packets are in a hole, and may have left after the gap */
    bool mid_message;
    const struct lh_ack *release; /* that arrived as the gap ended, or NULL */
    bool completes;               /* a message was completed then */
};

struct lh_stop lh_stop_before(const struct lh_trace *trace, const struct lh_burst *burst, int64_t upstream_ns);

/* Whether the same amount was outstanding. */
bool lh_stops_agree(const struct lh_trace *trace, const struct lh_stop *a, const struct lh_stop *b);

enum lh_clocking {
    LH_CLOCKED_NOT,   /* the sender's stops do not follow the ACKs */
    LH_CLOCKED_MAYBE, /* they do, but an application's timer would look the same from this tap */
    LH_CLOCKED,
};

struct lh_loop {
    int64_t upstream_ns;
    bool known;
    enum lh_clocking clocking;
    struct lh_stop usual; /* if it is clocked at all */
    bool unprompted;      /* the first bursts followed one another before any ACK came */
    bool by_stops;        /* the half-loop comes from the flow's own stops */
    bool queue_upstream;  /* the half-loop grew far beyond its first value */
};

/* `earlier_ns` is the half-loop that an earlier part of the flow showed; negative if none did. */
struct lh_loop lh_loop_find(const struct lh_trace *trace, int64_t downstream_ns, int64_t earlier_ns);

/* Whether a router has handled a packet, going by the TTLs that hosts start with. 0 is a packet that has none. */
static inline bool lh_was_routed(uint8_t ttl)
{
    return ttl != 0 && ttl != 64 && ttl != 128 && ttl != UINT8_MAX;
}

static inline bool lh_seems_at_requester(const struct lh_flow *flow)
{
    return !lh_was_routed(flow->ttl) && lh_was_routed(flow->answer_ttl);
}
