/*
 * What the trials so far show, read afresh from all of them, since a later trial can change what an earlier one means.
 * Every rate here is on the wire, headers included, so that trials of different message sizes compare.
 */
#pragma once

#include <math.h>

#include "advisors/tune/trial.h"

/* Settings within this share of the best rate are as good as the best. */
#define LH_GOOD_SHARE 0.98

enum lh_state {
    LH_STATE_OVERFLOWED, /* it met loss or ECN marks that lighter trials did not, or it broke down */
    LH_STATE_FULL,       /* the path seems full, and no other trial has got more */
    LH_STATE_OFFERED,    /* it got all that its depth or its pace offered */
    LH_STATE_HINDERED,   /* random loss, pauses, a busy host or the like cost it much */
    LH_STATE_HELD,       /* none of those: a cap of the NIC holds each QP */
};

struct lh_point {
    const struct lh_trial *trial;
    const struct lh_workload *workload; /* as it ran */
    enum lh_state state;
    double rate_bps;          /* the mean of the trials that are alike */
    size_t repeats;           /* how many others are */
    double offer_bps;         /* what its depth and its pace allow */
    double push_bps;          /* the same, under the caps of the NIC: what a path without a bottleneck would give it */
    double messages, packets; /* in flight on each QP */
    double waste;             /* losses in a round trip of one QP */
    bool queued;              /* the round trip grew under load */
    bool too_large;           /* it overflowed a queue by its messages or its resends, rather than by its rate */
    bool doubtful;            /* it met loss, and no lighter trial was long enough to compare */
};

/* The caps of the NIC on each QP. */
struct lh_nic_caps {
    uint32_t max_requests;         /* 0 if none was met */
    bool window_met;               /* a QP was held with fewer messages in flight than another trial had */
    uint32_t window_packets;       /* 0 until a trial with messages small enough has measured it */
    const struct lh_point *finest; /* the held trial that had the most messages in flight, or NULL */
};

/* It points into itself and into the search, so neither may move. What is not known yet is NULL or LH_UNKNOWN. */
struct lh_reading {
    const struct lh_tune_task *task;
    bool by_cm;
    bool connections_differ;
    size_t count;
    struct lh_point points[LH_TRIALS_MAX]; /* without those of the other connection, if the two differ */

    double most_bps; /* that any point carried, even one that overflowed; 0 without a point */
    double port_bps;
    double bound_bps;     /* the least of the port, the bus and the rate limit */
    double guess_bps;     /* the bottleneck, from how far it spread the packets of one message */
    double noise;         /* the widest range among trials that are alike, over their mean */
    bool overflowed;      /* some trial has */
    uint64_t burst_bytes; /* the largest message that the bottleneck's queue is known to take; 0 is any */

    double thin_packets; /* the most that a QP may have in flight, if its resends overflow that queue; otherwise 0 */
    struct lh_nic_caps caps;
    const struct lh_point *unit;    /* the most that a QP can carry, once more QPs are the only way on */
    const struct lh_point *fastest; /* of those that keep the held settings and did not overflow */
    const struct lh_point *best;    /* the smallest of those that is as good */
    double good_bps;                /* what it takes to be as good */
    bool settled;                   /* pushing harder is known to give no more */
};

#define LH_EACH_POINT(point, reading)                                                                                  \
    for (const struct lh_point *(point) = (reading)->points; (point) < (reading)->points + (reading)->count; (point)++)

void lh_reading_take(struct lh_reading *reading, const struct lh_tune *tune);

/* Whether the point has the QP count that the search began with: those tell what one QP can do. */
static inline bool lh_point_is_base(const struct lh_reading *reading, const struct lh_point *point)
{
    return point->workload->qps == reading->task->start.qps;
}

/* The most that the path is expected to carry; unknown with neither a guess nor a bound. */
static inline double lh_reading_ceiling_bps(const struct lh_reading *reading)
{
    return fmin(reading->guess_bps, reading->bound_bps);
}

/* Whether its settings could be the answer. */
bool lh_point_is_eligible(const struct lh_reading *reading, const struct lh_point *point);

/* Whether another trial got clearly more, so that this one did not fill the path. */
bool lh_point_is_beaten(const struct lh_reading *reading, const struct lh_point *point);

/* The rate of the narrowest link; unknown unless it was seen full. */
double lh_reading_link_bps(const struct lh_reading *reading);

/* The first point of this state with the QP count that the search began with, or NULL. */
const struct lh_point *lh_reading_base_in(const struct lh_reading *reading, enum lh_state state);

/* The time from posting a message to its completion, on a path without a queue. */
double lh_reading_message_ns(const struct lh_reading *reading, const struct lh_workload *workload);

/* The rate at which each QP has one message in flight. */
double lh_reading_one_message_bps(const struct lh_reading *reading, const struct lh_workload *workload);
