/*
 * The rate of the recurrence is set by its slowest chain of waits. A link of that chain is a hop: from a packet that
 * asks for an ACK, over one round trip to the first packet that this ACK releases, and along the wire to the next
 * packet that asks. Positions count packets from 1. The chain soon returns to the same place in a message.
 */
#include "bdp/pace.h"

#include "core/base/numbers.h"

/* A chain that has not repeated by then is within 0.2% of its limit. */
enum { HOPS_MAX = 512 };

struct hop {
    uint64_t packets;
    double ns;
};

struct chain {
    const struct lh_qp_shape *qp;
    uint64_t spacing;    /* between packets that ask for an ACK, within a message */
    bool with_all_caps;  /* also waits for the send queue, and never beats the wire */
    bool skip_short_gap; /* passes over the end of a message where less than `spacing` leads up to it */
};

/* The first packet from `position` on that asks for an ACK. */
static uint64_t next_asking(const struct chain *chain, uint64_t position)
{
    uint64_t before = (position - 1) / chain->qp->message_packets * chain->qp->message_packets;
    uint64_t within = lh_divide_up(position - before, chain->spacing) * chain->spacing;
    return before + LH_MIN(within, chain->qp->message_packets);
}

/* A hop from `from`, through the ACK of `acked`, which lets go the packets after `held`. */
static struct hop hop_through(const struct chain *chain, uint64_t from, uint64_t acked, uint64_t held)
{
    uint64_t to = next_asking(chain, held + 1);
    double ns = chain->qp->rtt_ns + chain->qp->packet_ns * (double)(acked - from + to - held);
    double wire_ns = chain->qp->packet_ns * (double)(to - from);
    return (struct hop){to - from, chain->with_all_caps ? fmax(ns, wire_ns) : ns};
}

/* `from` is within the first message. */
static struct hop next_hop(const struct chain *chain, uint64_t from)
{
    const struct lh_qp_shape *qp = chain->qp;
    uint64_t covered_before = (from - 1) / chain->spacing * chain->spacing;
    struct hop by_window = hop_through(chain, from, from, covered_before + qp->window_packets);
    if (chain->skip_short_gap && from - covered_before < chain->spacing && covered_before > 0)
        by_window = hop_through(chain, from, from + chain->spacing, from + qp->window_packets);
    if (!chain->with_all_caps || qp->depth == 0)
        return by_window;
    struct hop by_depth = hop_through(chain, from, qp->message_packets, qp->depth * qp->message_packets);
    return by_depth.packets <= by_window.packets ? by_depth : by_window;
}

/* Brent's method: walks until the chain is back where it was at the last power of two of hops. */
static double walk_ns(const struct chain *chain)
{
    uint64_t position = chain->qp->message_packets;
    uint64_t anchor = position;
    struct hop cycle = {0};
    for (uint32_t hops = 1;; hops++) {
        struct hop hop = next_hop(chain, position);
        position = (position + hop.packets - 1) % chain->qp->message_packets + 1;
        cycle.packets += hop.packets;
        cycle.ns += hop.ns;
        if (position == anchor || hops == HOPS_MAX)
            return cycle.ns / (double)cycle.packets;
        if (lh_is_power_of_two(hops)) {
            anchor = position;
            cycle = (struct hop){0};
        }
    }
}

/* A packet that fills the window asks too. */
static uint64_t ack_spacing(const struct lh_qp_shape *qp)
{
    return qp->ack_every ? LH_MIN(qp->ack_every, qp->window_packets) : qp->window_packets;
}

uint64_t lh_ack_spacing_packets(const struct lh_qp_shape *qp)
{
    uint64_t spacing = qp->window_packets ? ack_spacing(qp) : qp->ack_every;
    return spacing && !qp->read ? LH_MIN(spacing, qp->message_packets) : qp->message_packets;
}

static double slowest_chain_ns(const struct lh_qp_shape *qp, bool with_all_caps)
{
    struct chain chain = {
        .qp = qp, .spacing = LH_MIN(ack_spacing(qp), qp->message_packets), .with_all_caps = with_all_caps};
    double pace_ns = walk_ns(&chain);
    chain.skip_short_gap = qp->message_packets % chain.spacing != 0;
    return chain.skip_short_gap ? fmax(pace_ns, walk_ns(&chain)) : pace_ns;
}

/* A READ may start while any of the window is free, and is then answered whole. */
static uint64_t usable_window_packets(const struct lh_qp_shape *qp)
{
    return qp->read ? lh_divide_up(qp->window_packets, qp->message_packets) * qp->message_packets : qp->window_packets;
}

double lh_pace_by_window_ns(const struct lh_qp_shape *qp)
{
    if (!qp->window_packets)
        return 0;
    if (!qp->read)
        return slowest_chain_ns(qp, false);
    uint64_t packets = usable_window_packets(qp);
    return (qp->rtt_ns + qp->packet_ns * (double)(packets - qp->window_packets + 1)) / (double)packets;
}

double lh_pace_by_depth_ns(const struct lh_qp_shape *qp, uint64_t depth)
{
    return (qp->rtt_ns / (double)qp->message_packets + qp->packet_ns) / (double)depth;
}

/* Whether some hops of a chain wait for the window, and others for the send queue or the wire. */
static bool caps_mix(const struct lh_qp_shape *qp)
{
    if (!qp->window_packets || qp->read)
        return false;
    uint64_t spacing = ack_spacing(qp);
    bool queue_near = qp->depth && (qp->depth - 1) * qp->message_packets < qp->window_packets + 2 * spacing;
    double round_packets = qp->rtt_ns / qp->packet_ns;
    bool wire_near =
        round_packets < (double)qp->window_packets && round_packets > (double)(qp->window_packets - spacing);
    return queue_near || wire_near;
}

double lh_pace_ns(const struct lh_qp_shape *qp, double by_window_ns)
{
    double pace_ns = fmax(qp->packet_ns, by_window_ns);
    if (qp->depth)
        pace_ns = fmax(pace_ns, lh_pace_by_depth_ns(qp, qp->depth));
    return caps_mix(qp) ? fmax(pace_ns, slowest_chain_ns(qp, true)) : pace_ns;
}

/* With one message at a time, all QPs reach its short last round together, and the link idles through it. */
double lh_pace_in_step_ns(const struct lh_qp_shape *qp, uint32_t qps)
{
    if (qp->read || qp->depth != 1 || !qp->window_packets || qp->window_packets >= qp->message_packets)
        return 0;
    uint64_t spacing = ack_spacing(qp);
    uint64_t last_round = (qp->message_packets - qp->window_packets - 1) % (qp->window_packets / spacing * spacing) + 1;
    double idle_ns = fmax(qp->rtt_ns - (double)last_round * (qps - 1) * qp->packet_ns, 0);
    return qp->packet_ns + idle_ns / (double)qp->message_packets / qps;
}

double lh_in_flight_packets(const struct lh_qp_shape *qp)
{
    double by_depth = qp->depth ? (double)qp->depth * (double)qp->message_packets : INFINITY;
    return qp->window_packets ? fmin(by_depth, (double)usable_window_packets(qp)) : by_depth;
}
