/* A flow's history in fixed memory. As it grows, neighbouring slices merge and keep their extremes. */
#pragma once

#include <stddef.h>

#include "capture/timeline/event.h"

enum { LH_TIMELINE_SLICES = 512, LH_PHASES_MAX = 4 };

/* What is unknown did not happen in the slice. */
struct lh_slice {
    double sent, acked, resent; /* positions: the highest, the highest and the lowest */
    float acked_packets;
    float in_flight_low, in_flight_high;
    float rtt_low_ns, rtt_high_ns;
    float held_ns[LH_WAIT_COUNT];
};

struct lh_timeline {
    int64_t start_ns, slice_ns;
    size_t count;
    struct lh_slice slices[LH_TIMELINE_SLICES];
};

/* Release with free(). NULL if memory ran out. */
struct lh_timeline *lh_timeline_new(int64_t start_ns);

void lh_timeline_add(struct lh_timeline *timeline, const struct lh_event *event);

/* Notes that `cause` held the flow back over this time. */
void lh_timeline_hold(struct lh_timeline *timeline, int64_t from_ns, int64_t to_ns, enum lh_wait cause);

/* A part of the flow's life under one cause. */
struct lh_phase {
    int64_t start_ns, end_ns;
    enum lh_wait cause;
    double acked_packets;
};

/* Splits the timeline where one lasting cause gives way to another. Gives 1 if none does. */
size_t lh_timeline_phases(const struct lh_timeline *timeline, struct lh_phase phases[LH_PHASES_MAX]);
