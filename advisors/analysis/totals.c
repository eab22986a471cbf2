#include "advisors/analysis/totals.h"

#include "core/base/numbers.h"

static bool is_iwarp(const struct lh_flow *flow)
{
    return flow->transport == LH_OVER_IWARP;
}

/* One that never got anything through, and not just one whose answers were not captured: that would move on. */
static bool is_blocked(const struct lh_flow *flow)
{
    if (!lh_flow_is_reliable(flow) || flow->acked > 0 || flow->rnr_naks)
        return false;
    return flow->route->too_big || (flow->resent_packets >= 2 * flow->packets && flow->resends_in_vain >= 2);
}

static double packets_of(const struct lh_flow *flow)
{
    return lh_flow_is_reliable(flow) && !is_iwarp(flow) ? (double)flow->next : (double)flow->packets;
}

/* READ data is counted as it arrives; all else as it is sent, which at the end of a capture is too early. */
static double delivered_bytes(const struct lh_flow *flow)
{
    double bytes = (double)lh_flow_payload_bytes(flow);
    if (is_blocked(flow))
        return 0;
    if (!flow->answers || (lh_flow_op(flow) == LH_OP_READ && !is_iwarp(flow)))
        return bytes;
    return bytes * (double)LH_MIN(LH_MAX(flow->acked, 0), flow->next) / (double)LH_MAX(flow->next, 1);
}

double lh_flow_size_bytes(const struct lh_flow *flow)
{
    double mean = (double)lh_flow_payload_bytes(flow) / (double)LH_MAX(flow->messages, 1);
    double latest = (double)flow->size_bytes;
    bool typical = latest > 0 && (flow->messages < 4 || fabs(mean - latest) < latest / 4);
    return typical ? latest : flow->messages ? round(mean) : 0;
}

/* Stops in mid-message say more than those between messages, which a window also makes now and then. */
static struct lh_in_flight in_flight_of(const struct lh_flow *flow, const struct lh_flow_stats *stats)
{
    const struct lh_stop_count *within = &stats->within_messages, *between = &stats->between_messages;
    const struct lh_stop_count *stop = within->stops >= 2 && within->lead_ns > between->lead_ns / 8 ? within : between;
    bool ceiling = stop->stops >= 2;
    double amount = (double)(ceiling ? LH_MIN(stop->packets, stats->most_packets) : stats->most_packets);
    double messages = (double)(ceiling ? stop->messages : stats->most_messages);
    double size_bytes = lh_flow_size_bytes(flow), each_bytes = (double)lh_flow_payload_bytes(flow) / packets_of(flow);
    if (is_iwarp(flow))
        return (struct lh_in_flight){ceil(amount / each_bytes), ceil(amount / size_bytes), amount, ceiling};
    if (flow->mtu && size_bytes > 0)
        each_bytes = size_bytes / (double)lh_message_packets((uint64_t)size_bytes, flow->mtu);
    return (struct lh_in_flight){amount, messages, round(amount * each_bytes), ceiling};
}

static void add_in_flight(struct lh_flow_totals *totals, struct lh_in_flight in_flight)
{
    if (totals->in_flight_count == LH_TOTALS_FLOWS_SAMPLED || !(in_flight.packets > 0))
        return;
    size_t at = totals->in_flight_count++;
    for (const struct lh_in_flight *before; at > 0; totals->in_flight[at--] = *before) {
        before = &totals->in_flight[at - 1];
        if (before->ceiling != in_flight.ceiling ? before->ceiling : before->packets <= in_flight.packets)
            break;
    }
    totals->in_flight[at] = in_flight;
}

struct lh_in_flight lh_totals_in_flight(const struct lh_flow_totals *totals)
{
    size_t count = 0;
    while (count < totals->in_flight_count && totals->in_flight[count].ceiling == totals->in_flight[0].ceiling)
        count++;
    return count ? totals->in_flight[count / 2] : (struct lh_in_flight){LH_UNKNOWN, LH_UNKNOWN, LH_UNKNOWN};
}

static void add_bulk(struct lh_flow_totals *totals, const struct lh_flow *flow, const struct lh_flow_stats *stats)
{
    int64_t first_ns = flow->first_ns - stats->upstream_ns / 2;
    int64_t last_ns = (flow->answers && flow->acked > 0 ? flow->acked_ns : flow->sent_ns) + stats->upstream_ns / 2;
    totals->bulk_first_ns = totals->bulk_flows ? LH_MIN(totals->bulk_first_ns, first_ns) : first_ns;
    totals->bulk_last_ns = LH_MAX(totals->bulk_last_ns, last_ns);
    totals->rested_ns = totals->bulk_flows ? LH_MIN(totals->rested_ns, stats->rested_ns) : stats->rested_ns;
    totals->bulk_flows++;
    totals->bulk_ns += (double)(last_ns - first_ns);
    totals->delivered_bytes += delivered_bytes(flow);
    if (!flow->answers)
        return;
    totals->samples += stats->samples;
    totals->samples_ns += stats->samples_ns + stats->samples * (double)stats->upstream_ns;
    for (size_t wait = 0; wait < LH_WAIT_COUNT; wait++) {
        totals->time_ns += (double)stats->spent_ns[wait];
        totals->spent_ns[wait] += (double)stats->spent_ns[wait];
        totals->idle_ns[wait] += (double)stats->idle_ns[wait];
        totals->waits[wait] = LH_MAX(totals->waits[wait], stats->waits[wait]);
    }
    double due_ns = 2 * fmax(stats->samples_ns / stats->samples, 0) + 2 * (double)stats->upstream_ns;
    /* After a NAK, the receiver discards whatever comes before the resend. */
    int64_t progress_ns = flow->nak ? flow->acked_ns : LH_MAX(flow->sent_ns, flow->acked_ns);
    if (flow->acked < flow->next)
        totals->silent_ns += fmax((double)(flow->route->last_ns - progress_ns) - due_ns, 0);
    add_in_flight(totals, in_flight_of(flow, stats));
}

static void add_events(struct lh_flow_totals *totals, const struct lh_flow *flow, const struct lh_flow_stats *stats)
{
    totals->events.data_packets += packets_of(flow);
    totals->events.resent_packets += (double)(flow->resent_packets - LH_MIN(stats->late, flow->resent_packets));
    totals->events.losses += (double)stats->losses;
    totals->events.reorderings += (double)stats->reorderings;
    totals->events.early_resends += (double)stats->early_resends;
    totals->events.rnr_naks += (double)flow->rnr_naks;
    totals->naks += (double)flow->naks;
    totals->selective_resends += (double)stats->selective_resends;
    totals->rnr_wait_ns = LH_MAX(totals->rnr_wait_ns, (double)flow->rnr_wait_ns);
    totals->longest_stall_ns = LH_MAX(totals->longest_stall_ns, (double)stats->stalls[0].length_ns);
    if (totals->resend_after_ns == 0) {
        totals->resend_after_ns = (double)stats->resend_after_ns;
        totals->resend_growth = stats->resend_growth;
    }
}

void lh_totals_add(struct lh_flow_totals *totals, const struct lh_flow *flow, const struct lh_flow_stats *stats)
{
    uint64_t bytes = lh_flow_payload_bytes(flow);
    double weight = (double)LH_MAX(bytes, 1);
    if (!totals->busiest) {
        totals->busiest = flow;
        totals->first_ns = flow->first_ns;
        totals->route_share = fmin(lh_unless_zero(stats->own_bytes / stats->route_bytes), 1);
        totals->carried_bps = 8e9 * stats->route_bytes / lh_unless_zero(stats->acking_ns);
    }
    totals->flows++;
    totals->payload_bytes += bytes;
    totals->first_ns = LH_MIN(totals->first_ns, flow->first_ns);
    totals->last_ns = LH_MAX(totals->last_ns, LH_MAX(flow->sent_ns, flow->acked_ns));
    if (lh_flow_is_bulk(flow, lh_flow_payload_bytes(totals->busiest)))
        add_bulk(totals, flow, stats);
    add_events(totals, flow, stats);
    if (is_blocked(flow))
        totals->blocked_bytes += weight;
    else if (!flow->answers)
        totals->unanswered_bytes += weight;
    else
        totals->answered_bytes += weight;
}

double lh_totals_goodput_bps(const struct lh_flow_totals *totals, bool with_rests)
{
    int64_t span_ns = totals->bulk_last_ns - totals->bulk_first_ns - (with_rests ? 0 : totals->rested_ns);
    return span_ns > 0 ? 8e9 * totals->delivered_bytes / (double)span_ns : LH_UNKNOWN;
}

static double share_of(const double *times_ns, uint32_t waits, double all_ns)
{
    double sum_ns = 0;
    for (enum lh_wait wait = 0; wait < LH_WAIT_COUNT; wait++)
        sum_ns += waits & lh_wait_bit(wait) ? times_ns[wait] : 0;
    return sum_ns / fmax(all_ns, 1);
}

double lh_spent_share(const struct lh_flow_totals *totals, uint32_t waits)
{
    return share_of(totals->spent_ns, waits, totals->time_ns);
}

double lh_idle_share(const struct lh_flow_totals *totals, uint32_t waits)
{
    return share_of(totals->idle_ns, waits, totals->time_ns);
}
