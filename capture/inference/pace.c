#include "capture/inference/pace.h"

#include "core/base/numbers.h"

enum { SAMPLES_MAX = 63, TIMED_RUN_PACKETS = 3 };

bool lh_is_link_rate(double rate_bps)
{
    static const double rates_gbps[] = {0.01, 0.1, 1, 2.5, 5, 8, 10, 16, 25, 32, 40, 50, 54.55, 100, 200, 400, 800};
    for (size_t i = 0; i < LH_COUNT_OF(rates_gbps); i++)
        if (fabs(rate_bps / (rates_gbps[i] * 1e9) - 1) < 0.02)
            return true;
    return false;
}

/* What the route carried in the gap before a burst. */
static double gap_bytes(const struct lh_burst *burst)
{
    return (double)(burst->step->route_bytes - burst[-1].step->route_bytes - burst[-1].step->span_bytes);
}

/* With messages of a packet or two, the gaps between them are all there is. If those are all alike, they are the
 * wire's only if many fit in a round trip, or if their rate is a link's. */
static double rate_between_bursts(const struct lh_trace *trace, int64_t downstream_ns)
{
    enum { SPAN = 4 }; /* of gaps, against coarse timestamps */
    double rates[SAMPLES_MAX], spans_ns[SAMPLES_MAX];
    size_t count = 0, stride = trace->burst_count / SAMPLES_MAX + 1;
    for (size_t i = SPAN; i < trace->burst_count && count < SAMPLES_MAX; i += stride | 1) {
        const struct lh_step *from = trace->bursts[i - SPAN].step, *to = trace->bursts[i].step;
        spans_ns[count] = (double)LH_MAX(to->start_ns - from->start_ns, 1);
        rates[count] = (double)(to->route_bytes - from->route_bytes) / spans_ns[count];
        count++;
    }
    if (!count)
        return 0;
    double rate = lh_quantile(rates, count, 0.6), rounds = lh_quantile(spans_ns, count, 0.4) / (double)downstream_ns;
    bool ack_clocked = rounds < SPAN + 1 && fabs(rounds / round(rounds) - 1) < 0.02; /* then any rate is chance */
    return rounds < 1 || (lh_is_link_rate(rate * 8e9) && !ack_clocked) ? rate : 0;
}

/* The peak is taken over blocks of bursts, each long enough for coarse timestamps. */
static void measure_bursts(struct lh_pace *pace, const struct lh_trace *trace)
{
    double bytes = 0, time_ns = 0, block_bytes = 0, block_ns = 0;
    size_t timed = 0;
    for (size_t i = 0; i < trace->burst_count; i++) {
        const struct lh_step *step = trace->bursts[i].step;
        if (step->count < TIMED_RUN_PACKETS || !step->span_bytes)
            continue;
        timed++;
        bytes += step->span_bytes;
        time_ns += step->length_ns;
        block_bytes += step->span_bytes;
        block_ns += step->length_ns;
        if (block_ns >= 20 * LH_NS_PER_US) {
            pace->peak_rate = fmax(pace->peak_rate, block_bytes / block_ns);
            block_bytes = block_ns = 0;
        }
    }
    if (time_ns > 0 && timed >= trace->burst_count / 8)
        pace->burst_rate = bytes / time_ns;
    else if (lh_flow_op(trace->flow) != LH_OP_READ)
        pace->burst_rate = rate_between_bursts(trace, pace->downstream.least_ns);
    pace->peak_rate = fmax(pace->peak_rate, pace->burst_rate);
}

/* A resend that is acknowledged no sooner than it could be was needed. */
static void mark_repairs(struct lh_trace *trace, int64_t downstream_ns)
{
    const struct lh_flow *flow = trace->flow;
    size_t next = 0;
    int64_t resent_end = INT64_MIN;
    for (const struct lh_step *step = flow->steps; step < flow->steps + flow->step_count; step++) {
        next += step->kind == LH_STEP_NEW;
        if (step->kind != LH_STEP_AGAIN || next == trace->burst_count)
            continue;
        const struct lh_ack *ack = step->position == resent_end ? NULL : lh_trace_ack_of(trace, step->position);
        trace->bursts[next].repairing |= ack && ack->time_ns - step->start_ns >= downstream_ns;
        resent_end = lh_step_end(step);
    }
}

struct lh_pace lh_pace_measure(struct lh_trace *trace)
{
    struct lh_pace pace = {.downstream = lh_downstream_measure(trace)};
    if (trace->flow->resent_packets)
        mark_repairs(trace, pace.downstream.least_ns);
    measure_bursts(&pace, trace);
    for (size_t i = 1; i < trace->burst_count; i++) {
        struct lh_burst *burst = &trace->bursts[i];
        double idle_ns = (double)burst->gap_ns * LH_FULL - LH_NS_PER_US;
        bool like_a_round =
            burst->gap_ns > pace.downstream.least_ns / 2 && burst->gap_ns <= 2 * pace.downstream.least_ns;
        burst->paused = burst->step->flags & LH_STEP_PAUSED && !like_a_round;
        burst->busy = idle_ns <= 0 || (pace.burst_rate > 0 && gap_bytes(burst) >= idle_ns * pace.burst_rate);
    }
    return pace;
}

static double delivered_rate(const struct lh_ack *from, const struct lh_ack *to)
{
    return (double)(to->step->route_bytes - from->step->route_bytes) / (double)LH_MAX(to->time_ns - from->time_ns, 1);
}

/* A bottleneck that never idles evens out the sender's bursts: what left faster than the mean is slowed down, and
 * arrives no faster than that. The packets are chosen by how they left, so that jitter in the ACKs cancels. */
static bool evens_out_bursts(const struct lh_trace *trace)
{
    enum { PAIRS_MAX = 1024, PAIRS_LEAST = 32 };
    const double clearly_less = 0.9;
    const struct lh_ack *first = &trace->acks[1], *last = &trace->acks[trace->ack_count - 1];
    if (last - first < PAIRS_LEAST)
        return false;
    double each_ns = (double)(last->time_ns - first->time_ns) / (double)(last->position - first->position);
    double bytes = 0, all_sent_ns = 0, all_acked_ns = 0;
    size_t stride = (trace->ack_count / PAIRS_MAX + 1) | 1, hurried = 0;
    for (size_t i = 2; i < trace->ack_count; i += stride) {
        const struct lh_ack *ack = &trace->acks[i], *before = ack - 1;
        double acked_ns = (double)(ack->time_ns - before->time_ns);
        double sent_ns = acked_ns - (double)(ack->sample_ns - before->sample_ns);
        if (ack->sample_ns < 0 || before->sample_ns < 0 ||
            sent_ns >= clearly_less * each_ns * (double)(ack->position - before->position))
            continue;
        hurried++;
        bytes += (double)(ack->step->route_bytes - before->step->route_bytes);
        all_sent_ns += sent_ns;
        all_acked_ns += acked_ns;
    }
    return hurried >= LH_MAX(PAIRS_LEAST, trace->ack_count / stride / 4) && all_sent_ns < clearly_less * all_acked_ns &&
           all_acked_ns * lh_pace_mean_rate(trace) >= LH_FULL * bytes;
}

void lh_pace_measure_delivery(struct lh_pace *pace, const struct lh_trace *trace, int64_t upstream_ns)
{
    double rates[SAMPLES_MAX];
    size_t count = 0, stride = (trace->ack_count / SAMPLES_MAX + 1) | 1;
    for (size_t i = 2; i < trace->ack_count && count < SAMPLES_MAX; i += stride) {
        const struct lh_ack *ack = &trace->acks[i];
        bool same_read = ack->step->flags & LH_STEP_READ && ack[-1].position != ack[-1].completed;
        int64_t rtt_ns = LH_MAX(ack->sample_ns, pace->downstream.least_ns) + upstream_ns;
        if (same_read || (double)(ack->time_ns - ack[-1].time_ns) < 0.6 * (double)rtt_ns)
            rates[count++] = delivered_rate(ack - 1, ack);
    }
    pace->delivery_rate = count >= 3 ? lh_quantile(rates, count, 0.5) : 0;
    pace->unbroken = lh_pace_mean_rate(trace) >= LH_FULL * lh_unless_zero(pace->delivery_rate);
    bool recovers_often = trace->flow->resent_packets > trace->flow->packets / 20; /* which spreads ACKs too */
    pace->saturated = lh_flow_op(trace->flow) != LH_OP_READ && !recovers_often && evens_out_bursts(trace);
}

double lh_pace_mean_rate(const struct lh_trace *trace)
{
    return trace->ack_count < 3 ? LH_UNKNOWN : delivered_rate(&trace->acks[1], &trace->acks[trace->ack_count - 1]);
}

double lh_pace_use(const struct lh_pace *pace, const struct lh_ack *from, const struct lh_ack *to)
{
    return pace->delivery_rate > 0 && from->step && to > from ? delivered_rate(from, to) / pace->delivery_rate
                                                              : LH_UNKNOWN;
}

bool lh_pace_bridges(const struct lh_pace *pace, const struct lh_trace *trace, const struct lh_ack *ack, int64_t gap_ns)
{
    if (!pace->saturated)
        return false;
    if (!ack || !ack[-1].step) /* at either end of the log, nothing says otherwise */
        return true;
    double busy_ns = (double)(ack->step->route_bytes - ack[-1].step->route_bytes) / lh_pace_mean_rate(trace);
    return (double)(ack->time_ns - ack[-1].time_ns) - busy_ns < (double)gap_ns / 2;
}

/* The first ACK of the opening round that covers half as much again as `first`, or NULL. Over fewer packets, a host's
 * jitter would pass for the bottleneck's pace; and after a NAK, a recovery would. */
static const struct lh_ack *later_in_round(const struct lh_trace *trace, const struct lh_ack *first)
{
    const struct lh_ack *later = lh_trace_ack_of(trace, first->position + (first->position - 1) / 2);
    if (!later || later->sample_ns < 0 || later->time_ns - later->sample_ns > first->time_ns)
        return NULL;
    for (const struct lh_step *step = trace->flow->steps; step < later->step; step++)
        if (step->kind > LH_STEP_ACK)
            return NULL;
    return later;
}

int64_t lh_pace_bare_downstream_ns(const struct lh_pace *pace, const struct lh_trace *trace)
{
    if (trace->ack_count < 3 || trace->flow->transport == LH_OVER_IWARP)
        return 0;
    const struct lh_ack *first = &trace->acks[1];
    const struct lh_ack *later =
        first->sample_ns < 0 || first->step->flags & LH_STEP_READ ? NULL : later_in_round(trace, first);
    if (!later || later->sample_ns - first->sample_ns <= (later->time_ns - first->time_ns) / 20) /* no queue grew */
        return 0;
    double packet_bytes = (double)trace->flow->wire_bytes / (double)trace->flow->next;
    double rate = fmax(pace->delivery_rate, delivered_rate(first, later));
    double bare_ns = (double)(first->time_ns - trace->bursts[0].step->start_ns) -
                     (double)(first->position - 1) * packet_bytes / rate;
    return bare_ns > (double)first->sample_ns / 4 && bare_ns < (double)first->sample_ns ? (int64_t)bare_ns : 0;
}
