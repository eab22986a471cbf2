/* What each trial got, beside the others. Rates are on the wire, so that trials of different message sizes compare. */
#pragma once

#include "advisors/tune/trial.h"

struct lh_trial_result {
    const struct lh_trial *trial;
    const struct lh_evidence *seen;
    const struct lh_workload *workload; /* as it was asked for */
    double rate_bps;                    /* 0 if it broke */
    double packets;                     /* first copies */
    double go_backs;                    /* how often a QP went back and resent, for any cause */
    double waste;    /* the same in one round trip of one QP: the share of its time that this costs */
    bool overflowed; /* its own load made a queue drop or mark packets */
};

/* It points into the search. */
struct lh_trial_results {
    bool by_cm;                                  /* the way of connecting that is tuned */
    const struct lh_trial *with_cm, *without_cm; /* the same settings, measured in both ways; or NULL */
    bool connections_differ;
    const struct lh_trial *bursts;   /* if they were connected that way, or it makes no difference; otherwise NULL */
    struct lh_range link_bps;        /* what the trials that are left out say of the link */
    struct lh_bottleneck bottleneck; /* as they show it */
    size_t count;
    struct lh_trial_result items[LH_TRIALS_MAX]; /* without the bursts, or the other connection if the two differ */
};

#define LH_EACH_RESULT(result, results)                                                                                \
    for (const struct lh_trial_result *(result) = (results)->items; (result) < (results)->items + (results)->count;    \
         (result)++)

void lh_trial_results_make(struct lh_trial_results *results, const struct lh_tune *tune);

/* Copies what the measured trials saw, for the diagnosis. Gives their number. */
size_t lh_trial_results_observations(const struct lh_trial_results *results, struct lh_observation seen[LH_TRIALS_MAX]);
