/* lh_sweep_finish(): the model's curve, the knees, and the findings. */
#include "advisors/rules/rules.h"
#include "advisors/tune/reading.h"
#include "advisors/tune/sweep.h"
#include "advisors/tune/tune_findings.h"
#include "bdp/model.h"
#include "core/base/numbers.h"
#include "core/base/units.h"

#define UNSTEADY_SPREAD 0.1 /* the range of one point's runs, over their mean */
#define REAL_DIP 0.96       /* the larger size's best run, over the smaller size's worst */

static double rate_of(const struct lh_sweep_point *point)
{
    return point->trial.seen.goodput_bps;
}

/* Takes points of one operation and MTU as if a search had chosen them. Of many, an even sample is enough. */
static void sample(const struct lh_sweep_point *points, size_t count, struct lh_tune *tune)
{
    struct lh_tune_task *task = &tune->task;
    for (size_t i = 0; i < count; i += lh_divide_up(count, LH_TRIALS_MAX) | 1) {
        const struct lh_evidence *seen = &points[i].trial.seen;
        if (points[i].runs == 0)
            continue;
        if (tune->count == 0 || seen->workload.qps < task->start.qps)
            task->start = seen->workload;
        task->max_qps = LH_MAX(task->max_qps, seen->workload.qps);
        task->path =
            (struct lh_path){.rtt_ns = seen->path.rtt_ns, .mtu = seen->path.mtu, .framing = seen->path.framing};
        task->rate_limit_bps = fmax(seen->rate_limit_bps, 0);
        tune->trials[tune->count++] = points[i].trial;
    }
}

/* A window that the points show together also settles what one of them leaves open. */
static void predict(struct lh_sweep_point *points, size_t count)
{
    struct lh_tune tune = {0};
    sample(points, count, &tune);
    if (tune.count == 0)
        return;
    struct lh_conclusion conclusion = lh_conclude(&tune);
    for (struct lh_sweep_point *point = points; point < points + count; point++) {
        struct lh_evidence *seen = &point->trial.seen;
        struct lh_prediction prediction = lh_model_predict(&conclusion.model, &seen->workload);
        point->predicted_bps = fmin(prediction.goodput_bps, seen->rate_limit_bps);
        double share = seen->goodput_bps / prediction.ceilings_bps[LH_CEILING_NIC_WINDOW];
        if (lh_known(conclusion.window_packets) && fabs(share - 1) < 0.03 &&
            point->trial.verdict.limit != LH_LIMIT_LINK) {
            point->trial.verdict = (struct lh_verdict){.limit = LH_LIMIT_NIC_WINDOW, .confidence = LH_CONFIDENCE_HIGH};
            seen->path.window_packets = conclusion.model.window_packets;
            seen->path.ack_every = conclusion.model.ack_every;
        }
    }
}

static double place_of(const struct lh_sweep *sweep, const struct lh_sweep_point *point)
{
    const struct lh_workload *workload = &point->workload;
    const double places[LH_AXIS_COUNT] = {workload->op, point->mtu, (double)workload->size_bytes, workload->depth,
                                          workload->qps};
    return places[sweep->axis];
}

/* The least setting that is as good as the best of its series, if the series shows that more gives no more. */
static struct lh_sweep_point *knee_of(const struct lh_sweep *sweep, struct lh_sweep_point *series, size_t count)
{
    double most_bps = 0, furthest = 0;
    for (const struct lh_sweep_point *point = series; point < series + count; point++) {
        most_bps = fmax(most_bps, point->runs ? rate_of(point) : 0);
        furthest = fmax(furthest, point->runs ? place_of(sweep, point) : 0);
    }
    struct lh_sweep_point *knee = NULL;
    for (struct lh_sweep_point *point = series; point < series + count; point++)
        if (point->runs && rate_of(point) >= LH_GOOD_SHARE * most_bps &&
            (!knee || place_of(sweep, point) < place_of(sweep, knee)))
            knee = point;
    bool levels = knee && (place_of(sweep, knee) < furthest || knee->trial.verdict.limit == LH_LIMIT_LINK);
    return levels && count > 1 && sweep->axis != LH_AXIS_OP ? knee : NULL;
}

static enum lh_mark mark_of(const struct lh_sweep_point *point)
{
    const struct lh_sweep_point *smaller = point->beaten_by;
    if (point->runs == 0)
        return LH_MARK_FAILED;
    if (smaller && point->runs > 1 && smaller->runs > 1)
        return point->most_bps < REAL_DIP * smaller->least_bps ? LH_MARK_SIZE_DIP : LH_MARK_UNSTEADY;
    return point->most_bps - point->least_bps > UNSTEADY_SPREAD * rate_of(point) ? LH_MARK_UNSTEADY : LH_MARK_NONE;
}

static void mark(struct lh_sweep *sweep)
{
    const struct lh_sweep_point *fastest = NULL;
    for (struct lh_sweep_point *point = sweep->points; point < sweep->points + sweep->count; point++) {
        point->mark = mark_of(point);
        if (point->runs && (!fastest || rate_of(point) > rate_of(fastest)))
            fastest = point;
    }
    size_t length = sweep->plan.double_qps_to ? sweep->planned : sweep->plan.axes[sweep->axis].count;
    for (size_t first = 0; first < sweep->count; first += length) {
        struct lh_sweep_point *series = sweep->points + first;
        struct lh_sweep_point *knee = knee_of(sweep, series, LH_MIN(length, sweep->count - first));
        if (knee && knee->mark == LH_MARK_NONE)
            knee->mark = LH_MARK_KNEE;
        if (knee && fastest && !sweep->best && rate_of(knee) >= LH_GOOD_SHARE * rate_of(fastest))
            sweep->best = knee;
    }
    if (!sweep->best)
        sweep->best = fastest;
}

/* The first point with this mark, and how many have it. */
static const struct lh_sweep_point *first_marked(const struct lh_sweep *sweep, enum lh_mark wanted, double *count)
{
    const struct lh_sweep_point *first = NULL;
    *count = 0;
    for (size_t i = sweep->count; i-- > 0;) {
        if (sweep->points[i].mark == wanted) {
            first = &sweep->points[i];
            ++*count;
        }
    }
    return first;
}

static void add_size_dip(const struct lh_sweep *sweep, struct lh_findings *findings)
{
    double count;
    const struct lh_sweep_point *point = first_marked(sweep, LH_MARK_SIZE_DIP, &count);
    if (!point)
        return;
    const struct lh_sweep_point *smaller = point->beaten_by;
    struct lh_finding *finding = lh_findings_add(
        findings, "size-dip", LH_SEVERITY_WARNING,
        "Messages of %s get %s, where %s gets %s; measuring again showed the same.",
        lh_format_size((double)point->workload.size_bytes).text, lh_format_rate(rate_of(point)).text,
        lh_format_size((double)smaller->workload.size_bytes).text, lh_format_rate(rate_of(smaller)).text);
    lh_finding_number(finding, "size_bytes", (double)point->workload.size_bytes);
    lh_finding_number(finding, "points", count);
    if (point->predicted_bps < REAL_DIP * smaller->predicted_bps && point->trial.verdict.limit == LH_LIMIT_NIC_WINDOW)
        lh_finding_detail(finding, "That fits sparse ACKs: the end of a message asks for one, so with larger messages "
                                   "the window reopens in larger steps, and part of it lies idle.");
    lh_advise_measured(&smaller->trial.seen, finding);
}

static void add_unsteady(const struct lh_sweep *sweep, struct lh_findings *findings)
{
    double count;
    const struct lh_sweep_point *point = first_marked(sweep, LH_MARK_UNSTEADY, &count);
    if (!point)
        return;
    const struct lh_sweep_point *smaller = point->beaten_by;
    if (smaller && smaller->most_bps - smaller->least_bps > point->most_bps - point->least_bps)
        point = smaller;
    struct lh_finding *finding = lh_findings_add(
        findings, "unsteady", LH_SEVERITY_WARNING, "The same settings, with messages of %s, got from %s to %s.",
        lh_format_size((double)point->workload.size_bytes).text, lh_format_rate(point->least_bps).text,
        lh_format_rate(point->most_bps).text);
    lh_finding_number(finding, "qps", point->workload.qps);
    lh_finding_number(finding, "points", count);
    lh_finding_remedy(finding, LH_STANDING_PRACTICE, LH_UNKNOWN,
                      "Look for other traffic on the path and other work on the hosts, or raise --time and --repeat.");
}

static void add_failures(const struct lh_sweep *sweep, struct lh_findings *findings)
{
    double count;
    const struct lh_sweep_point *point = first_marked(sweep, LH_MARK_FAILED, &count);
    if (!point)
        return;
    struct lh_finding *finding =
        lh_findings_add(findings, "run-failed", sweep->best ? LH_SEVERITY_WARNING : LH_SEVERITY_ERROR,
                        "%.0f of %zu points failed. The first: %s.", count, sweep->count, point->failure.cause);
    lh_finding_next_step(finding, &point->failure);
}

void lh_sweep_finish(struct lh_sweep *sweep, enum lh_app app, struct lh_findings *findings)
{
    const struct lh_sweep_plan *plan = &sweep->plan;
    size_t length = sweep->planned / plan->axes[LH_AXIS_OP].count / plan->axes[LH_AXIS_MTU].count;
    for (size_t first = 0; first < sweep->count; first += length)
        predict(sweep->points + first, LH_MIN(length, sweep->count - first));
    mark(sweep);
    if (sweep->best) {
        const struct lh_evidence *best = &sweep->best->trial.seen;
        struct lh_finding *finding =
            lh_findings_add(findings, "swept", LH_SEVERITY_INFO, "The %s %s, with %s.",
                            sweep->best->mark == LH_MARK_KNEE ? "rate levels off at" : "fastest point gets",
                            lh_format_rate(best->goodput_bps).text, lh_format_settings(&best->workload).text);
        lh_finding_number(finding, "points", (double)sweep->count);
        lh_finding_number(finding, "rtt_ns", (double)best->path.rtt_ns);
        lh_advise_measured(best, finding);
        lh_rules_apply(best, &sweep->best->trial.verdict, app, findings);
    }
    add_size_dip(sweep, findings);
    add_unsteady(sweep, findings);
    add_failures(sweep, findings);
}
