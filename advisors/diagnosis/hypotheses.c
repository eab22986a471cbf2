#include "advisors/diagnosis/hypotheses.h"

#include "advisors/diagnosis/delays.h"
#include "advisors/diagnosis/guess.h"
#include "core/wire/usual.h"

/* The slowest slot that RDMA NICs are found in: four lanes of PCIe 2.0. */
#define SLOWEST_BUS_BPS 12e9

/* A question, with what every hypothesis needs of it. */
struct context {
    const struct lh_question *question;
    const struct lh_observation *seen;
    struct lh_guess slowest, fastest;
    double undelayed_most_bps, undelayed_likely_bps; /* what a cap on what is in flight has to explain */
    bool queue_stands;
};

static bool is_iwarp(const struct lh_evidence *evidence)
{
    return evidence->nic == LH_NIC_IWARP || evidence->path.framing == LH_FRAMING_IWARP;
}

static bool is_steady(const struct lh_observation *observation)
{
    return observation->goodput_bps.low >= LH_FULL_SHARE * observation->evidence.goodput_bps;
}

/* The best steady run that differs only by more QPs, or else by larger messages; NULL if none was made. */
static const struct lh_observation *run_with_more(const struct lh_question *question, bool more_qps)
{
    const struct lh_workload *own = &question->observation->evidence.workload;
    const struct lh_observation *best = NULL;
    for (const struct lh_observation *other = question->others; other < question->others + question->other_count;
         other++) {
        const struct lh_workload *workload = &other->evidence.workload;
        double qps = (double)workload->qps / own->qps, size = (double)workload->size_bytes / (double)own->size_bytes;
        if (!other->obstacle && !other->one_message && workload->depth == own->depth && workload->op == own->op &&
            (more_qps ? qps >= 1.5 && size == 1 : size >= 1.5 && qps == 1) &&
            !(best && best->evidence.goodput_bps > other->evidence.goodput_bps))
            best = other;
    }
    return best;
}

/* Its goodput over this one's. Unknown if there is none, or if it met its pace before it could gain. */
static double gain_of(const struct lh_question *question, const struct lh_observation *other)
{
    double gain = other ? other->evidence.goodput_bps / question->observation->evidence.goodput_bps : LH_UNKNOWN;
    bool paced = other && other->evidence.goodput_bps > LH_FULL_SHARE * other->evidence.rate_limit_bps;
    return paced && gain * LH_FULL_SHARE <= 1 ? LH_UNKNOWN : gain;
}

/* A run that lost ground, scattered or lost packets may have gained and paid for it. */
static bool gains_nothing(const struct lh_question *question, const struct lh_observation *other)
{
    double gain = gain_of(question, other);
    return gain > LH_FULL_SHARE && gain * LH_FULL_SHARE <= 1 && is_steady(question->observation) && is_steady(other) &&
           !(other->evidence.events.losses > 0);
}

/* Twice the QPs came nearer to twice the goodput than to the same. */
static bool more_qps_gain_much(const struct lh_question *question)
{
    return gain_of(question, run_with_more(question, true)) > M_SQRT2;
}

/* How a cap fits, by the least and the most that it can allow. `usual` is whether it fits at a usual value. */
static enum lh_fit fit_cap(const struct context *c, enum lh_ceiling ceiling, bool usual)
{
    struct lh_guess slowest = c->slowest; /* jitter and busy hosts lengthen the round trip as a queue does */
    if (lh_known(c->seen->loaded_rtt_ns.high))
        slowest.rtt_ns = fmax(slowest.rtt_ns, c->seen->loaded_rtt_ns.high);
    if (c->seen->stops == LH_STOPS_NEVER || gains_nothing(c->question, run_with_more(c->question, true)))
        return LH_FIT_REFUTED;
    /* A sender that was seen to stop has met a cap, though another one or a delay may lower its rate further. */
    if (lh_guess_ceiling_bps(c->seen, slowest, ceiling) > c->undelayed_most_bps / LH_FULL_SHARE)
        return c->seen->stops == LH_STOPS_UNKNOWN ? LH_FIT_REFUTED : usual ? LH_FIT_USUAL : LH_FIT_POSSIBLE;
    struct lh_guess likely = c->fastest;
    likely.ack_every = c->slowest.ack_every;
    if (lh_guess_ceiling_bps(c->seen, likely, ceiling) <= c->undelayed_likely_bps)
        return LH_FIT_PREDICTED;
    return (usual && !c->queue_stands) || more_qps_gain_much(c->question) ? LH_FIT_USUAL : LH_FIT_POSSIBLE;
}

uint32_t lh_usual_window_that_fits(const struct lh_question *question)
{
    const struct lh_observation *seen = question->observation;
    struct lh_guess guess = lh_slowest_guess(seen, &question->path);
    guess.ack_every = lh_likely_ack_every(&seen->evidence);
    guess.window_packets = guess.window_packets <= LH_SOFT_ROCE_WINDOW_PACKETS &&
                                   (seen->evidence.nic == LH_NIC_SOFT_ROCE || guess.window_packets > 128)
                               ? LH_SOFT_ROCE_WINDOW_PACKETS
                               : exp2(ceil(log2(fmax(guess.window_packets, LH_USUAL_WINDOW_LEAST_PACKETS))));
    bool fits = guess.window_packets <= fmin(question->path.window_packets.high, seen->in_flight_packets.high) &&
                (lh_known(seen->in_flight_packets.high) || lh_guess_ceiling_bps(seen, guess, LH_CEILING_NIC_WINDOW) <=
                                                               lh_goodput_to_explain(seen).high / LH_FULL_SHARE);
    return fits ? lh_to_u32(guess.window_packets) : 0;
}

static enum lh_fit fit_window(const struct context *c)
{
    const struct lh_workload *workload = &c->seen->evidence.workload;
    double messages = fmin(c->fastest.depth, workload->op == LH_OP_READ ? c->fastest.read_depth : INFINITY);
    double posted = messages * (double)lh_message_packets(workload->size_bytes, c->slowest.mtu);
    if (c->slowest.window_packets > c->seen->in_flight_packets.high ||
        (workload->size_bytes && c->slowest.window_packets >= posted))
        return LH_FIT_REFUTED;
    bool usual = is_iwarp(&c->seen->evidence) || c->seen->stops == LH_STOPS_WITHIN_MESSAGES ||
                 lh_usual_window_that_fits(c->question);
    return fit_cap(c, LH_CEILING_NIC_WINDOW, usual);
}

/* Programs have every depth, so any count of `messages` is usual, but it must be the count that was seen in flight. */
static enum lh_fit fit_messages(const struct context *c, enum lh_ceiling ceiling, struct lh_range messages, bool usual)
{
    const struct lh_observation *seen = c->seen;
    if (seen->stops == LH_STOPS_WITHIN_MESSAGES || messages.low > seen->in_flight_messages.high ||
        gains_nothing(c->question, run_with_more(c->question, false)))
        return LH_FIT_REFUTED;
    enum lh_fit fit = fit_cap(c, ceiling, usual);
    bool known_and_reached = lh_known(messages.high) && seen->in_flight_messages.low >= messages.high;
    return fit != LH_FIT_REFUTED && known_and_reached ? LH_FIT_PREDICTED : fit;
}

/* A window and a queue of few messages hold the rate below the ceiling of either. Then one of them gains more. */
static bool deeper_gains_more_than_window(const struct context *c)
{
    struct lh_guess deeper = c->fastest, wider = c->fastest;
    deeper.depth *= 2;
    wider.window_packets *= 2;
    return lh_guess_goodput_bps(c->seen, c->fastest) <= c->undelayed_likely_bps &&
           LH_FULL_SHARE * lh_guess_goodput_bps(c->seen, deeper) > lh_guess_goodput_bps(c->seen, wider);
}

static enum lh_fit fit_send_queue(const struct context *c)
{
    if (lh_known(c->fastest.window_packets) && deeper_gains_more_than_window(c))
        return LH_FIT_PREDICTED;
    /* A program seldom posts fewer READs than the QP may have outstanding. */
    bool read = c->seen->evidence.workload.op == LH_OP_READ;
    if (read && c->slowest.depth >= c->fastest.read_depth)
        return LH_FIT_REFUTED;
    /* Messages of any size fit any rate, which is no sign of a full queue unless the QP is seen to wait for ACKs. */
    bool suggested = !c->slowest.any_size || lh_delay_of(c->seen, LH_LIMIT_SENDER).observed ||
                     lh_usual_window_that_fits(c->question);
    return fit_messages(c, LH_CEILING_SEND_QUEUE, (struct lh_range){c->slowest.depth, c->fastest.depth},
                        suggested && (!read || lh_known(fmin(c->fastest.depth, c->fastest.read_depth))));
}

static enum lh_fit fit_max_requests(const struct context *c)
{
    bool read = c->seen->evidence.workload.op == LH_OP_READ;
    double messages = fmin(c->fastest.depth, read ? c->fastest.read_depth : INFINITY);
    if (c->seen->evidence.nic == LH_NIC_SOFT_ROCE || !lh_known(messages) || c->slowest.max_requests >= messages)
        return LH_FIT_REFUTED;
    return fit_messages(c, LH_CEILING_NIC_REQUESTS, c->question->path.max_requests,
                        c->slowest.max_requests == LH_USUAL_MAX_REQUESTS);
}

static enum lh_fit fit_read_depth(const struct context *c)
{
    if (c->seen->evidence.workload.op != LH_OP_READ || c->slowest.read_depth > c->fastest.depth)
        return LH_FIT_REFUTED;
    return fit_messages(c, LH_CEILING_READ_DEPTH, (struct lh_range){c->slowest.read_depth, c->fastest.read_depth},
                        true);
}

static enum lh_fit fit_link(const struct context *c)
{
    const struct lh_observation *seen = c->seen;
    struct lh_range link_bps = c->question->path.link_bps;
    double wire_bps = seen->evidence.goodput_bps / lh_guess_efficiency(seen, c->fastest);
    if (wire_bps >= LH_FULL_SHARE * fmin(link_bps.high, lh_bond_reach_bps(&seen->evidence)))
        return wire_bps * seen->goodput_bps.low / seen->evidence.goodput_bps >= LH_FULL_SHARE * link_bps.high
                   ? LH_FIT_CERTAIN
                   : LH_FIT_PREDICTED;
    if (seen->goodput_bps.high / lh_guess_efficiency(seen, c->slowest) < LH_FULL_SHARE * link_bps.low)
        return LH_FIT_REFUTED;
    if (seen->unbroken)
        return LH_FIT_PREDICTED;
    /* The port's rate is the likeliest for the link. Any other upper bound was measured, and the middle is likeliest.
     */
    if (link_bps.high != seen->evidence.port_rate_bps && wire_bps >= LH_FULL_SHARE * sqrt(link_bps.low * link_bps.high))
        return LH_FIT_PREDICTED;
    return c->queue_stands || lh_is_usual_link_rate(wire_bps) ? LH_FIT_USUAL : LH_FIT_POSSIBLE;
}

static enum lh_fit fit_bus(const struct context *c)
{
    struct lh_range bus_bps = c->seen->bus_bps;
    if (c->seen->goodput_bps.high < fmax(bus_bps.low, lh_known(bus_bps.high) ? 0 : SLOWEST_BUS_BPS) ||
        c->seen->goodput_bps.low * LH_FULL_SHARE > bus_bps.high ||
        gain_of(c->question, run_with_more(c->question, true)) * LH_FULL_SHARE > 1)
        return LH_FIT_REFUTED;
    return lh_known(bus_bps.high) ? LH_FIT_PREDICTED : LH_FIT_POSSIBLE;
}

/*
 * The share of the time from which ending a delay gains more than lifting a cap does. Ending it gains 1 / (1 - share).
 * Lifting the cap gains 1 / share at most, and no more than the link has room for.
 */
static double leading_share(const struct context *c, double link_bps)
{
    double link_use = c->seen->evidence.goodput_bps / lh_guess_efficiency(c->seen, c->fastest) / link_bps;
    return fmin(0.5, 1 - sqrt(fmin(link_use, LH_FULL_SHARE)));
}

/* The rate of a link that would leave as much room as there is between the lowest ceiling and the next. */
static double next_ceiling_as_link_bps(const struct context *c)
{
    double lowest = INFINITY, next = INFINITY;
    for (enum lh_ceiling ceiling = 0; ceiling < LH_CEILING_COUNT; ceiling++) {
        double bps = lh_guess_ceiling_bps(c->seen, c->fastest, ceiling);
        next = fmin(next, fmax(lowest, bps));
        lowest = fmin(lowest, bps);
    }
    return fmin(next / lh_guess_efficiency(c->seen, c->fastest), c->fastest.link_bps);
}

static bool sets_a_rate(enum lh_limit limit)
{
    return limit == LH_LIMIT_CONGESTION || limit == LH_LIMIT_PAUSE;
}

/* Together, the delays cost what the goodput lacks of the model's. That narrows down what each of them cost. */
static void share_out_delays(const struct context *c, struct lh_delay *delays)
{
    struct lh_range goodput_bps = lh_goodput_to_explain(c->seen);
    double pace_bps = c->seen->evidence.rate_limit_bps;
    struct lh_guess likely = c->slowest;
    likely.ack_every = lh_likely_ack_every(&c->seen->evidence);
    likely.max_requests = fmax(likely.max_requests, fmin(c->fastest.max_requests, LH_USUAL_MAX_REQUESTS));
    double least = 1 - goodput_bps.high / fmin(lh_guess_goodput_bps(c->seen, c->slowest), pace_bps);
    double most = 1 - goodput_bps.low / fmin(lh_guess_goodput_bps(c->seen, c->fastest), pace_bps);
    double lacking = 1 - c->seen->evidence.goodput_bps / fmin(lh_guess_goodput_bps(c->seen, likely), pace_bps);

    /* What a recovery costs is known far better than what a CNP or a pause frame does, so those get the rest. */
    double highs = 0, likelies[2] = {0};
    for (enum lh_limit limit = 0; limit < LH_LIMIT_COUNT; limit++) {
        highs += delays[limit].share.high;
        likelies[sets_a_rate(limit)] += delays[limit].likely_share;
    }
    double total = fmin(fmax(lacking, likelies[false] + likelies[true]), fmin(most, 1));
    double recovering = likelies[true] > 0 ? fmin(likelies[false], total) : total;
    for (enum lh_limit limit = 0; limit < LH_LIMIT_COUNT; limit++) {
        struct lh_delay *delay = &delays[limit];
        delay->share = lh_range_narrow(delay->share, (struct lh_range){least - (highs - delay->share.high), most});
        double part = delay->likely_share / likelies[sets_a_rate(limit)]; /* unknown if there is none to share out */
        double likely_share = part * (sets_a_rate(limit) ? total - recovering : recovering);
        delay->likely_share = fmin(fmax(likely_share, delay->share.low), delay->share.high);
    }
}

static enum lh_fit fit_delay(const struct context *c, enum lh_limit limit, const struct lh_delay *delay,
                             const struct lh_fits *fits, bool capped)
{
    struct lh_range link_bps = c->question->path.link_bps;
    if (delay->share.low >= leading_share(c, link_bps.high))
        return LH_FIT_CERTAIN;
    /* A queue shows that the link has no room, so resends take from the goodput, and pause frames only keep to its
     * rate. */
    bool link_is_busy = c->queue_stands && fits->of[LH_LIMIT_LINK] != LH_FIT_REFUTED;
    bool resends = limit != LH_LIMIT_SENDER && !sets_a_rate(limit);
    double leading = link_is_busy && resends ? 1 - LH_FULL_SHARE : leading_share(c, next_ceiling_as_link_bps(c));
    /* A run with larger messages has measured what lifting a cap on messages gains. */
    double lifted_gain = gain_of(c->question, run_with_more(c->question, false));
    if (lh_known(lifted_gain) &&
        LH_MAX(fits->of[LH_LIMIT_SEND_QUEUE], fits->of[LH_LIMIT_READ_DEPTH]) > fits->of[LH_LIMIT_NIC_WINDOW])
        leading = fmin(1 - fmin(1 / lifted_gain, LH_FULL_SHARE), 0.5);
    /* A pause stops all QPs together, so it is not what holds a rate that more QPs raise. */
    bool harmless_pause =
        limit == LH_LIMIT_PAUSE && (fits->of[LH_LIMIT_LINK] >= LH_FIT_USUAL || more_qps_gain_much(c->question));
    if (delay->likely_share >= leading && !harmless_pause)
        return LH_FIT_PREDICTED;
    return delay->share.high > (1 - LH_FULL_SHARE) / (capped ? 1 : 2) ? LH_FIT_POSSIBLE : LH_FIT_REFUTED;
}

static enum lh_fit best_fit(const struct lh_fits *fits, uint32_t limits)
{
    enum lh_fit best = LH_FIT_REFUTED;
    for (enum lh_limit limit = 0; limit < LH_LIMIT_COUNT; limit++)
        if (limits & lh_limit_bit(limit))
            best = LH_MAX(best, fits->of[limit]);
    return best;
}

static void lower_fits(struct lh_fits *fits, uint32_t limits, enum lh_fit from_most, enum lh_fit to)
{
    for (enum lh_limit limit = 0; limit < LH_LIMIT_COUNT; limit++)
        if (limits & lh_limit_bit(limit) && fits->of[limit] <= from_most)
            fits->of[limit] = LH_MIN(fits->of[limit], to);
}

static void try_delays(const struct context *c, const struct lh_delay *delays, uint32_t caps, struct lh_fits *fits)
{
    enum lh_fit cap_fit = best_fit(fits, caps), steady_fit = best_fit(fits, ~lh_delay_limits());
    enum lh_limit costliest = LH_LIMIT_UNKNOWN;
    for (enum lh_limit limit = 0; limit < LH_LIMIT_COUNT; limit++) {
        fits->time_share[limit] = delays[limit].likely_share;
        costliest = delays[limit].likely_share > delays[costliest].likely_share ? limit : costliest;
        if (delays[limit].observed)
            fits->of[limit] = fit_delay(c, limit, &delays[limit], fits, cap_fit != LH_FIT_REFUTED);
    }
    lower_fits(fits, lh_delay_limits() & ~lh_limit_bit(costliest), LH_FIT_CERTAIN, LH_FIT_POSSIBLE);
    if (fits->of[costliest] >= LH_FIT_PREDICTED)
        lower_fits(fits, caps, LH_FIT_PREDICTED, LH_FIT_POSSIBLE);
    else if (fits->of[costliest] == LH_FIT_POSSIBLE && steady_fit == LH_FIT_REFUTED)
        fits->of[costliest] = LH_FIT_USUAL;

    uint32_t lookalikes = best_fit(fits, c->seen->lookalikes) == LH_FIT_REFUTED ? 0 : c->seen->lookalikes;
    for (enum lh_limit limit = 0; limit < LH_LIMIT_COUNT; limit++)
        if (lookalikes & lh_limit_bit(limit))
            fits->of[limit] = LH_MIN(LH_MAX(fits->of[limit], LH_FIT_POSSIBLE), LH_FIT_PREDICTED);

    /* What the source cannot see is suspected only for want of a better explanation, and only if it is common. */
    enum lh_fit explained = best_fit(fits, UINT32_MAX);
    if (!delays[LH_LIMIT_SENDER].observed && explained < LH_FIT_PREDICTED)
        fits->of[LH_LIMIT_SENDER] = LH_FIT_POSSIBLE;
    if (!delays[LH_LIMIT_LOSS].observed && explained < LH_FIT_USUAL)
        fits->of[LH_LIMIT_LOSS] = LH_FIT_POSSIBLE;
    if (!delays[LH_LIMIT_LOSS].observed && !delays[LH_LIMIT_CONGESTION].observed && explained < LH_FIT_USUAL)
        fits->of[LH_LIMIT_CONGESTION] = LH_FIT_POSSIBLE;
}

struct lh_fits lh_hypotheses_try(const struct lh_question *question)
{
    const struct lh_observation *seen = question->observation;
    struct context c = {
        .question = question,
        .seen = seen,
        .slowest = lh_slowest_guess(seen, &question->path),
        .fastest = lh_fastest_guess(seen, &question->path),

        .queue_stands = seen->loaded_rtt_ns.low > fmax(seen->rtt_ns.high / LH_FULL_SHARE,
                                                       seen->rtt_ns.high + lh_message_queue_ns(&seen->evidence)) &&
                        seen->stops <= LH_STOPS_NEVER,
    };
    struct lh_delay delays[LH_LIMIT_COUNT] = {0};
    for (enum lh_limit limit = 0; limit < LH_LIMIT_COUNT; limit++)
        if (lh_delay_limits() & lh_limit_bit(limit))
            delays[limit] = lh_delay_of(seen, limit);
    share_out_delays(&c, delays);
    double most = 0, likely = 0;
    for (enum lh_limit limit = 0; limit < LH_LIMIT_COUNT; limit++) {
        most += delays[limit].share.high;
        likely += sets_a_rate(limit) ? 0 : delays[limit].likely_share;
    }
    /* Beyond half of the time, the delay is the limit. No cap is the limit if another is lower. */
    double lowest_cap_bps = lh_guess_goodput_bps(seen, c.fastest), goodput_bps = lh_goodput_to_explain(seen).high;
    c.undelayed_most_bps =
        fmin(goodput_bps / (1 - fmin(most, 0.5)),
             fmax(lowest_cap_bps, goodput_bps / seen->goodput_bps.high * seen->evidence.goodput_bps));
    c.undelayed_likely_bps = fmin(goodput_bps / (1 - fmin(likely, 0.5)), c.undelayed_most_bps);

    struct lh_fits fits = {0};
    enum lh_limit window = is_iwarp(&seen->evidence) ? LH_LIMIT_TCP_WINDOW : LH_LIMIT_NIC_WINDOW;
    enum lh_fit by_depth = fit_send_queue(&c), by_max_requests = fit_max_requests(&c);
    fits.by_max_requests = by_max_requests > by_depth;
    fits.of[LH_LIMIT_SEND_QUEUE] = LH_MAX(by_depth, by_max_requests);
    fits.of[LH_LIMIT_READ_DEPTH] = fit_read_depth(&c);
    fits.of[window] = fit_window(&c);
    fits.of[LH_LIMIT_LINK] = fit_link(&c);
    fits.of[LH_LIMIT_PCIE] = fit_bus(&c);

    /* Where a known cap or pace explains the rate, another that was not seen could only happen to stand at the same
     * height. */
    uint32_t caps = lh_limit_bit(window) | lh_limit_bit(LH_LIMIT_SEND_QUEUE) | lh_limit_bit(LH_LIMIT_READ_DEPTH);
    bool paced = goodput_bps >= seen->evidence.rate_limit_bps;
    bool undelayed = is_steady(seen) && LH_FULL_SHARE * c.undelayed_likely_bps <= goodput_bps;
    uint32_t seen_caps = seen->stops == LH_STOPS_WITHIN_MESSAGES && !paced ? lh_limit_bit(window) : 0;
    if (paced || (undelayed && best_fit(&fits, caps) == LH_FIT_PREDICTED))
        lower_fits(&fits, (caps & ~seen_caps) | lh_limit_bit(LH_LIMIT_PCIE), paced ? LH_FIT_PREDICTED : LH_FIT_USUAL,
                   LH_FIT_REFUTED);
    if (paced)
        fits.of[LH_LIMIT_SENDER] = LH_FIT_PREDICTED;
    else
        try_delays(&c, delays, caps, &fits);
    /* One rate in seven is near some slot's by chance, so an unseen bus leads only what is merely possible. */
    if (fits.of[LH_LIMIT_PCIE] == LH_FIT_POSSIBLE && best_fit(&fits, UINT32_MAX) == LH_FIT_POSSIBLE &&
        lh_is_usual_bus_goodput(seen->evidence.goodput_bps))
        fits.of[LH_LIMIT_PCIE] = LH_FIT_USUAL;
    return fits;
}
