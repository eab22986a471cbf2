/* Why the sender sent nothing new in a gap. */
#pragma once

#include "capture/inference/reading.h"

enum { LH_STOPS_REMEMBERED = 3 };

/* Judges one flow's gaps, in order. Set `reading`, and zero the rest. */
struct lh_wait_judge {
    const struct lh_trace_reading *reading;
    size_t recovery; /* the first that may still be under way */
    struct lh_stop latest[LH_STOPS_REMEMBERED];
    size_t stop_count;
    int64_t resumed_with;  /* messages outstanding when it last went on amid ACKs */
    bool queued, kept_up;  /* at the bottleneck, a queue stood; the link did not idle, */
    int64_t looked_gap_ns; /* at the latest gap that showed it, which was so long */
};

struct lh_wait {
    unsigned cause; /* LH_CAUSE_SENDING or LH_LIMIT_LINK if the link did not idle */
    enum lh_wait_end ended_by;
    struct lh_stop stop;
    bool at_ceiling; /* `stop` is what the sender may have outstanding */
    bool queued;     /* the packets that end it found a queue */
    bool stalled;    /* data was outstanding, and nothing moved for most of it */
};

struct lh_wait lh_wait_before(struct lh_wait_judge *judge, const struct lh_burst *burst);

/* From the last new packet to `end_ns`, where the flow ends. False if it only drained. */
bool lh_wait_at_end(struct lh_wait_judge *judge, int64_t end_ns, struct lh_wait *wait);
