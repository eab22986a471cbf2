/* A workload on a path, with what the model makes of it. */
#pragma once

#include "bdp/model.h"

/* What any NIC and most applications take: mlx5 grants a send queue of 8,192 on some kernels. */
enum { LH_USUAL_DEPTH_MAX = 8192, LH_USUAL_SIZE_MAX_BYTES = 8 << 20 };

#define LH_USUAL_PINNED_MAX_BYTES 0x1p32

/* What a recommendation may not exceed. A zero is LH_QPS_MAX, or the usual most. */
struct lh_bounds {
    uint32_t max_qps;
    uint32_t max_depth;
    uint64_t max_size_bytes; /* the size that was given is always allowed */
    double max_pinned_bytes; /* as lh_pinned_bytes() counts them; 0 is LH_USUAL_PINNED_MAX_BYTES or four BDPs */
};

struct lh_plan {
    struct lh_path path; /* as given, unless the plan changes the MTU or a cap of the NIC */
    struct lh_workload workload;
    uint32_t ack_timeout; /* the verbs exponent */
    struct lh_prediction prediction;
    bool fills_link;
};

/* What `workload` gets as it stands. */
struct lh_plan lh_plan_of(const struct lh_path *path, const struct lh_workload *workload);

/* The same for a search, by lh_model_estimate(). */
struct lh_plan lh_plan_estimate(const struct lh_path *path, const struct lh_workload *workload,
                                struct lh_model_memo *memo);

/* `bounds`, which may be NULL, with each zero replaced by what it stands for. */
struct lh_bounds lh_bounds_for(const struct lh_path *path, const struct lh_bounds *bounds);
