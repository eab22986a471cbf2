#include "bdp/loss.h"

#include "core/base/numbers.h"
#include "core/wire/timers.h"

/* More QPs than this are counted in groups. */
enum { GROUPS_MAX = 48 };

/* A QP that waits for one ACK at a time sends its packets in batches; any other always has more to follow. */
static double packets_between_stops(const struct lh_qp_shape *qp)
{
    if (!qp->read && qp->window_packets && lh_ack_spacing_packets(qp) >= qp->window_packets)
        return (double)qp->window_packets;
    return qp->depth == 1 ? (double)qp->message_packets : INFINITY;
}

/* The chance that all arrives from a resent packet, which may be anywhere in its message, to the next that asks. */
static double chance_of_next_ack(const struct lh_qp_shape *qp, double loss)
{
    double spacing = (double)lh_ack_spacing_packets(qp), message = (double)qp->message_packets;
    double all_lost = -expm1(spacing * log1p(-loss));
    return ((1 - loss) * all_lost / loss + (message - spacing) * (1 - all_lost)) / message;
}

/*
 * No NAK reports the loss of a resent packet, or of one that nothing follows. Soft-RoCE also ignores the NAK for any
 * loss that comes before its next ACK.
 */
double lh_timeout_share(const struct lh_path *path, const struct lh_load *load)
{
    bool ignores_naks = path->recovery == LH_RECOVERY_SOFT_ROCE && !load->qp.read && load->loss > 0;
    double heeded = ignores_naks ? chance_of_next_ack(&load->qp, load->loss) : 1 - load->loss;
    return 1 - heeded * (1 - 1 / packets_between_stops(&load->qp));
}

/*
 * Soft-RoCE restarts its timer only on an ACK that leaves more packets outstanding. If each ACK covers all of them, the
 * timer runs out once in every ACK timeout, and the QP sends its message twice.
 */
double lh_needless_resend_share(const struct lh_path *path, const struct lh_load *load)
{
    const struct lh_qp_shape *qp = &load->qp;
    if (path->recovery != LH_RECOVERY_SOFT_ROCE || qp->read || qp->depth > 1 ||
        lh_ack_spacing_packets(qp) < qp->message_packets)
        return 0;
    double share = load->qps * (double)qp->message_packets * lh_load_link_ns(load) / load->timeout_ns;
    return fmin(share, 0.5); /* beyond that the timer is too short for the path, which the walk deals with */
}

/* A loss costs a round trip, after which the QP starts again with all its window free. */
static double go_back_n_ns(const struct lh_load *load, double chance)
{
    const struct lh_qp_shape *qp = &load->qp;
    double round_packets = load->qp_ns > 0 ? qp->rtt_ns / load->qp_ns : 1;
    /* The share of its usual waits for an ACK that the QP still meets. It always waits for a lone message to end. */
    double waits_met = chance * round_packets / expm1(-round_packets * log1p(-chance));
    double lone_ns = qp->depth == 1 ? qp->rtt_ns / (double)qp->message_packets : 0;
    return qp->packet_ns + chance * qp->rtt_ns + lone_ns + waits_met * fmax(load->qp_ns - qp->packet_ns - lone_ns, 0);
}

/* What a QP sends after a packet until the NAK for it comes, when so many QPs share the link. */
static double wasted_packets(const struct lh_load *load, double qps, double queue_packets)
{
    const struct lh_qp_shape *qp = &load->qp;
    double message = (double)qp->message_packets;
    double by_depth = ((double)qp->depth - 0.5) * message;
    double by_window = (double)qp->window_packets - (qp->read ? 0 : (double)lh_ack_spacing_packets(qp) / 2);
    double allowed = fmin(by_depth, qp->window_packets ? by_window : INFINITY);

    /* It has its share of what the path holds, and it keeps the port to the end of the message. */
    double held = qp->rtt_ns / fmax(lh_load_link_ns(load), load->paced_ns) + queue_packets;
    double turn = message <= held ? message / 2 : held * (1 - held / message / 2);
    return fmin(allowed, turn + (held - turn) / fmax(qps, 1));
}

/* Only the lost packet is sent again, but it holds the window for a second round trip. */
static double selective_ns(const struct lh_load *load)
{
    double in_flight = lh_in_flight_packets(&load->qp);
    double round_packets = in_flight;
    for (int i = 0; i < 16; i++)
        round_packets = (in_flight - expm1(-load->loss * round_packets) / load->loss) / 2;
    return fmax(load->qp_ns, load->qp.rtt_ns / round_packets);
}

/* TCP's mean window under random loss: the larger of Reno's and CUBIC's (RFC 8312, section 5.1). */
static double tcp_ns(const struct lh_load *load)
{
    double reno_packets = sqrt(1.5 / load->loss);
    double cubic_packets = 1.054 * pow(load->qp.rtt_ns / LH_NS_PER_S / load->loss, 0.75);
    return fmax(load->qp_ns, load->qp.rtt_ns / fmax(reno_packets, cubic_packets));
}

/* The costs of each packet that is sent in its turn, whether or not it arrives. */
struct costs {
    double sending_ns; /* of one QP that is alone */
    double stalled_ns; /* in which the QP leaves the link to the others */
    double going_back; /* the chance of that */
};

static double pace_ns(const struct lh_load *load, const struct costs *costs, double sending_qps)
{
    double wasted = costs->going_back > 0 ? costs->going_back * wasted_packets(load, sending_qps, 0) : 0;
    /* Resends are not paced, so they can fill the queue even where the pace is below the link's rate. */
    if (wasted > 0 && lh_load_burst_share(load) > 0 && load->paced_ns < load->link_ns * (1 + wasted))
        wasted = costs->going_back * wasted_packets(load, sending_qps, load->buffer_packets);
    double delivered = 1 - load->loss - load->rnr + load->loss * load->rnr;
    return fmax(fmax(costs->sending_ns / sending_qps, lh_load_link_ns(load) * (1 + wasted)),
                load->paced_ns * delivered);
}

/*
 * QPs stall at random, and the others take up what they can of the link. The number that are sending is a birth and
 * death process, and this is its mean rate.
 */
static double mean_pace_ns(const struct lh_load *load, const struct costs *costs)
{
    uint32_t groups = LH_MIN(load->qps, GROUPS_MAX);
    double group_qps = (double)load->qps / groups;
    double weight = 1, weights = 1, rate = 0;
    for (uint32_t sending = 1; sending <= groups; sending++) {
        double sending_ns = pace_ns(load, costs, sending * group_qps);
        weight *= (groups - sending + 1) * group_qps * sending_ns / costs->stalled_ns;
        weights += weight;
        rate = (rate + weight / sending_ns) / weights;
        weight /= weights;
        weights = 1;
    }
    return 1 / rate;
}

struct lh_recovery_cost lh_recovery_of(const struct lh_path *path, const struct lh_load *load)
{
    double mishaps = load->loss + load->rnr - load->loss * load->rnr;
    if (mishaps >= 1)
        return (struct lh_recovery_cost){INFINITY, 1};
    if (path->framing == LH_FRAMING_IWARP)
        return (struct lh_recovery_cost){fmax(tcp_ns(load) / load->qps, lh_load_link_ns(load) / (1 - load->loss)), 0};

    bool selective = path->recovery == LH_RECOVERY_SELECTIVE && load->loss > 0;
    double timeouts_ns = load->loss * lh_timeout_share(path, load) * load->timeout_ns;
    double rnr_wait_ns = (double)(path->rnr_wait_ns ? path->rnr_wait_ns : lh_rnr_timer_ns(LH_RNR_TIMER));
    struct costs costs = {
        .going_back = selective ? load->rnr : mishaps,
        .stalled_ns = timeouts_ns + load->rnr * rnr_wait_ns,
    };
    costs.sending_ns =
        fmax(selective ? selective_ns(load) : 0, costs.going_back > 0 ? go_back_n_ns(load, costs.going_back) : 0);
    double mean_ns = mean_pace_ns(load, &costs);
    return (struct lh_recovery_cost){mean_ns / (1 - mishaps), fmin(timeouts_ns / mean_ns / load->qps, 1)};
}
