#include "advisors/tune/reading.h"

#include "advisors/tune/caps.h"
#include "advisors/tune/trouble.h"
#include "core/base/numbers.h"
#include "core/wire/opcode.h"
#include "core/wire/overhead.h"

#define AT_BOUND 0.985  /* of a known bound: nothing more is to be had */
#define AT_PORT 0.95    /* of the port or of the guess: that is the link's rate, and the rest goes to resends */
#define AT_OFFER 0.88   /* of what was offered; completions in batches cost a little */
#define BEATEN 0.96     /* of the fastest trial: so the path was not full */
#define NEAR_GUESS 0.03 /* the guess at the bottleneck counts as borne out */
#define QUEUED 1.06     /* times the idle round trip */
#define TIGHTER 0.88    /* one way of connecting, over the other */

static double wire_bits(const struct lh_tune_task *task, const struct lh_workload *workload)
{
    return 8 * (double)workload->size_bytes * lh_wire_factor(&task->path, workload);
}

double lh_reading_message_ns(const struct lh_reading *reading, const struct lh_workload *workload)
{
    double link_bps = fmin(reading->guess_bps, reading->port_bps);
    return (double)reading->task->path.rtt_ns + fmax(wire_bits(reading->task, workload) / link_bps * LH_NS_PER_S, 0);
}

double lh_reading_one_message_bps(const struct lh_reading *reading, const struct lh_workload *workload)
{
    return workload->qps * wire_bits(reading->task, workload) / lh_reading_message_ns(reading, workload) * LH_NS_PER_S;
}

static double rate_of(const struct lh_tune_task *task, const struct lh_trial *trial)
{
    return trial->end == LH_TRIAL_MEASURED
               ? trial->seen.goodput_bps * lh_wire_factor(&task->path, &trial->seen.workload)
               : 0;
}

static void choose_connection(struct lh_reading *reading, const struct lh_tune *tune)
{
    reading->by_cm = tune->trials[0].asked.by_cm;
    for (const struct lh_trial *other = tune->trials; other < tune->trials + tune->count; other++) {
        const struct lh_trial *own = lh_trial_compared_with(tune, other);
        if (!own || lh_trouble_share(own) > LH_MUCH_TROUBLE || lh_trouble_share(other) > LH_MUCH_TROUBLE)
            continue;
        double ratio = other->seen.goodput_bps / own->seen.goodput_bps;
        reading->connections_differ = ratio < TIGHTER || ratio > 1 / TIGHTER;
        if (ratio < TIGHTER && tune->task.connecting == LH_CONNECTING_TIGHTER)
            reading->by_cm = other->asked.by_cm;
    }
}

static void gather(struct lh_reading *reading, const struct lh_tune *tune)
{
    for (const struct lh_trial *trial = tune->trials; trial < tune->trials + tune->count; trial++) {
        bool other = trial->asked.by_cm != reading->by_cm;
        if (trial->end == LH_TRIAL_NEVER_STARTED || (other && trial->end == LH_TRIAL_BROKE) ||
            (other && reading->connections_differ && trial->purpose != LH_PURPOSE_TRAIN))
            continue;
        reading->points[reading->count++] = (struct lh_point){
            .trial = trial,
            .workload = &trial->seen.workload,
            .state = LH_STATE_OFFERED,
            .rate_bps = rate_of(&tune->task, trial),
            .waste = lh_trouble_per_round_trip(trial, trial->seen.events.losses),
            .queued = trial->seen.loaded_rtt_ns > QUEUED * (double)tune->task.path.rtt_ns,
        };
    }
}

static void average_repeats(struct lh_reading *reading)
{
    for (struct lh_point *point = reading->points; point < reading->points + reading->count; point++) {
        double sum_bps = 0, least_bps = INFINITY, most_bps = 0, count = 0;
        LH_EACH_POINT (other, reading) {
            if (other->state == LH_STATE_OVERFLOWED || !lh_trials_alike(&point->trial->asked, &other->trial->asked))
                continue;
            double rate_bps = rate_of(reading->task, other->trial);
            sum_bps += rate_bps;
            least_bps = fmin(least_bps, rate_bps);
            most_bps = fmax(most_bps, rate_bps);
            count++;
        }
        if (count < 2 || point->state == LH_STATE_OVERFLOWED)
            continue;
        point->rate_bps = sum_bps / count;
        point->repeats = (size_t)count - 1;
        reading->noise = fmax(reading->noise, (most_bps - least_bps) / point->rate_bps);
    }
}

/* One message at a time takes a round trip, and its own time in the bottleneck. A slow host only lowers the guess. */
static double guess_from_train(const struct lh_tune_task *task, const struct lh_point *train)
{
    double bits = wire_bits(task, train->workload);
    double spread_ns = bits * train->workload->qps / train->rate_bps * LH_NS_PER_S - (double)task->path.rtt_ns;
    /* The idle round trip holds the time of one small packet. */
    bits -= 8 * (lh_packet_overhead_bytes(task->path.framing) + LH_RETH_BYTES);
    return spread_ns > 0 && lh_trouble_signs(train->trial) == 0 && !lh_trial_kept_pace(train->trial)
               ? bits / spread_ns * LH_NS_PER_S
               : LH_UNKNOWN;
}

static void find_bounds(struct lh_reading *reading, const struct lh_evidence *first)
{
    const struct lh_tune_task *task = reading->task;
    double factor = lh_wire_factor(&task->path, &task->start), most_bps = 0, too_fast_bps = INFINITY;
    LH_EACH_POINT (point, reading)
        if (point->trial->purpose == LH_PURPOSE_TRAIN && point->rate_bps > 0)
            reading->guess_bps = guess_from_train(task, point);
    lh_trouble_find_burst(reading);
    lh_trouble_find_resend_bursts(reading);
    LH_EACH_POINT (point, reading) {
        most_bps = fmax(most_bps, point->rate_bps);
        if (point->state == LH_STATE_OVERFLOWED && point->trial->asked.pace_bps > 0 && !point->too_large)
            too_fast_bps = fmin(too_fast_bps, point->trial->asked.pace_bps * factor);
    }
    reading->most_bps = most_bps;
    /* A software device's port may claim any rate, and a bus's goodput is an estimate. */
    double bus_bps = first->pcie_goodput_bps * factor;
    reading->port_bps = most_bps > 1.05 * first->port_rate_bps ? LH_UNKNOWN : first->port_rate_bps;
    reading->bound_bps = fmin(fmin(reading->port_bps, most_bps > 1.02 * bus_bps ? LH_UNKNOWN : bus_bps),
                              lh_unless_zero(task->rate_limit_bps) * factor);
    if (reading->guess_bps > (1 - NEAR_GUESS) * reading->port_bps)
        reading->guess_bps = reading->port_bps;
    if (most_bps > (1 + NEAR_GUESS) * reading->guess_bps || too_fast_bps < reading->guess_bps)
        reading->guess_bps = LH_UNKNOWN;
}

bool lh_point_is_beaten(const struct lh_reading *reading, const struct lh_point *point)
{
    LH_EACH_POINT (other, reading)
        if (point->rate_bps < (BEATEN - reading->noise) * other->rate_bps)
            return true;
    return false;
}

static void classify(const struct lh_reading *reading, struct lh_point *point)
{
    const struct lh_workload *workload = point->workload;
    double message_bps = lh_reading_one_message_bps(reading, workload);
    double pace_bps = point->trial->seen.rate_limit_bps * lh_wire_factor(&reading->task->path, workload);
    point->offer_bps = fmin(message_bps * lh_outstanding_messages(workload), pace_bps);
    point->messages = point->rate_bps / message_bps;
    point->packets = point->messages * (double)lh_message_packets(workload->size_bytes, reading->task->path.mtu);
    if (point->state == LH_STATE_OVERFLOWED || point->trial->purpose == LH_PURPOSE_TRAIN)
        return;
    bool at_link = point->rate_bps >= (1 - NEAR_GUESS) * lh_reading_ceiling_bps(reading);
    bool at_queue = point->queued && lh_trouble_share(point->trial) < LH_MUCH_TROUBLE;
    if ((at_link || at_queue) && !lh_point_is_beaten(reading, point))
        point->state = LH_STATE_FULL;
    else if (point->rate_bps < AT_OFFER * point->offer_bps)
        point->state = lh_trial_is_hindered(point->trial) ? LH_STATE_HINDERED : LH_STATE_HELD;
}

bool lh_point_is_eligible(const struct lh_reading *reading, const struct lh_point *point)
{
    const struct lh_tune_task *task = reading->task;
    const struct lh_workload *asked = &point->trial->asked.workload;
    return point->state != LH_STATE_OVERFLOWED && point->trial->asked.by_cm == reading->by_cm &&
           (!task->hold.size || asked->size_bytes == task->start.size_bytes) &&
           (!task->hold.depth || asked->depth == task->start.depth) &&
           (!task->hold.read_depth || asked->op != LH_OP_READ || asked->read_depth == task->start.read_depth);
}

const struct lh_point *lh_reading_base_in(const struct lh_reading *reading, enum lh_state state)
{
    LH_EACH_POINT (point, reading)
        if (point->state == state && lh_point_is_base(reading, point))
            return point;
    return NULL;
}

/* Pacing and another message size are more things to set, and an application may have no way to. */
static bool is_smaller(const struct lh_reading *reading, const struct lh_point *point, const struct lh_point *than)
{
    const struct lh_workload *a = point->workload, *b = than->workload;
    if ((point->trial->asked.pace_bps > 0) != (than->trial->asked.pace_bps > 0))
        return than->trial->asked.pace_bps > 0;
    if (a->qps != b->qps)
        return a->qps < b->qps;
    uint64_t start_bytes = reading->task->start.size_bytes;
    if ((a->size_bytes == start_bytes) != (b->size_bytes == start_bytes))
        return a->size_bytes == start_bytes;
    return a->depth * a->size_bytes < b->depth * b->size_bytes;
}

static void choose_best(struct lh_reading *reading)
{
    LH_EACH_POINT (point, reading)
        if (lh_point_is_eligible(reading, point) && (!reading->fastest || point->rate_bps > reading->fastest->rate_bps))
            reading->fastest = point;
    reading->best = reading->fastest;
    if (!reading->fastest)
        return;
    /* Where loss already takes some of the link, smaller settings may not give up so much that it is no longer full. */
    double top_bps = reading->fastest->rate_bps, full_bps = (AT_PORT + 0.005) * lh_reading_ceiling_bps(reading);
    reading->good_bps = top_bps >= full_bps ? fmax(LH_GOOD_SHARE * top_bps, full_bps) : LH_GOOD_SHARE * top_bps;
    double least_bps = reading->good_bps / lh_wire_factor(&reading->task->path, reading->fastest->workload);
    LH_EACH_POINT (point, reading)
        if (lh_point_is_eligible(reading, point) && is_smaller(reading, point, reading->best) &&
            point->rate_bps / lh_wire_factor(&reading->task->path, point->workload) >= least_bps)
            reading->best = point;
}

static double push_of(const struct lh_reading *reading, const struct lh_point *point)
{
    bool capped = point->state == LH_STATE_HELD || point->state == LH_STATE_HINDERED;
    if (capped && lh_point_is_base(reading, point))
        return point->rate_bps;
    double by_requests =
        lh_unless_zero(reading->caps.max_requests) * lh_reading_one_message_bps(reading, point->workload);
    const struct lh_point *unit = reading->unit;
    double by_unit = unit ? unit->rate_bps / unit->workload->qps * point->workload->qps : LH_UNKNOWN;
    return fmin(point->offer_bps, fmin(by_requests, by_unit));
}

/* Random loss holds a trial back too, and by chance several times as much as it does on average. */
static double sure_push_bps(const struct lh_point *point)
{
    bool met_link = point->queued || point->state == LH_STATE_OVERFLOWED;
    return met_link ? point->push_bps : point->push_bps / (1 + 4 * lh_trouble_share(point->trial));
}

/* With one QP, a cap of the NIC could pass for the link. It takes more QPs to tell, if any are allowed. */
static bool may_meet_cap(const struct lh_reading *reading, const struct lh_point *point)
{
    return lh_point_is_base(reading, point) && reading->task->max_qps > reading->task->start.qps;
}

/* Whether the point pushed harder than the fastest rate in a way that proves it the most. */
static bool proves_ceiling(const struct lh_reading *reading, const struct lh_point *point)
{
    double top_bps = reading->fastest->rate_bps, excess = sure_push_bps(point) / top_bps;
    bool paced = point->trial->asked.pace_bps > 0;
    if (reading->thin_packets > 0 && point->trial->purpose != LH_PURPOSE_THIN)
        return false;
    if (point->state == LH_STATE_OVERFLOWED)
        return paced && !point->too_large && excess > 1 && excess < 1.07;
    if (may_meet_cap(reading, point))
        return false;
    if (excess < (paced ? 1.03 : 1.07) + reading->noise)
        return false;
    if (point->state == LH_STATE_FULL)
        return true;
    LH_EACH_POINT (other, reading)
        if (other->rate_bps >= LH_GOOD_SHARE * top_bps && other->push_bps * 1.2 < point->push_bps)
            return true;
    return false;
}

/* A slow host lowers the guess, so reaching it shows nothing until a queue has formed or more was offered in vain. */
static double tested_guess_bps(const struct lh_reading *reading)
{
    LH_EACH_POINT (point, reading)
        if (point->queued ||
            (sure_push_bps(point) > (1 + NEAR_GUESS) * reading->guess_bps && !may_meet_cap(reading, point)))
            return reading->guess_bps;
    return LH_UNKNOWN;
}

double lh_reading_link_bps(const struct lh_reading *reading)
{
    const struct lh_point *fastest = reading->fastest;
    if (!reading->settled)
        return LH_UNKNOWN;
    if (fastest->rate_bps >= AT_PORT * reading->port_bps)
        return reading->port_bps;
    if (fastest->rate_bps >= AT_PORT * reading->bound_bps || lh_trial_is_host_bound(fastest->trial))
        return LH_UNKNOWN;
    if (fastest->rate_bps >= AT_PORT * tested_guess_bps(reading))
        return fmax(fastest->rate_bps, reading->guess_bps);
    /* Loss at any higher rate does not show a full link: bursts or a policer cause that too. A standing queue does. */
    bool met = false;
    LH_EACH_POINT (point, reading)
        met |= point->state == LH_STATE_FULL;
    return met && fastest->waste < LH_MUCH_TROUBLE ? fastest->rate_bps : LH_UNKNOWN;
}

void lh_reading_take(struct lh_reading *reading, const struct lh_tune *tune)
{
    *reading = (struct lh_reading){
        .task = &tune->task, .port_bps = LH_UNKNOWN, .bound_bps = LH_UNKNOWN, .guess_bps = LH_UNKNOWN, .noise = 0};
    if (tune->count == 0)
        return;
    choose_connection(reading, tune);
    gather(reading, tune);
    struct lh_point *end = reading->points + reading->count;
    lh_trouble_find_overflows(reading);
    average_repeats(reading);
    find_bounds(reading, &tune->trials[0].seen);
    for (struct lh_point *point = reading->points; point < end; point++)
        classify(reading, point);

    reading->caps = lh_caps_read(reading, tune);
    reading->unit = reading->thin_packets > 0 ? NULL : lh_caps_unit(reading);
    for (struct lh_point *point = reading->points; point < end; point++)
        point->push_bps = push_of(reading, point);
    choose_best(reading);
    if (!reading->fastest)
        return;
    /* Resends always take some of a lossy link. */
    double top_bps = reading->fastest->rate_bps;
    reading->settled =
        top_bps >= AT_BOUND * reading->bound_bps ||
        (reading->fastest->waste > 0.01 && top_bps >= AT_PORT * fmin(reading->bound_bps, tested_guess_bps(reading)));
    LH_EACH_POINT (point, reading)
        reading->settled |= proves_ceiling(reading, point);
}
