#include "capture/inference/loop.h"

#include <stdlib.h>

#include "core/base/numbers.h"

enum { SAMPLE_MAX = 48, SEEDS = 4, CANDIDATES_PER_SEED = 3, TRIED_MAX = 2 * SEEDS * CANDIDATES_PER_SEED };

struct lh_stop lh_stop_before(const struct lh_trace *trace, const struct lh_burst *burst, int64_t upstream_ns)
{
    const struct lh_step *before = burst[-1].step, *step = burst->step;
    int64_t resumed_ns = step->start_ns - upstream_ns, slack_ns = burst->gap_ns / 4;
    const struct lh_ack *held = lh_trace_ack_at(trace, resumed_ns - 2 * slack_ns);
    const struct lh_ack *early = lh_trace_ack_at(trace, resumed_ns - slack_ns - 1);
    const struct lh_ack *late = lh_trace_ack_at(trace, resumed_ns + LH_MIN(slack_ns, upstream_ns));
    struct lh_stop stop = {
        .gap_ns = burst->gap_ns,
        .unsure = step->position - lh_step_end(before),
        .messages = LH_MAX(burst[-1].messages - held->messages, 0),
        .mid_message = !(before->flags & LH_STEP_CLOSES) && !(step->flags & LH_STEP_OPENS),
        .release = late > early ? early + 1 : NULL,
        .completes = late->messages > early->messages,
    };
    stop.packets = LH_MAX(step->position - (stop.mid_message ? held->position : held->completed), 0);
    stop.window = LH_MAX(step->position - held->position, 0);
    if (!stop.window || (stop.release && stop.release->position > step->position)) /* the burst's own ACK */
        stop.release = NULL;
    return stop;
}

bool lh_stops_agree(const struct lh_trace *trace, const struct lh_stop *a, const struct lh_stop *b)
{
    int64_t apart = llabs(a->window - b->window);
    if (trace->flow->transport == LH_OVER_IWARP) /* TCP's window is no whole number of segments */
        return apart <= LH_MAX(a->window, b->window) / 4;
    return apart <= LH_MAX(a->unsure, b->unsure) ||
           (!a->mid_message && !b->mid_message && (a->messages == b->messages || a->packets == b->packets));
}

/* The longest idle gap of each part of the log, longest first. */
struct sample {
    const struct lh_burst *bursts[SAMPLE_MAX];
    size_t count;
};

static bool is_idle(const struct lh_burst *burst)
{
    return !burst->busy && !burst->repairing && !burst->paused;
}

static void take_sample(struct sample *sample, const struct lh_trace *trace)
{
    size_t part = trace->burst_count / SAMPLE_MAX + 1;
    sample->count = 0;
    for (size_t from = 1; from < trace->burst_count; from += part) {
        const struct lh_burst *longest = NULL;
        for (size_t i = from; i < LH_MIN(from + part, trace->burst_count); i++)
            if (is_idle(&trace->bursts[i]) && (!longest || trace->bursts[i].gap_ns > longest->gap_ns))
                longest = &trace->bursts[i];
        if (!longest)
            continue;
        size_t at = sample->count++;
        for (; at > 0 && sample->bursts[at - 1]->gap_ns < longest->gap_ns; at--)
            sample->bursts[at] = sample->bursts[at - 1];
        sample->bursts[at] = longest;
    }
}

/* How well a half-loop explains the sample: by the largest set of stops that agree. */
struct fit {
    int64_t upstream_ns;
    double explained_ns;
    size_t stops;
    struct lh_stop usual;
};

/* From the ACK that released a stop to its end. Between messages that is a completion, if there was one in time. */
static int64_t lag_of(const struct lh_trace *trace, const struct lh_burst *burst, const struct lh_stop *stop)
{
    const struct lh_ack *ack = stop->release;
    if (!stop->mid_message && stop->completes) {
        const struct lh_burst *oldest = lh_trace_burst_of(trace, ack[-1].position);
        while (oldest && oldest < burst && !oldest->step->messages)
            oldest++;
        const struct lh_ack *completion = oldest ? lh_trace_ack_of(trace, lh_step_end(oldest->step) - 1) : NULL;
        if (completion && completion > ack && completion->time_ns <= burst->step->start_ns)
            ack = completion;
    }
    return LH_MAX(burst->step->start_ns - ack->time_ns, 0);
}

static struct fit try_candidate(const struct lh_trace *trace, const struct sample *sample, int64_t upstream_ns)
{
    struct lh_stop stops[SAMPLE_MAX];
    for (size_t i = 0; i < sample->count; i++)
        stops[i] = lh_stop_before(trace, sample->bursts[i], upstream_ns);
    struct fit best = {upstream_ns};
    for (size_t i = 0; i < sample->count; i++) {
        if (!stops[i].release || (best.stops && !best.usual.unsure && stops[i].window == best.usual.window &&
                                  stops[i].mid_message <= best.usual.mid_message))
            continue;
        struct fit fit = {upstream_ns, .usual = stops[i]};
        int64_t most_ns = 0; /* the longest counts as the second does, so that one outage cannot decide */
        for (size_t j = 0; j < sample->count; j++)
            if (stops[j].release && lh_stops_agree(trace, &stops[i], &stops[j]) && stops[j].gap_ns >= most_ns / 16 &&
                fit.stops++ > 0) {
                fit.explained_ns += (double)stops[j].gap_ns * (most_ns ? 1 : 2);
                most_ns = LH_MAX(most_ns, stops[j].gap_ns);
            }
        fit.explained_ns *= stops[i].gap_ns < most_ns / 4 ? 0 : stops[i].unsure ? 0.5 : 1;
        if (fit.explained_ns > best.explained_ns ||
            (fit.explained_ns > 0 && fit.explained_ns == best.explained_ns && fit.usual.mid_message))
            best = fit;
    }
    return best;
}

/* Delays only add to a half-loop, but an ACK that the capture missed takes away: so if any is missed, not the least. */
static int64_t refine(const struct lh_trace *trace, const struct sample *sample, const struct fit *fit)
{
    double lags_ns[SAMPLE_MAX];
    size_t count = 0;
    for (size_t i = 0; i < sample->count && count < fit->stops; i++) {
        struct lh_stop stop = lh_stop_before(trace, sample->bursts[i], fit->upstream_ns);
        stop.mid_message |= fit->usual.mid_message;
        if (stop.release && lh_stops_agree(trace, &stop, &fit->usual))
            lags_ns[count++] = (double)lag_of(trace, sample->bursts[i], &stop);
    }
    return count ? (int64_t)lh_quantile(lags_ns, count, trace->flow->hole_end ? 0.2 : 0) : fit->upstream_ns;
}

struct search {
    const struct lh_trace *trace;
    const struct sample *sample;
    int64_t tried_ns[TRIED_MAX];
    size_t tried;
    struct fit best;
};

/* Traffic repeats, so a half-loop that is a whole round too long fits as well. The shortest is the true one. */
static void consider(struct search *search, int64_t upstream_ns, int64_t gap_ns)
{
    for (size_t i = 0; i < search->tried; i++)
        if (llabs(search->tried_ns[i] - upstream_ns) <= gap_ns / 32)
            return;
    search->tried_ns[search->tried++] = upstream_ns;
    struct fit fit = try_candidate(search->trace, search->sample, upstream_ns);
    if (fit.explained_ns > search->best.explained_ns * (upstream_ns < search->best.upstream_ns ? 0.8 : 1.25))
        search->best = fit;
}

/* Tries the latest ACKs before `burst` that ended a silence like its gap: of all ACKs, or of completions. */
static void search_from(struct search *search, const struct lh_burst *burst, bool completions)
{
    const struct lh_ack *first = search->trace->acks;
    int64_t later_ns = -1;
    int found = 0;
    for (const struct lh_ack *ack = lh_trace_ack_at(search->trace, burst->step->start_ns);; ack--) {
        if (ack > first && completions && ack->messages == ack[-1].messages)
            continue;
        if (later_ns >= 0 && (ack == first || later_ns - ack->time_ns >= burst->gap_ns - burst->gap_ns / 4)) {
            consider(search, burst->step->start_ns - later_ns, burst->gap_ns);
            found++;
        }
        if (ack == first || found == CANDIDATES_PER_SEED)
            return;
        later_ns = ack->time_ns;
    }
}

static struct fit best_fit(const struct lh_trace *trace, const struct sample *sample)
{
    struct search search = {trace, sample};
    const size_t seeds[SEEDS] = {0, 1, 2, LH_MAX(sample->count / 4, 3)};
    for (size_t i = 0; i < SEEDS && seeds[i] < sample->count; i++) {
        const struct lh_burst *burst = sample->bursts[seeds[i]];
        search_from(&search, burst, false);
        if (burst[-1].step->flags & LH_STEP_CLOSES)
            search_from(&search, burst, true);
    }
    return search.best;
}

/* What the long gaps show, in order of time. */
struct rhythm {
    const struct lh_burst *first;
    size_t unprompted; /* that ended before any ACK came */
    int64_t period_ns;
    double period_jitter_ns, lag_jitter_ns; /* sums: from one gap's end to the next; from an ACK to a gap's end */
};

static struct rhythm rhythm_of(const struct lh_trace *trace, const struct fit *fit)
{
    struct rhythm rhythm = {0};
    int64_t count = 0, gap_ns = fit->usual.gap_ns, before_ns = 0;
    double period_ns = LH_UNKNOWN, lag_ns = LH_UNKNOWN;
    for (const struct lh_burst *burst = trace->bursts + 1; burst < trace->bursts + trace->burst_count; burst++) {
        if (!is_idle(burst) || burst->gap_ns < gap_ns / 2)
            continue;
        rhythm.first = rhythm.first ? rhythm.first : burst;
        rhythm.unprompted += trace->opening && burst->step->start_ns < trace->acks[1].time_ns;
        rhythm.period_ns = (burst->step->start_ns - rhythm.first->step->start_ns) / LH_MAX(count, 1);
        struct lh_stop stop = lh_stop_before(trace, burst, fit->upstream_ns);
        double period_now_ns = count++ ? (double)(burst->step->start_ns - before_ns) : LH_UNKNOWN;
        double lag_now_ns = stop.release ? (double)lag_of(trace, burst, &stop) : LH_UNKNOWN;
        if (lh_known(period_now_ns + period_ns + lag_now_ns + lag_ns)) {
            rhythm.period_jitter_ns += fabs(period_now_ns - period_ns);
            rhythm.lag_jitter_ns += fabs(lag_now_ns - lag_ns);
        }
        before_ns = burst->step->start_ns;
        period_ns = period_now_ns;
        lag_ns = lag_now_ns;
    }
    return rhythm;
}

/* Where ACKs come evenly, as from a bottleneck, any of them fits as the release. The flow's first stop tells which. */
static void weigh_opening(const struct lh_trace *trace, const struct sample *sample, const struct lh_burst *first,
                          struct fit *fit, struct lh_loop *loop)
{
    const struct lh_ack *ack = &trace->acks[1], *end = trace->acks + trace->ack_count;
    while (!fit->usual.mid_message && ack < end && !ack->messages)
        ack++;
    if (!trace->opening || ack == end ||
        first->step->start_ns - ack->time_ns < fit->upstream_ns + fit->usual.gap_ns / 4)
        return;
    int64_t upstream_ns = first->step->start_ns - ack->time_ns;
    struct lh_stop stop = lh_stop_before(trace, first, upstream_ns);
    struct fit opening = try_candidate(trace, sample, upstream_ns);
    if (opening.explained_ns >= 0.7 * fit->explained_ns && lh_stops_agree(trace, &stop, &opening.usual)) {
        *fit = opening;
        loop->upstream_ns = refine(trace, sample, fit);
    } else if (stop.window >= 2 * fit->usual.window && lh_flow_op(trace->flow) == LH_OP_READ &&
               !trace->flow->resent_packets && !trace->flow->paused) {
        loop->queue_upstream = true;
        loop->upstream_ns = upstream_ns;
        fit->usual = stop;
    }
}

struct lags {
    double values_ns[SAMPLE_MAX];
    size_t count;
};

static void add_lag(struct lags *lags, int64_t lag_ns)
{
    if (lag_ns >= 0 && lags->count < SAMPLE_MAX)
        lags->values_ns[lags->count++] = (double)lag_ns;
}

/* Whether the next packet was resent too. One that asks for an ACK ends its step, and that ACK may come between. */
static bool starts_run(const struct lh_step *resend, const struct lh_step *end)
{
    const struct lh_step *next = resend + 1;
    while (next < end && next->kind == LH_STEP_ACK)
        next++;
    return resend->count > 1 || (next < end && next->kind == LH_STEP_AGAIN && next->position == lh_step_end(resend));
}

/* The time from the news of a loss to the resend; negative if there was none. A lone packet may be a late first copy
 * rather than a resend, so it counts only where the sender never goes back for more. */
static int64_t nak_to_resend_ns(const struct lh_trace *trace)
{
    const struct lh_flow *flow = trace->flow;
    struct lags runs = {0}, lone = {0};
    const struct lh_step *nak = NULL, *end = flow->steps + flow->step_count;
    for (const struct lh_step *step = flow->steps; step < end; step++) {
        bool echo = nak && step->position == nak->position + 1; /* after a late packet; a resend may heed either */
        if ((step->kind == LH_STEP_NAK && !echo) || step->kind == LH_STEP_GAP)
            nak = step;
        if (step->kind != LH_STEP_AGAIN || step->flags & LH_STEP_LATE)
            continue;
        if (nak && step->position <= nak->position + 1 && nak->position < lh_step_end(step)) {
            bool run = starts_run(step, end);
            add_lag(run ? &runs : &lone, step->start_ns - nak->start_ns);
            nak = run ? NULL : nak;
        } else if (lh_trace_is_mid_read(trace, step)) {
            const struct lh_ack *passed = lh_trace_ack_of(trace, step->position);
            add_lag(&lone, passed ? step->start_ns - passed->time_ns : -1);
        }
    }
    struct lags *lags = runs.count ? &runs : &lone;
    return lags->count && !flow->rnr_naks ? (int64_t)lh_quantile(lags->values_ns, lags->count, 0.3) : -1;
}

/* The half-loop by anything but this flow's stops; negative if nothing shows it. */
static int64_t upstream_by_other_signs(const struct lh_trace *trace)
{
    const struct lh_flow *flow = trace->flow;
    int64_t by_nak_ns = flow->resent_packets ? nak_to_resend_ns(trace) : -1;
    int64_t by_reverse_ns = flow->route->reverse != flow->route ? flow->route->reverse->loop_ns : 0;
    if (!by_reverse_ns && flow->route->upstream_sure)
        by_reverse_ns = flow->route->upstream_ns;
    if (by_reverse_ns)
        return by_nak_ns < 0 ? by_reverse_ns : LH_MIN(by_nak_ns, by_reverse_ns);
    if (by_nak_ns < 0 && lh_seems_at_requester(flow))
        return 0;
    return by_nak_ns;
}

/* Only the NIC stops in mid-message. A stop between messages may be the application's own. */
static enum lh_clocking clocking_of(const struct fit *fit, const struct rhythm *rhythm, int64_t upstream_ns,
                                    int64_t downstream_ns, int64_t expected_ns)
{
    int64_t gap_ns = fit->usual.gap_ns;
    if (fit->usual.mid_message || upstream_ns <= gap_ns / 64)
        return LH_CLOCKED;
    if (rhythm->unprompted >= 2)
        return LH_CLOCKED_NOT;
    /* A TTL misses a long link that has no router on it. A timer keeps its period, and a queue its lag behind the ACK.
     */
    bool follows_acks = expected_ns == 0 && rhythm->lag_jitter_ns < 0.8 * rhythm->period_jitter_ns;
    if (expected_ns >= 0 && !(follows_acks && upstream_ns > gap_ns / 8)) {
        int64_t slack_ns = LH_MIN(gap_ns / 8 + expected_ns / 16, gap_ns / 3);
        if (upstream_ns > expected_ns + slack_ns)
            return LH_CLOCKED_NOT;
        if (upstream_ns >= expected_ns - slack_ns)
            return LH_CLOCKED;
    } else if (upstream_ns <= gap_ns / 8) {
        return LH_CLOCKED;
    }
    /* A queue empties and fills once in a round trip. */
    return (double)(upstream_ns + downstream_ns) > 1.6 * (double)rhythm->period_ns || expected_ns > 2 * upstream_ns
               ? LH_CLOCKED_NOT
               : LH_CLOCKED_MAYBE;
}

/* Among many gaps, a few always agree by chance. It takes more to overrule the other signs. */
static bool is_convincing(const struct fit *fit, const struct sample *sample, int64_t expected_ns)
{
    if (fit->stops < 2)
        return false;
    double idle_ns = 0;
    for (size_t i = 0; i < sample->count; i++)
        idle_ns += (double)LH_MIN(sample->bursts[i]->gap_ns, 2 * fit->usual.gap_ns);
    bool expected = expected_ns >= 0 && llabs(fit->upstream_ns - expected_ns) <= fit->usual.gap_ns / 4;
    if (expected)
        return true;
    return fit->usual.gap_ns >= fit->upstream_ns / 32 && fit->explained_ns >= (expected_ns >= 0 ? 0.6 : 0.25) * idle_ns;
}

/* Packets that a slow wire or CNPs space out seem to wait for each ACK. A window is larger, and its stop longer. */
static bool is_only_pacing(const struct lh_flow *flow, const struct fit *fit)
{
    enum { PACKETS_LEAST = 8 };
    if (!fit->usual.mid_message)
        return false;
    int64_t spacing_ns = (flow->sent_ns - flow->first_ns) / LH_MAX(flow->next, 1);
    return fit->usual.window < PACKETS_LEAST ||
           (flow->route->cnps && fit->usual.window <= 2 * (int64_t)flow->ack_every &&
            fit->usual.gap_ns < PACKETS_LEAST * spacing_ns);
}

struct lh_loop lh_loop_find(const struct lh_trace *trace, int64_t downstream_ns, int64_t earlier_ns)
{
    if (trace->ack_count < 2)
        return (struct lh_loop){0};
    int64_t expected_ns = upstream_by_other_signs(trace);
    int64_t fallback_ns = earlier_ns >= 0 ? earlier_ns : expected_ns;
    struct lh_loop unclocked = {LH_MAX(fallback_ns, 0), fallback_ns >= 0};
    struct sample sample;
    take_sample(&sample, trace);
    struct fit fit = best_fit(trace, &sample);
    if (!is_convincing(&fit, &sample, expected_ns) || is_only_pacing(trace->flow, &fit))
        return unclocked;

    struct lh_loop loop = {refine(trace, &sample, &fit), true};
    struct rhythm rhythm = rhythm_of(trace, &fit);
    if (fallback_ns > loop.upstream_ns + fit.usual.gap_ns / 4) {
        struct fit expected = try_candidate(trace, &sample, fallback_ns);
        if (expected.explained_ns >= 0.7 * fit.explained_ns) {
            fit = expected;
            loop.upstream_ns = refine(trace, &sample, &fit);
        }
    }
    if (rhythm.first && !rhythm.unprompted && loop.upstream_ns > downstream_ns / 128)
        weigh_opening(trace, &sample, rhythm.first, &fit, &loop);
    loop.usual = fit.usual;
    loop.by_stops = true;
    unclocked.unprompted = rhythm.unprompted > 0;
    loop.clocking =
        loop.queue_upstream ? LH_CLOCKED : clocking_of(&fit, &rhythm, loop.upstream_ns, downstream_ns, expected_ns);
    return loop.clocking == LH_CLOCKED_NOT ? unclocked : loop;
}
