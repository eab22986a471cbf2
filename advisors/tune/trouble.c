#include "advisors/tune/trouble.h"

#include "core/base/numbers.h"

#define SOME_TROUBLE 0.03 /* below this share of the time, it changes no answer */
#define TELLING_EVENTS 4  /* expected in the lighter trials, before their absence means anything */
#define AT_PACE 0.88

/* About how long DCQCN takes to undo the cut that one CNP brings. */
#define CUT_NS 20e6

/* So much in flight fits a shallow queue when it is all resent, and costs little at a loss of 0.1%. */
enum { THIN_BYTES = 64 << 10, THIN_PACKETS = 32 };

double lh_trouble_per_round_trip(const struct lh_trial *trial, double events)
{
    const struct lh_evidence *seen = &trial->seen;
    double packets_per_s = seen->goodput_bps / (8 * (double)seen->workload.size_bytes) *
                           (double)lh_message_packets(seen->workload.size_bytes, seen->path.mtu);
    double packets = packets_per_s * (double)seen->path.rtt_ns / LH_NS_PER_S / seen->workload.qps;
    return fmax(events / lh_unless_zero(seen->events.data_packets) * packets, 0);
}

double lh_trouble_signs(const struct lh_trial *trial)
{
    return fmax(trial->seen.events.losses, 0) + fmax(trial->seen.events.cnps, 0);
}

double lh_trouble_share(const struct lh_trial *trial)
{
    const struct lh_events *events = &trial->seen.events;
    double cut_round_trips = fmax(CUT_NS / (double)trial->seen.path.rtt_ns, 1);
    return lh_trouble_per_round_trip(trial, events->losses) +
           lh_trouble_per_round_trip(trial, events->cnps) * cut_round_trips + trial->timeout_share;
}

bool lh_trial_kept_pace(const struct lh_trial *trial)
{
    return trial->seen.goodput_bps > AT_PACE * trial->seen.rate_limit_bps;
}

bool lh_trial_is_host_bound(const struct lh_trial *trial)
{
    return trial->verdict.limit == LH_LIMIT_SENDER && !lh_trial_kept_pace(trial);
}

bool lh_trial_is_hindered(const struct lh_trial *trial)
{
    const uint32_t hindrances = lh_limit_bit(LH_LIMIT_REORDERING) | lh_limit_bit(LH_LIMIT_EARLY_RESEND) |
                                lh_limit_bit(LH_LIMIT_RECEIVER_NOT_READY) | lh_limit_bit(LH_LIMIT_CONGESTION) |
                                lh_limit_bit(LH_LIMIT_PCIE);
    const struct lh_events *events = &trial->seen.events;
    double others = fmax(events->reorderings, 0) + fmax(events->early_resends, 0) + fmax(events->rnr_naks, 0);
    return lh_trouble_share(trial) + lh_trouble_per_round_trip(trial, others) > LH_MUCH_TROUBLE ||
           (lh_limit_bit(trial->verdict.limit) & hindrances) || lh_trial_is_host_bound(trial);
}

/* Any paced trial is lighter than one that bursts. */
static bool is_lighter(const struct lh_point *point, const struct lh_point *than)
{
    double pace_bps = point->trial->asked.pace_bps, than_pace_bps = than->trial->asked.pace_bps;
    if (point->trial->purpose == LH_PURPOSE_TRAIN || than->trial->purpose == LH_PURPOSE_TRAIN)
        return than->trial->purpose != LH_PURPOSE_TRAIN ||
               (point->trial->purpose == LH_PURPOSE_TRAIN && point->workload->size_bytes < than->workload->size_bytes);
    if (pace_bps > 0 || than_pace_bps > 0)
        return pace_bps > 0 && (than_pace_bps == 0 || pace_bps < than_pace_bps);
    const struct lh_workload *a = point->workload, *b = than->workload;
    return (double)a->qps * lh_outstanding_messages(a) * (double)a->size_bytes <
           0.9 * b->qps * lh_outstanding_messages(b) * (double)b->size_bytes;
}

static bool is_thin_and_paced(const struct lh_point *point)
{
    return point->trial->purpose == LH_PURPOSE_THIN && point->trial->asked.pace_bps > 0;
}

/* Among thin trials random loss is a given, and costs little. So one that cannot keep a higher pace met a full link. */
static bool has_thin_example(const struct lh_reading *reading, const struct lh_point *point)
{
    LH_EACH_POINT (other, reading)
        if (is_thin_and_paced(point) && is_thin_and_paced(other) && lh_trial_kept_pace(other->trial) &&
            other->trial->asked.pace_bps <= point->trial->asked.pace_bps)
            return true;
    return false;
}

/* Random loss takes the same share of the packets at any load. A queue that overflows spares the lighter trials. */
static void judge_loss(struct lh_reading *reading, struct lh_point *point)
{
    const struct lh_trial *trial = point->trial;
    bool broke = trial->end == LH_TRIAL_BROKE;
    if (!broke && lh_trouble_share(trial) < SOME_TROUBLE)
        return;
    double packets = 0, signs = 0;
    LH_EACH_POINT (other, reading) {
        if (other->state != LH_STATE_OVERFLOWED && other->trial->end == LH_TRIAL_MEASURED && is_lighter(other, point)) {
            packets += fmax(other->trial->seen.events.data_packets, 0);
            signs += lh_trouble_signs(other->trial);
        }
    }
    double expected = packets * lh_trouble_signs(trial) / lh_unless_zero(trial->seen.events.data_packets);
    bool spared = expected >= TELLING_EVENTS ? signs < expected / TELLING_EVENTS
                                             : packets > 0 && signs == 0 && (point->queued || reading->overflowed) &&
                                                   !(trial->seen.goodput_bps > 0.97 * trial->seen.rate_limit_bps);
    if (has_thin_example(reading, point))
        spared = !lh_trial_kept_pace(trial);
    if (broke || spared) {
        point->state = LH_STATE_OVERFLOWED;
        reading->overflowed = true;
    } else {
        point->doubtful = !(expected >= TELLING_EVENTS) && signs == 0;
    }
}

void lh_trouble_find_overflows(struct lh_reading *reading)
{
    /* Twice, since one overflow makes it likely that the other losses were. */
    for (int pass = 0; pass < 2; pass++)
        for (struct lh_point *point = reading->points; point < reading->points + reading->count; point++)
            judge_loss(reading, point);
}

/* A message leaves at the port's rate, however it is paced. So suspect one that is larger than all that got through. */
void lh_trouble_find_burst(struct lh_reading *reading)
{
    uint64_t passed_bytes = 0;
    LH_EACH_POINT (point, reading)
        if (point->state != LH_STATE_OVERFLOWED)
            passed_bytes = LH_MAX(passed_bytes, point->workload->size_bytes);
    for (struct lh_point *point = reading->points; point < reading->points + reading->count; point++) {
        const struct lh_trial *trial = point->trial;
        double pace_bps = trial->asked.pace_bps * lh_wire_factor(&reading->task->path, point->workload);
        bool slow = trial->purpose == LH_PURPOSE_TRAIN || (pace_bps > 0 && pace_bps < reading->guess_bps);
        point->too_large = point->state == LH_STATE_OVERFLOWED && slow && point->workload->size_bytes > passed_bytes;
        if (point->too_large)
            reading->burst_bytes = passed_bytes;
    }
}

/* Whether the point lost packets at a load that the path is known, or very likely, to carry. */
static bool lost_at_random(const struct lh_reading *reading, const struct lh_point *point)
{
    const struct lh_trial *trial = point->trial;
    double pace_bps = trial->asked.pace_bps * lh_wire_factor(&reading->task->path, point->workload);
    if (!(trial->seen.events.losses > 0) || point->too_large)
        return false;
    if (point->state == LH_STATE_OVERFLOWED)
        return pace_bps > 0 && pace_bps < 0.9 * reading->guess_bps;
    return pace_bps > 0 || trial->purpose == LH_PURPOSE_TRAIN;
}

/* Whether several QPs met loss, and recovered at little cost. */
static bool bore_loss(const struct lh_reading *reading, const struct lh_point *point)
{
    return !lh_point_is_base(reading, point) && point->state != LH_STATE_OVERFLOWED &&
           point->trial->seen.events.losses >= 2 && lh_trouble_share(point->trial) < SOME_TROUBLE;
}

/* Even where the first trial overflowed unseen, so that no later one stood out against it. */
static bool loss_grows_with_load(const struct lh_reading *reading)
{
    double least = INFINITY, most = 0;
    LH_EACH_POINT (point, reading) {
        const struct lh_events *events = &point->trial->seen.events;
        double doubt = 2 * sqrt(events->losses + 1);
        least = fmin(least, (events->losses + doubt) / events->data_packets);
        most = fmax(most, (events->losses - doubt) / events->data_packets);
    }
    return most > 2 * least;
}

/*
 * Pacing does not reach resends: after a loss, all that a QP has in flight leaves again at the port's rate. If that
 * overflows the queue, one lost packet looks like a full link at any pace.
 */
void lh_trouble_find_resend_bursts(struct lh_reading *reading)
{
    const struct lh_tune_task *task = reading->task;
    bool random = false, begun = false, borne = false;
    LH_EACH_POINT (point, reading) {
        random |= lost_at_random(reading, point);
        borne |= bore_loss(reading, point);
        begun |= is_thin_and_paced(point);
    }
    bool needed = random && !borne && (reading->overflowed || loss_grows_with_load(reading));
    if (task->max_qps == task->start.qps || !(begun || needed))
        return;
    double bytes = fmin(THIN_BYTES, lh_unless_zero((double)reading->burst_bytes));
    reading->thin_packets = fmin(fmax(bytes / task->path.mtu, 1), THIN_PACKETS);
    for (struct lh_point *point = reading->points; point < reading->points + reading->count; point++)
        point->too_large |= point->state == LH_STATE_OVERFLOWED && point->trial->purpose != LH_PURPOSE_THIN;
}
