#include "advisors/tune/sweep.h"

#include <stdlib.h>

#include "core/base/numbers.h"

#define STILL_GROWING 1.05 /* times the rate of half as many QPs */
#define DIP 0.93           /* of the rate of a smaller size */

const char *const lh_mark_names[] = {NULL, "knee", "size-dip", "unsteady", "failed"};

double lh_sweep_plan_points(const struct lh_sweep_plan *plan)
{
    double points = 1;
    for (enum lh_axis axis = 0; axis < LH_AXIS_COUNT; axis++)
        points *= (double)plan->axes[axis].count;
    return points;
}

static struct lh_sweep_point point_at(const struct lh_sweep_plan *plan, size_t index)
{
    double values[LH_AXIS_COUNT];
    size_t rest = index;
    for (size_t axis = LH_AXIS_COUNT; axis-- > 0; rest /= plan->axes[axis].count)
        values[axis] = plan->axes[axis].values[rest % plan->axes[axis].count];
    if (plan->double_qps_to)
        values[LH_AXIS_QPS] = fmin(ldexp(values[LH_AXIS_QPS], (int)index), plan->double_qps_to);
    return (struct lh_sweep_point){
        .workload = {.op = (enum lh_op)values[LH_AXIS_OP],
                     .size_bytes = (uint64_t)values[LH_AXIS_SIZE],
                     .depth = (uint32_t)values[LH_AXIS_DEPTH],
                     .qps = (uint32_t)values[LH_AXIS_QPS],
                     .read_depth = plan->read_depth},
        .mtu = (uint32_t)values[LH_AXIS_MTU],
        .wanted = plan->repeats,
        .least_bps = LH_UNKNOWN,
        .most_bps = LH_UNKNOWN,
        .predicted_bps = LH_UNKNOWN,
    };
}

static int smaller_first(const void *left, const void *right)
{
    const double *a = *(const double *const *)left, *b = *(const double *const *)right;
    return *a != *b ? (*a > *b) - (*a < *b) : (a > b) - (a < b);
}

bool lh_sweep_open(struct lh_sweep *sweep, const struct lh_sweep_plan *plan, struct lh_error *err)
{
    *sweep = (struct lh_sweep){.plan = *plan, .axis = LH_AXIS_QPS};
    sweep->planned = plan->double_qps_to ? lh_log2_up(plan->double_qps_to) + 1 : (size_t)lh_sweep_plan_points(plan);
    for (enum lh_axis axis = 0; axis < LH_AXIS_COUNT; axis++)
        if (plan->axes[axis].count > 1)
            sweep->axis = axis;
    sweep->points = calloc(sweep->planned, sizeof *sweep->points);
    size_t sizes = plan->axes[LH_AXIS_SIZE].count;
    sweep->sizes_in_order = calloc(sizes, sizeof *sweep->sizes_in_order);
    if (!sweep->points || !sweep->sizes_in_order)
        return lh_fail_memory(err);
    for (size_t i = 0; i < sweep->planned; i++)
        sweep->points[i] = point_at(plan, i);
    for (size_t i = 0; i < sizes; i++)
        sweep->sizes_in_order[i] = &plan->axes[LH_AXIS_SIZE].values[i];
    qsort(sweep->sizes_in_order, sizes, sizeof *sweep->sizes_in_order, smaller_first);
    return true;
}

void lh_sweep_close(struct lh_sweep *sweep)
{
    free(sweep->sizes_in_order);
    free(sweep->points);
    *sweep = (struct lh_sweep){0};
}

static double rate_of(const struct lh_sweep_point *point)
{
    return point->runs ? point->trial.seen.evidence.goodput_bps : LH_UNKNOWN;
}

static bool has_stopped_growing(const struct lh_sweep *sweep)
{
    const struct lh_sweep_point *last = &sweep->points[sweep->count - 1];
    return last->runs == 0 || (sweep->count > 1 && rate_of(last) < STILL_GROWING * rate_of(last - 1));
}

/* Both others have smaller messages. A run of sizes that are all as slow is one dip, at the first of them. */
static bool dips(const struct lh_sweep_point *point, const struct lh_sweep_point *nearest,
                 const struct lh_sweep_point *fastest)
{
    return rate_of(point) < DIP * rate_of(fastest) &&
           (rate_of(nearest) >= DIP * rate_of(fastest) || rate_of(point) < DIP * rate_of(nearest));
}

/* Among the points that differ only in size, which lie `stride` apart from `first` on. */
static void find_dips_from(struct lh_sweep *sweep, size_t first, size_t stride)
{
    const double *sizes = sweep->plan.axes[LH_AXIS_SIZE].values;
    struct lh_sweep_point *nearest = NULL, *fastest = NULL;
    for (size_t i = 0; i < sweep->plan.axes[LH_AXIS_SIZE].count; i++) {
        struct lh_sweep_point *point = &sweep->points[first + (size_t)(sweep->sizes_in_order[i] - sizes) * stride];
        if (point->runs == 0 || (nearest && point->workload.size_bytes == nearest->workload.size_bytes))
            continue;
        if (nearest && fastest && dips(point, nearest, fastest)) {
            point->beaten_by = fastest;
            point->wanted = fastest->wanted = sweep->plan.repeats + 1;
        }
        nearest = point;
        if (!fastest || rate_of(point) > rate_of(fastest))
            fastest = point;
    }
}

static void find_dips(struct lh_sweep *sweep)
{
    const struct lh_sweep_plan *plan = &sweep->plan;
    size_t stride = plan->axes[LH_AXIS_DEPTH].count * plan->axes[LH_AXIS_QPS].count;
    for (size_t i = 0; i < sweep->count; i++)
        if (i / stride % plan->axes[LH_AXIS_SIZE].count == 0)
            find_dips_from(sweep, i, stride);
}

struct lh_sweep_point *lh_sweep_next(struct lh_sweep *sweep)
{
    for (;; sweep->cursor++) {
        bool listed = sweep->cursor == sweep->planned || (sweep->plan.double_qps_to && sweep->cursor > 0 &&
                                                          sweep->cursor == sweep->count && has_stopped_growing(sweep));
        if (listed && !sweep->rechecking) {
            find_dips(sweep);
            sweep->rechecking = true;
            sweep->cursor = 0;
        }
        if (sweep->rechecking && sweep->cursor == sweep->count)
            return NULL;
        struct lh_sweep_point *point = &sweep->points[sweep->cursor];
        if (point->attempts < point->wanted)
            return point;
    }
}

void lh_sweep_record(struct lh_sweep *sweep, struct lh_sweep_point *point, const struct lh_trial *trial,
                     const struct lh_error *failure)
{
    sweep->count = LH_MAX(sweep->count, (size_t)(point - sweep->points) + 1);
    point->attempts++;
    if (trial->end != LH_TRIAL_MEASURED) {
        point->failure = *failure;
        if (point->runs == 0)
            point->trial = *trial;
        return;
    }
    double goodput_bps = trial->seen.evidence.goodput_bps, sum_bps = point->runs ? rate_of(point) * point->runs : 0;
    point->least_bps = fmin(point->least_bps, goodput_bps);
    point->most_bps = fmax(point->most_bps, goodput_bps);
    point->trial = *trial;
    point->trial.seen.evidence.goodput_bps = (sum_bps + goodput_bps) / ++point->runs;
}
