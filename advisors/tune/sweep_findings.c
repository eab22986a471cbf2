/* lh_sweep_finish(): the model's curve, the knees, and the findings. */
#include "advisors/diagnosis/diagnosis.h"
#include "advisors/rules/hosts.h"
#include "advisors/rules/rules.h"
#include "advisors/tune/sweep.h"
#include "advisors/tune/tune_findings.h"
#include "bdp/model.h"
#include "core/base/numbers.h"
#include "core/base/units.h"

#define UNSTEADY_SPREAD 0.1 /* the range of one point's runs, over their mean */
#define REAL_DIP 0.96       /* the larger size's best run, over the smaller size's worst */

static double rate_of(const struct lh_sweep_point *point)
{
    return point->trial.seen.evidence.goodput_bps;
}

/* Of many points, an even sample tells as much of the path. */
enum { SAMPLE_POINTS = 64 };

/* Takes the largest of each cap that any point shows, and the least loss. */
static void merge_path(struct lh_path *model, const struct lh_evidence *seen)
{
    const struct lh_path *path = &seen->path;
    double rate_bps = path->rate_bps > 0 ? path->rate_bps : fmax(seen->port_rate_bps, 0);
    if (!model->mtu)
        *model = *path;
    model->rate_bps =
        model->rate_bps > 0 && rate_bps > 0 ? fmin(model->rate_bps, rate_bps) : model->rate_bps + rate_bps;
    model->window_packets = LH_MAX(model->window_packets, path->window_packets);
    model->max_requests = LH_MAX(model->max_requests, path->max_requests);
    model->loss = fmin(model->loss, path->loss);
}

/* The ACK spacing with which the model comes nearest to all the observations. */
static uint32_t fit_ack_every(struct lh_path model, const struct lh_observation *seen, size_t count)
{
    uint32_t best = 1;
    double least_error = INFINITY;
    for (model.ack_every = 1; model.ack_every <= model.window_packets; model.ack_every += model.ack_every / 16 + 1) {
        double error = 0;
        for (const struct lh_observation *each = seen; each < seen + count; each++)
            error +=
                fabs(log(lh_model_predict(&model, &each->evidence.workload).goodput_bps / each->evidence.goodput_bps));
        best = error < least_error ? model.ack_every : best;
        least_error = fmin(least_error, error);
    }
    return best;
}

/* Takes points of one operation and MTU. A window that they show together also settles what one of them leaves open. */
static void diagnose(struct lh_sweep_point *points, size_t count)
{
    struct lh_observation sample[1 + SAMPLE_POINTS] = {0};
    size_t taken = 1; /* the first is the point that is judged */
    for (size_t i = 0; i < count; i += lh_divide_up(count, SAMPLE_POINTS) | 1)
        if (points[i].runs > 0)
            sample[taken++] = points[i].trial.seen;
    struct lh_path_bounds bounds = lh_path_bounds_of(sample + 1, taken - 1);
    struct lh_path model = {0};
    for (struct lh_sweep_point *point = points; point < points + count; point++) {
        if (point->runs == 0)
            continue;
        sample[0] = point->trial.seen;
        struct lh_diagnosis diagnosis = lh_diagnose_on(&bounds, sample, taken, 0);
        point->verdict = diagnosis.verdict;
        point->trial.seen.evidence = diagnosis.evidence;
        merge_path(&model, &diagnosis.evidence);
    }
    model.ack_every = fit_ack_every(model, sample + 1, taken - 1);
    for (struct lh_sweep_point *point = points; point < points + count; point++)
        if (point->runs > 0)
            point->predicted_bps = fmin(lh_model_predict(&model, &point->trial.seen.evidence.workload).goodput_bps,
                                        point->trial.seen.evidence.rate_limit_bps);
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
        if (point->runs && rate_of(point) >= (1 - LH_SAME_RATE) * most_bps &&
            (!knee || place_of(sweep, point) < place_of(sweep, knee)))
            knee = point;
    bool levels = knee && (place_of(sweep, knee) < furthest || knee->verdict.limit == LH_LIMIT_LINK);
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
        if (!knee || !fastest || sweep->best || rate_of(knee) < (1 - LH_SAME_RATE) * rate_of(fastest))
            continue;
        sweep->best = sweep->limited = knee;
        for (const struct lh_sweep_point *point = series; point < series + LH_MIN(length, sweep->count - first);
             point++)
            if (point->runs && rate_of(point) >= (1 - LH_SAME_RATE) * rate_of(knee) &&
                place_of(sweep, point) > place_of(sweep, sweep->limited))
                sweep->limited = point;
    }
    if (!sweep->best)
        sweep->best = sweep->limited = fastest;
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
    if (point->predicted_bps < REAL_DIP * smaller->predicted_bps && point->verdict.limit == LH_LIMIT_NIC_WINDOW)
        lh_finding_detail(finding, "That fits sparse ACKs: the end of a message asks for one, so with larger messages "
                                   "the window reopens in larger steps, and part of it lies idle.");
    lh_advise_measured(&smaller->trial.seen.evidence, finding);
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
        diagnose(sweep->points + first, LH_MIN(length, sweep->count - first));
    mark(sweep);
    if (sweep->best) {
        const struct lh_evidence *best = &sweep->best->trial.seen.evidence;
        struct lh_finding *finding =
            lh_findings_add(findings, "swept", LH_SEVERITY_INFO, "The %s %s, with %s.",
                            sweep->best->mark == LH_MARK_KNEE ? "rate levels off at" : "fastest point gets",
                            lh_format_rate(best->goodput_bps).text, lh_format_settings(&best->workload).text);
        lh_finding_number(finding, "points", (double)sweep->count);
        lh_finding_number(finding, "rtt_ns", (double)best->path.rtt_ns);
        lh_advise_measured(best, finding);
        lh_rules_apply(&sweep->limited->trial.seen.evidence, &sweep->limited->verdict, app, findings);
    }
    add_size_dip(sweep, findings);
    add_unsteady(sweep, findings);
    add_failures(sweep, findings);
    lh_one_pair_finding(findings);
}
