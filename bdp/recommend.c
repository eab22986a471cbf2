#include "bdp/recommend.h"

#include "core/base/numbers.h"
#include "core/wire/timers.h"

/* The share of the link's goodput that counts as filling it. Resends always take some of a lossy link. */
#define FILLED_SHARE 0.9999
#define FILLED_SHARE_WITH_LOSS 0.95

static struct lh_plan plan_of(const struct lh_path *path, const struct lh_workload *workload,
                              struct lh_model_memo *memo)
{
    struct lh_prediction prediction = lh_model_predict_again(path, workload, memo);
    double share = path->loss > 0 ? FILLED_SHARE_WITH_LOSS * (1 - path->loss) : FILLED_SHARE;
    return (struct lh_plan){
        .path = *path,
        .workload = *workload,
        .ack_timeout = lh_ack_timeout_for(prediction.loaded_rtt_ns),
        .prediction = prediction,
        .fills_link = path->loss < 1 && prediction.goodput_bps >= share * prediction.ceilings_bps[LH_CEILING_LINK],
    };
}

struct lh_plan lh_plan_of(const struct lh_path *path, const struct lh_workload *workload)
{
    return plan_of(path, workload, &(struct lh_model_memo){0});
}

static bool short_of_messages(const struct lh_plan *plan)
{
    enum lh_limit limit = plan->prediction.limit;
    if (limit == LH_LIMIT_LINK && plan->prediction.next != LH_CEILING_COUNT)
        limit = lh_ceiling_limit(plan->prediction.next);
    return !plan->fills_link && (limit == LH_LIMIT_SEND_QUEUE || limit == LH_LIMIT_READ_DEPTH);
}

/* The most that so many QPs can do within the bounds. */
static struct lh_plan best_with(const struct lh_path *path, const struct lh_workload *given,
                                const struct lh_bounds *bounds, uint32_t qps, struct lh_model_memo *memo)
{
    struct lh_workload workload = *given;
    workload.qps = qps;
    workload.depth = LH_MAX(given->depth, bounds->max_depth);
    struct lh_plan plan = plan_of(path, &workload, memo);
    while (short_of_messages(&plan) && workload.size_bytes * 2 <= bounds->max_size_bytes) {
        workload.size_bytes *= 2;
        plan = plan_of(path, &workload, memo);
    }
    return plan;
}

static struct lh_plan with_least_depth(const struct lh_plan *deepest, uint32_t given_depth, struct lh_model_memo *memo)
{
    struct lh_workload workload = deepest->workload;
    for (workload.depth = given_depth; workload.depth < deepest->workload.depth;
         workload.depth = UINT32_C(1) << lh_log2_up(workload.depth + 1)) {
        struct lh_plan plan = plan_of(&deepest->path, &workload, memo);
        if (deepest->fills_link ? plan.fills_link : plan.prediction.goodput_bps >= deepest->prediction.goodput_bps)
            return plan;
    }
    return *deepest;
}

struct lh_plan lh_recommend(const struct lh_path *path, const struct lh_workload *given, const struct lh_bounds *bounds)
{
    struct lh_model_memo memo = {0};
    struct lh_plan best = plan_of(path, given, &memo);
    if (best.fills_link || !(best.prediction.goodput_bps > 0))
        return best;
    struct lh_bounds within = {
        .max_qps = bounds && bounds->max_qps ? bounds->max_qps : LH_QPS_MAX,
        .max_depth = bounds && bounds->max_depth ? bounds->max_depth : LH_USUAL_DEPTH_MAX,
        .max_size_bytes = bounds && bounds->max_size_bytes ? bounds->max_size_bytes : LH_USUAL_SIZE_MAX_BYTES,
    };

    uint32_t fewest = given->qps;
    best = best_with(path, given, &within, LH_MAX(fewest, within.max_qps), &memo);
    while (best.fills_link && fewest < best.workload.qps) {
        uint32_t qps = fewest + (best.workload.qps - fewest) / 2;
        struct lh_plan plan = best_with(path, given, &within, qps, &memo);
        if (plan.fills_link)
            best = plan;
        else
            fewest = qps + 1;
    }
    return with_least_depth(&best, given->depth, &memo);
}

uint32_t lh_window_needed_packets(const struct lh_path *path, const struct lh_workload *workload)
{
    struct lh_path changed = *path;
    changed.max_requests = 0;
    struct lh_workload deep = *workload;
    deep.depth = LH_WINDOW_MAX;
    deep.read_depth = 0;

    uint32_t least = 1;
    uint32_t enough = LH_WINDOW_MAX + 1;
    while (least < enough) {
        changed.window_packets = least + (enough - least) / 2;
        if (lh_plan_of(&changed, &deep).fills_link)
            enough = changed.window_packets;
        else
            least = changed.window_packets + 1;
    }
    return enough <= LH_WINDOW_MAX ? enough : 0;
}
