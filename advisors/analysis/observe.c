#include "advisors/analysis/observe.h"

#include "advisors/analysis/time_shares.h"
#include "core/wire/usual.h"

/* Of a goodput, which depends on where in a round the capture starts and ends; and of a rate within bursts. */
#define RATE_ERROR 0.02

/* Flows that mostly follow one another count as so many QPs as ran at once. */
static struct lh_workload workload_of(const struct lh_flow_totals *totals)
{
    const struct lh_flow *flow = totals->busiest;
    double at_once = totals->bulk_ns / (double)(totals->bulk_last_ns - totals->bulk_first_ns),
           flows = (double)totals->bulk_flows;
    return (struct lh_workload){
        .op = lh_flow_op(flow),
        .size_bytes = (uint64_t)fmin(lh_flow_size_bytes(flow), LH_SIZE_MAX_BYTES),
        .qps = LH_MAX(lh_to_u32(at_once < flows / 2 ? ceil(at_once) : flows), 1),
        .read_depth = flow->read_depth,
    };
}

static struct lh_path path_of(const struct lh_flow_totals *totals, double rtt_ns)
{
    const struct lh_flow *flow = totals->busiest;
    bool selective = totals->selective_resends > totals->events.losses / 2 || flow->transport == LH_OVER_IWARP;
    return (struct lh_path){
        .rtt_ns = rtt_ns < 0x1p62 ? (int64_t)rtt_ns : 0,
        .mtu = flow->mtu,
        .ack_every = flow->ack_every,
        .loss = fmin(totals->events.losses / fmax(totals->events.data_packets, 1), 1),
        .recovery = selective ? LH_RECOVERY_SELECTIVE : LH_RECOVERY_GO_BACK_N,
        .framing = (enum lh_framing)flow->framing,
    };
}

static struct lh_evidence evidence_of(const struct lh_flow_totals *totals, const struct lh_round_trip *trip,
                                      const struct lh_notes *notes)
{
    const struct lh_flow *flow = totals->busiest;
    const struct lh_route *route = lh_flow_data_route(flow);
    struct lh_in_flight in_flight = lh_totals_in_flight(totals);
    struct lh_evidence evidence = lh_evidence_blank(LH_ORIGIN_CAPTURE);
    evidence.path = path_of(totals, trip->rtt_ns);
    evidence.workload = workload_of(totals);
    evidence.goodput_bps = lh_totals_goodput_bps(totals, true);
    evidence.loaded_rtt_ns =
        trip->upstream_known || trip->at_requester ? totals->samples_ns / lh_unless_zero(totals->samples) : LH_UNKNOWN;
    if (in_flight.ceiling || trip->upstream_known || trip->at_requester) {
        evidence.in_flight.packets = in_flight.packets;
        evidence.in_flight.messages = in_flight.messages;
        evidence.in_flight.bytes = in_flight.bytes;
    }
    evidence.by_cm = flow->by_cm;
    evidence.unreliable = !lh_flow_is_reliable(flow);
    evidence.events = totals->events;
    evidence.events.adaptive_resends = LH_UNKNOWN;
    evidence.events.ecn_marks = (double)route->marks;
    evidence.events.cnps = (double)route->cnps;
    evidence.events.pause_frames = (double)notes->pause_frames;
    evidence.paused_priorities = notes->paused_priorities;
    evidence.ack_timeout_ns = lh_unless_zero((double)flow->ack_timeout_ns);
    evidence.resend_after_ns = lh_unless_zero(totals->resend_after_ns);
    evidence.resend_growth = lh_unless_zero(totals->resend_growth);
    evidence.rnr_wait_ns = lh_unless_zero(totals->rnr_wait_ns);
    if (flow->transport == LH_OVER_IWARP) {
        double offered_bytes = (double)lh_flow_tcp_window_bytes(flow);
        evidence.nic = LH_NIC_IWARP;
        evidence.tcp_window_bytes =
            evidence.in_flight.bytes > 0.75 * offered_bytes ? lh_unless_zero(offered_bytes) : LH_UNKNOWN;
    } else if (flow->ack_every == LH_SOFT_ROCE_ACK_EVERY || evidence.in_flight.packets == LH_SOFT_ROCE_WINDOW_PACKETS) {
        evidence.nic = LH_NIC_SOFT_ROCE;
    }
    return evidence;
}

static enum lh_stops stops_of(const struct lh_flow_totals *totals)
{
    const double slight = 1 - LH_FULL_SHARE;
    double within = lh_idle_share(totals, lh_wait_bit(LH_WAIT_PACKETS));
    double between = lh_idle_share(totals, LH_WAITS_BETWEEN_MESSAGES);
    double unposted = lh_idle_share(totals, lh_wait_bit(LH_WAIT_NOTHING_POSTED));
    double hidden = lh_idle_share(totals, lh_wait_bit(LH_WAIT_UNKNOWN) | lh_wait_bit(LH_WAIT_PAUSE));
    bool met_ceiling = lh_totals_in_flight(totals).ceiling;
    if (within > fmax(between / 8, slight / 4) && totals->waits[LH_WAIT_PACKETS] >= 2)
        return LH_STOPS_WITHIN_MESSAGES;
    if (between > fmax(unposted / 2, slight / 4))
        return met_ceiling ? LH_STOPS_BETWEEN_MESSAGES : LH_STOPS_UNKNOWN;
    return (met_ceiling && unposted < slight) || hidden > slight ? LH_STOPS_UNKNOWN : LH_STOPS_NEVER;
}

/* A link that was just full, and yet never queued a packet, would be a coincidence. But where READ data leaves its
 * host, nothing shows a queue ahead of it. */
static double least_link_bps(const struct lh_seen_flows *flows, double wire_bps)
{
    const struct lh_path_rates *rates = flows->rates;
    const struct lh_flow *flow = flows->totals->busiest;
    double downstream_ns = flows->trip.downstream_ns.high,
           message_ns = 8e9 * (double)flow->size_bytes / rates->link_bps.low;
    if (lh_flow_reads(flow) && !rates->slower_link && downstream_ns < fmin(flows->trip.upstream_ns.high, message_ns))
        return fmin(rates->link_bps.low, fmax(rates->message_bps, wire_bps));
    if (flow->route->joined_late || rates->queue_seen || rates->unbroken)
        return fmin(fmax(rates->link_bps.low, wire_bps), rates->link_bps.high);
    double stopped = fmin(lh_idle_share(flows->totals, LH_WAITS_BETWEEN_MESSAGES | lh_wait_bit(LH_WAIT_PACKETS) |
                                                           lh_wait_bit(LH_WAIT_NOTHING_POSTED)),
                          0.25);
    return fmin(fmax(rates->link_bps.low, wire_bps / (1 - stopped)), rates->link_bps.high);
}

/* Data without a break is surely a full link only if a queue stands, or if the rate is one that links have. Otherwise a
 * sender that waits for ACKs may have all but filled it, and one that does not may be keeping a pace of its own. */
static void add_link(struct lh_observation *seen, const struct lh_seen_flows *flows, double wire_bps)
{
    const double nearly = pow(LH_FULL_SHARE, 3);
    const struct lh_flow_totals *totals = flows->totals;
    const struct lh_path_rates *rates = flows->rates;
    double low_bps = least_link_bps(flows, wire_bps), high_bps = rates->link_bps.high;
    bool many_cnps = lh_cnp_share(totals) >= LH_MANY_CNPS;
    bool varies = !rates->unbroken || rates->mean_bps < LH_FULL_SHARE * rates->peak_bps;
    bool slowed = totals->spent_ns[LH_WAIT_SLOWED] > 0 && (many_cnps || varies);
    bool recovers = lh_resent_share(totals) > 1 - LH_FULL_SHARE || lh_silent_share(totals) > 1 - LH_FULL_SHARE;
    seen->unbroken = rates->unbroken && !slowed && !recovers && seen->stops != LH_STOPS_BETWEEN_MESSAGES;
    if (!seen->unbroken) {
        high_bps = recovers ? fmax(high_bps, wire_bps / nearly) : high_bps;
    } else if (rates->queue_stands || lh_is_usual_link_rate(low_bps)) {
        high_bps = low_bps;
    } else if (flows->path->lags_ns.count || rates->queue_seen) {
        high_bps = low_bps / nearly;
    } else if (seen->evidence.path.mtu || !lh_is_one_qp(totals) || rates->acks_in_flight > 1.5) {
        high_bps = INFINITY;
        seen->stops = LH_STOPS_NEVER;
    } else { /* one QP that sends single packets may just as well wait for each one's ACK */
        high_bps = INFINITY;
        seen->unbroken = false;
        seen->stops = LH_STOPS_BETWEEN_MESSAGES;
        seen->in_flight_packets = seen->in_flight_messages = lh_range_exactly(1);
    }
    seen->link_bps = (struct lh_range){low_bps * (1 - RATE_ERROR), slowed || many_cnps ? INFINITY : high_bps};
}

/* A capture's first and last round trips are only partly filled. Where the link never idled, the rate between them is
 * the one to judge by. A link that is full but for a few needless resends still counts as full. */
static void add_steady_goodput(struct lh_observation *seen, const struct lh_seen_flows *flows, double efficiency)
{
    double resent = lh_resent_share(flows->totals), overall_bps = seen->evidence.goodput_bps;
    double carried_bps = flows->share * flows->totals->carried_bps * efficiency,
           steady_bps = carried_bps * (1 - resent);
    if (seen->unbroken && !flows->totals->rested_ns) {
        seen->evidence.goodput_bps = fmax(overall_bps, steady_bps);
        seen->goodput_bps = lh_range_around(seen->evidence.goodput_bps, RATE_ERROR);
    }
    double most_bps = fmin(resent < 0.15 ? carried_bps : steady_bps, 2 * overall_bps);
    seen->goodput_bps.high = fmax(seen->goodput_bps.high, (1 + RATE_ERROR) * most_bps);
}

/* Why the traffic shows too little, or NULL. */
static const char *obstacle_in(const struct lh_flow_totals *totals, const struct lh_observation *seen)
{
    enum { PACKETS_LEAST = 32, ROUND_TRIPS_LEAST = 2 };
    const struct lh_route *route = totals->busiest->route;
    if (!lh_flow_is_reliable(totals->busiest))
        return "Only RC, XRC and iWARP show what is in flight. UC, UD and DC are counted and not judged.";
    if (seen->unanswered && route->joined_late && route->heard && !route->too_big)
        return "The capture starts in mid-transfer, and may show only one long recovery.";
    if (seen->unanswered)
        return route->too_big || route->reverse->packets || route->heard
                   ? NULL
                   : "The capture may lack the direction in which the ACKs come.";
    if (totals->unanswered_bytes >= totals->answered_bytes)
        return "Without the ACKs, nothing shows what was in flight.";
    if (seen->evidence.goodput_bps > LH_RATE_MAX_BPS)
        return "No link carries as much as the capture's packets and times claim.";
    uint32_t waits = 0;
    for (enum lh_wait wait = LH_WAIT_PACKETS; wait < LH_WAIT_COUNT; wait++)
        waits += totals->waits[wait] * (wait >= LH_WAIT_LOST_PACKET || totals->rested_ns ? 2 : 1);
    bool brief = (double)(totals->last_ns - totals->first_ns) < ROUND_TRIPS_LEAST * seen->rtt_ns.low;
    if (waits < 2 && (brief || lh_flow_data_route(totals->busiest)->packets < PACKETS_LEAST))
        return "The capture is too short to show the sender stopping.";
    return NULL;
}

/* The payload in each byte on the wire. */
static double efficiency_of(const struct lh_flow *flow)
{
    double positions = (double)LH_MAX(lh_flow_reads(flow) ? flow->acked : flow->next, 1);
    return (double)lh_flow_payload_bytes(flow) / positions / lh_flow_wire_bytes_each(flow);
}

struct lh_observation lh_observe_flows(const struct lh_seen_flows *flows)
{
    const struct lh_flow_totals *totals = flows->totals;
    struct lh_evidence evidence = evidence_of(totals, &flows->trip, flows->notes);
    struct lh_observation seen = lh_observation_of(&evidence, RATE_ERROR);
    seen.rtt_ns = flows->trip.likely_ns;
    if (evidence.nic != LH_NIC_IWARP) { /* TCP's segments are not the model's packets */
        seen.in_flight_packets = lh_range_exactly(evidence.in_flight.packets);
        seen.in_flight_messages = lh_range_exactly(evidence.in_flight.messages);
    }
    seen.stops = stops_of(totals);
    seen.unanswered = totals->blocked_bytes > totals->answered_bytes + totals->unanswered_bytes ||
                      (lh_idle_share(totals, lh_wait_bit(LH_WAIT_NO_ANSWER)) > 0.5 && totals->naks == 0);
    seen.obstacle = obstacle_in(totals, &seen);

    double efficiency = efficiency_of(totals->busiest);
    add_link(&seen, flows, evidence.goodput_bps / flows->share / efficiency);
    add_steady_goodput(&seen, flows, efficiency);
    lh_add_time_shares(&seen, flows, seen.evidence.goodput_bps / flows->share / efficiency);
    seen.link_bps = (struct lh_range){flows->share * seen.link_bps.low, flows->share * seen.link_bps.high};
    return seen;
}
