#include "advisors/tune/estimate.h"

#include "core/base/numbers.h"

/* The share of the link that counts as all of it. Resends take some of a lossy one, and a paced sender leaves some. */
#define FULL 0.97
#define NEARLY_FULL 0.945

/* The share of what a send queue offers that it surely gets: the engine completes up to 1/16 of it in one batch. */
#define SURELY_OFFERED 0.9

/* Each step towards a link of unknown rate multiplies the load by this. */
#define GROWTH 3

/* A round trip that has grown by this factor is no jitter. */
#define LONG_QUEUE 1.25

/* What settings must gain before they are preferred: another message size, or a peak beside a cliff. */
#define WORTH_RESIZING 1.07
#define WORTH_A_CLIFF 1.25

static double full_share(const struct lh_estimate *estimate)
{
    return estimate->path.loss > 0 || estimate->needs_pacing ? NEARLY_FULL : FULL;
}

static bool is_paced(const struct lh_trial_result *result)
{
    return result->workload->pacing_bps > 0;
}

static double qp_bps(const struct lh_trial_result *result)
{
    return result->rate_bps / result->workload->qps;
}

double lh_estimate_qp_bytes(const struct lh_estimate *estimate, const struct lh_trial_result *result)
{
    return fmin(lh_outstanding_bytes(result->workload) / result->workload->qps,
                estimate->caps.window_packets.high * estimate->path.mtu);
}

/* The other QPs keep the link busy during a resend, so the queue does not drain as it did under a lone burst. */
static double resend_room_bytes(const struct lh_estimate *estimate)
{
    return estimate->burst_bytes / 2;
}

bool lh_estimate_resends_fit(const struct lh_estimate *estimate, const struct lh_trial_result *result)
{
    return lh_estimate_qp_bytes(estimate, result) <= LH_HEADROOM * LH_HEADROOM * resend_room_bytes(estimate);
}

bool lh_estimate_meets_slower_link(const struct lh_estimate *estimate)
{
    return lh_known(estimate->link_bps.high) &&
           !(estimate->results.items[0].seen->port_rate_bps < LH_HEADROOM * estimate->path.rate_bps);
}

/* What its send queues offer. */
static double offered_bps(const struct lh_estimate *estimate, const struct lh_trial_result *result)
{
    return lh_one_message_bps(&estimate->path, result->workload) * result->workload->qps *
           lh_outstanding_messages(result->workload);
}

double lh_estimate_messages(const struct lh_estimate *estimate, const struct lh_trial_result *result)
{
    return qp_bps(result) / lh_one_message_bps(&estimate->path, result->workload);
}

bool lh_estimate_fell_short(const struct lh_estimate *estimate, const struct lh_trial_result *result)
{
    double offer_bps = offered_bps(estimate, result);
    double due_bps =
        offer_bps >= estimate->aim_bps ? full_share(estimate) * estimate->aim_bps : SURELY_OFFERED * offer_bps;
    double pace_bps = result->seen->rate_limit_bps * lh_wire_factor(&estimate->path, result->workload);
    return !result->overflowed && result->rate_bps < fmin(due_bps, FULL * pace_bps);
}

static void find_caps(struct lh_estimate *estimate)
{
    struct lh_observation seen[LH_TRIALS_MAX];
    estimate->caps = lh_path_bounds_of(seen, lh_trial_results_observations(&estimate->results, seen));
}

static void find_loss(struct lh_estimate *estimate)
{
    double go_backs = 0, packets = estimate->results.bottleneck.packets;
    LH_EACH_RESULT (result, &estimate->results) {
        go_backs += result->overflowed ? 0 : result->go_backs;
        packets += result->overflowed ? 0 : result->packets;
    }
    estimate->path.loss = go_backs > 0 ? fmin(go_backs / packets, 1) : 0;
}

/* A bound that a trial passed was wrong: a software device's port may claim any rate. */
static double unless_passed(double bound_bps, double seen_bps)
{
    return seen_bps < LH_HEADROOM * bound_bps ? bound_bps : INFINITY;
}

/* Whether clearly more QPs got no more than `result`, which got about the most of all. */
static bool more_qps_gave_no_more(const struct lh_estimate *estimate, const struct lh_trial_result *result)
{
    LH_EACH_RESULT (more, &estimate->results)
        if (more->workload->size_bytes == result->workload->size_bytes && lh_estimate_fell_short(estimate, more) &&
            more->workload->qps > LH_HEADROOM * LH_HEADROOM * result->workload->qps &&
            more->rate_bps < (1 + LH_SAME_RATE) * result->rate_bps && more->waste < 1 - NEARLY_FULL &&
            lh_estimate_fell_short(estimate, result))
            return true;
    return false;
}

static bool fills_part_of_a_bond(const struct lh_trial_result *result)
{
    double members = result->rate_bps / result->seen->member_rate_bps;
    return fabs(members - round(members)) < 1 - NEARLY_FULL && members > NEARLY_FULL &&
           result->rate_bps < NEARLY_FULL * result->seen->port_rate_bps;
}

/* Any sign of a queue is enough at `timed_bps`, the most that the bursts allow. Elsewhere it must be a long one. */
static bool met_full_link(const struct lh_trial_result *result, double timed_bps)
{
    const struct lh_evidence *seen = result->seen;
    if (result->overflowed || is_paced(result) || fills_part_of_a_bond(result))
        return false;
    double growth = seen->loaded_rtt_ns / (double)seen->path.rtt_ns;
    if (result->rate_bps >= NEARLY_FULL * timed_bps)
        return growth > (1 + LH_HEADROOM) / 2 || seen->events.pause_frames > 0;
    return growth > fmax(LONG_QUEUE, 1 + lh_message_queue_ns(seen) / (double)seen->path.rtt_ns) &&
           result->waste < 1 - NEARLY_FULL && !(seen->events.early_resends > 0);
}

/*
 * The bursts give the link's likely rate, and a trial has to bear it out: a slow host, or a NIC that cannot send one QP
 * at the port's rate, lengthens a burst just as a slow link does.
 */
static void find_link(struct lh_estimate *estimate)
{
    const struct lh_bottleneck *bursts = &estimate->results.bottleneck;
    const struct lh_evidence *first = estimate->results.items[0].seen;
    double seen_bps = 0, factor = lh_wire_factor(&estimate->path, &estimate->task->start);
    bool has_queue = lh_known(bursts->overflowed_bytes);
    LH_EACH_RESULT (result, &estimate->results) {
        seen_bps = fmax(seen_bps, result->rate_bps);
        has_queue |= result->overflowed;
    }
    double port_bps = unless_passed(first->port_rate_bps, seen_bps);
    double bus_bps = unless_passed(first->pcie_goodput_bps * factor, seen_bps);
    /* They say nothing of the link if they met a slower bus or one member of a bond, or if a trial got more. */
    bool timed = lh_known(bursts->rate_bps) && FULL * seen_bps < bursts->range_bps.high &&
                 bursts->range_bps.high < FULL * fmin(first->member_rate_bps, bus_bps < port_bps ? bus_bps : INFINITY);
    double likely_bps = timed && bursts->range_bps.high < FULL * port_bps ? bursts->rate_bps : port_bps;
    estimate->link_bps = timed && has_queue ? bursts->range_bps : LH_RANGE_UNKNOWN;
    double high_bps = fmin(port_bps, fmax(estimate->link_bps.high, likely_bps));
    LH_EACH_RESULT (result, &estimate->results) {
        if (result->rate_bps >= FULL * seen_bps && met_full_link(result, timed ? bursts->range_bps.high : INFINITY)) {
            high_bps = likely_bps = fmin(likely_bps, seen_bps * (1 + result->waste));
            estimate->link_bps = (struct lh_range){seen_bps, fmax(seen_bps * (1 + result->waste), seen_bps / FULL)};
        }
    }
    estimate->link_was_timed = timed;
    estimate->path.rate_bps = lh_known(likely_bps) ? fmax(likely_bps, seen_bps) : 0;
    double allowed_bps = fmin(bus_bps, lh_unless_zero(estimate->task->rate_limit_bps) * factor);
    estimate->most_bps = (struct lh_range){seen_bps, fmax(fmin(high_bps, allowed_bps), seen_bps)};
}

static void find_aim(struct lh_estimate *estimate)
{
    double seen_bps = estimate->most_bps.low;
    double timed_bps = estimate->link_was_timed ? fmin(estimate->path.rate_bps, estimate->most_bps.high) : 0;
    double growth = estimate->link_was_timed ? LH_HEADROOM * LONG_QUEUE : GROWTH;
    estimate->aim_bps = seen_bps < full_share(estimate) * timed_bps
                            ? timed_bps
                            : fmin(fmax(growth * seen_bps, estimate->results.link_bps.low), estimate->most_bps.high);
    LH_EACH_RESULT (result, &estimate->results)
        if (result->rate_bps >= FULL * seen_bps && more_qps_gave_no_more(estimate, result))
            estimate->aim_bps = estimate->most_bps.high = seen_bps;
}

/* What is in flight at the rate aimed for. */
static double holds_bytes(const struct lh_estimate *estimate)
{
    return estimate->aim_bps * (double)estimate->path.rtt_ns / (8 * LH_NS_PER_S);
}

/* An overflow calls for pacing unless it came of more in flight than the path holds. */
static void find_pacing(struct lh_estimate *estimate)
{
    const struct lh_bottleneck *bursts = &estimate->results.bottleneck;
    double passed_bytes = bursts->passed_bytes;
    estimate->needs_pacing = bursts->overflowed_bytes < holds_bytes(estimate);
    LH_EACH_RESULT (result, &estimate->results) {
        double aim_bps =
            result->trial->asked.aim_bps > 0 ? result->trial->asked.aim_bps : offered_bps(estimate, result);
        estimate->needs_pacing |= result->overflowed && (is_paced(result) || FULL * aim_bps < estimate->aim_bps);
        if (!result->overflowed && !is_paced(result) && !lh_known(bursts->overflowed_bytes))
            passed_bytes =
                fmax(passed_bytes, lh_estimate_messages(estimate, result) * (double)result->workload->size_bytes);
    }
    estimate->burst_bytes = estimate->needs_pacing ? fmax(passed_bytes, estimate->path.mtu) : INFINITY;
}

/* Whether another run of the same settings kept to their pace and overflowed nothing. */
static bool pace_was_carried(const struct lh_estimate *estimate, const struct lh_trial_result *result)
{
    LH_EACH_RESULT (other, &estimate->results)
        if (!other->overflowed && lh_workloads_alike(other->workload, result->workload) &&
            other->seen->goodput_bps > (1 - LH_SAME_RATE) * result->workload->pacing_bps)
            return true;
    return false;
}

/*
 * Pacing does not reach resends: after a loss, all that a QP has in flight leaves again at the port's rate. If that
 * overflows the queue it does so again each round trip, and the QP never recovers. So a paced trial that overflowed had
 * either too much on each QP, which costs most of the rate, or too high a pace.
 */
static void find_paced_limits(struct lh_estimate *estimate)
{
    double sure_bps = fmax(estimate->most_bps.low, fmin(estimate->results.bottleneck.range_bps.low, estimate->aim_bps));
    double room_bytes = resend_room_bytes(estimate), too_fast_bps = INFINITY, clean_bps = 0;
    estimate->most_qp_bytes = estimate->path.loss > 0 ? room_bytes : INFINITY;
    LH_EACH_RESULT (result, &estimate->results) {
        double bytes = lh_estimate_qp_bytes(estimate, result), aim_bps = result->trial->asked.aim_bps;
        clean_bps = fmax(clean_bps, result->overflowed ? 0 : result->rate_bps);
        if (!result->overflowed || !is_paced(result) || bytes > estimate->most_qp_bytes)
            continue;
        bool by_pace = FULL * aim_bps > sure_bps || (bytes <= room_bytes && 2 * result->rate_bps > aim_bps);
        if ((by_pace && !pace_was_carried(estimate, result)) || 4 * bytes <= room_bytes)
            too_fast_bps = fmin(too_fast_bps, aim_bps);
        else
            estimate->most_qp_bytes = bytes > room_bytes ? room_bytes : bytes / 4;
    }
    if (!estimate->needs_pacing)
        return;
    if (too_fast_bps < estimate->most_bps.high * (1 + LH_SAME_RATE)) {
        estimate->link_bps.high = estimate->most_bps.high = fmax(too_fast_bps, estimate->most_bps.low);
        sure_bps = sure_bps < FULL * too_fast_bps ? sure_bps : estimate->most_bps.low;
    }
    /* A pace above the link's rate breaks down, so approach it from below, and halve the doubt with each trial. */
    double between_bps = fmin(sqrt(sure_bps * estimate->most_bps.high), GROWTH * sure_bps);
    bool untried = clean_bps < full_share(estimate) * sure_bps;
    estimate->aim_bps = untried || clean_bps > full_share(estimate) * estimate->most_bps.high ? sure_bps : between_bps;
}

/* The trial that fell short with the fastest QPs; or a later one with more of them, if they then got less. */
static void find_qp_at_most(struct lh_estimate *estimate)
{
    const struct lh_tune_task *task = estimate->task;
    const struct lh_trial_result *found = NULL;
    double found_bps = 0;
    LH_EACH_RESULT (result, &estimate->results) {
        bool same_size = result->workload->size_bytes == task->start.size_bytes;
        bool fell_short = lh_estimate_fell_short(estimate, result);
        double merit_bps = qp_bps(result) * (same_size && fell_short ? WORTH_RESIZING : 1);
        if (result->overflowed || !lh_task_allows(task, result->workload))
            continue;
        if (found && fell_short && result->workload->qps > found->workload->qps) {
            found = result;
        } else if (merit_bps > found_bps * (fell_short ? 1 : 1 + LH_SAME_RATE)) {
            found = fell_short ? result : NULL;
            found_bps = fell_short ? merit_bps : SURELY_OFFERED * merit_bps;
        }
    }
    bool by_requests =
        found && lh_estimate_messages(estimate, found) > SURELY_OFFERED * estimate->caps.max_requests.high;
    estimate->qp_at_most = by_requests ? NULL : found;
}

/*
 * Every link loses a packet some day, so leave room for the resends even if no trial met random loss, where the bounds
 * allow it. That waits until a trial has shown what one QP can carry. A queue that marks packets is deeper than the
 * bursts could show.
 */
static void leave_room_for_resends(struct lh_estimate *estimate)
{
    const struct lh_tune_task *task = estimate->task;
    const struct lh_trial_result *at_most = estimate->qp_at_most;
    bool too_much =
        at_most ? !lh_estimate_resends_fit(estimate, at_most) : estimate->most_bps.low >= FULL * estimate->aim_bps;
    bool allowed =
        !task->hold.depth && task->max_qps * resend_room_bytes(estimate) > LH_HEADROOM * holds_bytes(estimate);
    bool marks = estimate->results.bottleneck.marks;
    LH_EACH_RESULT (result, &estimate->results)
        marks |= result->seen->events.cnps > 0;
    if (too_much && allowed && !marks)
        estimate->most_qp_bytes = fmin(estimate->most_qp_bytes, resend_room_bytes(estimate));
}

struct lh_repeats lh_estimate_repeats(const struct lh_estimate *estimate, const struct lh_trial_result *result)
{
    struct lh_repeats repeats = {.least_bps = INFINITY};
    LH_EACH_RESULT (other, &estimate->results) {
        if (!lh_workloads_alike(result->workload, other->workload))
            continue;
        double goodput_bps = other->rate_bps / lh_wire_factor(&estimate->path, other->workload);
        repeats.mean_bps += (goodput_bps - repeats.mean_bps) / (double)++repeats.count;
        repeats.least_bps = fmin(repeats.least_bps, goodput_bps);
        repeats.most_bps = fmax(repeats.most_bps, goodput_bps);
        repeats.overflowed |= other->overflowed;
    }
    return repeats;
}

/* One lost packet, or a little bad luck, can make such settings collapse. */
static bool is_beside_cliff(const struct lh_estimate *estimate, const struct lh_trial_result *result)
{
    return lh_estimate_repeats(estimate, result).overflowed ||
           lh_estimate_qp_bytes(estimate, result) > estimate->most_qp_bytes;
}

/* Settings count for the goodput of their worst run. */
static double merit_bps(const struct lh_estimate *estimate, const struct lh_trial_result *result)
{
    if (!lh_task_allows(estimate->task, result->workload) || result->trial->asked.by_cm != estimate->results.by_cm)
        return 0;
    return lh_estimate_repeats(estimate, result).least_bps / (is_beside_cliff(estimate, result) ? WORTH_A_CLIFF : 1);
}

/* Pacing and another message size are more things to set, and an application may have no way to. */
static bool is_simpler(const struct lh_tune_task *task, const struct lh_workload *a, const struct lh_workload *b)
{
    if ((a->pacing_bps > 0) != (b->pacing_bps > 0))
        return b->pacing_bps > 0;
    if (a->qps != b->qps)
        return a->qps < b->qps;
    if ((a->size_bytes == task->start.size_bytes) != (b->size_bytes == task->start.size_bytes))
        return a->size_bytes == task->start.size_bytes;
    return lh_outstanding_bytes(a) < lh_outstanding_bytes(b);
}

static void find_best(struct lh_estimate *estimate)
{
    double top_bps = 0;
    LH_EACH_RESULT (result, &estimate->results)
        top_bps = fmax(top_bps, merit_bps(estimate, result));
    LH_EACH_RESULT (result, &estimate->results)
        if (top_bps > 0 && merit_bps(estimate, result) >= (1 - LH_SAME_RATE) * top_bps &&
            (!estimate->best || is_simpler(estimate->task, result->workload, estimate->best->workload)))
            estimate->best = result;
    estimate->done = estimate->best && top_bps * lh_wire_factor(&estimate->path, estimate->best->workload) >=
                                           full_share(estimate) * estimate->most_bps.high;
}

void lh_estimate_make(struct lh_estimate *estimate, const struct lh_tune *tune)
{
    *estimate = (struct lh_estimate){.task = &tune->task, .path = tune->task.path};
    lh_trial_results_make(&estimate->results, tune);
    find_caps(estimate);
    if (estimate->results.count == 0)
        return;
    find_loss(estimate);
    find_link(estimate);
    find_aim(estimate);
    find_pacing(estimate);
    find_paced_limits(estimate);
    find_qp_at_most(estimate);
    leave_room_for_resends(estimate);
    find_best(estimate);
}
