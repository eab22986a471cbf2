#include "advisors/analysis/tally.h"

#include "capture/inference/round_trip.h"
#include "capture/inference/signs.h"
#include "core/base/numbers.h"

static void sample(struct lh_samples *samples, double value)
{
    if (value > 0 && lh_known(value) && samples->count < LH_TALLY_SAMPLES)
        samples->values[samples->count++] = value;
}

double lh_samples_quantile(const struct lh_samples *samples, double fraction)
{
    struct lh_samples sorted = *samples;
    return sorted.count ? lh_quantile(sorted.values, sorted.count, fraction) : LH_UNKNOWN;
}

static bool is_iwarp(const struct lh_flow *flow)
{
    return flow->transport == LH_OVER_IWARP;
}

/* One that never got anything through, and not just one whose answers were not captured: that would move on. */
static bool is_unreachable(const struct lh_flow *flow)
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
    if (is_unreachable(flow))
        return 0;
    if (!flow->answers || (lh_flow_op(flow) == LH_OP_READ && !is_iwarp(flow)))
        return bytes;
    return bytes * (double)LH_MIN(LH_MAX(flow->acked, 0), flow->next) / (double)LH_MAX(flow->next, 1);
}

double lh_tally_size_bytes(const struct lh_flow *flow)
{
    double mean = (double)lh_flow_payload_bytes(flow) / (double)LH_MAX(flow->messages, 1);
    double latest = (double)flow->size_bytes;
    bool typical = latest > 0 && (flow->messages < 4 || fabs(mean - latest) < latest / 4);
    return typical ? latest : flow->messages ? round(mean) : 0;
}

/* Whether, for a flow that met no ceiling, the most that it had in flight can be told. */
static bool shows_most_in_flight(const struct lh_flow *flow, const struct lh_account *account)
{
    /* READs that stopped for no clear cause may have overshot a window by any part of a message. */
    if (lh_flow_op(flow) == LH_OP_READ && account->waits[LH_LIMIT_SENDER] && account->most_messages > 1)
        return false;
    return lh_known(lh_account_rtt_ns(account, flow)) && (account->upstream_known || !lh_was_routed(flow->ttl));
}

static void add_ceiling(struct lh_tally *tally, const struct lh_flow *flow, const struct lh_account *account)
{
    bool met = account->ceiling.stops >= 2;
    tally->met_ceiling |= met;
    if (!met && !shows_most_in_flight(flow, account))
        return;
    /* The start of a long message may be acknowledged before its end is sent. */
    double amount =
        fmin(met ? (double)account->ceiling.packets : LH_UNKNOWN, lh_unless_zero((double)account->most_packets));
    double messages = (double)(met ? account->ceiling.messages : account->most_messages);
    double size_bytes = lh_tally_size_bytes(flow), each_bytes = (double)lh_flow_payload_bytes(flow) / packets_of(flow);
    if (is_iwarp(flow)) {
        sample(&tally->bytes, amount);
        sample(&tally->packets, ceil(amount / each_bytes));
        sample(&tally->messages, ceil(amount / size_bytes));
        return;
    }
    if (flow->mtu && size_bytes > 0)
        each_bytes = size_bytes / (double)lh_message_packets((uint64_t)size_bytes, flow->mtu);
    sample(&tally->packets, amount);
    sample(&tally->messages, messages);
    sample(&tally->bytes, round(amount * each_bytes));
}

static void add_bulk(struct lh_tally *tally, const struct lh_flow *flow, const struct lh_account *account)
{
    int64_t first_ns = flow->first_ns - account->upstream_ns / 2;
    int64_t last_ns = (flow->answers && flow->acked > 0 ? flow->acked_ns : flow->sent_ns) + account->upstream_ns / 2;
    tally->bulk_first_ns = tally->bulk_flows ? LH_MIN(tally->bulk_first_ns, first_ns) : first_ns;
    tally->bulk_last_ns = LH_MAX(tally->bulk_last_ns, last_ns);
    tally->bulk_flows++;
    if (flow->answers && flow->acked < flow->next) {
        int64_t silent_ns = LH_MAX(flow->sent_ns, flow->acked_ns);
        tally->stuck_since_ns = tally->stuck_since_ns ? LH_MIN(tally->stuck_since_ns, silent_ns) : silent_ns;
    }
    tally->bulk_ns += (double)(last_ns - first_ns);
    tally->delivered_bytes += delivered_bytes(flow);
    for (size_t cause = 0; cause < LH_CAUSE_COUNT; cause++)
        tally->most_waits[cause] = LH_MAX(tally->most_waits[cause], account->waits[cause]);

    double rtt_ns = lh_account_rtt_ns(account, flow);
    sample(&tally->rtt_ns, rtt_ns);
    if (account->rtt_samples > 0)
        sample(&tally->loaded_rtt_ns, rtt_ns + account->downstream_sum_ns / account->rtt_samples -
                                          (double)lh_account_bare_downstream_ns(account));
    if (account->full_ns > 0)
        sample(&tally->link_bps, 8e9 * account->full_bytes / account->full_ns);
    if (tally->packets.count < LH_TALLY_SAMPLES)
        add_ceiling(tally, flow, account);
    if (tally->tap == LH_TAP_UNKNOWN)
        tally->tap = lh_account_tap(account, flow);
}

static void add_time(struct lh_tally *tally, const struct lh_account *account, double weight)
{
    double spent_ns = 0, held_ns = 0;
    for (size_t cause = 0; cause < LH_CAUSE_COUNT; cause++) {
        spent_ns += (double)account->spent_ns[cause];
        held_ns += (double)account->held_ns[cause];
    }
    double per_spent = weight / fmax(spent_ns, 1), per_held = weight / fmax(held_ns, 1);
    for (size_t cause = 0; cause < LH_CAUSE_COUNT; cause++) {
        tally->spent[cause] += per_spent * (double)account->spent_ns[cause];
        tally->held[cause] += per_held * (double)account->held_ns[cause];
    }
    tally->spent[LH_CAUSE_SENDING] += spent_ns > 0 ? 0 : weight;
    tally->held[LH_LIMIT_UNKNOWN] += held_ns > 0 ? 0 : weight;
    tally->queued += per_spent * (double)account->queued_ns;
    tally->weight += weight;
}

static void add_events(struct lh_tally *tally, const struct lh_flow *flow, const struct lh_account *account)
{
    tally->events.data_packets += packets_of(flow);
    tally->events.resent_packets += (double)(flow->resent_packets - LH_MIN(account->late, flow->resent_packets));
    tally->events.losses += (double)account->losses;
    tally->events.reorderings += (double)account->reorderings;
    tally->events.early_resends += (double)account->early_resends;
    tally->events.rnr_naks += (double)flow->rnr_naks;
    tally->selective_resends += (double)account->selective_resends;
    tally->rnr_wait_ns = LH_MAX(tally->rnr_wait_ns, (double)flow->rnr_wait_ns);
    tally->peak_rate_bps = LH_MAX(tally->peak_rate_bps, account->peak_rate_bps);
    tally->longest_stall_ns = LH_MAX(tally->longest_stall_ns, (double)account->stalls[0].length_ns);
    if (tally->resend_after_ns == 0) {
        tally->resend_after_ns = (double)account->resend_after_ns;
        tally->resend_growth = account->resend_growth;
    }
}

void lh_tally_add(struct lh_tally *tally, const struct lh_flow *flow, const struct lh_account *account)
{
    uint64_t bytes = lh_flow_payload_bytes(flow);
    double weight = (double)LH_MAX(bytes, 1);
    if (!tally->busiest) {
        tally->busiest = flow;
        tally->at_requester = account->upstream_known && account->upstream_ns <= account->downstream_ns / 8;
        tally->unprompted = account->unprompted;
        tally->crowded = account->crowded;
        tally->first_ns = flow->first_ns;
    }
    tally->flows++;
    tally->payload_bytes += bytes;
    tally->first_ns = LH_MIN(tally->first_ns, flow->first_ns);
    tally->last_ns = LH_MAX(tally->last_ns, LH_MAX(flow->sent_ns, flow->acked_ns));
    if (bytes >= lh_flow_payload_bytes(tally->busiest) / 10)
        add_bulk(tally, flow, account);
    add_events(tally, flow, account);
    if (is_unreachable(flow))
        tally->unreachable_bytes += weight;
    else if (!flow->answers)
        tally->unanswered_bytes += weight;
    else
        add_time(tally, account, weight);
}
