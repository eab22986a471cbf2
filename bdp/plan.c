#include "bdp/plan.h"

#include "core/base/numbers.h"
#include "core/wire/timers.h"

/* The share of the link's goodput that counts as filling it. Resends, or the margin of pacing, always take some. */
#define FILLED_SHARE 0.9999
#define NEARLY_FILLED_SHARE 0.95

static struct lh_plan plan_with(const struct lh_path *path, const struct lh_workload *workload,
                                struct lh_prediction prediction)
{
    bool disturbed = path->loss > 0 || path->rnr > 0 || workload->pacing_bps > 0 || prediction.overloads;
    double share = disturbed ? NEARLY_FILLED_SHARE * (1 - path->loss) : FILLED_SHARE;
    return (struct lh_plan){
        .path = *path,
        .workload = *workload,
        .ack_timeout = workload->ack_timeout ? workload->ack_timeout : lh_ack_timeout_for(prediction.loaded_rtt_ns),
        .prediction = prediction,
        .fills_link = path->loss < 1 && prediction.goodput_bps >= share * prediction.ceilings_bps[LH_CEILING_LINK],
    };
}

struct lh_plan lh_plan_of(const struct lh_path *path, const struct lh_workload *workload)
{
    return plan_with(path, workload, lh_model_predict(path, workload));
}

struct lh_plan lh_plan_estimate(const struct lh_path *path, const struct lh_workload *workload,
                                struct lh_model_memo *memo)
{
    return plan_with(path, workload, lh_model_estimate(path, workload, memo));
}

struct lh_bounds lh_bounds_for(const struct lh_path *path, const struct lh_bounds *bounds)
{
    struct lh_bounds given = bounds ? *bounds : (struct lh_bounds){0};
    return (struct lh_bounds){
        .max_qps = given.max_qps ? given.max_qps : LH_QPS_MAX,
        .max_depth = given.max_depth ? given.max_depth : LH_USUAL_DEPTH_MAX,
        .max_size_bytes = given.max_size_bytes ? given.max_size_bytes : LH_USUAL_SIZE_MAX_BYTES,
        .max_pinned_bytes = given.max_pinned_bytes > 0 ? given.max_pinned_bytes
                                                       : fmax(LH_USUAL_PINNED_MAX_BYTES, 4 * lh_bdp_bytes(path)),
    };
}
