/* What a search found. */
#pragma once

#include "advisors/tune/trial.h"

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

/* One trial, judged in the light of all the others. */
struct lh_judged {
    const struct lh_trial *trial; /* NULL if there is none */
    struct lh_evidence evidence;  /* its goodput is the mean of its repeats */
    struct lh_verdict verdict;
};

/* It points into the search. Any figure may be unknown. */
struct lh_conclusion {
    enum lh_outcome outcome;
    struct lh_judged best;
    struct lh_judged capped; /* the trial that shows what held one QP, if that is not what holds the best */
    size_t measurements;     /* of the best settings */
    double spread;           /* the range of the best settings' rates, or else of another trial's, over their mean */

    struct lh_path model;                /* for predictions; it may assume what was not measured */
    double link_bps;                     /* if it was seen full */
    double likely_link_bps;              /* or else, as a train of packets or the port suggests */
    bool only_port_known;                /* so that is no more than a bound */
    double window_packets, window_bytes; /* if one was met; TCP's has no packets */
    bool may_have_window; /* a QP got less than it was offered, whether or not a window was then measured */
    double max_requests;
    double needed_qps, needed_window_packets; /* either would fill the likely link, where the bounds did not allow it */

    bool connections_differ;
    double by_cm_bps, by_hand_bps; /* the same settings, connected in both ways */
};

struct lh_conclusion lh_conclude(const struct lh_tune *tune);
