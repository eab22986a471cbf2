#include "advisors/diagnosis/delays.h"

#include "advisors/diagnosis/guess.h"
#include "bdp/loss.h"

/* DCQCN undoes all of a cut within a second. */
#define CNP_MOST_NS 1e9

/* A pause frame asks for up to 65,535 quanta of 512 bits. */
#define PAUSE_MOST_BITS (65535.0 * 512)

/* How often something happened, and how long one occurrence holds up one QP. */
struct cost {
    double count, likely_ns, most_ns;
};

uint32_t lh_delay_limits(void)
{
    return lh_limit_bit(LH_LIMIT_SENDER) | lh_limit_bit(LH_LIMIT_LOSS) | lh_limit_bit(LH_LIMIT_REORDERING) |
           lh_limit_bit(LH_LIMIT_EARLY_RESEND) | lh_limit_bit(LH_LIMIT_RECEIVER_NOT_READY) |
           lh_limit_bit(LH_LIMIT_CONGESTION) | lh_limit_bit(LH_LIMIT_PAUSE);
}

/* The share of the losses that waited for the ACK timeout. Soft-RoCE's counters miss most of those, so once a QP has
 * waited that long, the model says how many there were. */
static double timeout_share(const struct lh_observation *observation)
{
    const struct lh_evidence *evidence = &observation->evidence;
    double counted = evidence->events.timeouts / evidence->events.losses;
    if (evidence->nic != LH_NIC_SOFT_ROCE || !(observation->longest_wait_ns >= evidence->ack_timeout_ns) ||
        !evidence->path.mtu || !evidence->workload.size_bytes)
        return counted;
    struct lh_path path = evidence->path;
    path.recovery = LH_RECOVERY_SOFT_ROCE;
    path.ack_every = lh_likely_ack_every(evidence);
    struct lh_load load = lh_load_of(&path, &evidence->workload);
    return fmax(counted, lh_timeout_share(&path, &load));
}

static struct cost cost_of(const struct lh_observation *observation, enum lh_limit limit)
{
    const struct lh_evidence *evidence = &observation->evidence;
    const struct lh_events *events = &evidence->events;
    double qps = LH_MAX(evidence->workload.qps, 1);
    double rtt_ns = fmax(lh_unless_zero((double)evidence->path.rtt_ns), evidence->loaded_rtt_ns);
    if (!lh_known(rtt_ns) && lh_known(observation->rtt_ns.high))
        rtt_ns = observation->rtt_ns.high;
    /* A NIC's timer may take up to four times the ACK timeout. */
    double timeout_ns = 4 * evidence->ack_timeout_ns + rtt_ns;
    double message_ns = 8e9 * (double)evidence->workload.size_bytes * qps / evidence->goodput_bps;
    double rnr_ns = fmax(evidence->rnr_wait_ns, 0) + rtt_ns;
    double pause_ns = qps * PAUSE_MOST_BITS / fmax(evidence->port_rate_bps, evidence->goodput_bps) * 1e9;
    double loss_ns = rtt_ns + fmax(timeout_share(observation) * evidence->ack_timeout_ns, 0);
    /* Needless resends overflow queues, so where they outnumber the losses, those are likely their doing. */
    double caused_losses = events->early_resends > events->losses ? events->losses : 0;
    switch (limit) {
    case LH_LIMIT_LOSS:
        return (struct cost){events->losses, caused_losses > 0 ? 0 : loss_ns,
                             fmin(timeout_ns, observation->longest_wait_ns + rtt_ns)};
    case LH_LIMIT_REORDERING:
        return (struct cost){events->reorderings, rtt_ns, timeout_ns};
    case LH_LIMIT_EARLY_RESEND:
        return (struct cost){events->early_resends, rtt_ns + caused_losses / events->early_resends * loss_ns,
                             timeout_ns};
    case LH_LIMIT_RECEIVER_NOT_READY:
        return (struct cost){events->rnr_naks, rnr_ns, 2 * rnr_ns + message_ns};
    case LH_LIMIT_CONGESTION:
        return (struct cost){events->cnps, LH_CNP_LIKELY_NS, CNP_MOST_NS};
    case LH_LIMIT_PAUSE:
        return (struct cost){events->pause_frames, pause_ns / 2, pause_ns};
    default:
        return (struct cost){LH_UNKNOWN, LH_UNKNOWN, LH_UNKNOWN};
    }
}

/* The time over which the events were counted, summed over the QPs. */
static double counted_ns(const struct lh_observation *observation)
{
    const struct lh_evidence *evidence = &observation->evidence;
    const struct lh_workload *workload = &evidence->workload;
    if (observation->counted_ns > 0)
        return observation->counted_ns * LH_MAX(workload->qps, 1);
    if (!evidence->path.mtu || !workload->size_bytes)
        return LH_UNKNOWN;
    double messages =
        evidence->events.data_packets / (double)lh_message_packets(workload->size_bytes, evidence->path.mtu);
    return 8e9 * messages * (double)workload->size_bytes / evidence->goodput_bps * LH_MAX(workload->qps, 1);
}

struct lh_delay lh_delay_of(const struct lh_observation *observation, enum lh_limit limit)
{
    struct lh_range measured = observation->time_share[limit];
    double likely = observation->evidence.time_share[limit];
    if (lh_known(measured.high))
        return (struct lh_delay){measured, lh_known(likely) ? likely : (measured.low + measured.high) / 2, true};
    struct cost cost = cost_of(observation, limit);
    if (!(cost.count > 0))
        return (struct lh_delay){.observed = cost.count == 0};
    /* No event is sure to cost anything: selective repeat hides a loss, and a sender that waits anyway ignores a pause.
     * Where a cost is unknown, fmin() gives all of the time. */
    double per_ns = cost.count / counted_ns(observation);
    return (struct lh_delay){{0, fmin(per_ns * cost.most_ns, 1)}, fmin(fmax(per_ns * cost.likely_ns, 0), 1), true};
}

double lh_undelayed_goodput_bps(const struct lh_observation *observation)
{
    double share = lh_delay_of(observation, LH_LIMIT_SENDER).observed ? 0 : 1;
    for (enum lh_limit limit = 0; limit < LH_LIMIT_COUNT; limit++)
        if (lh_delay_limits() & lh_limit_bit(limit))
            share += lh_delay_of(observation, limit).share.high;
    return share < 1 ? observation->goodput_bps.high / (1 - share) : INFINITY;
}
