/* What a search found. */
#pragma once

#include "advisors/diagnosis/diagnosis.h"
#include "advisors/tune/estimate.h"

enum lh_outcome {
    LH_OUTCOME_FILLED,       /* the link is full */
    LH_OUTCOME_RATE_LIMITED, /* the rate limit was reached first */
    LH_OUTCOME_LEVELLED,     /* the rate stopped growing below the link's, or for no known reason */
    LH_OUTCOME_BOUNDED,      /* it would take more QPs than are allowed, or settings other than those held */
    LH_OUTCOME_UNFINISHED,   /* the trials or the time ran out, or it was ended early */
    LH_OUTCOME_FAILED,       /* no trial gave settings to recommend */
};

/* The names of the values above, in order, then NULL. */
extern const char *const lh_outcome_names[];

/* It points into the search. Any figure may be unknown. */
struct lh_conclusion {
    enum lh_outcome outcome;
    const struct lh_trial *first_trial; /* of those that were connected as the answer is */
    const struct lh_trial *best_trial;  /* NULL if the search failed */
    struct lh_repeats repeats;          /* of its settings */
    struct lh_diagnosis best;           /* its goodput is their mean */
    struct lh_diagnosis before;         /* of a slower trial, which shows what held the first QPs; if any does */
    bool is_gain;                       /* over the first trial, beyond what runs differ by */

    struct lh_path model;                /* for predictions; its rate is the link's likeliest, or the port's */
    bool link_was_timed;                 /* otherwise that rate is no more than a bound */
    double window_packets, window_bytes; /* if one was met; TCP's has no packets */
    double max_requests;
    double needed_qps, needed_window_packets; /* either would fill the likely link, where the bounds did not allow it */

    double burst_bytes; /* the largest that is known to fit the bottleneck's queue, if the answer is paced */
    bool resends_fit;   /* that queue takes all that one of the answer's QPs has in flight */
    double unpaced_bps; /* what as much in flight got without pacing; 0 if it failed */
    double
        most_in_flight_bytes; /* that is known not to overflow it, on all QPs; 0 if the link is as fast as the port */

    bool connections_differ;
    double by_cm_bps, by_verbs_bps;   /* the same settings, connected in both ways */
    const struct lh_trial *other_way; /* the fastest trial of the other connection, if it matched the answer; or NULL */
};

struct lh_conclusion lh_conclude(const struct lh_tune *tune);
