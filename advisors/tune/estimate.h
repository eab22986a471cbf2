/*
 * What the trials so far say about the settings that the path needs. It is made afresh from all of them, since a later
 * trial can change what an earlier one means. Rates are on the wire. It names no limit: the diagnosis does.
 */
#pragma once

#include "advisors/diagnosis/bounds.h"
#include "advisors/tune/results.h"

/* It points into the search and into itself, so neither may move. */
struct lh_estimate {
    const struct lh_tune_task *task;
    struct lh_trial_results results;
    struct lh_path_bounds caps; /* of the NIC, as the diagnosis bounds them */
    struct lh_path path;        /* at the link's likeliest rate; `loss` is the share of packets that cost a resend */

    bool link_was_timed;      /* by the bursts */
    struct lh_range link_bps; /* unknown until a queue has shown that the trials met a link and not a slow host */
    struct lh_range most_bps; /* that the path carries, within the port, the bus and the rate limit */
    double aim_bps;           /* the rate to size the next trial for */

    bool needs_pacing;    /* a full load at the port's rate overflows the bottleneck's queue */
    double burst_bytes;   /* then, the largest burst that is known to fit it; otherwise infinite */
    double most_qp_bytes; /* in flight, for a QP's resends to fit it too; otherwise infinite */

    const struct lh_trial_result *qp_at_most; /* shows the most that a QP carries; NULL while one may carry more */
    const struct lh_trial_result *best;       /* NULL if no trial could be the answer */
    bool done;                                /* it gets all that the path carries, with a margin */
};

void lh_estimate_make(struct lh_estimate *estimate, const struct lh_tune *tune);

/* The messages that each QP had in flight, on average. */
double lh_estimate_messages(const struct lh_estimate *estimate, const struct lh_trial_result *result);

/* The most that one of its QPs could have in flight, and so resend in one burst; and whether the queue takes that. */
double lh_estimate_qp_bytes(const struct lh_estimate *estimate, const struct lh_trial_result *result);
bool lh_estimate_resends_fit(const struct lh_estimate *estimate, const struct lh_trial_result *result);

/* Whether the sender can outrun the link, so that what the link does not hold stands in a queue. */
bool lh_estimate_meets_slower_link(const struct lh_estimate *estimate);

/* Whether it got less than its settings offer and the link should carry, though it overflowed no queue. */
bool lh_estimate_fell_short(const struct lh_estimate *estimate, const struct lh_trial_result *result);

/* The runs that had the settings of one. */
struct lh_repeats {
    size_t count;
    double mean_bps, least_bps, most_bps; /* of goodput */
    bool overflowed;                      /* in any of them */
};

struct lh_repeats lh_estimate_repeats(const struct lh_estimate *estimate, const struct lh_trial_result *result);
