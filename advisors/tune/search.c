#include "advisors/tune/search.h"

#include <stdarg.h>
#include <stdio.h>

#include "advisors/tune/caps.h"
#include "advisors/tune/sizing.h"
#include "core/base/numbers.h"
#include "core/base/units.h"

/* Of the rate to reach: enough in flight to show a queue if that is the link's rate, and little enough to fit in it. */
#define HEADROOM 1.12

/* What resends may take of the link, when each QP is kept small against random loss. */
#define THIN_WASTE 0.03

enum { TRAIN_MOST_BYTES = 1 << 20, TRAIN_LEAST_PACKETS = 16 };

/* What a step may look at, and the trial that it may fill in. */
struct turn {
    const struct lh_tune *tune;
    const struct lh_tune_task *task;
    const struct lh_reading *reading;
    struct lh_trial *trial;
};

/* Gives true, for a step to return. */
LH_PRINTF(2, 3) static bool because(const struct turn *turn, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    vsnprintf(turn->trial->why, sizeof turn->trial->why, format, args);
    va_end(args);
    return true;
}

static size_t count_of(const struct turn *turn, enum lh_purpose purpose)
{
    size_t count = 0;
    for (size_t i = 0; i < turn->tune->count; i++)
        count += turn->tune->trials[i].purpose == purpose;
    return count;
}

static double trials_left(const struct turn *turn)
{
    return (double)turn->task->max_trials - (double)turn->tune->count;
}

static double power_of_two_below(double value)
{
    return exp2(floor(log2(fmax(value, 1))));
}

static struct lh_figure goodput(const struct turn *turn, double wire_bps)
{
    return lh_format_rate(wire_bps / lh_wire_factor(&turn->task->path, &turn->trial->asked.workload));
}

static void set_pace(const struct turn *turn, double wire_bps)
{
    double pace_bps = wire_bps / lh_wire_factor(&turn->task->path, &turn->trial->asked.workload);
    /* Three digits, so that the command line is the trial. */
    double step_bps = pow(10, floor(log10(pace_bps)) - 2);
    pace_bps = floor(pace_bps / step_bps) * step_bps;
    turn->trial->asked.pace_bps = pace_bps >= lh_unless_zero(turn->task->rate_limit_bps) ? 0 : fmax(pace_bps, 1);
}

static bool baseline(const struct turn *turn)
{
    enum lh_connecting connecting = turn->task->connecting;
    turn->trial->asked.by_cm = connecting == LH_CONNECTING_BY_CM || connecting == LH_CONNECTING_ONLY_CM;
    return turn->tune->count == 0 && because(turn, "See what the starting settings get.");
}

static bool train(const struct turn *turn)
{
    const struct lh_point *first = turn->reading->points;
    const struct lh_trial *last = &turn->tune->trials[turn->tune->count - 1];
    const struct lh_events *events = &last->seen.events;
    if (turn->tune->count == 2 && last->purpose == LH_PURPOSE_TRAIN && events->losses > 0.02 * events->data_packets) {
        turn->trial->asked = last->asked;
        turn->trial->asked.workload.size_bytes /= 4;
        return because(turn, "Even that lost packets. See whether a smaller message fits the bottleneck's queue.");
    }
    if (turn->tune->count != 1 || first->rate_bps > 0.97 * turn->reading->bound_bps)
        return false;
    /* Half of what the first trial had in flight fits any window, and any queue that the first trial did. */
    double packets = fmin(first->packets / 2, (double)TRAIN_MOST_BYTES / turn->task->path.mtu);
    if (first->doubtful || first->state == LH_STATE_OVERFLOWED)
        packets = TRAIN_LEAST_PACKETS;
    struct lh_workload *workload = &turn->trial->asked.workload;
    workload->size_bytes = (uint64_t)power_of_two_below(fmax(1.05 * packets, 4)) * turn->task->path.mtu;
    workload->qps = workload->depth = workload->read_depth = 1;
    return because(turn, "Send one message at a time: how far the path spreads it hints at the bottleneck.");
}

static bool back_off(const struct turn *turn)
{
    LH_EACH_POINT (point, turn->reading) {
        if (!point->doubtful || point->state == LH_STATE_OVERFLOWED || point->trial->purpose == LH_PURPOSE_TRAIN ||
            count_of(turn, LH_PURPOSE_BACK_OFF) > 0)
            continue;
        turn->trial->asked.workload = point->trial->asked.workload;
        set_pace(turn, 0.75 * point->rate_bps);
        return because(turn, "Packets were lost, so back off: loss from a full queue will stop, and random loss will not.");
    }
    return false;
}

static bool wants_connection(const struct turn *turn)
{
    return turn->task->connecting != LH_CONNECTING_ONLY_CM && count_of(turn, LH_PURPOSE_CONNECTION) == 0;
}

/* The rate to try next: towards the likeliest ceiling, in as many steps as the trials allow. */
static double next_rate_bps(const struct turn *turn)
{
    const struct lh_reading *reading = turn->reading;
    bool paced = reading->overflowed;
    double proven_bps = 0, too_much_bps = LH_UNKNOWN;
    LH_EACH_POINT (point, reading)
        proven_bps = fmax(proven_bps, point->rate_bps);
    LH_EACH_POINT (point, reading) { /* a burst can overflow a queue at a rate that the link would carry */
        bool bursts = point->trial->asked.pace_bps == 0;
        double push_bps = bursts || point->push_bps > 1.02 * proven_bps ? point->push_bps : point->offer_bps;
        if (point->state == LH_STATE_OVERFLOWED && !point->too_large &&
            push_bps > (bursts ? 1.5 : 1) * proven_bps)
            too_much_bps = fmin(too_much_bps, push_bps);
    }

    double ceiling_bps = fmin(reading->guess_bps, reading->bound_bps);
    bool near = proven_bps > 0.97 * ceiling_bps || too_much_bps < 1.2 * proven_bps;
    if (near && !(reading->fastest && reading->fastest->rate_bps > 0.95 * proven_bps))
        return 0.99 * proven_bps; /* only a trial that overflowed has got so much */
    if (proven_bps > 0.97 * ceiling_bps || (reading->fastest && reading->fastest->state == LH_STATE_FULL && !paced))
        return paced ? 1.05 * proven_bps : HEADROOM * fmax(proven_bps, fmin(reading->guess_bps, 1.3 * proven_bps));
    if (!lh_known(reading->guess_bps) && lh_known(too_much_bps))
        return fmin(sqrt(proven_bps * too_much_bps), ceiling_bps);

    double aim_bps = ceiling_bps * (paced ? 0.99 : HEADROOM);
    double spare = trials_left(turn) - 1 - wants_connection(turn) - (reading->unit ? 1 : 3);
    double steps = fmin(fmax(spare, 1), lh_known(reading->guess_bps) ? 3 : 6);
    double growth = fmax(pow(aim_bps / proven_bps, 1 / steps), lh_known(reading->guess_bps) ? 5 : 3);
    return proven_bps * growth * 1.3 > aim_bps ? aim_bps : proven_bps * growth;
}

static bool shrink_messages(const struct turn *turn, const struct lh_point *held)
{
    const struct lh_nic_caps *caps = &turn->reading->caps;
    double packets = power_of_two_below(1.05 * held->packets / LH_FINE_MESSAGES);
    packets = fmin(packets, power_of_two_below((double)held->workload->size_bytes / 2 / turn->task->path.mtu));
    while (caps->max_requests && held->packets / packets > 0.7 * caps->max_requests)
        packets *= 2;
    struct lh_workload *workload = &turn->trial->asked.workload;
    workload->size_bytes = (uint64_t)packets * turn->task->path.mtu;
    /* A window may be twice what was in flight, since sparse ACKs leave part of it idle. */
    uint32_t messages = lh_to_u32(exp2(ceil(log2(2 * held->packets / packets))));
    workload->depth = LH_MIN(LH_MAX(workload->depth, messages), turn->task->max_depth);
    workload->read_depth = LH_MIN(LH_MAX(workload->read_depth, messages), turn->task->max_read_depth);
    if (workload->op == LH_OP_READ) /* the READs that the device allows must be able to overfill the window */
        workload->size_bytes = (uint64_t)fmax(packets, ceil(1.3 * held->packets / workload->read_depth)) * turn->task->path.mtu;
    return workload->size_bytes < held->workload->size_bytes &&
           because(turn, "A QP stops at %s packets, short of its send queue. If smaller messages do too, it is a window.",
                   lh_format_count(round(held->packets)).text);
}

static bool enlarge_messages(const struct turn *turn, const struct lh_point *held)
{
    struct lh_workload *workload = &turn->trial->asked.workload;
    *workload = held->trial->asked.workload;
    double rate_bps = next_rate_bps(turn);
    double times = fmin(exp2(ceil(log2(rate_bps / held->rate_bps))), power_of_two_below(1.05 * held->messages / 16));
    workload->size_bytes = LH_MAX(workload->size_bytes, turn->task->path.mtu) * (uint64_t)fmax(times, 2);
    double messages = fmax(rate_bps, 1.25 * held->rate_bps) / lh_reading_one_message_bps(turn->reading, workload);
    if (messages < lh_outstanding_messages(workload))
        lh_set_outstanding(turn->task, workload, messages);
    if (held->trial->asked.pace_bps > 0)
        set_pace(turn, rate_bps);
    return workload->size_bytes <= 2 * turn->task->max_size_bytes &&
           because(turn, "A QP stops at %s messages, short of its send queue. Larger ones pass a cap on requests, but "
                         "no window.",
                   lh_format_count(round(held->messages)).text);
}

static bool resize(const struct turn *turn)
{
    const struct lh_nic_caps *caps = &turn->reading->caps;
    const struct lh_point *held = caps->finest, *full = lh_reading_base_in(turn->reading, LH_STATE_FULL);
    if (!held || (full && full->rate_bps < 1.15 * held->rate_bps) || trials_left(turn) < 3)
        return false;
    bool fine = held->messages > 0.47 * LH_FINE_MESSAGES || held->workload->size_bytes <= turn->task->path.mtu;
    if (caps->window_met && fine)
        return false;
    turn->trial->asked.workload = held->trial->asked.workload;
    turn->trial->asked.pace_bps = held->trial->asked.pace_bps;
    bool smaller = held->messages < 0.75 * LH_FINE_MESSAGES || turn->reading->overflowed;
    return (smaller && shrink_messages(turn, held)) ||
           (!caps->window_met && enlarge_messages(turn, held));
}

/* Once one QP has done all that it can: only then does its window show. */
static bool connect_otherwise(const struct turn *turn)
{
    const struct lh_reading *reading = turn->reading;
    const struct lh_point *model = lh_reading_base_in(reading, LH_STATE_FULL);
    if (!model)
        model = reading->caps.finest ? reading->caps.finest : reading->unit;
    if (!model && reading->fastest && (reading->settled || !lh_point_is_base(reading, reading->fastest)))
        LH_EACH_POINT (point, reading)
            if (lh_point_is_base(reading, point) && point->state != LH_STATE_OVERFLOWED &&
                (!model || point->rate_bps > model->rate_bps))
                model = point;
    if (!model || !wants_connection(turn))
        return false;
    turn->trial->asked = model->trial->asked;
    turn->trial->asked.by_cm = !reading->by_cm;
    return because(turn, "Connect %s rdma_cm: a NIC can give the two ways different windows.",
                   reading->by_cm ? "without" : "by");
}

/* After a loss, go-back-N sends all that the QP had in flight again. So many small QPs waste less than a few large. */
static bool thin(const struct turn *turn)
{
    const struct lh_reading *reading = turn->reading;
    const struct lh_point *fastest = reading->fastest;
    if (!fastest || fastest->waste < 1.3 * THIN_WASTE || count_of(turn, LH_PURPOSE_THIN) > 0 ||
        turn->task->max_qps == turn->task->start.qps)
        return false;
    double ceiling_bps = fmin(reading->guess_bps, reading->bound_bps);
    bool at_link = reading->settled || fastest->queued || fastest->push_bps > ceiling_bps;
    if (fastest->rate_bps >= 0.95 * ceiling_bps || !(at_link || trials_left(turn) < 3))
        return false;
    /* Without a guess, the link is as fast as the goodput and the resends together. */
    double busy_bps = fastest->rate_bps * (1 + fastest->waste) * (at_link ? 1 : 3);
    double rate_bps = HEADROOM * (lh_known(reading->guess_bps) ? ceiling_bps : fmin(busy_bps, ceiling_bps));
    struct lh_aim aim = {rate_bps, rate_bps, .most_packets = fmax(THIN_WASTE / fastest->waste * fastest->packets, 1)};
    turn->trial->asked.workload = lh_size_for(reading, &aim);
    return because(turn, "Loss is random, and each costs what its QP has in flight. Spread that over more QPs.");
}

/* A READ that starts within the window is answered whole, so a larger one gets past the window. */
static bool enlarge_reads(const struct turn *turn)
{
    const struct lh_tune_task *task = turn->task;
    const struct lh_point *fastest = turn->reading->fastest;
    if (task->start.op != LH_OP_READ || task->hold.size || !turn->reading->caps.window_met || turn->reading->settled ||
        !fastest || fastest->workload->qps < task->max_qps || fastest->state != LH_STATE_HELD)
        return false;
    struct lh_workload *workload = &turn->trial->asked.workload;
    *workload = fastest->trial->asked.workload;
    double bytes = power_of_two_below(fastest->packets * task->path.mtu * fmax(next_rate_bps(turn) / fastest->rate_bps, 4));
    workload->size_bytes = (uint64_t)fmin(bytes, (double)task->max_size_bytes);
    lh_set_outstanding(task, workload, 2);
    return workload->size_bytes > fastest->workload->size_bytes &&
           because(turn, "No more QPs are allowed, but a READ that is larger than the window may get past it.");
}

static bool climb(const struct turn *turn)
{
    const struct lh_reading *reading = turn->reading;
    const struct lh_point *fastest = reading->fastest;
    if (reading->settled || !(next_rate_bps(turn) > 0))
        return false;
    double rate_bps = next_rate_bps(turn);
    bool seems_full = fastest && fastest->state == LH_STATE_FULL;
    LH_EACH_POINT (point, reading) /* what fell short of its push, but proved no ceiling, needs a harder one */
        if (fastest && !lh_point_is_base(reading, point) && point->state != LH_STATE_OVERFLOWED &&
            point->push_bps > 1.05 * fastest->rate_bps)
            rate_bps = fmax(rate_bps, 1.3 * point->push_bps);

    struct lh_aim aim = {rate_bps, rate_bps, .least_qps = seems_full ? turn->task->start.qps + 1 : 0};
    if (reading->overflowed) {
        aim.rate_bps *= 1.03;
        aim.offer_bps *= HEADROOM;
    }
    struct lh_workload *workload = &turn->trial->asked.workload;
    *workload = lh_size_for(reading, &aim);
    if (reading->overflowed)
        set_pace(turn, rate_bps);
    const char *pacing = reading->overflowed ? ", paced to spare the queue" : "";
    if (seems_full)
        return because(turn, "The path seems full at %s. If it is, a little more gives a queue and no gain.",
                       goodput(turn, fastest->rate_bps).text);
    if (reading->unit && workload->qps > reading->unit->workload->qps) {
        double qp_bps = reading->unit->rate_bps / reading->unit->workload->qps;
        return because(turn, "One QP carries %s. See how much more %s get%s.", goodput(turn, qp_bps).text, lh_format_count(workload->qps).text, pacing);
    }
    return !reading->unit && because(turn, "Nothing but the settings holds it back yet, so offer %s%s.",
                                     goodput(turn, rate_bps).text, pacing);
}

static bool may_burst(const struct lh_reading *reading)
{
    LH_EACH_POINT (point, reading)
        if (point->state == LH_STATE_OVERFLOWED && point->push_bps < 1.5 * reading->fastest->rate_bps &&
            point->trial->asked.pace_bps == 0)
            return false;
    return true;
}

static bool trim(const struct turn *turn)
{
    const struct lh_reading *reading = turn->reading;
    const struct lh_point *best = reading->best;
    if (!reading->settled || best->trial->purpose == LH_PURPOSE_THIN || count_of(turn, LH_PURPOSE_TRIM) >= 3)
        return false;
    double top_bps = reading->fastest->rate_bps;
    struct lh_aim aim = {(top_bps + reading->good_bps) / 2, 1.06 * top_bps};
    LH_EACH_POINT (point, reading) { /* near a full link, QPs get in each other's way */
        if (point->trial->purpose != LH_PURPOSE_TRIM || point->state == LH_STATE_OVERFLOWED ||
            point->rate_bps >= reading->good_bps)
 continue;
        aim.offer_bps = fmax(aim.offer_bps, 1.25 * point->offer_bps);
        if (reading->unit)
            aim.least_qps = LH_MAX(aim.least_qps, lh_to_u32(ceil(point->workload->qps * top_bps / point->rate_bps)));
    }
    struct lh_workload *workload = &turn->trial->asked.workload;
    *workload = lh_size_for(reading, &aim);
    if (best->trial->asked.pace_bps > 0 && may_burst(reading))
        return because(turn, "See whether a send queue that just fills the link can do without pacing.");
    turn->trial->asked.pace_bps = best->trial->asked.pace_bps;
    bool less_memory = 2 * workload->depth * workload->size_bytes <= best->workload->depth * best->workload->size_bytes;
    return (workload->qps < 0.97 * best->workload->qps || (workload->qps <= best->workload->qps && less_memory)) &&
           because(turn, "The most is %s. The model says that these smaller settings get it too.", goodput(turn, top_bps).text);
}

static bool repeat(const struct turn *turn)
{
    const struct lh_reading *reading = turn->reading;
    if (!reading->best)
        return false;
    bool noise_known = false;
    LH_EACH_POINT (point, reading) {
        noise_known |= point->repeats > 0;
        double margin = fabs(point->rate_bps / reading->good_bps - 1);
        if (point->repeats == 0 && lh_point_is_eligible(reading, point) && margin < 1.5 * reading->noise &&
 (point == reading->fastest || point->workload->qps <= reading->best->workload->qps)) {
            turn->trial->asked = point->trial->asked;
            return because(turn, "Trials that are alike differ by %s, which could change the choice. Measure again.",
                           lh_format_fraction(reading->noise).text);
        }
    }
    turn->trial->asked = reading->best->trial->asked;
    return reading->best->repeats == 0 && (!noise_known || reading->noise > 0.002) &&
           because(turn, "Measure the best settings again, for their spread.");
}

/* In the order of their urgency. Each gives true if it has planned a trial. */
static const struct {
    enum lh_purpose purpose;
    bool (*plan)(const struct turn *turn);
} steps[] = {
    {LH_PURPOSE_BASELINE, baseline},
    {LH_PURPOSE_TRAIN, train},
    {LH_PURPOSE_BACK_OFF, back_off},
    {LH_PURPOSE_RESIZE, resize},
    {LH_PURPOSE_CONNECTION, connect_otherwise},
    {LH_PURPOSE_THIN, thin},
    {LH_PURPOSE_CLIMB, enlarge_reads},
    {LH_PURPOSE_CLIMB, climb},
    {LH_PURPOSE_TRIM, trim},
    {LH_PURPOSE_REPEAT, repeat},
};

static bool was_tried(const struct lh_tune *tune, const struct lh_trial_settings *settings)
{
    for (const struct lh_trial *trial = tune->trials; trial < tune->trials + tune->count; trial++)
        if (trial->asked.by_cm == settings->by_cm && lh_trials_alike(&trial->asked, settings))
            return true;
    return false;
}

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
    if (tune->count > 0)
        learn_bound(tune);
    struct lh_reading reading;
    lh_reading_take(&reading, tune);
    if (tune->count > 0 && reading.count == 0)
        return NULL;

    struct turn turn = {tune, &tune->task, &reading, &tune->trials[tune->count]};
    for (size_t i = 0; i < LH_COUNT_OF(steps); i++) {
        *turn.trial = (struct lh_trial){.purpose = steps[i].purpose, .asked = {tune->task.start, reading.by_cm}};
        if (steps[i].plan(&turn) && (steps[i].purpose == LH_PURPOSE_REPEAT || !was_tried(tune, &turn.trial->asked)))
            return turn.trial;
    }
    return NULL;
}
