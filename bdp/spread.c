#include "bdp/spread.h"

#include "bdp/needs.h"
#include "core/base/numbers.h"

/* What more QPs, and smaller messages, must gain to be worth their cost in the application. */
#define GAIN_FOR_QPS 1.02
#define GAIN_FOR_SIZE 1.04

/* Each step of a search changes a setting by this part of itself, or by one. */
enum { STEP_DIVISOR = 8 };

struct search {
    const struct lh_path *path;
    const struct lh_bounds *bounds;
    struct lh_workload workload;
    struct lh_model_memo memo;
};

bool lh_plan_is_safe(const struct lh_plan *plan, const struct lh_bounds *bounds)
{
    return !plan->prediction.overloads && lh_pinned_bytes(&plan->workload) <= bounds->max_pinned_bytes &&
           lh_most_in_flight_bytes(&plan->path, &plan->workload) <= lh_path_holds_bytes(&plan->path);
}

static struct lh_plan plan_at(struct search *search, uint32_t depth)
{
    search->workload.depth = depth;
    return lh_plan_estimate(search->path, &search->workload, &search->memo);
}

static bool is_safe_at(struct search *search, uint32_t depth)
{
    struct lh_plan plan = plan_at(search, depth);
    return lh_plan_is_safe(&plan, search->bounds);
}

/* A depth of 1 is safe. Past the window, one more message is all that helps. */
static uint32_t deepest_safe(struct search *search)
{
    const struct lh_path *path = search->path;
    uint64_t packets = lh_message_packets(search->workload.size_bytes, path->mtu);
    uint32_t safe = 1, most = search->bounds->max_depth;
    if (path->window_packets)
        most = (uint32_t)LH_MIN(most, lh_divide_up(path->window_packets, packets) + 1);
    while (safe < most) {
        uint32_t depth = most - (most - safe) / 2;
        if (is_safe_at(search, depth))
            safe = depth;
        else
            most = depth - 1;
    }
    return safe;
}

/* The goodput rises with the depth until the link is full, and then falls, as each loss wastes more. */
static struct lh_plan best_depth(struct search *search)
{
    struct lh_plan best = plan_at(search, deepest_safe(search));
    for (uint32_t depth = best.workload.depth; depth > 1;) {
        depth -= LH_MAX(depth / STEP_DIVISOR, 1);
        struct lh_plan plan = plan_at(search, depth);
        if (plan.prediction.goodput_bps < best.prediction.goodput_bps)
            break;
        best = plan;
    }
    return best;
}

/* Its goodput is 0 if one message of this size is not safe. */
static struct lh_plan best_qps(struct search *search, uint32_t first_qps)
{
    struct lh_workload *workload = &search->workload;
    struct lh_plan best = {0};
    for (workload->qps = first_qps; workload->qps > 1 && !is_safe_at(search, 1);)
        workload->qps -= LH_MAX(workload->qps / STEP_DIVISOR, 1);
    for (uint32_t most = LH_MAX(search->bounds->max_qps, first_qps); !best.fills_link && is_safe_at(search, 1);) {
        struct lh_plan plan = best_depth(search);
        if (plan.fills_link || plan.prediction.goodput_bps > GAIN_FOR_QPS * best.prediction.goodput_bps)
            best = plan;
        if (workload->qps == most)
            break;
        workload->qps = LH_MIN(workload->qps + LH_MAX(workload->qps / STEP_DIVISOR, 1), most);
    }
    return best;
}

struct lh_workload lh_spread(const struct lh_path *path, const struct lh_workload *start,
                             const struct lh_bounds *bounds)
{
    struct search search = {.path = path, .bounds = bounds, .workload = *start};
    struct lh_plan best = {.workload = *start};
    for (;; search.workload.size_bytes = LH_MAX(search.workload.size_bytes / 2, path->mtu)) {
        struct lh_plan plan = best_qps(&search, start->qps);
        if (plan.prediction.goodput_bps > GAIN_FOR_SIZE * best.prediction.goodput_bps)
            best = plan;
        if (search.workload.size_bytes <= path->mtu || best.fills_link)
            return best.workload;
    }
}
