/* The steps that learn what holds one QP. */
#include "advisors/tune/caps.h"
#include "advisors/tune/sizing.h"
#include "advisors/tune/steps.h"
#include "core/base/numbers.h"
#include "core/base/units.h"

enum { TRAIN_MOST_BYTES = 1 << 20, TRAIN_LEAST_PACKETS = 16 };

bool lh_step_baseline(const struct lh_turn *turn)
{
    enum lh_connecting connecting = turn->task->connecting;
    turn->trial->asked.by_cm = connecting == LH_CONNECTING_BY_CM || connecting == LH_CONNECTING_ONLY_CM;
    return turn->tune->count == 0 && lh_turn_because(turn, "See what the starting settings get.");
}

bool lh_step_train(const struct lh_turn *turn)
{
    const struct lh_point *first = turn->reading->points;
    const struct lh_trial *last = &turn->tune->trials[turn->tune->count - 1];
    const struct lh_events *events = &last->seen.events;
    if (turn->tune->count == 2 && last->purpose == LH_PURPOSE_TRAIN && events->losses > 0.02 * events->data_packets) {
        turn->trial->asked = last->asked;
        turn->trial->asked.workload.size_bytes /= 4;
        return lh_turn_because(turn,
                               "Even that lost packets. See whether a smaller message fits the bottleneck's queue.");
    }
    if (turn->tune->count != 1 || first->rate_bps > 0.97 * turn->reading->bound_bps)
        return false;
    /* Half of what the first trial had in flight fits any window, and any queue that the first trial did. */
    double packets = fmin(first->packets / 2, (double)TRAIN_MOST_BYTES / turn->task->path.mtu);
    if (first->doubtful || first->state == LH_STATE_OVERFLOWED)
        packets = TRAIN_LEAST_PACKETS;
    struct lh_workload *workload = &turn->trial->asked.workload;
    workload->size_bytes = (uint64_t)lh_power_of_two_below(fmax(1.05 * packets, 4)) * turn->task->path.mtu;
    workload->qps = workload->depth = workload->read_depth = 1;
    return lh_turn_because(turn, "Send one message at a time: how far the path spreads it hints at the bottleneck.");
}

bool lh_step_back_off(const struct lh_turn *turn)
{
    LH_EACH_POINT (point, turn->reading) {
        if (!point->doubtful || point->state == LH_STATE_OVERFLOWED || point->trial->purpose == LH_PURPOSE_TRAIN ||
            lh_turn_count_of(turn, LH_PURPOSE_BACK_OFF) > 0)
            continue;
        turn->trial->asked.workload = point->trial->asked.workload;
        lh_turn_set_pace(turn, 0.75 * point->rate_bps);
        return lh_turn_because(
            turn, "Packets were lost, so back off: loss from a full queue will stop, and random loss will not.");
    }
    return false;
}

static bool shrink_messages(const struct lh_turn *turn, const struct lh_point *held)
{
    const struct lh_nic_caps *caps = &turn->reading->caps;
    double packets = lh_power_of_two_below(1.05 * held->packets / LH_FINE_MESSAGES);
    packets = fmin(packets, lh_power_of_two_below((double)held->workload->size_bytes / 2 / turn->task->path.mtu));
    while (caps->max_requests && held->packets / packets > 0.7 * caps->max_requests)
        packets *= 2;
    struct lh_workload *workload = &turn->trial->asked.workload;
    workload->size_bytes = (uint64_t)packets * turn->task->path.mtu;
    /* A window may be twice what was in flight, since sparse ACKs leave part of it idle. */
    uint32_t messages = lh_to_u32(exp2(ceil(log2(2 * held->packets / packets))));
    workload->depth = LH_MIN(LH_MAX(workload->depth, messages), turn->task->max_depth);
    workload->read_depth = LH_MIN(LH_MAX(workload->read_depth, messages), turn->task->max_read_depth);
    if (workload->op == LH_OP_READ) /* the READs that the device allows must be able to overfill the window */
        workload->size_bytes =
            (uint64_t)fmax(packets, ceil(1.3 * held->packets / workload->read_depth)) * turn->task->path.mtu;
    return workload->size_bytes < held->workload->size_bytes &&
           lh_turn_because(
               turn, "A QP stops at %s packets, short of its send queue. If smaller messages do too, it is a window.",
               lh_format_count(round(held->packets)).text);
}

static bool enlarge_messages(const struct lh_turn *turn, const struct lh_point *held)
{
    struct lh_workload *workload = &turn->trial->asked.workload;
    *workload = held->trial->asked.workload;
    double rate_bps = lh_turn_next_rate_bps(turn);
    double times = fmin(exp2(ceil(log2(rate_bps / held->rate_bps))), lh_power_of_two_below(1.05 * held->messages / 16));
    workload->size_bytes = LH_MAX(workload->size_bytes, turn->task->path.mtu) * (uint64_t)fmax(times, 2);
    double messages = fmax(rate_bps, 1.25 * held->rate_bps) / lh_reading_one_message_bps(turn->reading, workload);
    if (messages < lh_outstanding_messages(workload))
        lh_set_outstanding(turn->task, workload, messages);
    if (held->trial->asked.pace_bps > 0)
        lh_turn_set_pace(turn, rate_bps);
    return workload->size_bytes <= 2 * turn->task->max_size_bytes &&
           lh_turn_because(
               turn,
               "A QP stops at %s messages, short of its send queue. Larger ones pass a cap on requests, but "
               "no window.",
               lh_format_count(round(held->messages)).text);
}

bool lh_step_resize(const struct lh_turn *turn)
{
    const struct lh_nic_caps *caps = &turn->reading->caps;
    const struct lh_point *held = caps->finest, *full = lh_reading_base_in(turn->reading, LH_STATE_FULL);
    if (!held || (full && full->rate_bps < 1.15 * held->rate_bps) || lh_turn_trials_left(turn) < 3)
        return false;
    bool fine = held->messages > 0.47 * LH_FINE_MESSAGES || held->workload->size_bytes <= turn->task->path.mtu;
    if (caps->window_met && fine)
        return false;
    turn->trial->asked.workload = held->trial->asked.workload;
    turn->trial->asked.pace_bps = held->trial->asked.pace_bps;
    bool smaller = held->messages < 0.75 * LH_FINE_MESSAGES || turn->reading->overflowed;
    return (smaller && shrink_messages(turn, held)) || (!caps->window_met && enlarge_messages(turn, held));
}

/* Once one QP has done all that it can: only then does its window show. */
bool lh_step_connect_otherwise(const struct lh_turn *turn)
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
    if (!model || !lh_turn_wants_connection(turn))
        return false;
    turn->trial->asked = model->trial->asked;
    turn->trial->asked.by_cm = !reading->by_cm;
    return lh_turn_because(turn, "Connect %s rdma_cm: a NIC can give the two ways different windows.",
                           reading->by_cm ? "without" : "by");
}
