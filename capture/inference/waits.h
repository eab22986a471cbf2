/* Why the sender sent nothing new in a gap. */
#pragma once

#include "capture/inference/loop.h"
#include "capture/inference/pace.h"

enum { LH_STOPS_REMEMBERED = 3 };

/* Judges one flow's gaps, in order. Set the first four members, and zero the rest. */
struct lh_wait_judge {
    const struct lh_trace *trace;
    const struct lh_loop *loop;
    const struct lh_pace *pace;
    int64_t downstream_ns;
    size_t recovery; /* the first that may still be under way */
    struct lh_stop latest[LH_STOPS_REMEMBERED];
    size_t stop_count;
    bool queued, kept_up; /* the bottleneck, at the latest gap that showed it */
    int64_t looked_gap_ns;
};

struct lh_wait {
    unsigned cause; /* LH_CAUSE_SENDING or LH_LIMIT_LINK if the link did not idle */
    enum lh_wait_end ended_by;
    struct lh_stop stop;
    bool at_ceiling; /* `stop` is what the sender may have outstanding */
    bool queued;
    bool stalled; /* data was outstanding, and nothing moved for most of it */
};

struct lh_wait lh_wait_before(struct lh_wait_judge *judge, const struct lh_burst *burst);

/* From the last new packet to `end_ns`, where the flow ends. The cause is LH_CAUSE_COUNT if it only drained. */
struct lh_wait lh_wait_at_end(struct lh_wait_judge *judge, int64_t end_ns);

/* No NIC is known to come with a smaller window. */
enum { LH_REAL_WINDOW_LEAST_PACKETS = 128 };

/* Whether real NICs have a window of so many packets. */
bool lh_looks_like_a_window(int64_t packets);
