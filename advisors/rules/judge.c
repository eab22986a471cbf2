/*
 * Rate times round trip is what was in flight (Little's law). Whatever allows just that much is the limit: the
 * workload's own depth if it comes to that, a full link if a queue stands, and the NIC's window if nothing else is
 * left.
 */
#include "advisors/rules/judge.h"

#include "core/wire/overhead.h"
#include "core/wire/usual.h"

/* Shares of a ceiling from which a rate counts as standing at it. */
#define AT_CEILING 0.96
#define NEAR_LINE 0.9
#define NEAR_CEILING 0.85

/* The round trip under load over the idle one: from which a queue may stand, and from which one surely does. */
#define SOME_QUEUE 1.04
#define STANDING_QUEUE 1.15

/* Below this round trip, or above this message rate, the hosts' own delays pass for a queue or a window. */
#define SHORT_RTT_NS 15e3
#define BUSY_MESSAGES_PER_S 2e6

enum { LEAST_WINDOW_PACKETS = 8, LEAST_MAX_REQUESTS = 32 };

/* What follows from the rate. Quantities in flight are per QP. */
struct load {
    double line_bps;   /* the goodput of the path's or the port's rate */
    double messages;   /* in flight */
    double packets;    /* in flight */
    double depth;      /* the messages that the workload allows */
    double used;       /* the share of them that was in flight, or on the wire */
    double round_trip; /* under load, over the idle one */
    double message_rate;
    enum lh_limit depth_limit;
};

static struct lh_verdict named(enum lh_limit limit, enum lh_confidence confidence)
{
    return (struct lh_verdict){.limit = limit, .confidence = confidence};
}

static struct lh_verdict either(enum lh_limit one, enum lh_limit other, const char *doubt)
{
    return (struct lh_verdict){.candidates = lh_limit_bit(one) | lh_limit_bit(other), .doubt = doubt};
}

static struct lh_verdict probably(enum lh_limit limit, struct lh_verdict among)
{
    among.limit = limit;
    among.confidence = LH_CONFIDENCE_MEDIUM;
    return among;
}

static struct lh_verdict undecided(const char *doubt)
{
    return (struct lh_verdict){.doubt = doubt};
}

/* Undecided between `limit` and whatever `verdict` holds possible. */
static struct lh_verdict also(struct lh_verdict verdict, enum lh_limit limit, const char *doubt)
{
    uint32_t candidates =
        (verdict.candidates | lh_limit_bit(verdict.limit) | lh_limit_bit(limit)) & ~lh_limit_bit(LH_LIMIT_UNKNOWN);
    return (struct lh_verdict){.candidates = lh_is_power_of_two(candidates) ? 0 : candidates, .doubt = doubt};
}

static struct load load_of(const struct lh_evidence *evidence)
{
    const struct lh_workload *workload = &evidence->workload;
    struct lh_path path = evidence->path;
    if (path.rate_bps == 0)
        path.rate_bps = evidence->port_rate_bps;
    double rtt_ns = lh_unless_zero((double)path.rtt_ns);
    double size_bytes = lh_unless_zero((double)workload->size_bytes);
    bool by_read_depth = workload->op == LH_OP_READ && workload->read_depth && workload->read_depth <= workload->depth;
    struct load load = {
        .line_bps = lh_line_goodput_bps(&path, workload->op, workload->size_bytes),
        .depth = lh_unless_zero(by_read_depth ? workload->read_depth : workload->depth),
        .depth_limit = by_read_depth ? LH_LIMIT_READ_DEPTH : LH_LIMIT_SEND_QUEUE,
        .round_trip = evidence->loaded_rtt_ns / rtt_ns,
        .message_rate = evidence->goodput_bps / (8 * size_bytes),
    };
    load.messages = load.message_rate * rtt_ns / LH_NS_PER_S / lh_unless_zero(workload->qps);
    load.packets = path.mtu ? load.messages * (double)lh_message_packets(workload->size_bytes, path.mtu) : LH_UNKNOWN;
    /* A message also spends its own time on the wire, at the port's rate or less. */
    double on_wire = lh_known(load.line_bps) ? evidence->goodput_bps / load.line_bps / workload->qps : 0;
    load.used = (load.messages + on_wire) / load.depth;
    return load;
}

/* Whether a power of two that is large enough to be a window lies within [low, high). Soft-RoCE's 129 counts. */
static bool has_likely_window(double low_packets, double high_packets)
{
    return exp2(ceil(log2(fmax(low_packets * 128 / 130, 64)))) < high_packets;
}

/* The NIC's cap on outstanding requests that would give this rate, which is a power of two; or unknown. */
static double likely_max_requests(const struct lh_evidence *evidence, const struct load *load)
{
    double requests = exp2(ceil(log2(load->messages / 1.02)));
    bool fits = requests >= LEAST_MAX_REQUESTS && load->messages >= NEAR_LINE * requests;
    return fits && evidence->nic != LH_NIC_SOFT_ROCE ? requests : LH_UNKNOWN;
}

static struct lh_verdict judge_window(const struct lh_evidence *evidence, const struct load *load)
{
    bool iwarp = evidence->path.framing == LH_FRAMING_IWARP || evidence->nic == LH_NIC_IWARP;
    /* A full port keeps its queue in the NIC, where a ping on another QP does not wait. */
    if (evidence->goodput_bps >= NEAR_LINE * load->line_bps)
        return either(iwarp ? LH_LIMIT_TCP_WINDOW : LH_LIMIT_NIC_WINDOW, LH_LIMIT_LINK,
                      "The rate is so near the link's that other traffic or extra headers could explain the rest.");
    if (iwarp)
        return load->round_trip < SOME_QUEUE || evidence->path.rate_bps > 0
                   ? named(LH_LIMIT_TCP_WINDOW, LH_CONFIDENCE_MEDIUM)
                   : either(LH_LIMIT_TCP_WINDOW, LH_LIMIT_LINK, "It is not known whether a queue stood on the path.");
    if (!(load->packets >= LEAST_WINDOW_PACKETS))
        return undecided("Less was in flight than the send queue allows, and too little for a NIC's window.");
    if (load->round_trip >= SOME_QUEUE)
        return either(LH_LIMIT_NIC_WINDOW, LH_LIMIT_LINK, "The round trip grew under load, but only a little.");

    bool watched = lh_known(load->round_trip);
    bool likely = has_likely_window(load->packets, load->packets / NEAR_CEILING);
    if (!watched && evidence->path.rate_bps == 0)
        return either(LH_LIMIT_NIC_WINDOW, LH_LIMIT_LINK, "The link's rate is not known, and it may be full.");
    if (!likely && !(watched && lh_known(evidence->events.losses)))
        return either(LH_LIMIT_NIC_WINDOW, LH_LIMIT_LOSS,
                      "What was in flight is no usual window, and nothing shows whether packets were lost.");
    double requests = likely_max_requests(evidence, load);
    if (lh_known(requests)) {
        struct lh_verdict verdict = either(
            LH_LIMIT_NIC_WINDOW, LH_LIMIT_SEND_QUEUE,
            "A NIC's cap on outstanding requests, often 128, would give the same rate. Larger messages tell which.");
        if (requests != LH_USUAL_MAX_REQUESTS)
            verdict = probably(LH_LIMIT_NIC_WINDOW, verdict);
        return verdict;
    }
    return named(LH_LIMIT_NIC_WINDOW, watched && likely ? LH_CONFIDENCE_HIGH : LH_CONFIDENCE_MEDIUM);
}

/* A ping also waits behind a burst, on a link that idles until the next one. */
static struct lh_verdict judge_queue(const struct lh_evidence *evidence, const struct load *load)
{
    bool in_bursts = load->depth == 1 || (evidence->workload.qps == 1 && load->round_trip < 2);
    if (!in_bursts)
        return named(LH_LIMIT_LINK, LH_CONFIDENCE_HIGH);
    return probably(LH_LIMIT_LINK,
                    either(LH_LIMIT_LINK, LH_LIMIT_NIC_WINDOW,
                           "The link may still idle between bursts. If it does, more QPs raise the rate."));
}

/* For a transfer that nothing disturbs. */
static struct lh_verdict judge_in_flight(const struct lh_evidence *evidence, const struct load *load)
{
    double qps = evidence->workload.qps, used = load->used;
    bool hosts_matter = (double)evidence->path.rtt_ns < SHORT_RTT_NS || load->message_rate > BUSY_MESSAGES_PER_S;
    /* While one message is on its way, only the others can keep the link busy. */
    bool can_fill = load->depth * qps - 1 >= load->messages * qps || load->messages * qps < 1 - AT_CEILING;

    if (used > 1 / NEAR_CEILING)
        return undecided(
            "More was in flight than the send queue allows, so the round trip must be shorter than given.");
    if (used >= AT_CEILING && !(load->round_trip >= SOME_QUEUE))
        return named(load->depth_limit, LH_CONFIDENCE_HIGH);
    if (load->round_trip >= STANDING_QUEUE && !can_fill)
        return either(load->depth_limit, LH_LIMIT_LINK, "The messages are so few that the link idles between them.");
    if (load->round_trip >= STANDING_QUEUE)
        return hosts_matter ? either(LH_LIMIT_LINK, LH_LIMIT_SENDER, "A queue stands, but it may be in a host.")
                            : judge_queue(evidence, load);
    if (used >= NEAR_CEILING && load->round_trip >= SOME_QUEUE)
        return either(load->depth_limit, LH_LIMIT_LINK, "The round trip grew under load, but only a little.");
    if (used >= NEAR_CEILING) {
        struct lh_verdict verdict = either(load->depth_limit, LH_LIMIT_NIC_WINDOW,
                                           "A window just below what the workload allows would give the same rate.");
        bool window_fits = has_likely_window(load->packets, load->packets / load->messages * load->depth);
        return window_fits ? verdict : probably(load->depth_limit, verdict);
    }
    if (!lh_known(used))
        return undecided("The depth of the send queue is not known.");
    if (hosts_matter)
        return either(LH_LIMIT_NIC_WINDOW, LH_LIMIT_SENDER,
                      "At this round trip and message rate, a busy host looks the same as a window.");
    struct lh_verdict verdict = judge_window(evidence, load);
    /* Behind a link that is slower than the port, a message may spend as long on the wire as there is between two. */
    if (evidence->path.rate_bps == 0 && load->messages + 1 / qps >= NEAR_CEILING * load->depth)
        return also(verdict, load->depth_limit, "So few messages are allowed that a slow link could explain the rest.");
    return verdict;
}

struct disturbance {
    enum lh_limit limit;
    double per_round_trip;          /* events, on one QP */
    double least_share, most_share; /* of the sender's time that it can have taken */
};

static struct disturbance worst_disturbance(const struct lh_evidence *evidence, const struct load *load)
{
    const struct lh_events *events = &evidence->events;
    double rtt_ns = (double)evidence->path.rtt_ns;
    double timeout = lh_known(evidence->ack_timeout_ns) ? evidence->ack_timeout_ns / rtt_ns : 1;
    /* What one event costs, in round trips. An RNR NAK can waste a long message; a CNP's cut lasts for milliseconds; a
     * pause stops every QP. */
    const struct {
        enum lh_limit limit;
        double count, least, most;
    } kinds[] = {
        {LH_LIMIT_RECEIVER_NOT_READY, events->rnr_naks, 1, 8 + fmax(evidence->rnr_wait_ns, LH_NS_PER_MS) / rtt_ns},
        {LH_LIMIT_LOSS, events->losses, 1, fmax(2, timeout)},
        {LH_LIMIT_REORDERING, events->reorderings, 1, 2},
        {LH_LIMIT_EARLY_RESEND, events->early_resends, 0, 1},
        {LH_LIMIT_CONGESTION, events->cnps, 0, INFINITY},
        {LH_LIMIT_PAUSE, events->pause_frames, 0, INFINITY},
    };
    double round_trips = events->data_packets / load->packets; /* of all QPs together */
    /* What one QP sends in vain can take the link from the others. */
    double sharing = evidence->goodput_bps < 0.5 * load->line_bps ? 1 : 4;
    struct disturbance worst = {.limit = LH_LIMIT_UNKNOWN};
    for (size_t i = 0; i < LH_COUNT_OF(kinds); i++) {
        if (!(kinds[i].count > 0))
            continue;
        double rate = kinds[i].count / round_trips;
        struct disturbance each = {
            .limit = kinds[i].limit,
            .per_round_trip = rate,
            .least_share = fmax(rate * kinds[i].least, 0),
            .most_share = fmin(rate * kinds[i].most * sharing, 1),
        };
        if (each.most_share + each.least_share > worst.most_share + worst.least_share)
            worst = each;
    }
    return worst;
}

static struct lh_verdict judge_below_line(const struct lh_evidence *evidence, const struct load *load)
{
    if (!lh_known(load->messages))
        return undecided("Without the round trip, the message size and the QP count, what was in flight is not known.");
    struct lh_verdict verdict = judge_in_flight(evidence, load);
    struct disturbance worst = worst_disturbance(evidence, load);
    if ((verdict.limit == load->depth_limit && verdict.confidence == LH_CONFIDENCE_HIGH) || worst.most_share < 0.1)
        return verdict;
    if (worst.least_share >= 0.4)
        return named(worst.limit, worst.least_share >= 0.6 ? LH_CONFIDENCE_HIGH : LH_CONFIDENCE_MEDIUM);

    const char *doubt =
        "Counters show that the transfer was disturbed, but not what that cost. A capture of the run would.";
    /* Resends and pauses delay the ping as a queue does, so it no longer shows that the link is full. */
    if (verdict.limit == LH_LIMIT_LINK || (verdict.candidates & lh_limit_bit(LH_LIMIT_LINK)))
        verdict = also(verdict, LH_LIMIT_NIC_WINDOW, doubt);
    verdict = also(verdict, worst.limit, doubt);
    /* Events in many round trips, and nothing like a window to explain the rate instead. */
    bool telling = worst.per_round_trip >= 0.05 && worst.most_share >= 1 &&
                   !has_likely_window(load->packets, load->packets / AT_CEILING);
    return telling ? probably(worst.limit, verdict) : verdict;
}

/* Where the verdict is in doubt anyway, no limit that the rate comes near may be missing from its candidates. */
static uint32_t limits_nearby(const struct lh_evidence *evidence, const struct load *load)
{
    uint32_t limits = 0;
    if (evidence->goodput_bps >= NEAR_LINE * load->line_bps || load->round_trip >= SOME_QUEUE)
        limits |= lh_limit_bit(LH_LIMIT_LINK);
    if (load->used >= NEAR_CEILING)
        limits |= lh_limit_bit(load->depth_limit);
    if (likely_max_requests(evidence, load) < load->depth)
        limits |= lh_limit_bit(LH_LIMIT_SEND_QUEUE);
    return limits;
}

static struct lh_verdict judge(const struct lh_evidence *evidence, const struct load *load)
{
    double goodput_bps = evidence->goodput_bps;
    if (!(goodput_bps > 0))
        return undecided("No rate was measured.");
    if (goodput_bps > 1.05 * load->line_bps && evidence->path.rate_bps > 0)
        return undecided("The goodput is more than a link of the given rate can carry.");
    if (goodput_bps >= AT_CEILING * load->line_bps && goodput_bps <= 1.05 * load->line_bps)
        return named(LH_LIMIT_LINK, LH_CONFIDENCE_HIGH);
    if (goodput_bps >= AT_CEILING * evidence->rate_limit_bps)
        return named(LH_LIMIT_SENDER, LH_CONFIDENCE_HIGH);

    struct lh_verdict verdict = judge_below_line(evidence, load);
    bool by_depth = verdict.limit == load->depth_limit && verdict.confidence == LH_CONFIDENCE_HIGH;
    if (!by_depth && goodput_bps >= NEAR_CEILING * evidence->pcie_goodput_bps &&
        !(evidence->pcie_goodput_bps >= load->line_bps))
        return named(LH_LIMIT_PCIE, LH_CONFIDENCE_MEDIUM);
    if (verdict.candidates)
        verdict.candidates |= limits_nearby(evidence, load);
    return verdict;
}

static void fill_in(struct lh_evidence *evidence, const struct load *load, enum lh_limit limit)
{
    if (!lh_known(evidence->in_flight.packets)) {
        double queueing = limit == LH_LIMIT_LINK ? fmax(load->round_trip, 1) : 1;
        double packets = load->packets * queueing; /* many QPs may share each one */
        evidence->in_flight.packets = packets < 1 ? packets : round(packets);
        evidence->in_flight.messages = load->messages * queueing;
        evidence->in_flight.bytes = evidence->in_flight.messages * (double)evidence->workload.size_bytes;
    }
    struct lh_path *path = &evidence->path;
    if (limit == LH_LIMIT_NIC_WINDOW && !path->window_packets)
        path->window_packets = LH_MIN(lh_to_u32(round(load->packets)), LH_WINDOW_MAX);
    if (limit == LH_LIMIT_LINK && path->rate_bps == 0 && lh_known(load->line_bps)) {
        double share = evidence->goodput_bps / load->line_bps;
        path->rate_bps = evidence->port_rate_bps * (share >= AT_CEILING && share <= 1.05 ? 1 : share);
    }
}

struct lh_verdict lh_judge_rates(struct lh_evidence *evidence)
{
    struct load load = load_of(evidence);
    struct lh_verdict verdict = judge(evidence, &load);
    fill_in(evidence, &load, verdict.limit);
    return verdict;
}
