/* The upstream half-loop, from an ACK passing the tap to the data that it releases passing it; and whether the
 * sender's stops follow the ACKs at all. */
#pragma once

#include "capture/inference/stop.h"

enum lh_clocking {
    LH_CLOCKED_NOT,   /* the sender's stops do not follow the ACKs */
    LH_CLOCKED_MAYBE, /* they do, but an application's timer would look the same from this tap */
    LH_CLOCKED,
};

struct lh_loop {
    int64_t upstream_ns; /* 0 unless it is known */
    bool known;
    enum lh_clocking clocking; /* if it is clocked at all, the half-loop comes from the flow's own stops, */
    struct lh_stop usual;      /* and most are like this one */
    bool unprompted;           /* the first bursts followed one another before any ACK came */
    bool queue_upstream;       /* the half-loop grew far beyond its first value */
};

/* `earlier_ns` is the half-loop that an earlier part of the flow showed; negative if none did. */
struct lh_loop lh_loop_find(const struct lh_trace *trace, int64_t downstream_ns, int64_t earlier_ns);
