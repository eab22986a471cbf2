/* What a search is asked to do, and the trials that it has made. It sees nothing of a path but what these hold. */
#pragma once

#include <stddef.h>

#include "advisors/findings/evidence.h"

/* How the QPs that are tuned get connected. A search measures both ways, if the device has both. */
enum lh_connecting { LH_CONNECTING_TIGHTER, LH_CONNECTING_BY_CM, LH_CONNECTING_BY_HAND, LH_CONNECTING_ONLY_CM };

struct lh_tune_task {
    struct lh_path path; /* the round trip, the MTU and the framing */
    struct lh_workload start;
    struct {
        bool size, depth, read_depth;
    } hold; /* the answer keeps these as `start` has them; the QP count is held by `max_qps` */
    uint32_t max_qps, max_depth, max_read_depth;
    uint64_t max_size_bytes;
    double rate_limit_bps; /* of goodput; 0 is none. Whoever runs the trials keeps to it */
    enum lh_connecting connecting;
    uint32_t max_trials;
};

enum lh_purpose {
    LH_PURPOSE_BASELINE,
    LH_PURPOSE_TRAIN,
    LH_PURPOSE_BACK_OFF,
    LH_PURPOSE_RESIZE,
    LH_PURPOSE_CONNECTION,
    LH_PURPOSE_THIN,
    LH_PURPOSE_CLIMB,
    LH_PURPOSE_TRIM,
    LH_PURPOSE_REPEAT,
};

/* The names of the values above, in order, then NULL. */
extern const char *const lh_purpose_names[];

struct lh_trial_settings {
    struct lh_workload workload;
    bool by_cm;
    double pace_bps; /* of goodput, and below the task's limit; 0 is none */
};

enum lh_trial_end { LH_TRIAL_MEASURED, LH_TRIAL_BROKE, LH_TRIAL_NEVER_STARTED };

struct lh_trial {
    enum lh_purpose purpose;
    char why[160]; /* a sentence: what it will teach */
    struct lh_trial_settings asked;

    /* Whoever runs it fills these, as for any single run. */
    enum lh_trial_end end;
    struct lh_evidence seen;
    struct lh_verdict verdict;
    double timeout_share; /* of each QP's time, spent waiting for the ACK timer; 0 if no counter tells */
};

enum { LH_TRIALS_MAX = 64 };

struct lh_tune {
    struct lh_tune_task task;
    size_t count;
    struct lh_trial trials[LH_TRIALS_MAX];
};

/* The same workload at the same pace, however they are connected. */
bool lh_trials_alike(const struct lh_trial_settings *one, const struct lh_trial_settings *other);

/* If `trial` connected the other way and was measured, the earlier one with the same settings; otherwise NULL. */
const struct lh_trial *lh_trial_compared_with(const struct lh_tune *tune, const struct lh_trial *trial);

/* The messages that one QP may have outstanding. */
uint32_t lh_outstanding_messages(const struct lh_workload *workload);

/* What one message takes on the wire, over its payload. */
double lh_wire_factor(const struct lh_path *path, const struct lh_workload *workload);

struct lh_settings_text {
    char text[96];
};

/* "16 QPs x 128 x 64 KiB": the QPs, the messages that each has outstanding, and their size. */
struct lh_settings_text lh_format_settings(const struct lh_workload *workload);
