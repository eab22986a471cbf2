#include "advisors/tune/search.h"

#include <stdarg.h>
#include <stdio.h>

#include "advisors/tune/sizing.h"
#include "bdp/recommend.h"
#include "core/base/error.h"
#include "core/base/numbers.h"
#include "core/base/units.h"

/*
 * A window is measured with messages of which it holds between half this many and this many. Every ACK then frees a
 * small part of it, and no NIC's cap on requests is as low.
 */
enum { MESSAGES_IN_WINDOW = 26 };

/* Resends that take more of a QP's time than this hide its window. */
#define HIDES_WINDOW 0.12

/* The first burst on a path that has lost packets, and the largest that timing alone calls for. */
enum { FIRST_BURST_PACKETS = 8, TIMED_BURST_BYTES = 8 << 20 };

/* What a step may look at, and the trial that it may fill in. That starts with the task's first settings. */
struct step {
    struct lh_tune *tune;
    const struct lh_estimate *estimate;
    struct lh_trial *trial;
};

/* Says why the trial is made. Gives true, for a step to return. */
static LH_PRINTF(2, 3) bool because(const struct step *step, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    vsnprintf(step->trial->why, sizeof step->trial->why, format, args);
    va_end(args);
    return true;
}

static size_t count_of(const struct lh_tune *tune, enum lh_purpose purpose)
{
    size_t count = 0;
    for (size_t i = 0; i < tune->count; i++)
        count += tune->trials[i].purpose == purpose;
    return count;
}

static size_t trials_left(const struct lh_tune *tune)
{
    return tune->task.max_trials - tune->count;
}

static bool was_tried(const struct step *step)
{
    const struct lh_trial_settings *asked = &step->trial->asked;
    for (const struct lh_trial *trial = step->tune->trials; trial < step->trial; trial++)
        if (trial->asked.by_cm == asked->by_cm && lh_workloads_alike(&trial->asked.workload, &asked->workload))
            return true;
    return false;
}

static double power_of_two_below(double value)
{
    return exp2(floor(log2(fmax(value, 1))));
}

static double packets_in_flight(const struct lh_estimate *estimate, const struct lh_trial_result *result)
{
    return lh_estimate_messages(estimate, result) *
           (double)lh_message_packets(result->workload->size_bytes, estimate->path.mtu);
}

static bool time_bursts(const struct step *step)
{
    const struct lh_tune_task *task = &step->tune->task;
    const struct lh_trial_result *first = step->estimate->results.items;
    bool harmed = first->overflowed || first->seen->events.losses > 0 || first->seen->events.cnps > 0;
    bool at_port = step->estimate->done && !lh_known(step->estimate->link_bps.high);
    /* Under iWARP, TCP spreads a burst out by itself. */
    if (step->tune->count != 1 || at_port || task->path.framing == LH_FRAMING_IWARP)
        return false;
    /* What the baseline had in flight without harm fits the window and the queue. Otherwise start small. */
    double packets =
        harmed ? (double)TIMED_BURST_BYTES / task->path.mtu : packets_in_flight(step->estimate, first) * 0.7;
    double most_bytes = task->rate_limit_bps > 0 ? (double)task->start.size_bytes : TIMED_BURST_BYTES;
    packets = fmax(power_of_two_below(fmin(packets, most_bytes / task->path.mtu)), FIRST_BURST_PACKETS);
    uint64_t last_bytes = (uint64_t)packets * task->path.mtu;
    step->tune->bursts = (struct lh_bursts){
        .first_bytes = harmed ? FIRST_BURST_PACKETS * (uint64_t)task->path.mtu : last_bytes, .last_bytes = last_bytes};
    return because(step, "Time single messages. A larger one takes longer by its time on the slowest link.");
}

/* Of the trials with up to `most_qps` that fell short for no reason seen, the one with most messages on each QP. */
static const struct lh_trial_result *held_by_nic(const struct lh_estimate *estimate, uint32_t most_qps)
{
    const struct lh_trial_result *found = NULL;
    LH_EACH_RESULT (result, &estimate->results) {
        double messages = lh_estimate_messages(estimate, result);
        if (result->workload->qps <= most_qps && lh_estimate_fell_short(estimate, result) &&
            result->waste < HIDES_WINDOW && messages < 0.9 * estimate->caps.max_requests.high &&
            (!found || messages > lh_estimate_messages(estimate, found)))
            found = result;
    }
    return found;
}

static bool shrink_messages(const struct step *step, const struct lh_trial_result *held)
{
    const struct lh_tune_task *task = &step->tune->task;
    struct lh_workload *workload = &step->trial->asked.workload;
    double in_flight = packets_in_flight(step->estimate, held);
    double packets = exp2(ceil(log2(fmax(in_flight / MESSAGES_IN_WINDOW, 1))));
    /* A window may be twice what was in flight, since sparse ACKs leave part of it idle. */
    uint32_t depth = lh_to_u32(ceil(2 * LH_HEADROOM * in_flight / packets));
    workload->depth = LH_MIN(LH_MAX(workload->depth, depth), LH_USUAL_DEPTH_MAX);
    workload->read_depth = LH_MIN(LH_MAX(workload->read_depth, depth), task->max_read_depth);
    if (workload->op == LH_OP_READ) /* the READs that the device allows must be able to overfill the window */
        packets = fmax(packets, ceil(1.3 * in_flight / workload->read_depth));
    workload->size_bytes = (uint64_t)packets * task->path.mtu;
    return workload->size_bytes < held->workload->size_bytes &&
           because(step, "Each QP stops at %s packets, short of its send queue. Smaller messages measure the window.",
                   lh_format_count(round(in_flight)).text);
}

static bool enlarge_messages(const struct step *step, const struct lh_trial_result *held)
{
    const struct lh_estimate *estimate = step->estimate;
    struct lh_workload *workload = &step->trial->asked.workload;
    double messages = lh_estimate_messages(estimate, held);
    /* Large enough to fill the link, but so that a window would still hold many of them. */
    double times = fmin(exp2(ceil(log2(LH_HEADROOM * estimate->aim_bps / held->rate_bps))),
                        power_of_two_below(2 * messages / MESSAGES_IN_WINDOW));
    workload->size_bytes = LH_MAX(workload->size_bytes, estimate->path.mtu) * (uint64_t)fmax(times, 2);
    double needed = LH_HEADROOM * estimate->aim_bps / lh_one_message_bps(&estimate->path, workload) / workload->qps;
    workload->depth = LH_MIN(workload->depth, lh_to_u32(ceil(needed)));
    return (double)workload->size_bytes <=
               fmin(2 * (double)estimate->task->max_size_bytes, estimate->burst_bytes / 2) &&
           because(step,
                   "Each QP stops at %s messages, short of its send queue. Larger ones help if the NIC limits "
                   "requests, but not if it limits packets.",
                   lh_format_count(round(messages)).text);
}

/* For a queue that larger messages would overflow. */
static bool halve_messages(const struct step *step, const struct lh_trial_result *held)
{
    struct lh_workload *workload = &step->trial->asked.workload;
    *workload = *held->workload;
    workload->size_bytes /= 2;
    workload->depth = LH_MIN(2 * workload->depth, LH_USUAL_DEPTH_MAX);
    workload->read_depth = LH_MIN(2 * workload->read_depth, step->tune->task.max_read_depth);
    return step->estimate->needs_pacing && workload->size_bytes >= step->estimate->path.mtu &&
           because(step,
                   "Each QP stops at %s messages, short of its send queue. Smaller ones get less if the NIC limits "
                   "requests, but not if it limits packets.",
                   lh_format_count(round(lh_estimate_messages(step->estimate, held))).text);
}

/* The NIC's window counts packets and its cap on requests counts messages, so another size tells the two apart. */
static bool resize_messages(const struct step *step)
{
    const struct lh_estimate *estimate = step->estimate;
    const struct lh_trial_result *held = held_by_nic(estimate, estimate->task->start.qps);
    /* Where a QP may have only a few messages outstanding, it can take several QPs before the window shows. */
    if (!held && estimate->task->for_application)
        held = held_by_nic(estimate, LH_QPS_MAX);
    struct lh_range window = estimate->caps.window_packets;
    if (!held || estimate->done || (estimate->needs_pacing && estimate->path.loss > 0) || trials_left(step->tune) < 3 ||
        count_of(step->tune, LH_PURPOSE_RESIZE) >= 2 || window.high <= LH_HEADROOM * LH_HEADROOM * window.low)
        return false;
    step->trial->asked.workload = *held->workload;
    step->trial->asked.aim_bps = estimate->aim_bps;
    bool planned = lh_estimate_messages(estimate, held) > MESSAGES_IN_WINDOW
                       ? enlarge_messages(step, held) || halve_messages(step, held)
                       : shrink_messages(step, held);
    step->trial->asked.workload.qps = estimate->task->start.qps;
    if (!planned || was_tried(step))
        return false;
    step->trial->asked.workload.pacing_bps =
        estimate->needs_pacing ? lh_size_pacing_bps(estimate, &step->trial->asked.workload) : 0;
    return !was_tried(step);
}

static bool connect_otherwise(const struct step *step, const struct lh_trial_result *like)
{
    if (!like || step->tune->task.connecting == LH_CONNECTING_ONLY_CM ||
        count_of(step->tune, LH_PURPOSE_CONNECTION) > 0)
        return false;
    step->trial->asked = like->trial->asked;
    step->trial->asked.by_cm = !step->estimate->results.by_cm;
    return because(step, "Run the same settings %s rdma_cm. A NIC can give the two ways different windows.",
                   step->trial->asked.by_cm ? "with" : "without");
}

/* A full link would hide that the other way has the larger window, so compare them while a window holds the rate. */
static bool compare_windows(const struct step *step)
{
    return !step->estimate->done && trials_left(step->tune) > 2 &&
           connect_otherwise(step, held_by_nic(step->estimate, step->tune->task.start.qps));
}

static bool fill_link(const struct step *step)
{
    const struct lh_estimate *estimate = step->estimate;
    const struct lh_trial_result *best = estimate->best;
    struct lh_workload *workload = &step->trial->asked.workload;
    /* The last trial is kept for the repeat, unless nothing has been gained yet. */
    if (!(estimate->aim_bps > 0) || (trials_left(step->tune) == 1 && best && best != estimate->results.items))
        return false;
    *workload = lh_size_workload(estimate);
    step->trial->asked.aim_bps = estimate->aim_bps;
    step->trial->purpose = workload->pacing_bps > 0 ? LH_PURPOSE_PACED : LH_PURPOSE_FILL;
    struct lh_figure aim = lh_format_rate(estimate->aim_bps / lh_wire_factor(&estimate->path, workload));
    if (was_tried(step))
        return false;
    if (best && estimate->done) {
        double spare = LH_HEADROOM * LH_HEADROOM;
        bool fewer = workload->qps * spare < best->workload->qps && estimate->path.loss == 0;
        bool less = lh_outstanding_bytes(workload) * spare < lh_outstanding_bytes(best->workload) &&
                    workload->qps <= best->workload->qps;
        return (fewer || less) && (workload->pacing_bps > 0) <= (best->workload->pacing_bps > 0) &&
               because(step, "The path carries %s. See whether less in flight gets that too.", aim.text);
    }
    if (lh_known(estimate->most_qp_bytes))
        return because(step, "Resends can overflow the bottleneck's queue. Aim for %s, paced, with little on each QP.",
                       aim.text);
    if (workload->pacing_bps > 0)
        return because(step, "Bursts overflow the bottleneck's queue. Aim for %s, paced.", aim.text);
    if (estimate->qp_at_most && workload->qps > estimate->qp_at_most->workload->qps)
        return because(
            step, "Each QP carries no more than %s. Aim for %s with more of them.",
            lh_format_rate(estimate->qp_at_most->seen->goodput_bps / estimate->qp_at_most->workload->qps).text,
            aim.text);
    return because(step, "Put as much in flight as %s needs%s.", aim.text,
                   estimate->path.loss > 0 ? ", over enough QPs that a loss costs little" : "");
}

/* The repeat is also the trial of the other connection, if there has been none. */
static bool repeat_best(const struct step *step)
{
    const struct lh_estimate *estimate = step->estimate;
    const struct lh_trial_result *best = estimate->best;
    if (!best || lh_estimate_repeats(estimate, best).count > 1)
        return false;
    step->trial->confirms = true;
    if (connect_otherwise(step, trials_left(step->tune) > 1 ? best : NULL)) {
        step->trial->purpose = LH_PURPOSE_CONNECTION;
    } else {
        step->trial->asked = best->trial->asked;
        because(step, "Run the best settings again, to confirm their rate.");
    }
    return true;
}

/* An application may have no way to pace. And frequent random loss can pass for a queue that overflows. */
static bool run_unpaced(const struct step *step)
{
    const struct lh_estimate *estimate = step->estimate;
    const struct lh_trial_result *best = estimate->best;
    bool in_doubt = estimate->path.loss * 4 * estimate->burst_bytes / estimate->path.mtu > 1;
    if (!best || best->workload->pacing_bps == 0 || !(step->tune->task.for_application || in_doubt) ||
        trials_left(step->tune) < 2 || count_of(step->tune, LH_PURPOSE_UNPACED) > 0)
        return false;
    step->trial->asked = best->trial->asked;
    step->trial->asked.workload.pacing_bps = 0;
    return !was_tried(step) && because(step, "See what the same settings get without pacing.");
}

/* An application's settings come in coarse steps, so it helps to know how much the queue before a slower link takes. */
static bool overfill_link(const struct step *step)
{
    struct lh_estimate twice = *step->estimate;
    if (!twice.task->for_application || !twice.done || twice.needs_pacing || !lh_estimate_meets_slower_link(&twice) ||
        count_of(step->tune, LH_PURPOSE_OVERFILL) > 0)
        return false;
    step->trial->asked.aim_bps = twice.aim_bps *= 2;
    step->trial->asked.workload = lh_size_workload(&twice);
    return !was_tried(step) && because(step, "See whether the bottleneck's queue takes twice as much in flight.");
}

/* Whoever may have no more QPs wants to know how much the connection with the larger window can do. */
static bool fill_other_way(const struct step *step)
{
    struct lh_estimate other = *step->estimate;
    const struct lh_trial_results *results = &other.results;
    if (other.done || !results->connections_differ || other.task->for_application)
        return false;
    const struct lh_trial *own = results->by_cm ? results->with_cm : results->without_cm;
    const struct lh_trial *faster = results->by_cm ? results->without_cm : results->with_cm;
    other.qp_at_most = NULL;
    step->trial->asked = (struct lh_trial_settings){lh_size_workload(&other), !results->by_cm, other.aim_bps};
    return faster->seen.goodput_bps.low > own->seen.goodput_bps.high && !was_tried(step) &&
           because(step, "QPs get more %s rdma_cm. See how much, with a send queue that fills the link.",
                   results->by_cm ? "without" : "with");
}

/* The first that applies plans the trial. */
static const struct {
    enum lh_purpose purpose;
    bool (*plan)(const struct step *step);
} steps[] = {
    {LH_PURPOSE_BURSTS, time_bursts},         {LH_PURPOSE_RESIZE, resize_messages},
    {LH_PURPOSE_CONNECTION, compare_windows}, {LH_PURPOSE_FILL, fill_link},
    {LH_PURPOSE_UNPACED, run_unpaced},        {LH_PURPOSE_REPEAT, repeat_best},
    {LH_PURPOSE_OVERFILL, overfill_link},     {LH_PURPOSE_FILL, fill_other_way},
};

/* A run that could not be set up asked too much of a host, so stay halfway between it and what has worked. */
static void learn_bound(struct lh_tune *tune)
{
    const struct lh_trial *last = &tune->trials[tune->count - 1];
    uint32_t worked = tune->task.start.qps;
    for (const struct lh_trial *trial = tune->trials; trial < last; trial++)
        if (trial->end == LH_TRIAL_MEASURED)
            worked = LH_MAX(worked, trial->asked.workload.qps);
    if (last->end == LH_TRIAL_NEVER_STARTED && last->asked.workload.qps > worked)
        tune->task.max_qps = worked + (last->asked.workload.qps - worked) / 2;
}

struct lh_trial *lh_search_next(struct lh_tune *tune)
{
    if (tune->count >= LH_MIN(tune->task.max_trials, LH_TRIALS_MAX))
        return NULL;
    struct lh_estimate estimate;
    struct step step = {.tune = tune, .estimate = &estimate, .trial = &tune->trials[tune->count]};
    if (tune->count == 0) {
        bool by_cm = tune->task.connecting == LH_CONNECTING_WITH_CM || tune->task.connecting == LH_CONNECTING_ONLY_CM;
        *step.trial = (struct lh_trial){.purpose = LH_PURPOSE_BASELINE, .asked = {tune->task.start, by_cm}};
        because(&step, "See what the starting settings get.");
        return step.trial;
    }
    learn_bound(tune);
    lh_estimate_make(&estimate, tune);
    for (size_t i = 0; i < LH_COUNT_OF(steps) && estimate.results.count > 0; i++) {
        *step.trial =
            (struct lh_trial){.purpose = steps[i].purpose, .asked = {tune->task.start, estimate.results.by_cm}};
        if (steps[i].plan(&step))
            return step.trial;
    }
    return NULL;
}
