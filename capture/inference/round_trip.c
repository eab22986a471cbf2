#include "capture/inference/round_trip.h"

#include "capture/inference/loops.h"

/* The most that `rtt_ns` may be off. */
#define TOLERANCE 0.15

/* Where no ACKs follow one another closely, a slow link beyond the tap looks like a long one. For `rtt_ns` it is then
 * taken to have this fraction of the rate at the tap or more, as from a 100G port to a 10G line. The range allows for
 * the slowest link that RDMA is run over. */
#define LIKELY_LINK_SHARE (1.0 / 16)
#define SLOWEST_LINK_BPS 10e6

const char *const lh_tap_names[] = {"unknown", "sender", "path", "receiver"};

/* A queue that other traffic of the same hosts keeps, in either direction, is in every loop but the first. */
static bool is_any_link_full(const struct lh_path_stats *one, const struct lh_path_stats *other)
{
    const struct lh_path_rates *all[] = {one->rates, one->rates + 1, other->rates, other->rates + 1};
    uint64_t most_bytes = 0, most_unbroken_bytes = 0;
    for (size_t i = 0; i < LH_COUNT_OF(all); i++) {
        most_bytes = LH_MAX(most_bytes, all[i]->most_bytes);
        if (all[i]->unbroken)
            most_unbroken_bytes = LH_MAX(most_unbroken_bytes, all[i]->most_bytes);
    }
    return most_unbroken_bytes > most_bytes / 10;
}

/* No queue builds beyond a tap whose wire is full, if all that passes it is delivered at the same rate. */
static bool keeps_up_with_tap(const struct lh_path_rates *rates)
{
    return rates->tap_bps > 0 && rates->mean_bps > 0.985 * rates->tap_bps && !rates->slower_link;
}

/* All that is known of the half-loop to the host that `route` leads to, if the link has `link_bps` or more. `toward` is
 * the path of the requests that go there, and `from` of those that come from there. Kernels answer a TCP handshake at
 * once, and programs that of the CM when they get to it. */
static struct lh_range half_loop_ns(const struct lh_route *route, const struct lh_path_stats *toward,
                                    const struct lh_path_stats *from, double link_bps, double packet_bytes)
{
    double packet_ns = 8e9 * packet_bytes / link_bps, lag_ns = lh_samples_quantile(&from->lags_ns, 0.25);
    double tcp_ns = lh_unless_zero((double)route->tcp_loop_ns);
    double high_ns = fmin(lh_unless_zero(toward->least_ack_ns), lh_unless_zero(from->to_requester_ns.high));
    high_ns = fmin(high_ns, fmin(tcp_ns, lh_unless_zero((double)route->cm_loop_ns)));
    double latest_lag_ns = from->lags_ns.count ? lag_ns + from->lag_shortfall_ns : INFINITY;
    high_ns = fmin(high_ns, fmax(latest_lag_ns, from->first_read_lag_ns));
    if (toward->rates->slower_link && toward->rates->queue_seen) {
        struct lh_span loop = {toward->first_loop.length_ns,
                               (1 - LH_LOOP_NOISE) * toward->first_loop.bytes - packet_bytes};
        double first_ns = lh_unloaded_ns(loop, toward->rates->link_bps.high);
        high_ns = first_ns > 0 ? fmin(high_ns, first_ns) : high_ns;
    }
    double low_ns = fmax(from->to_requester_ns.low - packet_ns, lh_unloaded_ns(toward->first_loop, link_bps));
    if (keeps_up_with_tap(toward->rates) && route->resent_packets < route->packets / 16 && !from->rates->most_bytes)
        low_ns = fmax(low_ns, toward->least_ack_ns - packet_ns);
    if (!is_any_link_full(toward, from))
        low_ns =
            fmax(low_ns, fmax(lag_ns - from->lag_excess_ns - packet_ns, lh_unloaded_ns(toward->idle_loop, link_bps)));
    return (struct lh_range){fmin(fmax(fmax(fmin(low_ns, high_ns - packet_ns), tcp_ns), 0), high_ns), high_ns};
}

/* The least rate that the link can have, and the least that it is likely to have. */
static struct lh_range least_link_bps(const struct lh_path_rates *rates, double packet_bytes, double loop_ns)
{
    enum { ROUND_PACKETS_LEAST = 32 }; /* that a link carries in a round trip, or nobody would tune for it */
    double low_bps = rates->link_bps.low;
    if (rates->link_timed)
        return lh_range_exactly(low_bps);
    double tap_bps = rates->tap_bps > 0 ? rates->tap_bps : INFINITY;
    double likely_bps =
        rates->tap_bps > 0 ? LIKELY_LINK_SHARE * tap_bps : 8e9 * ROUND_PACKETS_LEAST * packet_bytes / loop_ns;
    low_bps = fmax(low_bps, fmin(SLOWEST_LINK_BPS, tap_bps));
    return (struct lh_range){low_bps, fmax(low_bps, likely_bps)};
}

/* The value nearest to `best_ns` that is within the tolerance of all the range; unknown if there is none. */
static double settled_ns(struct lh_range range_ns, double best_ns)
{
    double least_ns = (1 - TOLERANCE) * range_ns.high, most_ns = (1 + TOLERANCE) * range_ns.low;
    return most_ns > 0 && most_ns >= least_ns ? fmin(fmax(best_ns, least_ns), most_ns) : LH_UNKNOWN;
}

static bool is_narrow(struct lh_range half_loop_ns, double rtt_ns)
{
    return half_loop_ns.high - half_loop_ns.low <= TOLERANCE * rtt_ns && lh_known(half_loop_ns.high);
}

static enum lh_tap tap_of(const struct lh_flow *flow, const struct lh_round_trip *trip)
{
    enum lh_tap requester = lh_flow_reads(flow) ? LH_TAP_RECEIVER : LH_TAP_SENDER;
    enum lh_tap responder = lh_flow_reads(flow) ? LH_TAP_SENDER : LH_TAP_RECEIVER;
    if (!flow->answers)
        return LH_TAP_UNKNOWN;
    if (trip->at_requester || trip->upstream_ns.high <= trip->downstream_ns.high / 9)
        return requester;
    if (trip->upstream_known)
        return trip->downstream_ns.high <= trip->upstream_ns.high / 9 ? responder : LH_TAP_PATH;
    if (!lh_was_routed(flow->ttl))
        return LH_TAP_UNKNOWN;
    return lh_was_routed(flow->answer_ttl) ? LH_TAP_PATH : responder;
}

static void take_given(struct lh_round_trip *trip, double given_ns)
{
    struct lh_range *down = &trip->downstream_ns, *up = &trip->upstream_ns;
    struct lh_range given = lh_range_around(given_ns, LH_LOOP_NOISE);
    if (!lh_ranges_overlap(given, trip->range_ns))
        return;
    trip->range_ns = lh_range_narrow(given, trip->range_ns);
    trip->likely_ns = trip->range_ns;
    trip->rtt_ns = given_ns;
    down->high = fmin(down->high, fmax(given_ns - up->low, down->low));
    if (!trip->upstream_known)
        *up = lh_range_narrow(*up, (struct lh_range){given_ns - down->high, given_ns - down->low});
    trip->at_requester &= up->low <= LH_LOOP_NOISE * given_ns;
    trip->upstream_known |= is_narrow(*up, given_ns);
}

struct lh_round_trip lh_round_trip_of(const struct lh_flow *flow, const struct lh_path_stats *path,
                                      const struct lh_path_stats *reverse, int64_t given_ns)
{
    double packet_bytes =
        lh_flow_reads(flow) ? lh_flow_wire_bytes_each(flow) : (double)flow->wire_bytes / (double)flow->packets;
    const struct lh_path_rates *rates = lh_rates_of(path, flow);
    struct lh_range link_bps = least_link_bps(rates, packet_bytes, lh_unless_zero(path->least_ack_ns));
    const struct lh_route *there = flow->route, *back = flow->route->reverse;
    struct lh_round_trip trip = {.downstream_ns = half_loop_ns(there, path, reverse, link_bps.high, packet_bytes),
                                 .upstream_ns = half_loop_ns(back, reverse, path, link_bps.high, packet_bytes)};
    const struct lh_range *down = &trip.downstream_ns, *up = &trip.upstream_ns;
    double least_ns = half_loop_ns(there, path, reverse, link_bps.low, packet_bytes).low +
                      half_loop_ns(back, reverse, path, link_bps.low, packet_bytes).low;
    trip.range_ns =
        (struct lh_range){(1 - LH_LOOP_NOISE) * least_ns, (1 + LH_LOOP_NOISE / 5) * (down->high + up->high)};
    trip.likely_ns = (struct lh_range){(1 - LH_LOOP_NOISE) * (down->low + up->low), down->high + up->high};
    trip.upstream_known = is_narrow(*up, trip.likely_ns.high);

    /* A long link with no router on it may lie before the tap, so TTLs bound nothing, and stops may contradict them. */
    double suspected_ns = fmax(up->low, path->has_timer ? 0 : path->unsure_lag_ns);
    trip.at_requester =
        !trip.upstream_known && lh_ttls_say_requester(flow) && suspected_ns <= 2 * LH_LOOP_NOISE * down->high;
    if (trip.at_requester)
        trip.likely_ns.high = fmin(trip.likely_ns.high, down->high + suspected_ns);
    trip.rtt_ns = settled_ns(trip.likely_ns, rates->slower_link ? down->low + up->low : trip.likely_ns.high);
    if (given_ns)
        take_given(&trip, (double)given_ns);
    trip.tap = tap_of(flow, &trip);
    return trip;
}
