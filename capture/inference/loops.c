#include "capture/inference/loops.h"

#include "capture/inference/stops.h"

/* A sender that goes on within this fraction of its stop after an ACK is next to the tap: a timer hardly would. Since
 * few timers post whole batches, a sender that sends in clumps gets more room. */
#define PROMPT (1.0 / 32)
#define PROMPT_FOR_CLUMPS (1.0 / 8)
#define NIC_REACTION_NS 1e3

/* A zero is not known. */
static double least_of(double known, double value)
{
    return fmax(fmin(lh_unless_zero(known), value < 1 ? 1 : value), 0);
}

/* A capture that begins among resends takes them for first copies, whose ACKs then seem to come too soon. If a timer
 * resends every round, that can happen though the capture seems to begin with the flow. */
static int64_t first_copies_from_ns(const struct lh_log_index *log)
{
    const struct lh_flow *flow = log->flow;
    int64_t resent_ns = lh_index_first_resend_ns(log);
    bool every_round = flow->resent_packets >= (uint64_t)flow->next / 2 && !flow->naks &&
                       flow->route->packets < 2 * (flow->packets + flow->resent_packets);
    return flow->trimmed || resent_ns == INT64_MAX || (log->opening && !every_round) ? INT64_MIN : resent_ns;
}

void lh_loops_time_acks(struct lh_path_stats *path, const struct lh_log_index *log)
{
    int64_t from_ns = first_copies_from_ns(log), least_ns = INT64_MAX;
    for (const struct lh_log_ack *ack = log->acks + 1; ack < log->acks + log->ack_count; ack++)
        if (ack->sample_ns >= 0 && ack->sample_ns < least_ns && ack->time_ns - ack->sample_ns >= from_ns)
            least_ns = ack->sample_ns;

    /* A NAK answers a packet after the one that it asks for. Under heavy loss it may be all that can be timed. */
    const struct lh_flow *flow = log->flow;
    for (const struct lh_step *step = flow->steps; flow->naks && step < flow->steps + flow->step_count; step++) {
        const struct lh_log_burst *burst = step->kind == LH_STEP_NAK ? lh_index_burst_of(log, step->position) : NULL;
        if (burst && burst->step < step && burst->step->position <= step->position && burst->step->start_ns >= from_ns)
            least_ns = LH_MIN(least_ns, LH_MAX(step->start_ns - lh_step_time_of(burst->step, step->position), 0));
    }
    if (least_ns < INT64_MAX)
        path->least_ack_ns = least_of(path->least_ack_ns, (double)least_ns);
}

static struct lh_span loop_to(const struct lh_log_index *log, const struct lh_step *first, const struct lh_log_ack *ack)
{
    const struct lh_flow *flow = log->flow;
    double each_bytes = lh_flow_wire_bytes_each(flow), bytes = (double)(ack->position - first->position) * each_bytes;
    if (!log->reads && ack->carried_bytes && flow->transport != LH_OVER_IWARP)
        bytes = (double)(ack->carried_bytes - first->route_bytes) + each_bytes;
    return (struct lh_span){(double)(ack->time_ns - first->start_ns), bytes};
}

/* The first loop of all holds no queue. But if its answers then come faster than the link allows, a busy host held them
 * up, for nobody knows how long. */
static void time_first_loop(struct lh_path_stats *path, const struct lh_log_index *log)
{
    const struct lh_log_ack *first = log->acks + 1, *end = log->acks + log->ack_count;
    if (first->sample_ns < 0 || first->step->kind != LH_STEP_ACK || (log->flow->naks && !first->carried_bytes))
        return;
    struct lh_span loop = loop_to(log, log->bursts->step, first);
    double link_bps = lh_rates_of(path, log->flow)->link_bps.high;
    for (const struct lh_log_ack *ack = first;
         ack < end && ack->carried_bytes && ack->time_ns - ack->sample_ns < first->time_ns; ack++)
        if (lh_unloaded_ns(lh_span_between(first, ack), link_bps) < -2 * LH_LOOP_NOISE * loop.length_ns)
            return;
    path->first_loop = loop;
}

static double packet_ns_of(const struct lh_path_stats *path, const struct lh_flow *flow)
{
    return 8e9 * lh_flow_wire_bytes_each(flow) / lh_rates_of(path, flow)->link_bps.low;
}

/* The first ACK opens a full window, however busy the link beyond the tap is. Between messages the sender may have
 * waited for anything, and the latest ACK only hints at how far away it is. */
static void time_first_stop(struct lh_path_stats *path, const struct lh_log_index *log)
{
    const struct lh_flow *flow = log->flow;
    const struct lh_log_burst *burst = log->bursts + 1, *end = log->bursts + log->burst_count;
    int64_t acked_ns = log->acks[1].time_ns;
    while (burst < end && burst->step->start_ns < acked_ns)
        burst++;
    if (burst >= end || lh_step_end_ns(burst[-1].step) > acked_ns)
        return;
    const struct lh_step *step = burst->step;
    double quiet_ns = (double)burst->quiet_ns, waited_ns = (double)(acked_ns - log->bursts->step->start_ns);
    bool stopped = quiet_ns >= fmax(waited_ns / 4, 4 * packet_ns_of(path, flow)) && quiet_ns <= 16 * path->least_ack_ns;
    if (!stopped || step->start_ns > lh_index_first_resend_ns(log) ||
        step->flags & (LH_STEP_PAUSED | LH_STEP_NEAR_PAUSE))
        return;
    path->first_lag_ns = least_of(path->first_lag_ns, (double)(step->start_ns - acked_ns));
    if (!(step->flags & LH_STEP_OPENS) && !lh_flow_data_route(flow)->cnps && flow->transport != LH_OVER_IWARP) {
        path->to_requester_ns.low = least_of(path->to_requester_ns.low, (double)(step->start_ns - acked_ns));
        path->to_requester_ns.high = least_of(path->to_requester_ns.high, (double)(step->start_ns - acked_ns));
    } else if (lh_ttls_say_requester(flow)) {
        int64_t lag_ns = step->start_ns - lh_index_ack_at(log, step->start_ns)->time_ns;
        path->unsure_lag_ns = least_of(path->unsure_lag_ns, (double)lag_ns);
    }
}

/* Away from the requester, the requests of several QPs fit many lags. The first that follows the opening ones does not.
 */
static void time_first_read(struct lh_path_stats *path, const struct lh_log_index *log)
{
    const struct lh_log_burst *burst = log->bursts + 1, *end = log->bursts + log->burst_count;
    const struct lh_log_ack *whole = lh_index_ack_of(log, lh_step_end(log->bursts->step) - 1);
    int64_t longest_ns = 0;
    for (; burst < end && (burst->step->start_ns < log->acks[1].time_ns || burst->gap_ns <= 8 * longest_ns); burst++)
        longest_ns = LH_MAX(longest_ns, burst->gap_ns);
    if (whole && burst < end)
        path->first_read_lag_ns = least_of(path->first_read_lag_ns, (double)(burst->step->start_ns - whole->time_ns));
}

/* The fewer bytes a loop holds, the less it matters how fast the link is. */
static bool is_tighter(struct lh_span loop, struct lh_span known)
{
    if (known.length_ns == 0 || loop.bytes < known.bytes / 4)
        return true;
    return loop.bytes < 4 * known.bytes && loop.length_ns < known.length_ns;
}

/* From each burst that found the link idle to its first ACK. */
static void time_idle_loops(struct lh_path_stats *path, const struct lh_log_index *log)
{
    const struct lh_flow *flow = log->flow;
    const struct lh_step *end = flow->steps + flow->step_count, *nak = flow->naks ? flow->steps : end;
    for (size_t i = 0, timed = 0; i < log->burst_count && timed < LH_SAMPLES_MAX; i++) {
        const struct lh_step *step = log->bursts[i].step;
        const struct lh_log_ack *ack = log->bursts[i].drained ? lh_index_ack_of(log, step->position) : NULL;
        while (nak < end && (nak < step || nak->kind <= LH_STEP_ACK))
            nak++;
        if (!ack || ack->sample_ns < 0 || nak < ack->step)
            continue;
        if (is_tighter(loop_to(log, step, ack), path->idle_loop))
            path->idle_loop = loop_to(log, step, ack);
        timed++;
    }
}

/* From each NAK to the resend that it asks for. A packet that fills a hole by itself may be a late first copy, so it
 * counts only for a sender that never goes back for more. */
static void time_naks(struct lh_path_stats *path, const struct lh_log_index *log)
{
    const struct lh_flow *flow = log->flow;
    const struct lh_step *end = flow->steps + flow->step_count, *nak = NULL, *sent = NULL;
    double each_bytes = lh_flow_wire_bytes_each(flow), packet_ns = packet_ns_of(path, flow);
    struct lh_samples runs = {0}, alone = {0}, idle = {0};
    for (const struct lh_step *step = flow->steps; step < end; step++) {
        if (step->kind == LH_STEP_NAK && !(nak && step->position == nak->position + 1))
            nak = step;
        if (nak && sent && step->kind == LH_STEP_AGAIN && !(step->flags & LH_STEP_LATE) &&
            step->position <= nak->position + 1 && nak->position < lh_step_end(step)) {
            const struct lh_step *next = step + 1 + (step + 1 < end && step[1].kind == LH_STEP_ACK);
            bool run =
                step->count > 1 || (next < end && next->kind == LH_STEP_AGAIN && next->position == lh_step_end(step));
            double lag_ns = (double)(step->start_ns - nak->start_ns);
            double between_bytes = (double)(step->route_bytes - sent->route_bytes - sent->span_bytes);
            lh_samples_add(run ? &runs : &alone, lag_ns);
            if (run && between_bytes < 2 * each_bytes &&
                (double)(step->start_ns - lh_step_end_ns(sent)) > 2 * packet_ns + lag_ns / 16)
                lh_samples_add(&idle, lag_ns);
            nak = run ? NULL : nak;
        }
        sent = step->kind <= LH_STEP_AGAIN ? step : sent;
    }
    /* A resend may also answer an earlier NAK, and so seem too quick. */
    double high_ns = lh_samples_quantile(idle.count >= 2 ? &idle : &runs, 0.5);
    if (!runs.count && alone.count >= 2)
        high_ns = lh_samples_quantile(&alone, 0.75);
    path->to_requester_ns.high = least_of(path->to_requester_ns.high, high_ns);
    if (idle.count >= 4) /* now and then a NAK is ignored, and the timer resends */
        path->to_requester_ns.low = least_of(path->to_requester_ns.low, lh_samples_quantile(&idle, 0.25));
}

/* The mean time that a READ's data takes to pass the tap. */
static double read_length_ns(const struct lh_log_index *log)
{
    double sum_ns = 0;
    for (const struct lh_log_ack *ack = log->acks + 2; ack < log->acks + log->ack_count; ack++)
        sum_ns += ack[-1].position == ack[-1].completed ? 0 : (double)(ack->time_ns - ack[-1].time_ns);
    return sum_ns / (double)LH_MAX(log->acks[log->ack_count - 1].messages, 1);
}

/* What waits behind a pause frame stands in a queue, though the link idles. */
static bool is_mostly_paused(const struct lh_log_index *log)
{
    int64_t sums_ns[2] = {0};
    for (const struct lh_log_burst *burst = log->bursts; burst < log->bursts + log->burst_count; burst++)
        sums_ns[(burst->step->flags & (LH_STEP_PAUSED | LH_STEP_NEAR_PAUSE)) != 0] += burst->idle_ns;
    return sums_ns[true] > sums_ns[false] / 3;
}

static void add_lag(struct lh_path_stats *path, double lag_ns, double excess_ns, double shortfall_ns)
{
    lh_samples_add(&path->lags_ns, fmax(lag_ns, 1));
    path->lag_excess_ns = fmax(path->lag_excess_ns, excess_ns);
    path->lag_shortfall_ns = fmax(path->lag_shortfall_ns, shortfall_ns);
}

static bool is_bulk(const struct lh_path_stats *path, const struct lh_flow *flow)
{
    return lh_flow_is_bulk(flow, LH_MAX(path->rates[0].most_bytes, path->rates[1].most_bytes));
}

/* Takes the lag of the sender's usual stops as a half-loop, if something shows that ACKs ended them and not a timer. */
static void time_pattern(struct lh_path_stats *path, const struct lh_log_index *log, struct lh_stop_pattern pattern)
{
    const struct lh_flow *flow = log->flow;
    const struct lh_path_rates *rates = lh_rates_of(path, flow);
    double lag_ns = (double)pattern.lag_ns, gap_ns = (double)pattern.gap_ns;
    /* A sender that waits for ACKs cannot first go on sooner than its lag allows. */
    if (lag_ns - lh_unless_zero(path->first_lag_ns) > LH_LOOP_NOISE * (lag_ns + path->least_ack_ns))
        return;
    bool idled = pattern.link_idled && is_bulk(path, flow);
    /* Packets that a NIC paces after CNPs also stop in mid-message, but for no longer than their usual spacing. */
    double spacing_ns = (double)(flow->sent_ns - flow->first_ns) / (double)flow->packets;
    bool stopped = idled && !is_mostly_paused(log) && (!lh_flow_data_route(flow)->cnps || gap_ns > 8 * spacing_ns);
    bool near =
        lag_ns <= PROMPT_FOR_CLUMPS * (double)pattern.quiet_ns && 4 * lag_ns < path->least_ack_ns && !path->has_timer;
    if (stopped && pattern.mid_message) {
        add_lag(path, lag_ns, 0, 0);
    } else if (near && lag_ns <= PROMPT * gap_ns + NIC_REACTION_NS && !lh_was_routed(flow->ttl)) {
        add_lag(path, lag_ns, lag_ns, 0);
    } else if (stopped && rates->reads_follow_data && !flow->resent_packets) {
        /* A slower link holds up a READ's last packet, and a window lets the next READ go in the midst of another. */
        double length_ns = read_length_ns(log);
        add_lag(path, lag_ns, length_ns * fmax(rates->tap_most_bps / rates->message_bps, 1), length_ns);
    } else if (near && stopped && !rates->even) {
        /* A window may have let it go on at an ACK before the completion, and a send queue at an earlier completion. */
        double packets = fmax((double)pattern.packets, (double)flow->size_bytes / lh_unless_zero(flow->mtu));
        add_lag(path, lag_ns, lag_ns, flow->ack_every || log->reads ? packets * packet_ns_of(path, flow) : 0);
    } else if (stopped && fabs(path->to_requester_ns.high / lag_ns - 1) < LH_LOOP_NOISE) {
        add_lag(path, lag_ns, 0, LH_LOOP_NOISE * lag_ns); /* no timer would happen to agree with the NAKs */
    } else if (idled && !pattern.mid_message) {
        path->unsure_lag_ns = least_of(path->unsure_lag_ns, lag_ns);
    }
}

void lh_loops_time_stops(struct lh_path_stats *path, const struct lh_log_index *log)
{
    enum { LAGS_ENOUGH = 15 };
    if (log->opening && lh_index_starts_route(log)) {
        time_first_loop(path, log);
        time_first_stop(path, log);
    }
    if (log->opening && log->reads && !lh_ttls_say_requester(log->flow) && is_bulk(path, log->flow))
        time_first_read(path, log);
    time_idle_loops(path, log);
    if (log->flow->resent_packets && !log->flow->rnr_naks && !log->reads)
        time_naks(path, log);
    path->has_timer |= lh_stops_precede_acks(log, 0);
    if (path->lags_ns.count >= LAGS_ENOUGH)
        return;
    struct lh_stop_pattern pattern = lh_stops_find_pattern(log);
    /* Further from the sender, a longer half-loop with more outstanding would fit too. */
    if (pattern.passed && lh_ttls_say_requester(log->flow))
        path->has_timer = true;
    else if (pattern.found)
        time_pattern(path, log, pattern);
}
