#include "advisors/tune/caps.h"

#include "bdp/model.h"
#include "core/base/numbers.h"

/* With fewer messages in a window than this, one message is too coarse a measure of it. */
#define LEAST_MESSAGES 7.5

/* Messages of another size must carry so much more, before the user is asked to change theirs. */
#define WORTH_RESIZING 1.07

static bool is_held(const struct lh_reading *reading, const struct lh_point *point)
{
    return point->state == LH_STATE_HELD && lh_point_is_base(reading, point);
}

static double message_packets(const struct lh_reading *reading, const struct lh_point *point)
{
    return (double)lh_message_packets(point->workload->size_bytes, reading->task->path.mtu);
}

/* Caps are mostly powers of two, so take one if the measurement allows it. */
static uint32_t likeliest(double least, double most)
{
    double power = exp2(ceil(log2(least)));
    return LH_MAX(lh_to_u32(power <= most ? power : round((least + most) / 2)), 1);
}

/* However they were connected: a cap on requests is no less than this. */
static double most_messages(const struct lh_reading *reading, const struct lh_tune *tune)
{
    double most = 0;
    for (const struct lh_trial *trial = tune->trials; trial < tune->trials + tune->count; trial++) {
        const struct lh_workload *workload = &trial->seen.workload;
        if (trial->end == LH_TRIAL_MEASURED)
            most = fmax(most, trial->seen.goodput_bps * lh_wire_factor(&tune->task.path, workload) /
                                  lh_reading_one_message_bps(reading, workload));
    }
    return most;
}

/* A READ that starts within the window is answered whole. */
static double least_window_packets(const struct lh_reading *reading, const struct lh_point *point)
{
    return point->packets - (point->workload->op == LH_OP_READ ? message_packets(reading, point) - 1 : 0);
}

/* Whether larger messages got more packets in flight than any window that held `point` would let them. */
static bool is_outgrown(const struct lh_reading *reading, const struct lh_point *point)
{
    LH_EACH_POINT (larger, reading)
        if (lh_point_is_base(reading, larger) && larger->workload->size_bytes > point->workload->size_bytes &&
            larger->rate_bps > 1.15 * point->rate_bps && least_window_packets(reading, larger) > 1.15 * point->packets)
            return true;
    return false;
}

bool lh_caps_requests_hold(const struct lh_nic_caps *caps, const struct lh_point *point)
{
    return caps->max_requests && point->messages > 0.9 * caps->max_requests;
}

static uint32_t window_of(const struct lh_reading *reading, const struct lh_point *point)
{
    double step = message_packets(reading, point), slack = 0.015 + reading->noise;
    if (point->messages < LEAST_MESSAGES && step > 1)
        return 0;
    /* Whole messages round a window down, and a loss idles about half of one. */
    double least = least_window_packets(reading, point) * (1 + point->waste / 2);
    return likeliest(least * (1 - slack - point->waste / 2), (least + step - 1) * (1 + slack + point->waste / 2));
}

/* Whether some QP had more in flight than any window that held `held` would allow. */
static bool is_exceeded(const struct lh_reading *reading, const struct lh_point *held)
{
    double most_packets = 1.12 * (held->packets + message_packets(reading, held)) * (1 + reading->noise);
    LH_EACH_POINT (point, reading) {
        /* A message that is larger than the window is never in flight whole. */
        double on_path = (double)reading->task->path.rtt_ns / lh_reading_message_ns(reading, point->workload);
        if (held->messages >= LEAST_MESSAGES && point->trial->asked.by_cm == reading->by_cm &&
            on_path * least_window_packets(reading, point) > most_packets)
            return true;
    }
    return false;
}

struct lh_nic_caps lh_caps_read(const struct lh_reading *reading, const struct lh_tune *tune)
{
    struct lh_nic_caps caps = {0};
    double most = most_messages(reading, tune);
    LH_EACH_POINT (point, reading)
        if (is_held(reading, point) && point->messages > 0.9 * most && is_outgrown(reading, point))
            caps.max_requests = likeliest(0.98 * point->messages, 1.04 * point->messages);
    LH_EACH_POINT (point, reading) {
        if (!is_held(reading, point) || lh_caps_requests_hold(&caps, point))
            continue;
        caps.window_met |= point->messages < 0.75 * most;
        if (!caps.finest || point->messages > caps.finest->messages)
            caps.finest = point;
    }
    /* No window lets more through than itself. */
    caps.window_met = caps.finest && caps.window_met && !is_exceeded(reading, caps.finest);
    if (caps.window_met)
        caps.window_packets = LH_MIN(window_of(reading, caps.finest), LH_WINDOW_MAX);
    return caps;
}

const struct lh_point *lh_caps_unit(const struct lh_reading *reading)
{
    const struct lh_tune_task *task = reading->task;
    const struct lh_point *unit = NULL;
    double unit_merit = 0;
    LH_EACH_POINT (point, reading) {
        if (!lh_point_is_base(reading, point) || !lh_point_is_eligible(reading, point))
            continue;
        if (point->state == LH_STATE_FULL)
            return NULL;
        if (point->state == LH_STATE_OFFERED || lh_caps_requests_hold(&reading->caps, point))
            continue;
        bool same_size = point->workload->size_bytes == task->start.size_bytes;
        double merit = point->rate_bps * (same_size && task->max_qps > task->start.qps ? WORTH_RESIZING : 1);
        if (merit > unit_merit) {
            unit = point;
            unit_merit = merit;
        }
    }
    return unit;
}

static double misfit(const struct lh_reading *reading, const struct lh_path *path)
{
    double sum = 0;
    LH_EACH_POINT (point, reading) {
        if (!is_held(reading, point))
            continue;
        double predicted_bps = lh_model_predict(path, point->workload).goodput_bps;
        sum += fabs(log(predicted_bps * lh_wire_factor(path, point->workload) / point->rate_bps));
    }
    return sum;
}

static double random_loss(const struct lh_reading *reading)
{
    double losses = 0, packets = 0;
    LH_EACH_POINT (point, reading) {
        const struct lh_events *events = &point->trial->seen.events;
        if (point->state != LH_STATE_OVERFLOWED && lh_known(events->losses + events->data_packets)) {
            losses += events->losses;
            packets += events->data_packets;
        }
    }
    return losses < packets ? losses / packets : 0;
}

struct lh_path lh_caps_path(const struct lh_reading *reading, double rate_bps)
{
    const struct lh_nic_caps *caps = &reading->caps;
    struct lh_path path = reading->task->path;
    path.rate_bps = fmax(rate_bps, 0);
    path.loss = random_loss(reading);
    path.max_requests = caps->max_requests;
    path.window_packets = caps->window_packets;
    if (!path.window_packets && caps->finest)
        path.window_packets = LH_MIN(lh_to_u32(ceil(caps->finest->packets)), LH_WINDOW_MAX);

    struct lh_path tried = path;
    double least = INFINITY;
    for (tried.ack_every = 1; tried.ack_every <= path.window_packets; tried.ack_every += 1 + tried.ack_every / 32) {
        double error = misfit(reading, &tried);
        if (error < least - 0.005) {
            least = error;
            path.ack_every = tried.ack_every;
        }
    }
    return path;
}
