#include "advisors/tune/conclusion.h"

#include "advisors/tune/caps.h"
#include "bdp/recommend.h"
#include "core/base/numbers.h"

/* On a shorter path, the pace at which a NIC works through one QP passes for a window. */
#define LEAST_RTT_NS (10 * LH_NS_PER_US)

const char *const lh_outcome_names[] = {"filled", "rate-limited", "levelled", "bounded", "unfinished", "failed", NULL};

static bool is_iwarp(const struct lh_reading *reading)
{
    return reading->task->path.framing == LH_FRAMING_IWARP;
}

/* A window is per QP, so another trial must have got more, unless no more QPs were allowed. */
static bool is_window_proven(const struct lh_reading *reading)
{
    const struct lh_tune_task *task = reading->task;
    return reading->caps.finest && reading->caps.window_met && task->path.rtt_ns >= LEAST_RTT_NS &&
           (lh_point_is_beaten(reading, reading->caps.finest) ||
            (task->max_qps == task->start.qps && !(reading->caps.finest->trial->seen.events.pause_frames > 0)));
}

static bool is_at_bounds(const struct lh_reading *reading)
{
    const struct lh_tune_task *task = reading->task;
    const struct lh_point *fastest = reading->fastest;
    const struct lh_workload *workload = fastest->workload;
    bool deepest =
        task->hold.depth || workload->depth >= task->max_depth ||
        (workload->op == LH_OP_READ && (task->hold.read_depth || workload->read_depth >= task->max_read_depth));
    bool largest = task->hold.size || 2 * workload->size_bytes > task->max_size_bytes;
    bool capped = reading->unit || (largest && (deepest || lh_caps_requests_hold(&reading->caps, fastest)));
    return workload->qps >= task->max_qps && capped;
}

static enum lh_outcome outcome_of(const struct lh_reading *reading, double link_bps)
{
    if (!reading->best || (reading->best->trial->purpose == LH_PURPOSE_TRAIN && !reading->settled))
        return LH_OUTCOME_FAILED;
    if (lh_known(link_bps))
        return LH_OUTCOME_FILLED;
    const struct lh_evidence *fastest = &reading->fastest->trial->seen;
    if (fastest->goodput_bps >= 0.95 * lh_unless_zero(reading->task->rate_limit_bps))
        return LH_OUTCOME_RATE_LIMITED;
    if (reading->settled)
        return LH_OUTCOME_LEVELLED;
    return is_at_bounds(reading) ? LH_OUTCOME_BOUNDED : LH_OUTCOME_UNFINISHED;
}

static struct lh_verdict surely(enum lh_limit limit)
{
    return (struct lh_verdict){.limit = limit, .confidence = LH_CONFIDENCE_HIGH};
}

/* A single run's verdict stands, unless the other trials know better. */
static struct lh_verdict verdict_of(const struct lh_reading *reading, const struct lh_point *point)
{
    struct lh_verdict own = point->trial->verdict;
    enum lh_limit window = is_iwarp(reading) ? LH_LIMIT_TCP_WINDOW : LH_LIMIT_NIC_WINDOW;
    if (point->state == LH_STATE_HELD && lh_caps_requests_hold(&reading->caps, point))
        return surely(LH_LIMIT_SEND_QUEUE);
    if (point->state == LH_STATE_HELD && is_window_proven(reading))
        return surely(window);
    if (own.limit == window || own.limit == LH_LIMIT_LINK ||
        (own.limit == LH_LIMIT_SENDER && point->trial->asked.pace_bps > 0))
        return (struct lh_verdict){.doubt = "The search ended before another trial could confirm a limit."};
    return own;
}

/* More QPs gave no more, though the link was not seen full: so the limit is one that all QPs share. */
static struct lh_verdict verdict_on_level(const struct lh_reading *reading)
{
    const struct lh_point *fastest = reading->fastest;
    enum lh_limit own = fastest->trial->verdict.limit;
    if (own == LH_LIMIT_PCIE || (own == LH_LIMIT_SENDER && fastest->trial->asked.pace_bps == 0))
        return fastest->trial->verdict;
    const struct lh_events *events = &fastest->trial->seen.events;
    const double counts[LH_LIMIT_COUNT] = {
        [LH_LIMIT_LOSS] = fastest->waste + fastest->trial->timeout_share > 0.02 ? events->losses : 0,
        [LH_LIMIT_REORDERING] = events->reorderings,
        [LH_LIMIT_EARLY_RESEND] = events->early_resends,
        [LH_LIMIT_RECEIVER_NOT_READY] = events->rnr_naks,
        [LH_LIMIT_CONGESTION] = events->cnps,
        [LH_LIMIT_PAUSE] = events->pause_frames,
    };
    struct lh_verdict verdict = {.confidence = LH_CONFIDENCE_MEDIUM};
    for (enum lh_limit limit = 0; limit < LH_LIMIT_COUNT; limit++) {
        if (counts[limit] > 0) {
            verdict.limit = limit;
            verdict.candidates |= lh_limit_bit(limit);
        }
    }
    if (verdict.candidates == 0 && reading->overflowed)
        return (struct lh_verdict){
            .candidates = lh_limit_bit(LH_LIMIT_LINK) | lh_limit_bit(LH_LIMIT_LOSS),
            .doubt = "A little more brings loss or ECN marks, but no standing queue. A link with a shallow queue does "
                     "that when it is full; so do a policer, and bursts of resends on a faster link."};
    if (verdict.candidates == 0)
        return (struct lh_verdict){.candidates = lh_limit_bit(LH_LIMIT_LINK) | lh_limit_bit(LH_LIMIT_SENDER),
                                   .doubt = "More QPs gave no more, yet no queue, loss or busy host was seen."};
    if (!lh_is_power_of_two(verdict.candidates))
        return (struct lh_verdict){.candidates = verdict.candidates,
                                   .doubt = "Counters show each, but not what it cost."};
    verdict.candidates = 0;
    return verdict;
}

static struct lh_judged judged(const struct lh_reading *reading, const struct lh_conclusion *conclusion,
                               const struct lh_point *point)
{
    struct lh_judged result = {
        .trial = point->trial, .evidence = point->trial->seen, .verdict = verdict_of(reading, point)};
    struct lh_evidence *evidence = &result.evidence;
    evidence->tuned = true;
    evidence->goodput_bps = point->rate_bps / lh_wire_factor(&reading->task->path, point->workload);
    evidence->path = conclusion->model;
    evidence->path.rate_bps = fmax(conclusion->link_bps, 0);
    evidence->path.window_packets = lh_to_u32(conclusion->window_packets);
    if (!evidence->path.window_packets)
        evidence->path.ack_every = 0;
    /* Advice assumes the port's rate where the link's is unknown, and the train may have shown less. */
    if (!lh_known(conclusion->link_bps))
        evidence->port_rate_bps = conclusion->likely_link_bps;
    evidence->tcp_window_bytes = is_iwarp(reading) ? conclusion->window_bytes : LH_UNKNOWN;
    return result;
}

static void find_caps(const struct lh_reading *reading, struct lh_conclusion *conclusion)
{
    const struct lh_nic_caps *caps = &reading->caps;
    conclusion->max_requests = lh_unless_zero(caps->max_requests);
    conclusion->may_have_window =
        caps->finest || reading->thin_packets > 0 || lh_reading_base_in(reading, LH_STATE_HINDERED);
    if (!caps->finest || !is_window_proven(reading))
        return;
    if (is_iwarp(reading)) {
        conclusion->window_bytes = round(caps->finest->messages * (double)caps->finest->workload->size_bytes);
    } else {
        conclusion->window_packets = lh_unless_zero(caps->window_packets);
        conclusion->window_bytes = conclusion->window_packets * reading->task->path.mtu;
    }
}

static void find_needs(const struct lh_reading *reading, struct lh_conclusion *conclusion)
{
    const struct lh_point *fastest = reading->fastest;
    conclusion->needed_qps = ceil(0.995 * conclusion->likely_link_bps / fastest->rate_bps * fastest->workload->qps);
    if (lh_known(conclusion->window_packets + conclusion->likely_link_bps)) {
        struct lh_workload workload = reading->task->start;
        workload.qps = fastest->workload->qps;
        conclusion->needed_window_packets = lh_unless_zero(lh_window_needed_packets(&conclusion->model, &workload));
    }
}

static void compare_trials(const struct lh_tune *tune, const struct lh_reading *reading,
                           struct lh_conclusion *conclusion)
{
    double least_bps = INFINITY, most_bps = 0;
    LH_EACH_POINT (point, reading) {
        if (point->state == LH_STATE_OVERFLOWED || !lh_trials_alike(&point->trial->asked, &reading->best->trial->asked))
            continue;
        least_bps = fmin(least_bps, point->trial->seen.goodput_bps);
        most_bps = fmax(most_bps, point->trial->seen.goodput_bps);
    }
    conclusion->measurements = reading->best->repeats + 1;
    LH_EACH_POINT (point, reading)
        if (point->repeats > 0 && reading->thin_packets == 0)
            conclusion->spread = reading->noise;
    if (conclusion->measurements > 1)
        conclusion->spread = (most_bps - least_bps) / conclusion->best.evidence.goodput_bps;
    conclusion->spread = round(conclusion->spread * 1e4) / 1e4;

    conclusion->connections_differ = reading->connections_differ;
    for (const struct lh_trial *other = tune->trials; other < tune->trials + tune->count; other++) {
        const struct lh_trial *own = lh_trial_compared_with(tune, other);
        if (!own)
            continue;
        conclusion->by_cm_bps = (other->asked.by_cm ? other : own)->seen.goodput_bps;
        conclusion->by_hand_bps = (other->asked.by_cm ? own : other)->seen.goodput_bps;
    }
}

/* The window, if one was met, since that is what a user cannot see; otherwise whatever held the first trial. */
static const struct lh_point *capped_point(const struct lh_reading *reading)
{
    if (is_window_proven(reading))
        return reading->unit && reading->unit->state == LH_STATE_HELD ? reading->unit : reading->caps.finest;
    LH_EACH_POINT (point, reading)
        if (point->state == LH_STATE_HELD && lh_caps_requests_hold(&reading->caps, point))
            return point;
    const struct lh_point *first = reading->points;
    return first->trial->purpose == LH_PURPOSE_BASELINE && first->state != LH_STATE_OVERFLOWED &&
                   lh_point_is_beaten(reading, first)
               ? first
               : NULL;
}

static double likely_link_bps(const struct lh_reading *reading)
{
    const struct lh_point *fastest = reading->fastest;
    if (!lh_known(reading->guess_bps) && fastest && fastest->state == LH_STATE_FULL && fastest->queued)
        return fastest->rate_bps;
    return fmin(reading->guess_bps, reading->port_bps);
}

struct lh_conclusion lh_conclude(const struct lh_tune *tune)
{
    struct lh_reading reading;
    lh_reading_take(&reading, tune);
    struct lh_conclusion conclusion = {
        .spread = LH_UNKNOWN,
        .link_bps = lh_reading_link_bps(&reading),
        .window_packets = LH_UNKNOWN,
        .window_bytes = LH_UNKNOWN,
        .needed_qps = LH_UNKNOWN,
        .needed_window_packets = LH_UNKNOWN,
        .by_cm_bps = LH_UNKNOWN,
        .by_hand_bps = LH_UNKNOWN,
    };
    conclusion.likely_link_bps = lh_known(conclusion.link_bps) ? conclusion.link_bps : likely_link_bps(&reading);
    conclusion.only_port_known = !lh_known(reading.guess_bps) && conclusion.likely_link_bps == reading.port_bps;
    conclusion.model = lh_caps_path(&reading, conclusion.likely_link_bps);
    conclusion.outcome = outcome_of(&reading, conclusion.link_bps);
    find_caps(&reading, &conclusion);
    if (conclusion.outcome == LH_OUTCOME_FAILED)
        return conclusion;

    conclusion.best = judged(&reading, &conclusion, reading.best);
    if (conclusion.outcome == LH_OUTCOME_FILLED)
        conclusion.best.verdict = surely(LH_LIMIT_LINK);
    else if (conclusion.outcome == LH_OUTCOME_RATE_LIMITED)
        conclusion.best.verdict = surely(LH_LIMIT_SENDER);
    else if (conclusion.outcome == LH_OUTCOME_LEVELLED)
        conclusion.best.verdict = verdict_on_level(&reading);
    else if (conclusion.outcome == LH_OUTCOME_BOUNDED)
        find_needs(&reading, &conclusion);
    compare_trials(tune, &reading, &conclusion);

    const struct lh_point *capped = capped_point(&reading);
    enum lh_limit cap = capped ? verdict_of(&reading, capped).limit : LH_LIMIT_UNKNOWN;
    if (cap != LH_LIMIT_UNKNOWN && cap != LH_LIMIT_LINK && cap != conclusion.best.verdict.limit)
        conclusion.capped = judged(&reading, &conclusion, capped);
    return conclusion;
}
