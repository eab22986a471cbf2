#include "bdp/ways.h"

#include "bdp/needs.h"
#include "core/base/numbers.h"

/* A change that gains less is not worth naming. */
#define WORTHWHILE_GAIN 1.02

/* Each makes its plan, and says whether that plan has the change that the way is named for. */
static bool less_in_flight(const struct lh_path *path, const struct lh_workload *given, struct lh_bounds bounds,
                           struct lh_plan *plan)
{
    bounds.max_qps = given->qps;
    *plan = lh_recommend(path, given, &bounds);
    return lh_most_in_flight_bytes(path, &plan->workload) < lh_most_in_flight_bytes(path, given);
}

static bool deeper_queue(const struct lh_path *path, const struct lh_workload *given, struct lh_bounds bounds,
                         struct lh_plan *plan)
{
    bounds.max_qps = given->qps;
    bounds.max_size_bytes = given->size_bytes;
    *plan = lh_recommend(path, given, &bounds);
    return plan->workload.depth > given->depth;
}

static bool larger_messages(const struct lh_path *path, const struct lh_workload *given, struct lh_bounds bounds,
                            struct lh_plan *plan)
{
    struct lh_workload whole_packets = *given;
    if (bounds.max_size_bytes == 0 || bounds.max_size_bytes >= path->mtu)
        whole_packets.size_bytes = LH_MAX(given->size_bytes, path->mtu);
    bounds.max_depth = given->depth;
    *plan = lh_recommend(path, &whole_packets, &bounds);
    return plan->workload.size_bytes > given->size_bytes;
}

static bool more_qps(const struct lh_path *path, const struct lh_workload *given, struct lh_bounds bounds,
                     struct lh_plan *plan)
{
    bounds.max_size_bytes = given->size_bytes;
    *plan = lh_recommend(path, given, &bounds);
    if (plan->workload.qps == given->qps && plan->workload.depth > given->depth) {
        bounds.max_depth = given->depth;
        *plan = lh_recommend(path, given, &bounds);
    }
    return plan->workload.qps > given->qps;
}

static bool pacing(const struct lh_path *path, const struct lh_workload *given, struct lh_bounds bounds,
                   struct lh_plan *plan)
{
    if (!lh_path_has_bottleneck(path))
        return false;
    *plan = lh_recommend_paced(path, given, &bounds);
    struct lh_prediction unpaced = lh_recommend(path, given, &bounds).prediction;
    return unpaced.overloads || plan->prediction.goodput_bps > WORTHWHILE_GAIN * unpaced.goodput_bps;
}

static bool larger_mtu(const struct lh_path *path, const struct lh_workload *given, struct lh_bounds bounds,
                       struct lh_plan *plan)
{
    if (path->mtu >= LH_MTU_MAX || given->size_bytes <= path->mtu || (!path->window_packets && path->loss == 0))
        return false;
    struct lh_path jumbo = *path;
    jumbo.mtu = LH_MTU_MAX;
    *plan = lh_recommend(&jumbo, given, &bounds);
    struct lh_plan plain = lh_recommend(path, given, &bounds);
    return plan->workload.qps < plain.workload.qps ||
           (!plain.fills_link && plan->prediction.goodput_bps > WORTHWHILE_GAIN * plain.prediction.goodput_bps);
}

/* Firmware takes both caps as powers of two. */
static bool larger_window(const struct lh_path *path, const struct lh_workload *given, struct lh_bounds bounds,
                          struct lh_plan *plan)
{
    uint32_t needed_packets = lh_window_needed_packets(path, given);
    struct lh_path raised = *path;
    if (path->window_packets && needed_packets > path->window_packets)
        raised.window_packets = UINT32_C(1) << lh_log2_up(needed_packets);
    raised.max_requests = 0;
    deeper_queue(&raised, given, bounds, plan);
    bounds.max_qps = given->qps;
    if (!plan->fills_link)
        *plan = lh_recommend(&raised, given, &bounds);

    raised.max_requests = path->max_requests;
    if (path->max_requests && !lh_plan_of(&raised, &plan->workload).fills_link)
        raised.max_requests = LH_MAX(path->max_requests, UINT32_C(1) << lh_log2_up(plan->workload.depth));
    plan->path = raised;
    return plan->fills_link &&
           (raised.window_packets > path->window_packets || raised.max_requests > path->max_requests);
}

static const struct {
    const char *name;
    const char *cost;
    bool (*plan)(const struct lh_path *path, const struct lh_workload *given, struct lh_bounds bounds,
                 struct lh_plan *plan);
} kinds[LH_WAY_COUNT] = {
    [LH_WAY_LESS_IN_FLIGHT] = {"less-in-flight", "nothing", less_in_flight},
    [LH_WAY_DEEPER_QUEUE] = {"deeper-queue", "pinned memory", deeper_queue},
    [LH_WAY_LARGER_MESSAGES] = {"larger-messages", "the application must batch", larger_messages},
    [LH_WAY_MORE_QPS] = {"more-qps", "no order between QPs", more_qps},
    [LH_WAY_PACING] = {"pacing", "the sender must keep to a rate", pacing},
    [LH_WAY_LARGER_MTU] = {"larger-mtu", "jumbo frames on every hop", larger_mtu},
    [LH_WAY_LARGER_WINDOW] = {"larger-window", "firmware setting and reset", larger_window},
};

const char *lh_way_name(enum lh_way_kind kind)
{
    return kinds[kind].name;
}

const char *lh_way_cost(enum lh_way_kind kind)
{
    return kinds[kind].cost;
}

static bool comes_before(const struct lh_plan *dearer, const struct lh_plan *cheaper)
{
    return !cheaper->fills_link &&
           (dearer->fills_link || dearer->prediction.goodput_bps > WORTHWHILE_GAIN * cheaper->prediction.goodput_bps);
}

size_t lh_ways_within(const struct lh_path *path, const struct lh_workload *given, const struct lh_bounds *bounds,
                      struct lh_way ways[LH_WAY_COUNT])
{
    double given_bps = lh_model_predict(path, given).goodput_bps;
    size_t count = 0;
    for (enum lh_way_kind kind = 0; lh_known(given_bps) && kind < LH_WAY_COUNT; kind++) {
        struct lh_way way = {.kind = kind};
        if (!kinds[kind].plan(path, given, *bounds, &way.plan) ||
            !(way.plan.prediction.goodput_bps > WORTHWHILE_GAIN * given_bps))
            continue;
        size_t at = count++;
        for (; at > 0 && comes_before(&way.plan, &ways[at - 1].plan); at--)
            ways[at] = ways[at - 1];
        ways[at] = way;
    }
    return count;
}

size_t lh_ways_to_fill(const struct lh_path *path, const struct lh_workload *given, struct lh_way ways[LH_WAY_COUNT])
{
    return lh_ways_within(path, given, &(struct lh_bounds){0}, ways);
}
