#include "bdp/recommend.h"

#include "bdp/needs.h"
#include "bdp/spread.h"
#include "core/base/numbers.h"
#include "core/wire/overhead.h"

/* A paced sender keeps this far below the link, so that a queue drains again after a burst. */
#define PACED_SHARE 0.97

/* Mishaps that cost less than this are no reason to change the settings. */
#define HARMLESS_SHARE 0.95

/* What a plan that overflows at first must still get in its first seconds. */
#define SETTLING_SHARE 0.7

/* The path without its mishaps, and with only the rate that pauses and other traffic leave. */
static struct lh_path undisturbed(const struct lh_path *path)
{
    struct lh_path plain = *path;
    plain.port_bps = lh_path_port_bps(path) * (1 - path->pause);
    plain.rate_bps -= path->other_bps;
    plain.loss = plain.marks = plain.rnr = plain.pause = plain.other_bps = 0;
    return plain;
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
    struct lh_plan plan = lh_plan_estimate(path, &workload, memo);
    while (short_of_messages(&plan) && workload.size_bytes * 2 <= bounds->max_size_bytes) {
        workload.size_bytes *= 2;
        plan = lh_plan_estimate(path, &workload, memo);
    }
    return plan;
}

static struct lh_plan with_least_depth(const struct lh_plan *deepest, uint32_t given_depth, struct lh_model_memo *memo)
{
    struct lh_workload workload = deepest->workload;
    for (workload.depth = given_depth; workload.depth < deepest->workload.depth;
         workload.depth = UINT32_C(1) << lh_log2_up(workload.depth + 1)) {
        struct lh_plan plan = lh_plan_estimate(&deepest->path, &workload, memo);
        if (deepest->fills_link ? plan.fills_link : plan.prediction.goodput_bps >= deepest->prediction.goodput_bps)
            return plan;
    }
    return *deepest;
}

static struct lh_plan least_that_fills(const struct lh_path *path, const struct lh_workload *given,
                                       const struct lh_bounds *bounds)
{
    struct lh_model_memo memo = {0};
    struct lh_plan best = lh_plan_estimate(path, given, &memo);
    if (best.fills_link || !(best.prediction.goodput_bps > 0))
        return best;

    uint32_t fewest = given->qps;
    best = best_with(path, given, bounds, LH_MAX(fewest, bounds->max_qps), &memo);
    while (best.fills_link && fewest < best.workload.qps) {
        uint32_t qps = fewest + (best.workload.qps - fewest) / 2;
        struct lh_plan plan = best_with(path, given, bounds, qps, &memo);
        if (plan.fills_link)
            best = plan;
        else
            fewest = qps + 1;
    }
    return with_least_depth(&best, given->depth, &memo);
}

/*
 * Through a shallow queue, enough to fill the link overflows it at the start. But single small messages find their
 * places within a few timeouts, and ACKs space them from then on; and DCQCN may cost less than keeping below its
 * threshold does. This is such a plan, if it is steady and has retries to spare.
 */
static struct lh_plan overloading(const struct lh_path *path, const struct lh_workload *least, struct lh_bounds bounds)
{
    enum { MESSAGES_IN_QUEUE = 8 };
    uint64_t queue_bytes = lh_path_queue_bytes(path);
    struct lh_path paused = lh_path_for_search(path);
    paused.pfc_bytes = path->ecn.min_bytes ? path->ecn.min_bytes : queue_bytes;
    paused.ecn = (struct lh_ecn){0};
    struct lh_workload workload = *least;
    if (!path->ecn.min_bytes) {
        bounds.max_depth = path->recovery == LH_RECOVERY_SOFT_ROCE ? 2 : 1; /* it resends lone messages */
        while (workload.size_bytes > queue_bytes / MESSAGES_IN_QUEUE && workload.size_bytes / 2 >= path->mtu)
            workload.size_bytes /= 2;
    }
    workload = lh_spread(&paused, &workload, &bounds);
    if (lh_plan_estimate(path, &workload, &(struct lh_model_memo){0}).prediction.limit != LH_LIMIT_LINK)
        return (struct lh_plan){0};
    struct lh_plan plan = lh_plan_of(path, &workload);
    const struct lh_prediction *prediction = &plan.prediction;
    bool steady = prediction->limit != LH_LIMIT_LOSS && prediction->low_bps >= SETTLING_SHARE * prediction->goodput_bps;
    return steady && !prediction->may_fail ? plan : (struct lh_plan){0};
}

static struct lh_plan recommend(const struct lh_path *path, struct lh_workload workload, const struct lh_bounds *bounds,
                                double pacing_bps)
{
    struct lh_bounds within = lh_bounds_for(path, bounds);
    struct lh_path plain = undisturbed(path), prudent = lh_path_for_search(path);
    workload.ack_timeout = 0;
    workload.pacing_bps = 0;
    struct lh_plan least = least_that_fills(&plain, &workload, &within);
    if (!(least.prediction.goodput_bps > 0))
        return lh_plan_of(path, &workload);

    /* On a path that is only as fast as the port, and that loses nothing, what is too much waits in the NIC. */
    bool stands = least.workload.qps == workload.qps && least.workload.depth == workload.depth &&
                  least.workload.size_bytes == workload.size_bytes && path->loss == 0 && !path->queue_bytes &&
                  !lh_path_has_bottleneck(path);
    workload = least.workload;
    workload.pacing_bps = pacing_bps;
    struct lh_plan plan = lh_plan_estimate(&prudent, &workload, &(struct lh_model_memo){0});
    bool harmless = plan.prediction.goodput_bps >= HARMLESS_SHARE * least.prediction.goodput_bps;
    if (!harmless || !(stands || lh_plan_is_safe(&plan, &within)))
        workload = lh_spread(&prudent, &workload, &within);
    plan = lh_plan_of(path, &workload);
    if (plan.prediction.limit == LH_LIMIT_LINK || pacing_bps > 0 || path->pfc_bytes || !lh_path_has_bottleneck(path))
        return plan;
    struct lh_plan bolder = overloading(path, &least.workload, within);
    double worth_bps = (bolder.fills_link ? 1 : HARMLESS_SHARE) * bolder.prediction.goodput_bps;
    return worth_bps > plan.prediction.goodput_bps ? bolder : plan;
}

struct lh_plan lh_recommend(const struct lh_path *path, const struct lh_workload *given, const struct lh_bounds *bounds)
{
    return recommend(path, *given, bounds, 0);
}

double lh_pacing_bps(const struct lh_path *path, const struct lh_workload *workload)
{
    struct lh_path plain = undisturbed(path);
    double line_bps = lh_line_goodput_bps(&plain, workload->op, workload->size_bytes);
    double pacing_bps = PACED_SHARE * (1 - path->loss) * line_bps / lh_path_hosts(path);
    double third_digit_bps = pow(10, floor(log10(pacing_bps)) - 2);
    return fmax(floor(pacing_bps / third_digit_bps) * third_digit_bps, 0);
}

struct lh_plan lh_recommend_paced(const struct lh_path *path, const struct lh_workload *given,
                                  const struct lh_bounds *bounds)
{
    return recommend(path, *given, bounds, lh_pacing_bps(path, given));
}

uint32_t lh_window_needed_packets(const struct lh_path *path, const struct lh_workload *workload)
{
    struct lh_path changed = undisturbed(path);
    changed.max_requests = 0;
    struct lh_workload deep = *workload;
    deep.depth = LH_WINDOW_MAX;
    deep.read_depth = 0;
    deep.pacing_bps = 0;

    uint32_t least = 1;
    uint32_t enough = LH_WINDOW_MAX + 1;
    while (least < enough) {
        changed.window_packets = least + (enough - least) / 2;
        if (lh_plan_estimate(&changed, &deep, &(struct lh_model_memo){0}).fills_link)
            enough = changed.window_packets;
        else
            least = changed.window_packets + 1;
    }
    return enough <= LH_WINDOW_MAX ? enough : 0;
}
