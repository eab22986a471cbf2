#include "bdp/loss.h"

#include "core/base/numbers.h"
#include "core/wire/timers.h"

/* A QP that waits for one ACK at a time sends its packets in batches; any other always has more to follow. */
static double packets_between_stops(const struct lh_qp_shape *qp)
{
    uint64_t spacing = qp->ack_every ? LH_MIN(qp->ack_every, qp->message_packets) : qp->message_packets;
    if (!qp->read && qp->window_packets && spacing >= qp->window_packets)
        return (double)qp->window_packets;
    return qp->depth == 1 ? (double)qp->message_packets : INFINITY;
}

/* No NAK reports the loss of a resent packet, or of one that nothing follows: those wait for the ACK timeout. */
static double timeouts_ns(const struct lh_qp_shape *qp, double loss)
{
    double unreported = loss + 1 / packets_between_stops(qp);
    return loss * fmin(unreported, 1) * (double)lh_ack_timeout_ns(lh_ack_timeout_for(qp->rtt_ns));
}

/* A loss costs a round trip, after which the QP starts again with all its window free. */
static double go_back_n_ns(const struct lh_qp_shape *qp, double lossless_ns, double loss, uint32_t qps)
{
    double round_packets = lossless_ns > 0 ? qp->rtt_ns / lossless_ns : 1;
    /* The share of its usual waits for the window that the QP still meets. */
    double waits_met = loss * round_packets / expm1(-round_packets * log1p(-loss));
    double one_qp_ns = qp->packet_ns + loss * qp->rtt_ns + waits_met * (lossless_ns - qp->packet_ns);

    /* What a QP sent after the lost packet takes the link's time too. */
    double wasted_ns = fmin(lh_in_flight_packets(qp) * qp->packet_ns, qp->rtt_ns / qps);
    return fmax((one_qp_ns + timeouts_ns(qp, loss)) / qps, qp->packet_ns + loss * wasted_ns);
}

/* Only the lost packet is sent again, but it holds the window for a second round trip. */
static double selective_ns(const struct lh_qp_shape *qp, double lossless_ns, double loss, uint32_t qps)
{
    double in_flight = lh_in_flight_packets(qp);
    double round_packets = in_flight;
    for (int i = 0; i < 16; i++)
        round_packets = (in_flight - expm1(-loss * round_packets) / loss) / 2;
    double one_qp_ns = fmax(lossless_ns, qp->rtt_ns / round_packets);
    return fmax((one_qp_ns + timeouts_ns(qp, loss)) / qps, qp->packet_ns);
}

double lh_pace_with_loss_ns(const struct lh_path *path, const struct lh_qp_shape *qp, double lossless_ns, uint32_t qps)
{
    if (path->loss >= 1)
        return INFINITY;
    /* TCP, under iWARP, acknowledges selectively. */
    bool selective = path->framing == LH_FRAMING_IWARP || path->recovery == LH_RECOVERY_SELECTIVE;
    return (selective ? selective_ns : go_back_n_ns)(qp, lossless_ns, path->loss, qps) / (1 - path->loss);
}
