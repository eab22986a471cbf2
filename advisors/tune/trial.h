/* What a search is asked to do, and the trials that it has made. It sees nothing of a path but what these hold. */
#pragma once

#include <stddef.h>

#include "advisors/diagnosis/observation.h"
#include "advisors/tune/bursts.h"

/* How the QPs that are tuned get connected. A search measures both ways, if the device has both. */
enum lh_connecting { LH_CONNECTING_SLOWER, LH_CONNECTING_WITH_CM, LH_CONNECTING_WITHOUT_CM, LH_CONNECTING_ONLY_CM };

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
    bool for_application; /* which may have no way to pace */
    uint32_t max_trials;
};

enum lh_purpose {
    LH_PURPOSE_BASELINE,
    LH_PURPOSE_BURSTS,
    LH_PURPOSE_RESIZE,
    LH_PURPOSE_CONNECTION,
    LH_PURPOSE_FILL,
    LH_PURPOSE_PACED,
    LH_PURPOSE_UNPACED,
    LH_PURPOSE_OVERFILL,
    LH_PURPOSE_REPEAT,
};

/* The names of the values above, in order, then NULL. */
extern const char *const lh_purpose_names[];

struct lh_trial_settings {
    struct lh_workload workload; /* its pacing is below the task's limit, or 0 */
    bool by_cm;
    double aim_bps; /* the rate on the wire that it was sized for; 0 if it was not */
};

enum lh_trial_end { LH_TRIAL_MEASURED, LH_TRIAL_BROKE, LH_TRIAL_NEVER_STARTED };

struct lh_trial {
    enum lh_purpose purpose;
    char why[160]; /* a sentence: what it will teach */
    struct lh_trial_settings asked;
    bool confirms; /* it repeats the best settings, and should run until its rate is steady */

    /* Whoever runs it fills these. */
    enum lh_trial_end end;
    struct lh_observation seen;
};

enum { LH_TRIALS_MAX = 64 };

struct lh_tune {
    struct lh_tune_task task;
    size_t count;
    struct lh_trial trials[LH_TRIALS_MAX];
    struct lh_bursts bursts; /* what the trial of that purpose timed */
};

/* Rates within this fraction of each other count as equal: runs on a quiet path differ by about so much. */
#define LH_SAME_RATE 0.02

/* In flight, over what the link holds: enough to keep it busy and to show as a queue, and little enough to fit one. */
#define LH_HEADROOM 1.06

/* Whether the workload keeps the settings that the task holds, and so could be its answer. */
bool lh_task_allows(const struct lh_tune_task *task, const struct lh_workload *workload);

/* Whether the two differ too little to be worth a trial each. */
bool lh_workloads_alike(const struct lh_workload *a, const struct lh_workload *b);

/* The messages that one QP may have outstanding, and their bytes over all QPs. */
uint32_t lh_outstanding_messages(const struct lh_workload *workload);
double lh_outstanding_bytes(const struct lh_workload *workload);

/* What one message takes on the wire, over its payload. */
double lh_wire_factor(const struct lh_path *path, const struct lh_workload *workload);

/* The rate on the wire of one QP with one message in flight, which takes a round trip and its own time on the link. */
double lh_one_message_bps(const struct lh_path *path, const struct lh_workload *workload);

struct lh_settings_text {
    char text[96];
};

/* "16 QPs x 128 x 64 KiB": the QPs, the messages that each has outstanding, and their size. */
struct lh_settings_text lh_format_settings(const struct lh_workload *workload);
