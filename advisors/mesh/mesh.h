/* A mesh: rounds of pairs that run at the same time, and what limits them. docs/mesh.md describes the method. */
#pragma once

#include "advisors/mesh/round.h"

enum lh_mesh_pattern { LH_MESH_ONE_TO_ONE, LH_MESH_ALL_TO_ALL, LH_MESH_MANY_TO_ONE };

/* The names of the values above, in order, then NULL. */
extern const char *const lh_mesh_pattern_names[];

enum { LH_MESH_PAIRS_MAX = 16384, LH_MESH_SUSPECTS_MAX = 8, LH_MESH_TRIALS_MAX = 24 };

/* So many QPs load the members of a usual bond or ECMP group about evenly. */
enum { LH_SPREAD_QPS = 256 };

struct lh_mesh_task {
    enum lh_mesh_pattern pattern;
    struct lh_run_settings run; /* of each pair; its duration is the time that counts, and it has no iterations */
    double link_bps;            /* the shared link's rate, if the user gave it; otherwise 0 */
    bool tune;                  /* search for the workload first, starting from the one in `run` */
    bool hold_size;             /* the search keeps the message size */
    bool investigate;           /* make the extra runs that explain the result */
};

/* A pair that got much less than others, and was run again alone. */
struct lh_mesh_suspect {
    const struct lh_mesh_pair *pair;
    double others_bps;         /* what a quarter of the pairs in its round reached */
    struct lh_diagnosis alone; /* of that run */
    bool slow_alone;
    bool from_is_slow, to_is_slow; /* that end was slow with another partner too */
};

/* A round in which each pair kept as much in flight as before, on many more QPs. */
struct lh_mesh_spread {
    struct lh_workload workload; /* no QPs if there was no such round */
    double goodput_bps, fairness;
    double few_qps_bps;   /* what it is held against */
    bool shows_collision; /* the QPs had hashed unevenly onto the members of a bond or an ECMP group */
};

struct lh_mesh_trial {
    struct lh_workload workload; /* of each pair */
    struct lh_observation seen;  /* of all of them */
    bool overflowed;
};

struct lh_mesh_tuning {
    size_t count, best;
    struct lh_mesh_trial trials[LH_MESH_TRIALS_MAX]; /* one way, also for a run both ways */
    struct lh_workload workload;                     /* the answer: the best trial's, paced if the run is both ways */
    double link_bps;                                 /* on the wire, if the trials found the link's rate; otherwise 0 */
};

struct lh_mesh_result {
    struct lh_mesh_task task;
    size_t round_count; /* of those that were finished */
    struct lh_mesh_round *rounds;
    struct lh_mesh_round *main; /* the one with the median sum, whose limit is the mesh's; NULL if no pair ran */
    double goodput_bps;         /* the mean of the rounds' sums, over both directions if both ran */
    bool interrupted;

    size_t suspect_count;
    struct lh_mesh_suspect suspects[LH_MESH_SUSPECTS_MAX];
    struct lh_mesh_spread spread;
    struct lh_mesh_tuning tuning;
    uint32_t extra_runs;
};

/* Whether the pattern suits two sides with these ends. */
bool lh_mesh_check_pattern(enum lh_mesh_pattern pattern, const struct lh_mesh_side *from, const struct lh_mesh_side *to,
                           struct lh_error *err);

/*
 * It may be called again on the same ends. It fails if no pair ran; an interruption after the first round is no
 * failure. Release `result` with lh_mesh_result_free(), whether it failed or not.
 */
bool lh_mesh_run(struct lh_mesh_ends *ends, const struct lh_mesh_task *task, const struct lh_progress *progress,
                 struct lh_mesh_result *result, struct lh_error *err);

void lh_mesh_result_free(struct lh_mesh_result *result);
