#include "capture/inference/rates.h"

#include "core/wire/limit.h"

/* Long enough to time with a clock that counts microseconds. */
#define TIMED_NS (50 * LH_NS_PER_US)

/* Packets that take so many times the noise longer than the quickest did stood in a queue. */
enum { QUEUE_NOISES = 3 };

/* Within a message only the wire spaces the packets. For a READ, those are the packets of its data. */
static struct lh_span burst_at(const struct lh_log_index *log, size_t i)
{
    if (!log->reads)
        return (struct lh_span){log->bursts[i].step->length_ns, log->bursts[i].step->span_bytes};
    const struct lh_log_ack *ack = &log->acks[i];
    bool one_message = i >= 2 && ack[-1].position != ack[-1].completed && ack->messages <= ack[-1].messages + 1;
    return one_message && ack->sample_ns >= 0 && ack[-1].sample_ns >= 0 ? lh_span_between(ack - 1, ack)
                                                                        : (struct lh_span){0};
}

double lh_rates_short_packet_factor(const struct lh_flow *flow)
{
    if (!flow->mtu || flow->size_bytes <= flow->mtu || flow->size_bytes % flow->mtu == 0)
        return 1;
    return (double)(flow->size_bytes - flow->size_bytes % flow->mtu) / (double)(flow->size_bytes - flow->mtu);
}

/* Each log gives up to a third of the samples. A QP starts at its port's rate, whatever CNPs make of it later. */
static void measure_bursts(struct lh_path_rates *rates, const struct lh_log_index *log)
{
    struct lh_samples *samples = &rates->signs.bursts_bps;
    size_t count = log->reads ? log->ack_count : log->burst_count, next = 0, before = samples->count;
    struct lh_span sum = {0};
    for (size_t i = 0; i < count && samples->count < LH_SAMPLES_MAX; i = LH_MAX(i + 1, next)) {
        struct lh_span burst = burst_at(log, i);
        sum = (struct lh_span){sum.length_ns + burst.length_ns, sum.bytes + burst.bytes};
        if (sum.length_ns < TIMED_NS && !(i + 1 == count && !samples->count && sum.length_ns > 0))
            continue;
        if (next == 0 && log->opening && lh_flow_data_route(log->flow)->cnps)
            rates->peak_bps = fmax(rates->peak_bps, lh_span_bps(sum));
        lh_samples_add(samples, lh_span_bps(sum));
        next = (samples->count - before) * count / (LH_SAMPLES_MAX / 3);
        sum = (struct lh_span){0};
    }
    if (samples->count == before)
        return;
    rates->tap_bps = lh_samples_quantile(samples, 0.5);
    rates->tap_most_bps = rates->tap_bps * lh_rates_short_packet_factor(log->flow);
    rates->peak_bps = fmax(rates->peak_bps, lh_samples_quantile(samples, 0.75));
}

static void add_acks(struct lh_curve *curve, const struct lh_log_index *log, size_t from, size_t count)
{
    size_t most = LH_MIN(curve->count + count, LH_CURVE_POINTS);
    for (size_t i = from; i < log->ack_count && curve->count < most; i++)
        if (log->acks[i].carried_bytes)
            lh_curve_add(curve, log->acks[i].time_ns, log->acks[i].carried_bytes);
}

/* Those before the first answer keep the sender's own pace, and are left out. */
static void add_messages(struct lh_curve *curve, const struct lh_log_index *log, size_t count)
{
    size_t most = LH_MIN(curve->count + count, LH_CURVE_POINTS);
    for (size_t i = 0; i < log->burst_count && curve->count < most; i++) {
        const struct lh_step *step = log->bursts[i].step;
        if (step->start_ns > log->acks[1].time_ns && step->flags & LH_STEP_OPENS)
            lh_curve_add(curve, step->start_ns, log->reads ? step->asked_bytes : step->route_bytes);
    }
}

static double share_of_route(const struct lh_log_index *log)
{
    double packets = log->reads ? (double)log->flow->next : (double)log->flow->packets;
    return fmin(packets / (double)lh_flow_data_route(log->flow)->packets, 1);
}

/* Each flow adds to the path's curves by its share of the packets. */
static void measure_start(struct lh_path_rates *rates, const struct lh_log_index *log, double noise_ns, bool lossy)
{
    enum { POINTS_LEAST = 4, MESSAGES_LEAST = 16 };
    struct lh_rate_signs *signs = &rates->signs;
    size_t count = (size_t)fmax(share_of_route(log) * LH_CURVE_POINTS, POINTS_LEAST);
    if (signs->acks.count < LH_CURVE_POINTS) {
        add_acks(&signs->acks, log, 1, count);
        lh_curve_sort(&signs->acks);
        signs->first_acks_bps = lh_curve_rate_bps(&signs->acks, noise_ns, lossy);
    }
    if (signs->messages.count < LH_CURVE_POINTS) {
        add_messages(&signs->messages, log, count);
        lh_curve_sort(&signs->messages);
        if (signs->messages.count >= MESSAGES_LEAST)
            rates->message_bps = lh_curve_rate_bps(&signs->messages, noise_ns, false);
    }
}

static void measure_later_acks(struct lh_rate_signs *signs, const struct lh_log_index *log, double least_ack_ns,
                               double noise_ns, bool lossy)
{
    struct lh_curve curve;
    curve.count = 0;
    add_acks(&curve, log, log->ack_count / 2, LH_CURVE_POINTS);
    signs->later_acks_bps = fmax(signs->later_acks_bps, lh_curve_rate_bps(&curve, noise_ns, lossy));
    const struct lh_log_ack *middle = &log->acks[log->ack_count / 2];
    signs->later_suffice |= !log->reads && curve.count > 8 &&
                            (double)middle->sample_ns > 2 * least_ack_ns + QUEUE_NOISES * noise_ns &&
                            middle - lh_index_ack_at(log, middle->time_ns - middle->sample_ns) >= 4;
}

static double loop_bps(const struct lh_log_index *log)
{
    struct lh_span sum = {0};
    const struct lh_log_ack *ack = log->acks + 1, *end = log->acks + log->ack_count;
    for (const struct lh_log_burst *burst = log->bursts; burst < log->bursts + log->burst_count; burst++) {
        while (ack < end && ack->position < lh_step_end(burst->step))
            ack++;
        if (ack < end && ack->position == lh_step_end(burst->step) && ack->sample_ns >= 0) {
            sum.length_ns += (double)(ack->time_ns - burst->step->start_ns);
            sum.bytes += burst->step->span_bytes;
        }
    }
    return sum.length_ns >= TIMED_NS ? lh_span_bps(sum) : 0;
}

/* One past the ACKs for the packets that were sent before the hosts' first answer. */
static const struct lh_log_ack *first_round_end(const struct lh_log_index *log)
{
    const struct lh_log_ack *ack = log->acks + 1, *end = log->acks + log->ack_count;
    while (ack < end && ack->carried_bytes && ack->time_ns - ack->sample_ns < log->flow->route->first_answer_ns)
        ack++;
    return ack;
}

/* In the first round trip only the hosts' own burst can make one packet wait longer than another. */
static bool first_round_queues(const struct lh_log_index *log, double queued_ns)
{
    for (const struct lh_log_ack *ack = log->acks + 1, *end = first_round_end(log); ack < end; ack++)
        if (ack->time_ns > log->flow->route->first_answer_ns && (double)ack->sample_ns > queued_ns)
            return true;
    return false;
}

/* Whether packets that passed the tap back to back are acknowledged much further apart, time and again. */
static bool bursts_queue(const struct lh_log_index *log, double tap_bps, double noise_ns)
{
    enum { PAIRS_LEAST = 2, PAIRS_ENOUGH = 32 };
    size_t pairs = 0;
    for (const struct lh_log_ack *ack = log->acks + 2; ack < log->acks + log->ack_count && pairs < PAIRS_ENOUGH;
         ack++) {
        if (!ack->carried_bytes || !ack[-1].carried_bytes)
            continue;
        struct lh_span acked = lh_span_between(ack - 1, ack);
        double waited_ns = (double)(ack->sample_ns - ack[-1].sample_ns), sent_ns = acked.length_ns - waited_ns;
        if (sent_ns > 2 * 8e9 * acked.bytes / tap_bps)
            continue;
        if (waited_ns <= fmax(QUEUE_NOISES * noise_ns, sent_ns))
            return false;
        pairs++;
    }
    return pairs >= PAIRS_LEAST;
}

/* The pace of the ACKs for the first round trip's packets, which went as one burst; or 0. */
static double first_round_bps(const struct lh_log_index *log)
{
    const struct lh_log_ack *first = log->acks + 1, *after = first_round_end(log);
    return after > first + 1 && after[-1].time_ns > first->time_ns ? lh_span_bps(lh_span_between(first, after - 1)) : 0;
}

static bool queue_stands(const struct lh_log_index *log, double queued_ns)
{
    const struct lh_log_ack *ack = log->acks + log->ack_count / 2, *end = log->acks + log->ack_count;
    while (ack < end && (ack->sample_ns < 0 || (double)ack->sample_ns > queued_ns))
        ack++;
    return ack == end;
}

/* Pause frames that keep a fast port to a slower link hold its queue too short to show. But that link spaces the ACKs
 * evenly, where pauses alone would leave them in clumps, if there are several to a pause. */
static bool pauses_feed_a_full_link(const struct lh_path_rates *rates, const struct lh_log_index *log)
{
    size_t paused = 0;
    for (size_t i = 0; i < log->burst_count; i++)
        paused += (log->bursts[i].step->flags & LH_STEP_NEAR_PAUSE) != 0;
    return paused > log->burst_count / 64 + 2 && log->ack_count > paused + 2 &&
           rates->mean_bps < LH_FULL_SHARE * rates->tap_bps && rates->acks_in_flight > 1.5 &&
           rates->signs.acks.count > 8 &&
           rates->mean_bps >= LH_FULL_SHARE * lh_curve_rate_bps(&rates->signs.acks, 0, true);
}

/* Whether the first two READs of the hosts were asked for much faster than later ones. */
static bool opens_in_clump(const struct lh_log_index *log, double later_bps)
{
    const struct lh_flow *flow = log->flow;
    const struct lh_step *second = log->bursts[lh_index_starts_route(log) && log->burst_count > 1].step;
    double earlier_bytes = (double)second->asked_bytes - second->count * lh_flow_wire_bytes_each(flow);
    return log->opening && later_bps > 0 && earlier_bytes > (double)flow->size_bytes / 2 &&
           8e9 * earlier_bytes > 2 * later_bps * (double)(second->start_ns - flow->route->first_ns);
}

/* The rate at which data is delivered between pauses. The slowest link is at least so fast. */
static double delivery_bps(const struct lh_path_rates *rates, bool lossy)
{
    const struct lh_rate_signs *signs = &rates->signs;
    bool first_count = !signs->later_suffice && !(signs->first_acks_bps > 2 * lh_unless_zero(rates->tap_most_bps));
    return fmax(fmax(first_count ? signs->first_acks_bps : 0, signs->later_acks_bps),
                lossy && signs->later_acks_bps > 0 ? 0 : rates->mean_bps);
}

/*
 * A sender that waits for ACKs sends in clumps, unless a full link spaces them out. A requester asks for more as READ
 * data reaches it, so its requests keep the pace of a link beyond the tap; a batch on a timer would come all at once.
 */
static void conclude(struct lh_path_rates *rates, const struct lh_log_index *log, double delivered_bps)
{
    double pace_bps = log->reads ? rates->message_bps : delivered_bps;
    double tap_bps = rates->tap_most_bps > 0 ? rates->tap_most_bps : INFINITY;
    bool steady = pace_bps > 0 && rates->mean_bps >= LH_FULL_SHARE * pace_bps, several = rates->acks_in_flight > 1.5;
    rates->queue_seen |= rates->queue_stands && steady;
    if (log->reads)
        rates->slower_link = rates->signs.opens_in_clump && !rates->queue_stands &&
                             pace_bps < LH_FULL_SHARE * fmax(delivered_bps, rates->tap_bps);
    else
        rates->slower_link = (rates->queue_seen || (log->flow->route->joined_late && several && steady)) &&
                             pace_bps > 0 && pace_bps < LH_FULL_SHARE * tap_bps;
    /* Unless the link stays full, later bursts drift apart, and their ACKs come more slowly than it could send them. */
    double most_pace_bps = steady ? pace_bps : fmax(pace_bps, fmin(rates->signs.first_round_bps, tap_bps));
    rates->link_bps = rates->slower_link
                          ? (struct lh_range){pace_bps, most_pace_bps}
                          : (struct lh_range){fmin(fmax(delivered_bps, rates->signs.loop_bps), tap_bps), tap_bps};
    rates->filling_bps = fmax(rates->link_bps.low, rates->slower_link ? 0 : rates->tap_bps);
    rates->link_timed = rates->slower_link ||
                        (rates->mean_bps > 0 && rates->mean_bps < (several ? LH_FULL_SHARE : 0.5) * delivered_bps);
    rates->one_in_flight =
        rates->tap_bps == 0 && rates->acks_in_flight > 0.5 && !several && share_of_route(log) > 1.0 / 3;
    rates->unbroken = rates->mean_bps > LH_FULL_SHARE * rates->filling_bps && !rates->one_in_flight;
    rates->even = rates->message_bps > 0 ? rates->mean_bps >= LH_FULL_SHARE * rates->message_bps : steady;
    bool as_data = pace_bps > 0 && pace_bps * LH_FULL_SHARE * LH_FULL_SHARE < delivered_bps;
    rates->reads_follow_data = log->reads && (rates->signs.opens_in_clump || as_data) && !rates->even;
}

void lh_rates_measure(struct lh_path_rates *rates, const struct lh_log_index *log, double least_ack_ns, double noise_ns)
{
    const struct lh_flow *flow = log->flow;
    struct lh_rate_signs *signs = &rates->signs;
    rates->most_bytes = LH_MAX(rates->most_bytes, lh_flow_payload_bytes(flow));
    if (!lh_flow_is_bulk(flow, rates->most_bytes))
        return;
    bool lossy = flow->route->resent_packets && !log->reads,
         few_resends = flow->resent_packets < (uint64_t)flow->next / 16;
    measure_bursts(rates, log);
    if (!flow->trimmed)
        measure_start(rates, log, noise_ns, lossy);
    if (lh_is_power_of_two(++signs->logs)) /* ever more seldom */
        measure_later_acks(signs, log, least_ack_ns, noise_ns, lossy);
    struct lh_span whole = lh_index_whole(log);
    if (whole.length_ns > signs->longest_ns) {
        signs->longest_ns = whole.length_ns;
        rates->mean_bps = lh_span_bps(whole);
    }
    double delivered_bps = delivery_bps(rates, lossy);
    double ack_bytes = lh_flow_wire_bytes_each(flow) * (double)flow->next / (double)flow->answers;
    double queued_ns =
        least_ack_ns + fmax(QUEUE_NOISES * noise_ns, 8e9 * ack_bytes / lh_unless_zero(delivered_bps) / 4);
    rates->acks_in_flight = rates->mean_bps * least_ack_ns / 8e9 / ack_bytes;
    rates->queue_stands = few_resends && (queue_stands(log, queued_ns) || pauses_feed_a_full_link(rates, log));
    if (log->reads) {
        signs->opens_in_clump |= few_resends && opens_in_clump(log, rates->message_bps);
    } else {
        rates->queue_seen |= log->opening && first_round_queues(log, queued_ns);
        if (!rates->queue_seen && rates->tap_bps > 0)
            rates->queue_seen = bursts_queue(log, rates->tap_bps, noise_ns);
        signs->first_round_bps = fmax(signs->first_round_bps, log->opening ? first_round_bps(log) : 0);
        signs->loop_bps = fmax(signs->loop_bps, loop_bps(log));
    }
    conclude(rates, log, delivered_bps);
}
