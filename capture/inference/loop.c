#include "capture/inference/loop.h"

#include "capture/inference/pattern.h"
#include "capture/inference/signs.h"

/* A half-loop with other evidence for it wins if it explains this much of what the best one does. */
#define WELL_ENOUGH 0.7

/* Among many gaps, a few always agree by chance. It takes more to overrule the other signs. */
static bool is_convincing(const struct lh_pattern *pattern, const struct lh_gaps *gaps, int64_t expected_ns)
{
    int64_t gap_ns = pattern->usual.gap_ns;
    if (pattern->stops < 2)
        return false;
    if (expected_ns >= 0 && llabs(pattern->upstream_ns - expected_ns) <= gap_ns / 4)
        return true;
    double idle_ns = 0;
    for (size_t i = 0; i < gaps->count; i++)
        idle_ns += (double)LH_MIN(gaps->bursts[i]->gap_ns, 2 * gap_ns);
    return gap_ns >= pattern->upstream_ns / 32 && pattern->explained_ns >= (expected_ns >= 0 ? 0.6 : 0.25) * idle_ns;
}

/* Packets that a slow wire or CNPs space out seem to wait for each ACK. A window is larger, and its stop longer. */
static bool is_only_pacing(const struct lh_flow *flow, const struct lh_stop *usual)
{
    int64_t spacing_ns = (flow->sent_ns - flow->first_ns) / LH_MAX(flow->next, 1);
    bool throttled = flow->route->cnps && usual->unacked <= 2 * (int64_t)flow->ack_every &&
                     usual->gap_ns < LH_WINDOW_LEAST_PACKETS * spacing_ns;
    return usual->mid_message && (usual->unacked < LH_WINDOW_LEAST_PACKETS || throttled);
}

/* What the long stops show, in order of time. */
struct rhythm {
    const struct lh_burst *first; /* that ends one */
    size_t unprompted;            /* stops that ended before any ACK came */
    int64_t period_ns;
    double period_jitter_ns, lag_jitter_ns; /* sums: from one stop's end to the next; from an ACK to a stop's end */
};

static struct rhythm rhythm_of(const struct lh_trace *trace, const struct lh_pattern *pattern)
{
    struct rhythm rhythm = {0};
    int64_t count = 0, before_ns = 0;
    double period_before_ns = LH_UNKNOWN, lag_before_ns = LH_UNKNOWN;
    for (const struct lh_burst *burst = trace->bursts + 1; burst < trace->bursts + trace->burst_count; burst++) {
        if (!lh_burst_follows_a_stop(burst) || burst->gap_ns < pattern->usual.gap_ns / 2)
            continue;
        int64_t now_ns = burst->step->start_ns;
        rhythm.first = rhythm.first ? rhythm.first : burst;
        rhythm.unprompted += trace->opening && now_ns < trace->acks[1].time_ns;
        struct lh_stop stop = lh_stop_before(trace, burst, pattern->upstream_ns);
        double period_ns = count++ ? (double)(now_ns - before_ns) : LH_UNKNOWN;
        double lag_ns = stop.release ? (double)lh_stop_lag_ns(trace, burst, &stop) : LH_UNKNOWN;
        if (lh_known(period_ns + period_before_ns + lag_ns + lag_before_ns)) {
            rhythm.period_jitter_ns += fabs(period_ns - period_before_ns);
            rhythm.lag_jitter_ns += fabs(lag_ns - lag_before_ns);
        }
        before_ns = now_ns;
        period_before_ns = period_ns;
        lag_before_ns = lag_ns;
    }
    if (count > 1)
        rhythm.period_ns = (before_ns - rhythm.first->step->start_ns) / (count - 1);
    return rhythm;
}

static struct lh_loop loop_of(const struct lh_gaps *gaps, const struct lh_pattern *pattern)
{
    return (struct lh_loop){.upstream_ns = lh_pattern_lag_ns(gaps, pattern), .known = true, .usual = pattern->usual};
}

/* From the first ACK that can have released the flow's first stop to `first`, which ends it; negative if none can. */
static int64_t opening_lag_ns(const struct lh_trace *trace, const struct lh_burst *first, bool mid_message)
{
    for (const struct lh_ack *ack = trace->acks + 1; trace->opening && ack < trace->acks + trace->ack_count; ack++)
        if (mid_message || ack->messages)
            return first->step->start_ns - ack->time_ns;
    return -1;
}

/* Where ACKs come evenly, as from a bottleneck, any of them fits as the release. The flow's first stop tells which. */
static void weigh_opening(const struct lh_gaps *gaps, const struct lh_burst *first, const struct lh_pattern *pattern,
                          struct lh_loop *loop)
{
    const struct lh_trace *trace = gaps->trace;
    const struct lh_flow *flow = trace->flow;
    int64_t upstream_ns = opening_lag_ns(trace, first, pattern->usual.mid_message);
    if (upstream_ns < 0 || llabs(upstream_ns - pattern->upstream_ns) < pattern->usual.gap_ns / 4)
        return;
    struct lh_stop stop = lh_stop_before(trace, first, upstream_ns);
    struct lh_pattern opening = lh_pattern_at(gaps, upstream_ns);
    if (upstream_ns < pattern->upstream_ns) {
        /* The NIC stopped at its window, and so can never have had twice as much out. */
        if (stop.mid_message && pattern->usual.unacked >= 2 * stop.unacked && opening.stops >= 3 &&
            opening.usual.unacked == stop.unacked)
            *loop = loop_of(gaps, &opening);
        return;
    }
    bool undisturbed_reads = lh_flow_op(flow) == LH_OP_READ && !flow->resent_packets && !flow->paused;
    if (opening.explained_ns >= WELL_ENOUGH * pattern->explained_ns && lh_stops_agree(trace, &stop, &opening.usual))
        *loop = loop_of(gaps, &opening);
    else if (undisturbed_reads && stop.unacked >= 2 * pattern->usual.unacked) /* the rest stand in a queue ahead */
        *loop = (struct lh_loop){.upstream_ns = upstream_ns, .known = true, .usual = stop, .queue_upstream = true};
}

/* Only the NIC stops in mid-message. A stop between messages may be the application's own. */
static enum lh_clocking clocking_of(const struct lh_loop *loop, const struct rhythm *rhythm, int64_t downstream_ns,
                                    int64_t expected_ns)
{
    int64_t gap_ns = loop->usual.gap_ns, upstream_ns = loop->upstream_ns;
    if (loop->queue_upstream || loop->usual.mid_message || upstream_ns <= gap_ns / 64)
        return LH_CLOCKED;
    if (rhythm->unprompted >= 2)
        return LH_CLOCKED_NOT;

    /* A TTL misses a long link with no router on it. A timer keeps its period, and a queue its lag behind the ACK. */
    bool prompt = upstream_ns <= gap_ns / 8;
    bool ttl_misleads = expected_ns == 0 && !prompt && rhythm->lag_jitter_ns < 0.8 * rhythm->period_jitter_ns;
    if (expected_ns >= 0 && !ttl_misleads) {
        int64_t slack_ns = LH_MIN(gap_ns / 8 + expected_ns / 16, gap_ns / 3);
        if (upstream_ns >= expected_ns - slack_ns)
            return upstream_ns <= expected_ns + slack_ns ? LH_CLOCKED : LH_CLOCKED_NOT;
    } else if (prompt) {
        return LH_CLOCKED;
    }
    /* A queue empties and fills once in a round trip. */
    bool too_often = (double)(upstream_ns + downstream_ns) > 1.6 * (double)rhythm->period_ns;
    return too_often || expected_ns > 2 * upstream_ns ? LH_CLOCKED_NOT : LH_CLOCKED_MAYBE;
}

/* What is known of a log before its stops are looked at. A half-loop is negative if it is not known. */
struct prior {
    int64_t downstream_ns;
    int64_t expected_ns; /* upstream, by the other signs */
    int64_t fallback_ns; /* upstream, by an earlier part of the flow or else by those signs */
};

static struct lh_loop judge_pattern(const struct lh_gaps *gaps, struct lh_pattern pattern, const struct prior *prior)
{
    struct lh_loop unclocked = {.upstream_ns = LH_MAX(prior->fallback_ns, 0), .known = prior->fallback_ns >= 0};
    if (!is_convincing(&pattern, gaps, prior->expected_ns) || is_only_pacing(gaps->trace->flow, &pattern.usual))
        return unclocked;

    struct lh_loop loop = loop_of(gaps, &pattern);
    struct rhythm rhythm = rhythm_of(gaps->trace, &pattern);
    if (prior->fallback_ns > loop.upstream_ns + pattern.usual.gap_ns / 4) {
        struct lh_pattern expected = lh_pattern_at(gaps, prior->fallback_ns);
        if (expected.explained_ns >= WELL_ENOUGH * pattern.explained_ns) {
            pattern = expected;
            loop = loop_of(gaps, &pattern);
        }
    }
    bool at_sender = loop.upstream_ns <= prior->downstream_ns / 128;
    if (rhythm.first && !rhythm.unprompted && !at_sender)
        weigh_opening(gaps, rhythm.first, &pattern, &loop);
    loop.clocking = clocking_of(&loop, &rhythm, prior->downstream_ns, prior->expected_ns);
    unclocked.unprompted = rhythm.unprompted > 0;
    return loop.clocking == LH_CLOCKED_NOT ? unclocked : loop;
}

struct lh_loop lh_loop_find(const struct lh_trace *trace, int64_t downstream_ns, int64_t earlier_ns)
{
    if (trace->ack_count < 2)
        return (struct lh_loop){0};
    struct prior prior = {.downstream_ns = downstream_ns, .expected_ns = lh_upstream_by_signs_ns(trace)};
    prior.fallback_ns = earlier_ns >= 0 ? earlier_ns : prior.expected_ns;
    struct lh_gaps gaps;
    lh_gaps_sample(&gaps, trace);
    struct lh_pattern best = lh_pattern_best(&gaps);
    struct lh_loop loop = judge_pattern(&gaps, best, &prior);
    if (loop.clocking != LH_CLOCKED_NOT || loop.unprompted || !loop.known || best.upstream_ns <= loop.upstream_ns ||
        trace->flow->paused)
        return loop;

    /* Stops of two kinds, as at a window within each message and then at its end, may all agree at a half-loop that
     * is too long. The true one explains only the stops of one kind. */
    struct lh_pattern expected = lh_pattern_at(&gaps, loop.upstream_ns);
    struct lh_loop second = judge_pattern(&gaps, expected, &prior);
    return expected.explained_ns >= best.explained_ns / 2 && second.clocking == LH_CLOCKED ? second : loop;
}
