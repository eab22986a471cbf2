/* The steps that find the most that the path carries, and the least that gets it. */
#include "advisors/tune/sizing.h"
#include "advisors/tune/steps.h"
#include "core/base/numbers.h"
#include "core/base/units.h"

/* Times the rate to reach: enough in flight to show a queue if that is the link's, and little enough to fit in it. */
#define HEADROOM 1.12

/* What resends may take of the link, when each QP is kept small against random loss. */
#define THIN_WASTE 0.03

static struct lh_figure goodput(const struct lh_turn *turn, double wire_bps)
{
    return lh_format_rate(wire_bps / lh_wire_factor(&turn->task->path, &turn->trial->asked.workload));
}

double lh_turn_next_rate_bps(const struct lh_turn *turn)
{
    const struct lh_reading *reading = turn->reading;
    bool paced = reading->overflowed || reading->thin_packets > 0;
    double proven_bps = reading->most_bps, too_much_bps = LH_UNKNOWN;
    LH_EACH_POINT (point, reading) { /* a burst can overflow a queue at a rate that the link would carry */
        bool bursts = point->trial->asked.pace_bps == 0;
        double push_bps = bursts || point->push_bps > 1.02 * proven_bps ? point->push_bps : point->offer_bps;
        if (point->state == LH_STATE_OVERFLOWED && !point->too_large && push_bps > (bursts ? 1.5 : 1) * proven_bps)
            too_much_bps = fmin(too_much_bps, push_bps);
    }

    double ceiling_bps = lh_reading_ceiling_bps(reading);
    bool near = proven_bps > 0.97 * ceiling_bps || too_much_bps < 1.2 * proven_bps;
    if (near && !(reading->fastest && reading->fastest->rate_bps > 0.95 * proven_bps))
        return 0.99 * proven_bps; /* only a trial that overflowed has got so much */
    if (proven_bps > 0.97 * ceiling_bps || (reading->fastest && reading->fastest->state == LH_STATE_FULL && !paced))
        return paced ? 1.05 * proven_bps : HEADROOM * fmax(proven_bps, fmin(reading->guess_bps, 1.3 * proven_bps));
    if (!lh_known(reading->guess_bps) && lh_known(too_much_bps))
        return fmin(sqrt(proven_bps * too_much_bps), ceiling_bps);

    double aim_bps = ceiling_bps * (paced ? 0.99 : HEADROOM);
    double spare = lh_turn_trials_left(turn) - 1 - lh_turn_wants_connection(turn) - (reading->unit ? 1 : 3);
    double steps = fmin(fmax(spare, 1), lh_known(reading->guess_bps) ? 3 : 6);
    double growth = fmax(pow(aim_bps / proven_bps, 1 / steps), lh_known(reading->guess_bps) ? 5 : 3);
    return proven_bps * growth * 1.3 > aim_bps ? aim_bps : proven_bps * growth;
}

/* After a loss, go-back-N sends all that the QP had in flight again. So many small QPs waste less than a few large. */
bool lh_step_thin(const struct lh_turn *turn)
{
    const struct lh_reading *reading = turn->reading;
    const struct lh_point *fastest = reading->fastest;
    if (!fastest || fastest->waste < 1.3 * THIN_WASTE || lh_turn_count_of(turn, LH_PURPOSE_THIN) > 0 ||
        turn->task->max_qps == turn->task->start.qps)
        return false;
    double ceiling_bps = lh_reading_ceiling_bps(reading);
    bool at_link = reading->settled || fastest->queued || fastest->push_bps > ceiling_bps;
    if (fastest->rate_bps >= 0.95 * ceiling_bps || !(at_link || lh_turn_trials_left(turn) < 3))
        return false;
    /* Without a guess, the link is as fast as the goodput and the resends together. */
    double busy_bps = fastest->rate_bps * (1 + fastest->waste) * (at_link ? 1 : 3);
    double rate_bps = HEADROOM * (lh_known(reading->guess_bps) ? ceiling_bps : fmin(busy_bps, ceiling_bps));
    struct lh_aim aim = {.rate_bps = rate_bps,
                         .offer_bps = rate_bps,
                         .most_packets = fmax(THIN_WASTE / fastest->waste * fastest->packets, 1)};
    turn->trial->asked.workload = lh_size_for(reading, &aim);
    return lh_turn_because(turn,
                           "Loss is random, and each costs what its QP has in flight. Spread that over more QPs.");
}

/* The first such trial is sized from a guess at the link, and at what loss costs. Both may be too low. */
bool lh_step_thin_further(const struct lh_turn *turn)
{
    const struct lh_reading *reading = turn->reading;
    const struct lh_point *fastest = reading->fastest;
    if (!fastest || fastest->trial->purpose != LH_PURPOSE_THIN || reading->thin_packets > 0 || fastest->queued ||
        fastest->state != LH_STATE_OFFERED)
        return false;
    double growth = fmin(HEADROOM * lh_reading_ceiling_bps(reading) / fastest->rate_bps, 2);
    struct lh_workload *workload = &turn->trial->asked.workload;
    *workload = fastest->trial->asked.workload;
    workload->qps = LH_MIN(lh_to_u32(ceil(growth * workload->qps)), turn->task->max_qps);
    return growth > 1.05 * HEADROOM &&
           lh_turn_because(turn, "The small QPs got all that they offered. See how much more %s get.",
                           lh_format_count(workload->qps).text);
}

bool lh_step_climb_thinly(const struct lh_turn *turn)
{
    const struct lh_reading *reading = turn->reading;
    if (reading->thin_packets == 0 || reading->settled)
        return false;
    double rate_bps = lh_turn_next_rate_bps(turn);
    /* Far above the link's rate so many QPs break down, and that teaches little. */
    if (!lh_known(reading->guess_bps))
        rate_bps = fmin(rate_bps, reading->most_bps * (lh_turn_count_of(turn, LH_PURPOSE_THIN) > 0 ? 3 : 5));
    if (!(rate_bps > 0))
        return false;
    struct lh_aim aim = {.rate_bps = rate_bps, .offer_bps = HEADROOM * rate_bps, .most_packets = reading->thin_packets};
    turn->trial->asked.workload = lh_size_for(reading, &aim);
    lh_turn_set_pace(turn, rate_bps);
    return lh_turn_because(turn,
                           "Loss is random, and resends overflow a queue. Offer %s, paced, with little on each QP.",
                           goodput(turn, rate_bps).text);
}

/* A READ that starts within the window is answered whole, so a larger one gets past the window. */
bool lh_step_enlarge_reads(const struct lh_turn *turn)
{
    const struct lh_tune_task *task = turn->task;
    const struct lh_point *fastest = turn->reading->fastest;
    if (task->start.op != LH_OP_READ || task->hold.size || !turn->reading->caps.window_met || turn->reading->settled ||
        !fastest || fastest->workload->qps < task->max_qps || fastest->state != LH_STATE_HELD)
        return false;
    struct lh_workload *workload = &turn->trial->asked.workload;
    *workload = fastest->trial->asked.workload;
    double bytes = lh_power_of_two_below(fastest->packets * task->path.mtu *
                                         fmax(lh_turn_next_rate_bps(turn) / fastest->rate_bps, 4));
    workload->size_bytes = (uint64_t)fmin(bytes, (double)task->max_size_bytes);
    lh_set_outstanding(task, workload, 2);
    return workload->size_bytes > fastest->workload->size_bytes &&
           lh_turn_because(turn, "No more QPs are allowed, but a READ that is larger than the window may get past it.");
}

bool lh_step_climb(const struct lh_turn *turn)
{
    const struct lh_reading *reading = turn->reading;
    const struct lh_point *fastest = reading->fastest;
    if (reading->settled || reading->thin_packets > 0 || !(lh_turn_next_rate_bps(turn) > 0))
        return false;
    double rate_bps = lh_turn_next_rate_bps(turn);
    bool seems_full = fastest && fastest->state == LH_STATE_FULL;
    LH_EACH_POINT (point, reading) /* what fell short of its push, but proved no ceiling, needs a harder one */
        if (fastest && !lh_point_is_base(reading, point) && point->state != LH_STATE_OVERFLOWED &&
            point->push_bps > 1.05 * fastest->rate_bps)
            rate_bps = fmax(rate_bps, 1.3 * point->push_bps);

    struct lh_aim aim = {
        .rate_bps = rate_bps, .offer_bps = rate_bps, .least_qps = seems_full ? turn->task->start.qps + 1 : 0};
    if (reading->overflowed) {
        aim.rate_bps *= 1.03;
        aim.offer_bps *= HEADROOM;
    }
    struct lh_workload *workload = &turn->trial->asked.workload;
    *workload = lh_size_for(reading, &aim);
    if (reading->overflowed)
        lh_turn_set_pace(turn, rate_bps);
    const char *pacing = reading->overflowed ? ", paced to spare the queue" : "";
    if (seems_full)
        return lh_turn_because(turn, "The path seems full at %s. If it is, a little more gives a queue and no gain.",
                               goodput(turn, fastest->rate_bps).text);
    if (reading->unit && workload->qps > reading->unit->workload->qps) {
        double qp_bps = reading->unit->rate_bps / reading->unit->workload->qps;
        return lh_turn_because(turn, "One QP carries %s. See how much more %s get%s.", goodput(turn, qp_bps).text,
                               lh_format_count(workload->qps).text, pacing);
    }
    return !reading->unit && lh_turn_because(turn, "Nothing but the settings holds it back yet, so offer %s%s.",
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

bool lh_step_trim(const struct lh_turn *turn)
{
    const struct lh_reading *reading = turn->reading;
    const struct lh_point *best = reading->best;
    if (!reading->settled || best->trial->purpose == LH_PURPOSE_THIN || lh_turn_count_of(turn, LH_PURPOSE_TRIM) >= 3)
        return false;
    double top_bps = reading->fastest->rate_bps;
    struct lh_aim aim = {.rate_bps = (top_bps + reading->good_bps) / 2, .offer_bps = 1.06 * top_bps};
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
        return lh_turn_because(turn, "See whether a send queue that just fills the link can do without pacing.");
    turn->trial->asked.pace_bps = best->trial->asked.pace_bps;
    bool less_memory = 2 * workload->depth * workload->size_bytes <= best->workload->depth * best->workload->size_bytes;
    return (workload->qps < 0.97 * best->workload->qps || (workload->qps <= best->workload->qps && less_memory)) &&
           lh_turn_because(turn, "The most is %s. The model says that these smaller settings get it too.",
                           goodput(turn, top_bps).text);
}

bool lh_step_repeat(const struct lh_turn *turn)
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
            return lh_turn_because(turn,
                                   "Trials that are alike differ by %s, which could change the choice. Measure again.",
                                   lh_format_fraction(reading->noise).text);
        }
    }
    turn->trial->asked = reading->best->trial->asked;
    return reading->best->repeats == 0 && (!noise_known || reading->noise > 0.002) &&
           lh_turn_because(turn, "Measure the best settings again, for their spread.");
}
