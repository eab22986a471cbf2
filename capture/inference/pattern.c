#include "capture/inference/pattern.h"

/* Candidates come from a few gaps, each searched in two ways. */
enum { SEEDS = 4, CANDIDATES_PER_SEARCH = 3, TRIED_MAX = 2 * SEEDS * CANDIDATES_PER_SEARCH };

/* Traffic repeats, so a half-loop that is a whole round too long fits as well. A shorter one is the true one if it
 * explains this much of what a longer one does. */
#define NEARLY_AS_MUCH 0.8

static const struct lh_burst *longest_stop(const struct lh_burst *from, const struct lh_burst *to)
{
    const struct lh_burst *longest = NULL;
    for (const struct lh_burst *burst = from; burst < to; burst++)
        if (lh_burst_follows_a_stop(burst) && (!longest || burst->gap_ns > longest->gap_ns))
            longest = burst;
    return longest;
}

void lh_gaps_sample(struct lh_gaps *gaps, const struct lh_trace *trace)
{
    size_t part = trace->burst_count / LH_GAPS_MAX + 1;
    gaps->trace = trace;
    gaps->count = 0;
    for (size_t from = 1; from < trace->burst_count; from += part) {
        const struct lh_burst *longest =
            longest_stop(trace->bursts + from, trace->bursts + LH_MIN(from + part, trace->burst_count));
        if (!longest)
            continue;
        size_t at = gaps->count++;
        for (; at > 0 && gaps->bursts[at - 1]->gap_ns < longest->gap_ns; at--)
            gaps->bursts[at] = gaps->bursts[at - 1];
        gaps->bursts[at] = longest;
    }
}

/* The stops that agree with `usual`. The longest counts only as the second does, so that one outage cannot decide. */
static struct lh_pattern pattern_around(const struct lh_gaps *gaps, const struct lh_stop *stops,
                                        const struct lh_stop *usual)
{
    struct lh_pattern pattern = {.usual = *usual};
    int64_t second_ns = 0;
    for (const struct lh_stop *stop = stops; stop < stops + gaps->count; stop++) {
        if (!stop->release || !lh_stops_agree(gaps->trace, usual, stop) || stop->gap_ns < second_ns / 16)
            continue;
        if (++pattern.stops == 2)
            second_ns = stop->gap_ns;
        if (pattern.stops >= 2)
            pattern.explained_ns += (double)(pattern.stops == 2 ? 2 * second_ns : stop->gap_ns);
    }
    if (usual->gap_ns < second_ns / 4) /* too brief to stand for the others */
        pattern.explained_ns = 0;
    if (usual->unsure) /* it agrees too easily */
        pattern.explained_ns /= 2;
    return pattern;
}

/* Whether a pattern around `stop` could only repeat `best`. */
static bool is_covered(const struct lh_pattern *best, const struct lh_stop *stop)
{
    return best->stops && !best->usual.unsure && stop->unacked == best->usual.unacked &&
           stop->packets >= best->usual.packets && (best->usual.mid_message || !stop->mid_message);
}

/* Of two stops that agree, one in mid-message shows more. Between messages, what the capture missed only adds. */
static bool says_more(const struct lh_stop *stop, const struct lh_stop *other)
{
    return stop->mid_message ||
           (!other->mid_message && stop->packets < other->packets && stop->gap_ns > other->gap_ns / 2);
}

struct lh_pattern lh_pattern_at(const struct lh_gaps *gaps, int64_t upstream_ns)
{
    struct lh_stop stops[LH_GAPS_MAX];
    for (size_t i = 0; i < gaps->count; i++)
        stops[i] = lh_stop_before(gaps->trace, gaps->bursts[i], upstream_ns);
    struct lh_pattern best = {0};
    for (const struct lh_stop *stop = stops; stop < stops + gaps->count; stop++) {
        if (!stop->release || is_covered(&best, stop))
            continue;
        struct lh_pattern pattern = pattern_around(gaps, stops, stop);
        bool ties = pattern.explained_ns > 0 && pattern.explained_ns == best.explained_ns;
        if (pattern.explained_ns > best.explained_ns || (ties && says_more(stop, &best.usual)))
            best = pattern;
    }
    best.upstream_ns = upstream_ns;
    return best;
}

struct search {
    const struct lh_gaps *gaps;
    int64_t tried_ns[TRIED_MAX];
    size_t tried;
    bool from_start; /* the first ACK of the log is taken to end a silence */
    struct lh_pattern best;
};

static void consider(struct search *search, int64_t upstream_ns, int64_t gap_ns)
{
    for (size_t i = 0; i < search->tried; i++)
        if (llabs(search->tried_ns[i] - upstream_ns) <= gap_ns / 32)
            return;
    search->tried_ns[search->tried++] = upstream_ns;
    struct lh_pattern pattern = lh_pattern_at(search->gaps, upstream_ns);
    double needed = upstream_ns < search->best.upstream_ns ? NEARLY_AS_MUCH : 1 / NEARLY_AS_MUCH;
    if (pattern.explained_ns > needed * search->best.explained_ns)
        search->best = pattern;
}

/* Tries the latest ACKs before `burst` that ended a silence like its gap: of all ACKs, or of completions. */
static void search_from(struct search *search, const struct lh_burst *burst, bool completions)
{
    const struct lh_trace *trace = search->gaps->trace;
    const struct lh_ack *first = trace->acks, *later = NULL;
    int found = 0;
    for (const struct lh_ack *ack = lh_trace_ack_at(trace, burst->step->start_ns);; ack--) {
        if (ack > first && completions && ack->messages == ack[-1].messages)
            continue;
        /* Before the first ACK, the silence is only as long as the log. */
        int64_t since_ns = ack == first ? trace->flow->steps[0].start_ns : ack->time_ns;
        bool like_gap = later && later->time_ns - since_ns >= burst->gap_ns - burst->gap_ns / 4;
        if (like_gap || (later && ack == first && search->from_start)) {
            consider(search, burst->step->start_ns - later->time_ns, burst->gap_ns);
            found++;
        }
        if (ack == first || found == CANDIDATES_PER_SEARCH)
            return;
        later = ack;
    }
}

/* The three longest gaps may all be accidents, so a more usual one is a seed too. */
static struct lh_pattern search_seeds(const struct lh_gaps *gaps, bool from_start)
{
    struct search search = {.gaps = gaps, .from_start = from_start};
    const size_t seeds[SEEDS] = {0, 1, 2, LH_MAX(gaps->count / 4, 3)};
    for (size_t i = 0; i < SEEDS && seeds[i] < gaps->count; i++) {
        const struct lh_burst *burst = gaps->bursts[seeds[i]];
        search_from(&search, burst, false);
        if (burst[-1].step->flags & LH_STEP_CLOSES)
            search_from(&search, burst, true);
    }
    return search.best;
}

/* A capture that starts within a train of ACKs makes a later one seem its first, so that is the last resort. */
struct lh_pattern lh_pattern_best(const struct lh_gaps *gaps)
{
    struct lh_pattern best = search_seeds(gaps, false);
    return best.stops >= 2 ? best : search_seeds(gaps, true);
}

/* Whether what released a stop is surely in the log: not an ACK before the first, or one for packets before it. */
static bool is_seen_whole(const struct lh_trace *trace, const struct lh_stop *stop)
{
    const struct lh_ack *before = stop->release - 1;
    return before->step && before->position >= trace->bursts[0].step->position;
}

/* Delays only add to a half-loop, but an ACK that the capture missed takes away: so if any is missed, not the least. */
int64_t lh_pattern_lag_ns(const struct lh_gaps *gaps, const struct lh_pattern *pattern)
{
    const struct lh_trace *trace = gaps->trace;
    double lags_ns[LH_GAPS_MAX], earliest_ns = LH_UNKNOWN;
    size_t count = 0;
    for (size_t i = 0, agreeing = 0; i < gaps->count && agreeing < pattern->stops; i++) {
        struct lh_stop stop = lh_stop_before(trace, gaps->bursts[i], pattern->upstream_ns);
        stop.mid_message |= pattern->usual.mid_message;
        if (!stop.release || !lh_stops_agree(trace, &stop, &pattern->usual))
            continue;
        agreeing++;
        double lag_ns = (double)lh_stop_lag_ns(trace, gaps->bursts[i], &stop);
        if (is_seen_whole(trace, &stop))
            lags_ns[count++] = lag_ns;
        else
            earliest_ns = fmin(earliest_ns, lag_ns);
    }
    if (count)
        return (int64_t)lh_quantile(lags_ns, count, trace->flow->hole_end ? 0.2 : 0);
    return lh_known(earliest_ns) ? (int64_t)earliest_ns : pattern->upstream_ns;
}
