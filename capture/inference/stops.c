#include "capture/inference/stops.h"

#include <stdlib.h>

#include "capture/inference/samples.h"
#include "core/base/numbers.h"

/* These bound the work: stops that are looked at, stops that suggest half-loops, and suggestions from each. */
enum { STOPS_MAX = 32, SEEDS = 3, SILENCES_MAX = 4 };

/* Traffic repeats, so a half-loop that is a whole round too long fits too. It must explain so much more to win. */
#define CLEARLY_MORE 1.25

struct lh_stop lh_stop_before(const struct lh_log_index *log, const struct lh_log_burst *burst, int64_t upstream_ns,
                              int64_t early_ns, int64_t late_ns)
{
    const struct lh_step *before = burst[-1].step, *step = burst->step;
    int64_t resumed_ns = step->start_ns - upstream_ns;
    const struct lh_log_ack *held = lh_index_ack_at(log, resumed_ns - burst->gap_ns + early_ns);
    const struct lh_log_ack *early = lh_index_ack_at(log, resumed_ns - late_ns - 1);
    const struct lh_log_ack *last = lh_index_ack_at(log, resumed_ns + LH_MIN(early_ns, upstream_ns));
    early = LH_MAX(early, held);
    struct lh_stop stop = {.mid_message = !(before->flags & LH_STEP_CLOSES) && !(step->flags & LH_STEP_OPENS)};
    stop.packets = LH_MAX(step->position - held->position, 0);
    stop.messages = LH_MAX(burst[-1].messages - held->messages, 0) + stop.mid_message;
    if (last <= early || early[1].position > step->position)
        return stop;
    stop.after_ack = true;
    stop.by_ack = early == held;
    stop.lag_ns = step->start_ns - early[1].time_ns;
    if (stop.mid_message || last->messages == early->messages)
        return stop;
    stop.by_completion = early->messages == held->messages;
    stop.by_batch = !stop.by_completion;
    stop.lag_ns = step->start_ns - lh_index_completion_after(log, early)->time_ns;
    if (!stop.by_ack) /* the start of the oldest message was acknowledged, but the whole of it counts */
        stop.packets = LH_MAX(step->position - held->completed, 0);
    return stop;
}

/* The longest stop in each part of a log, longest first, each by the burst that ends it. */
struct sample {
    const struct lh_log_index *log;
    const struct lh_log_burst *bursts[STOPS_MAX];
    double weights_ns[STOPS_MAX], total_ns;
    size_t count;
};

static void take_sample(struct sample *sample, bool link_idled)
{
    const struct lh_log_index *log = sample->log;
    size_t part = log->burst_count / STOPS_MAX + 1;
    sample->count = 0;
    for (size_t from = 1; from < log->burst_count; from += part) {
        const struct lh_log_burst *longest = NULL;
        int64_t longest_ns = 0;
        for (size_t i = from; i < LH_MIN(from + part, log->burst_count); i++) {
            int64_t length_ns = link_idled ? log->bursts[i].idle_ns : log->bursts[i].quiet_ns;
            if (length_ns > longest_ns && !log->bursts[i].repairing) {
                longest = &log->bursts[i];
                longest_ns = length_ns;
            }
        }
        if (!longest)
            continue;
        size_t at = sample->count++;
        for (; at > 0 && sample->weights_ns[at - 1] < (double)longest_ns; at--) {
            sample->bursts[at] = sample->bursts[at - 1];
            sample->weights_ns[at] = sample->weights_ns[at - 1];
        }
        sample->bursts[at] = longest;
        sample->weights_ns[at] = (double)longest_ns;
    }
    sample->total_ns = 0;
    for (size_t i = 0; i < sample->count; i++) { /* one outage must not decide */
        sample->weights_ns[i] = sample->weights_ns[LH_MAX(i, sample->count > 1)];
        sample->total_ns += sample->weights_ns[i];
    }
}

static bool agree(const struct lh_log_index *log, const struct lh_stop *a, const struct lh_stop *b)
{
    if (a->mid_message != b->mid_message || !(b->by_ack || b->by_completion))
        return false;
    if (log->flow->transport == LH_OVER_IWARP) /* TCP's window is no whole number of segments */
        return llabs(a->packets - b->packets) <= a->packets / 4;
    return a->mid_message ? a->packets == b->packets : a->messages == b->messages;
}

/* The stops of one kind that agree and that last longest together. Gives that time. */
static double largest_group(const struct sample *sample, const struct lh_stop *stops, bool mid_message,
                            struct lh_stop_pattern *pattern)
{
    double most_ns = 0;
    uint64_t grouped = 0;
    for (size_t first = 0; first < sample->count; first++) {
        if (stops[first].mid_message != mid_message || grouped >> first & 1)
            continue;
        double sum_ns = 0;
        struct lh_samples lags_ns;
        lags_ns.count = 0;
        for (size_t i = first; i < sample->count; i++) {
            if (!agree(sample->log, &stops[first], &stops[i]))
                continue;
            grouped |= UINT64_C(1) << i;
            sum_ns += sample->weights_ns[i];
            if (sample->weights_ns[i] >= sample->weights_ns[first] / 4) /* brief stops fit any half-loop */
                lh_samples_add(&lags_ns, (double)stops[i].lag_ns);
        }
        if (lags_ns.count < 2 || sum_ns <= most_ns)
            continue;
        most_ns = sum_ns;
        *pattern = (struct lh_stop_pattern){.found = true,
                                            .mid_message = mid_message,
                                            .packets = stops[first].packets,
                                            .messages = stops[first].messages,
                                            .lag_ns = (int64_t)lh_samples_quantile(&lags_ns, 0.25),
                                            .gap_ns = sample->bursts[first]->gap_ns,
                                            .quiet_ns = sample->bursts[first]->quiet_ns};
    }
    return most_ns;
}

struct search {
    struct sample sample;
    int64_t upstream_ns;
    double explained_ns, score_ns;
    struct lh_stop_pattern best;
};

/* Whether the flow had more outstanding before it first stopped than at these stops, so that no cap can have made them.
 * At a stop between messages, the oldest may just have completed. */
static bool is_exceeded_at_first(const struct lh_log_index *log, int64_t upstream_ns,
                                 const struct lh_stop_pattern *pattern)
{
    if (!pattern->found || !log->opening || log->flow->transport == LH_OVER_IWARP)
        return false;
    const struct lh_log_burst *burst = log->bursts;
    for (; burst < log->bursts + LH_MIN(log->burst_count, 4 * STOPS_MAX) && !burst->idle_ns; burst++) {
        const struct lh_log_ack *known =
            lh_index_ack_at(log, lh_step_end_ns(burst->step) - upstream_ns + upstream_ns / 16);
        if (pattern->mid_message ? lh_step_end(burst->step) - known->position > pattern->packets
                                 : burst->messages - known->messages > pattern->messages + 1)
            return true;
    }
    return false;
}

/* A window may stop a sender within each message, and its send queue after it. */
static void consider(struct search *search, int64_t upstream_ns)
{
    const struct sample *sample = &search->sample;
    if (upstream_ns >= search->upstream_ns && CLEARLY_MORE * search->explained_ns >= sample->total_ns)
        return;
    struct lh_stop stops[STOPS_MAX];
    for (size_t i = 0; i < sample->count; i++) {
        int64_t slack_ns = sample->bursts[i]->gap_ns / 4;
        stops[i] = lh_stop_before(sample->log, sample->bursts[i], upstream_ns, slack_ns, slack_ns);
    }
    struct lh_stop_pattern within = {0}, between = {0};
    double within_ns = largest_group(sample, stops, true, &within);
    double explained_ns = within_ns + largest_group(sample, stops, false, &between);
    double score_ns =
        fmax(within_ns, (explained_ns - within_ns) / 8); /* a timer may have made those between messages */
    if (score_ns <= search->score_ns * (upstream_ns < search->upstream_ns ? 1 / CLEARLY_MORE : CLEARLY_MORE))
        return;
    if (is_exceeded_at_first(sample->log, upstream_ns, within.found ? &within : &between))
        return;
    search->upstream_ns = upstream_ns;
    search->explained_ns = explained_ns;
    search->score_ns = score_ns;
    search->best = within_ns == score_ns ? within : between;
}

/* Tries the latest ACKs, or completions, before `burst` that ended a silence like its gap. */
static void search_from(struct search *search, const struct lh_log_burst *burst, bool completions)
{
    const struct lh_log_index *log = search->sample.log;
    const struct lh_log_ack *later = NULL;
    int found = 0;
    for (const struct lh_log_ack *ack = lh_index_ack_at(log, burst->step->start_ns); found < SILENCES_MAX; ack--) {
        if (ack->step && completions && ack->messages == ack[-1].messages)
            continue;
        if (later && (ack->step ? later->time_ns - ack->time_ns >= burst->gap_ns / 4 * 3 : log->opening)) {
            consider(search, burst->step->start_ns - later->time_ns);
            found++;
        }
        if (!ack->step)
            return;
        later = ack;
    }
}

/* Whether the sender, when it goes on after most stops, soon has more outstanding than it stopped at.  */
static bool passes_its_stops(const struct sample *sample, const struct lh_stop_pattern *pattern)
{
    const struct lh_log_index *log = sample->log;
    size_t passed = 0;
    for (size_t i = 0; i < sample->count; i++) {
        const struct lh_log_burst *burst = sample->bursts[i], *end = log->bursts + log->burst_count;
        bool passes = false;
        do {
            if (burst->step->flags & (LH_STEP_PAUSED | LH_STEP_NEAR_PAUSE)) /* a pause stops it below any cap */
                return false;
            const struct lh_log_ack *ack = lh_index_ack_at(log, lh_step_end_ns(burst->step));
            passes |= lh_step_end(burst->step) - ack->position > pattern->packets &&
                      burst->messages - ack->messages > pattern->messages;
        } while (++burst < end && !burst->idle_ns);
        passed += passes;
    }
    return passed > sample->count / 2;
}

struct lh_stop_pattern lh_stops_find_pattern(const struct lh_log_index *log)
{
    struct search search = {.sample.log = log};
    take_sample(&search.sample, true);
    bool link_idled = search.sample.count >= 2;
    if (!link_idled)
        take_sample(&search.sample, false);
    if (search.sample.count < 2)
        return search.best;
    consider(&search, 0);
    for (size_t seed = 0; link_idled && seed < SEEDS; seed++) { /* behind a full link, any ACK would fit */
        const struct lh_log_burst *burst =
            search.sample.bursts[LH_MIN(seed + seed * search.sample.count / 8, search.sample.count - 1)];
        search_from(&search, burst, false);
        if (burst[-1].step->flags & LH_STEP_CLOSES)
            search_from(&search, burst, true);
    }
    for (size_t i = 0; link_idled && i < search.sample.count; i++)
        if (!(search.sample.bursts[i]->step->flags & LH_STEP_OPENS)) {
            search_from(&search, search.sample.bursts[i], false);
            break;
        }
    search.best.found &= search.explained_ns >= search.sample.total_ns / (search.best.mid_message ? 8 : 2);
    search.best.link_idled = link_idled;
    /* A READ overshoots a window, TCP's window changes, and a recovery holds ACKs back. */
    bool fixed_cap = !log->reads && log->flow->transport != LH_OVER_IWARP && !log->flow->resent_packets;
    search.best.passed = search.best.found && link_idled && fixed_cap && !search.best.mid_message &&
                         passes_its_stops(&search.sample, &search.best);
    return search.best;
}

bool lh_stops_precede_acks(const struct lh_log_index *log, int64_t upstream_ns)
{
    enum { STOPS_LEAST = 2 };
    const struct lh_step *first = log->bursts->step;
    const struct lh_flow *flow = log->flow;
    if (!log->opening || log->ack_count < 2)
        return false;

    /* Hosts hesitate. A timer's stops are like the time that the flow takes on average for what they separate. */
    double ns_per_packet = (double)(flow->sent_ns - flow->first_ns) / (double)flow->next;
    int64_t until_ns = log->acks[1].time_ns + upstream_ns - upstream_ns / 8;
    int stops = 0;
    for (size_t i = 1; i < log->burst_count && log->bursts[i].step->start_ns < until_ns; i++) {
        const struct lh_step *step = log->bursts[i].step;
        stops += log->bursts[i].quiet_ns > 0 && step->flags & LH_STEP_OPENS &&
                 (double)(step->start_ns - first->start_ns) > 0.9 * ns_per_packet * (double)step->position;
    }
    return stops >= STOPS_LEAST;
}
