#include "capture/inference/gaps.h"

#include "core/wire/limit.h"

/* A resend that is acknowledged no sooner than it could be was needed. */
static void mark_repairs(struct lh_log_index *log, double least_ack_ns)
{
    const struct lh_flow *flow = log->flow;
    size_t next = 0;
    int64_t resent_end = INT64_MIN;
    for (const struct lh_step *step = flow->steps; step < flow->steps + flow->step_count; step++) {
        next += step->kind == LH_STEP_NEW;
        if (step->kind != LH_STEP_AGAIN || next == log->burst_count)
            continue;
        const struct lh_log_ack *ack = step->position == resent_end ? NULL : lh_index_ack_of(log, step->position);
        log->bursts[next].repairing |= ack && (double)(ack->time_ns - step->start_ns) >= 0.9 * least_ack_ns;
        resent_end = lh_step_end(step);
    }
}

/* A gap is quiet for as long as the packets of the hosts' other QPs do not fill it. READ requests fill nothing. */
static void mark_quiet(struct lh_log_index *log, const struct lh_path_rates *rates)
{
    double tap_bps = fmax(rates->slower_link ? rates->tap_most_bps : rates->tap_bps, rates->link_bps.low);
    double ns_per_byte = log->reads || rates->one_in_flight || tap_bps == 0 ? 0 : 8e9 / tap_bps;
    double spared_bytes = log->flow->mtu * (1 - 1 / lh_rates_short_packet_factor(log->flow));
    for (struct lh_log_burst *burst = log->bursts + 1; burst < log->bursts + log->burst_count; burst++) {
        const struct lh_step *previous = burst[-1].step;
        double bytes = (double)(burst->step->route_bytes - previous->route_bytes - previous->span_bytes) - spared_bytes;
        double busy_ns = LH_MAX(bytes, 0) * ns_per_byte;
        if ((double)burst->gap_ns > busy_ns / LH_FULL_SHARE + LH_NS_PER_US)
            burst->quiet_ns = burst->gap_ns - (int64_t)busy_ns;
    }
}

/* How much longer the link took for a span than it needs; 0 if that is within the noise. */
static double idle_in_ns(struct lh_span span, double link_bps, double noise_ns)
{
    double busy_ns = 8e9 * span.bytes / link_bps;
    return span.length_ns > busy_ns / LH_FULL_SHARE + noise_ns ? span.length_ns - busy_ns : 0;
}

/* Where a queue has shown, the ACKs on either side of a quiet gap tell whether the link idled; without them, it is like
 * the gap before. Where none has, the link idles whenever the tap does. */
static void mark_idle(struct lh_log_index *log, const struct lh_path_rates *rates, double noise_ns)
{
    bool acks_decide = rates->slower_link || rates->queue_seen || (log->reads && !rates->even), idled = !acks_decide;
    const struct lh_log_ack *end = log->acks + log->ack_count, *before = log->acks, *after = before;
    for (struct lh_log_burst *burst = log->bursts + 1; burst < log->bursts + log->burst_count; burst++) {
        const struct lh_step *step = burst->step;
        if ((double)burst->quiet_ns <= noise_ns)
            continue;
        while (before + 1 < end && before[1].position <= step->position)
            before++;
        while (after < end && after->position < (log->reads ? lh_step_end(step) : step->position + 1))
            after++;
        bool timed = before->carried_bytes && after < end && after->carried_bytes;
        double idle_ns = idled ? INFINITY : 0;
        if (timed)
            idle_ns = idle_in_ns(lh_span_between(before, after), rates->link_bps.low, noise_ns);
        burst->drained = (timed && idle_ns > 0) || (!acks_decide && log->opening && !log->flow->resent_packets);
        if (!acks_decide && !(log->reads && idle_ns > 0))
            idle_ns = INFINITY;
        burst->idle_ns = (int64_t)LH_MIN((double)burst->quiet_ns, idle_ns);
        idled = idle_ns > 0;
    }
}

void lh_gaps_mark(struct lh_log_index *log, const struct lh_path_rates *rates, double least_ack_ns, double noise_ns)
{
    mark_quiet(log, rates);
    if (rates->one_in_flight || !(lh_span_bps(lh_index_whole(log)) > LH_FULL_SHARE * rates->filling_bps))
        mark_idle(log, rates, noise_ns);
    if (log->flow->resent_packets)
        mark_repairs(log, least_ack_ns);
}
