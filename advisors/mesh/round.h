/* A round: pairs that run at the same time, and what they measured while all of them ran. */
#pragma once

#include "advisors/diagnosis/diagnosis.h"
#include "advisors/mesh/ends.h"

struct lh_mesh_pair {
    uint32_t from, to;
    struct lh_error failure; /* its cause is empty if the pair ran to the end */
    bool counted;            /* it is part of the sum; one whose QPs ran out of retries is, though it failed */
    struct lh_session_facts facts;
    struct lh_observation seen;          /* of the main direction; its goodput is unknown unless it is counted */
    double reverse_bps;                  /* in a run both ways; otherwise unknown */
    double tail_rtt_ns, longest_wait_ns; /* as in struct lh_transfer; these and the next are of the worse direction */
    double slowest_fraction;             /* the goodput of its worst interval, over its mean */
    struct lh_verdict verdict;
    double alone_bps; /* unknown unless it was run again alone */
};

struct lh_mesh_round {
    size_t count, counted;
    struct lh_mesh_pair *pairs;

    struct lh_run_settings settings; /* in effect, at the first pair */
    struct lh_adjustments adjustments;
    double counted_ns, skew_ns, setup_ns;
    struct lh_observation seen; /* of all the pairs, as if one sender had all their QPs and ports */
    double margin_bps, reverse_bps;
    bool steady;                     /* the time that counted was long enough for the sum to hold */
    struct lh_events reverse_events; /* in a run both ways */
    /* Of those that are counted, by goodput; NULL if none is. */
    const struct lh_mesh_pair *slowest, *median, *upper_quartile, *fastest;
    struct lh_diagnosis diagnosis;
};

/* With `count` pairs, whose ends the caller fills in. Release with lh_round_free(), even if it fails. */
bool lh_round_init(struct lh_mesh_round *round, size_t count, struct lh_error *err);

/* The same, with the pairs of `model` that ran. */
bool lh_round_init_like(struct lh_mesh_round *round, const struct lh_mesh_round *model, struct lh_error *err);

void lh_round_free(struct lh_mesh_round *round);

/*
 * The duration in `settings` is the time to count; all pairs run from before it until after it. If one is lost in that
 * time, the others run again without it. Pairs that fail are no failure of the round, even if all do.
 */
bool lh_round_run(struct lh_mesh_ends *ends, const struct lh_run_settings *settings, struct lh_mesh_round *round,
                  const struct lh_progress *progress, struct lh_error *err);

/* The same for a trial, where loss is an answer in itself: it is not lengthened for QPs that await their ACK timer. */
bool lh_round_try(struct lh_mesh_ends *ends, const struct lh_run_settings *settings, struct lh_mesh_round *round,
                  const struct lh_progress *progress, struct lh_error *err);

/* Jain's index: 1 if all got the same, and 1 / n if one of n got it all. */
double lh_round_fairness(const struct lh_mesh_round *round);
