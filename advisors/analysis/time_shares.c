#include "advisors/analysis/time_shares.h"

#include "advisors/diagnosis/delays.h"

static void set_share(struct lh_observation *seen, enum lh_limit limit, double low, double likely, double high)
{
    seen->time_share[limit] = (struct lh_range){fmax(low, 0), fmin(fmax(high, 0), 1)};
    seen->evidence.time_share[limit] = fmin(fmax(likely, 0), 1);
}

/* A recovery costs the time in which the link idles or carries resends. But some of that is a wait for an ACK that
 * would have come anyway, so it is sure to cost only half as much. */
static void add_recoveries(struct lh_observation *seen, const struct lh_flow_totals *totals, double link_use)
{
    static const enum lh_limit limits[] = {[LH_WAIT_LOST_PACKET] = LH_LIMIT_LOSS,
                                           [LH_WAIT_LATE_PACKET] = LH_LIMIT_REORDERING,
                                           [LH_WAIT_EARLY_TIMER] = LH_LIMIT_EARLY_RESEND,
                                           [LH_WAIT_RNR] = LH_LIMIT_RECEIVER_NOT_READY};
    double recovering = lh_spent_share(totals, LH_WAITS_RECOVERING), resent = lh_resent_share(totals);
    double unexplained = fmax(1 - link_use - lh_idle_share(totals, UINT32_MAX), 0);
    double cost = lh_idle_share(totals, LH_WAITS_RECOVERING) + fmin(unexplained, fmax(resent, recovering));
    cost = fmax(cost, fmin(resent, recovering));
    double most = fmax(fmax(cost, resent), fmin(recovering, 2 * resent / (1 - resent)));
    for (enum lh_wait wait = LH_WAIT_LOST_PACKET; wait <= LH_WAIT_RNR; wait++) {
        double part = fmax(lh_spent_share(totals, lh_wait_bit(wait)) / recovering, 0);
        if (seen->evidence.goodput_bps == 0 && part > 0.5)
            set_share(seen, limits[wait], 1, 1, 1);
        else
            set_share(seen, limits[wait], (part * cost - (1 - LH_FULL_SHARE)) / 2, 0.75 * part * cost, part * most);
    }
}

/* A loss whose timer has not run out leaves only silence, and one amid CNPs may pass for their doing. No NAK tells of
 * READ data that came late, and where other packets do, it is not plain for all of them. */
static void add_unseen_losses(struct lh_observation *seen, const struct lh_flow_totals *totals)
{
    struct lh_range *lost = &seen->time_share[LH_LIMIT_LOSS], *late = &seen->time_share[LH_LIMIT_REORDERING];
    bool lossy = totals->events.losses > 0;
    double dead = lh_idle_share(totals, lh_wait_bit(LH_WAIT_NO_ANSWER)), silent = lh_silent_share(totals);
    if (seen->evidence.goodput_bps > 0 && (seen->evidence.workload.op == LH_OP_READ || totals->events.reorderings >= 2))
        *lost = *late = (struct lh_range){0, fmin(lost->high + late->high, 1)};
    double hidden = lh_spent_share(totals, lh_wait_bit(LH_WAIT_UNKNOWN) | lh_wait_bit(LH_WAIT_SLOWED));
    set_share(seen, LH_LIMIT_LOSS, lost->low, seen->evidence.time_share[LH_LIMIT_LOSS] + dead + (lossy ? silent : 0),
              lost->high + dead + silent + (totals->events.resent_packets > 0 || lossy ? hidden : 0));
}

/* Several messages in flight at an even pace are the mark of a timer: QPs that wait for ACKs send in clumps, unless
 * pauses spread them. A rate limiter before the tap looks like a link, whose rate is then not known. */
static void add_sender(struct lh_observation *seen, const struct lh_seen_flows *flows)
{
    double idle = lh_idle_share(flows->totals, lh_wait_bit(LH_WAIT_NOTHING_POSTED));
    double unclear = lh_idle_share(flows->totals, lh_wait_bit(LH_WAIT_UNCLEAR));

    bool several = !lh_is_one_qp(flows->totals) || seen->evidence.in_flight.messages >= 2;
    bool keeps_time =
        flows->rates->even && several && unclear > 1 - LH_FULL_SHARE && seen->time_share[LH_LIMIT_PAUSE].low == 0;
    bool may_be_limited =
        flows->rates->unbroken && !lh_known(seen->link_bps.high) && lh_cnp_share(flows->totals) < LH_MANY_CNPS;
    if (keeps_time && seen->stops == LH_STOPS_BETWEEN_MESSAGES && !lh_is_one_qp(flows->totals))
        seen->stops = LH_STOPS_UNKNOWN;
    set_share(seen, LH_LIMIT_SENDER, idle, keeps_time ? idle + unclear : idle, may_be_limited ? 1 : idle + unclear);
}

double lh_cnp_share(const struct lh_flow_totals *totals)
{
    return (double)lh_flow_data_route(totals->busiest)->cnps * LH_CNP_LIKELY_NS / fmax(totals->time_ns, 1);
}

/* After CNPs, the sender's packets are spaced out beyond what they were at their fastest. */
static void add_congestion(struct lh_observation *seen, const struct lh_seen_flows *flows)
{
    const struct lh_flow_totals *totals = flows->totals;
    double slowed = lh_spent_share(totals, lh_wait_bit(LH_WAIT_SLOWED)), by_count = lh_cnp_share(totals);
    double measured = slowed - totals->carried_bps / lh_unless_zero(fmax(flows->rates->peak_bps, seen->link_bps.low));
    double unclear = lh_idle_share(totals, lh_wait_bit(LH_WAIT_UNCLEAR) | lh_wait_bit(LH_WAIT_UNKNOWN));
    double most = fmax(slowed > 0 ? slowed + unclear : 0, by_count >= LH_MANY_CNPS ? by_count : 0);
    set_share(seen, LH_LIMIT_CONGESTION, totals->events.resent_packets > 0 ? 0 : measured / 2,
              fmin(fmax(measured, by_count), lh_flow_reads(totals->busiest) ? most : slowed), most);
}

/* A switch either lifts each pause with another frame, or asks for just as long as it needs. A pause holds up only a
 * sender that has something to send: for its share of the time that sending takes, and once after each wait. */
static void add_pauses(struct lh_observation *seen, const struct lh_seen_flows *flows)
{
    const struct lh_flow_totals *totals = flows->totals;
    const struct lh_notes *notes = flows->notes;
    double link_bps = fmax(seen->link_bps.low, flows->rates->filling_bps),
           use = fmin(totals->carried_bps / link_bps, 1);
    double quanta = (double)LH_MAX(notes->pause_quanta[0], notes->pause_quanta[1]);
    double paused_ns = notes->paused_ns ? (double)notes->paused_ns : 1e9 * LH_PAUSE_QUANTUM_BITS * quanta / link_bps;
    bool harmless = quanta == 0 || (seen->unbroken && flows->rates->queue_stands == flows->rates->queue_seen);
    double paused = harmless ? 0 : fmin(paused_ns / (double)(totals->last_ns - totals->first_ns), 0.99), waits = 0;
    for (enum lh_wait wait = LH_WAIT_PACKETS; wait <= LH_WAIT_UNCLEAR; wait++)
        waits += totals->waits[wait];
    double measured = lh_idle_share(totals, lh_wait_bit(LH_WAIT_PAUSE));
    double most = paused * fmin(use / (1 - paused) + paused * waits / (double)notes->pause_frames, 1);
    bool full_between = paused < LH_FULL_SHARE && fabs(1 - paused - use) < 1 - LH_FULL_SHARE;
    set_share(seen, LH_LIMIT_PAUSE, full_between ? measured : 0,
              fmax(measured, full_between ? paused : fmin(paused, 1 - use) * use), fmax(measured, most));
}

void lh_add_time_shares(struct lh_observation *seen, const struct lh_seen_flows *flows, double wire_bps)
{
    add_recoveries(seen, flows->totals, fmin(wire_bps / lh_unless_zero(seen->link_bps.low), 1));
    add_unseen_losses(seen, flows->totals);
    add_congestion(seen, flows);
    add_pauses(seen, flows);
    add_sender(seen, flows);
}
