#include "advisors/diagnosis/diagnosis.h"

#include "advisors/diagnosis/candidates.h"
#include "advisors/diagnosis/delays.h"
#include "advisors/diagnosis/guess.h"
#include "advisors/diagnosis/hypotheses.h"

/* Of those that fit equally well, the first is named. A full link comes first, since nothing else can then gain. */
static const enum lh_limit precedence[] = {
    LH_LIMIT_PCIE,
    LH_LIMIT_LINK,
    LH_LIMIT_SENDER,
    LH_LIMIT_LOSS,
    LH_LIMIT_CONGESTION,
    LH_LIMIT_PAUSE,
    LH_LIMIT_RECEIVER_NOT_READY,
    LH_LIMIT_EARLY_RESEND,
    LH_LIMIT_REORDERING,
    LH_LIMIT_READ_DEPTH,
    LH_LIMIT_SEND_QUEUE,
    LH_LIMIT_NIC_WINDOW,
    LH_LIMIT_TCP_WINDOW,
};

/* Why nothing can be read from the observation, or NULL. */
static const char *obstacle_in(const struct lh_question *question)
{
    const struct lh_observation *seen = question->observation;
    if (seen->obstacle)
        return seen->obstacle;
    if (!(seen->evidence.goodput_bps > 0))
        return "No rate was measured.";
    struct lh_guess fastest = lh_fastest_guess(seen, &question->path);
    double goodput_bps = LH_FULL_SHARE * seen->goodput_bps.low;
    if (seen->evidence.path.rate_bps > 0 && goodput_bps > fastest.link_bps * lh_guess_efficiency(seen, fastest))
        return "The goodput is more than a link of the given rate can carry.";
    fastest.window_packets = fastest.max_requests = fastest.link_bps = INFINITY;
    if (seen->stops != LH_STOPS_NEVER && LH_FULL_SHARE * goodput_bps > lh_guess_goodput_bps(seen, fastest))
        return "More was in flight than the send queue allows, so the round trip must be shorter than given.";
    return NULL;
}

#define DISTURBED "The transfer was disturbed, but what that cost is known only roughly."

static const char *doubt_among(uint32_t candidates, const struct lh_question *question, const struct lh_fits *fits)
{
    const struct lh_observation *seen = question->observation;
    bool window_or_queue =
        candidates & lh_limit_bit(LH_LIMIT_NIC_WINDOW) && candidates & lh_limit_bit(LH_LIMIT_SEND_QUEUE);
    if (window_or_queue && fits->by_max_requests)
        return "A NIC's cap on outstanding requests, often 128, would give the same rate as a window.";
    if (window_or_queue && seen->stops == LH_STOPS_BETWEEN_MESSAGES)
        return "The sender always stops between two messages, as it would for a window and for a send queue.";
    if (candidates & lh_limit_bit(LH_LIMIT_LINK))
        return "The link's rate is not known well enough to say whether it is full.";
    if (candidates & lh_limit_bit(LH_LIMIT_LOSS) && !lh_delay_of(seen, LH_LIMIT_LOSS).observed)
        return "No usual window gives this rate, and nothing shows whether there was loss or congestion.";
    if (candidates & lh_limit_bit(LH_LIMIT_SENDER))
        return "A sender that has too little to send, or too little processor time, would look the same.";
    if (candidates & lh_delay_limits())
        return DISTURBED;
    return NULL;
}

static struct lh_verdict verdict_of(const struct lh_question *question, const struct lh_fits *fits)
{
    enum lh_limit first = LH_LIMIT_UNKNOWN;
    uint32_t survivors = 0, equals = 0;
    for (const enum lh_limit *limit = precedence; limit < precedence + LH_COUNT_OF(precedence); limit++) {
        if (fits->of[*limit] == LH_FIT_REFUTED)
            continue;
        survivors |= lh_limit_bit(*limit);
        equals = fits->of[*limit] > fits->of[first] ? 0 : equals + (fits->of[*limit] == fits->of[first]);
        first = fits->of[*limit] > fits->of[first] ? *limit : first;
    }
    enum lh_fit fit = fits->of[first];
    if (!survivors)
        return (struct lh_verdict){.doubt = "None of the limits that longhaul knows would give this rate."};
    if (fit == LH_FIT_CERTAIN)
        return (struct lh_verdict){.limit = first, .confidence = LH_CONFIDENCE_HIGH};
    if (survivors == lh_limit_bit(first)) {
        /* Where the source cannot see loss, only a known setting rules it out. */
        bool sure = fit == LH_FIT_PREDICTED || lh_delay_of(question->observation, LH_LIMIT_LOSS).observed;
        return (struct lh_verdict){.limit = first, .confidence = sure ? LH_CONFIDENCE_HIGH : LH_CONFIDENCE_MEDIUM};
    }
    bool leads = equals == 0 || fit == LH_FIT_PREDICTED;
    if (question->observation->evidence.origin == LH_ORIGIN_CAPTURE)
        survivors = lh_likeliest_three(survivors, leads ? first : LH_LIMIT_UNKNOWN, question->observation, fits);
    return (struct lh_verdict){.limit = leads ? first : LH_LIMIT_UNKNOWN,
                               .candidates = survivors,
                               .confidence = leads ? LH_CONFIDENCE_MEDIUM : LH_CONFIDENCE_LOW,
                               .doubt =
                                   leads && lh_limit_bit(first) & lh_delay_limits() & ~lh_limit_bit(LH_LIMIT_SENDER)
                                       ? DISTURBED
                                       : doubt_among(survivors, question, fits)};
}

static bool is_settled(struct lh_range range)
{
    return range.low >= LH_FULL_SHARE * range.high;
}

/* Most windows are a power of two. */
static double roundest_in(struct lh_range range)
{
    double power = exp2(ceil(log2(range.low)));
    return power <= range.high ? power : round(sqrt(range.low * range.high));
}

/* The window where it is the limit: what was seen in flight, or the least that gives the goodput with the usual ACKs.
 */
static double likely_window_packets(const struct lh_question *question)
{
    const struct lh_observation *seen = question->observation;
    if (lh_known(seen->evidence.in_flight.packets))
        return seen->evidence.in_flight.packets;
    uint32_t usual = lh_usual_window_that_fits(question);
    if (usual)
        return usual;
    struct lh_observation usual_acks = *seen;
    usual_acks.evidence.path.ack_every = lh_likely_ack_every(&seen->evidence);
    usual_acks.goodput_bps = lh_range_exactly(seen->evidence.goodput_bps);
    usual_acks.rtt_ns = lh_range_exactly((double)seen->evidence.path.rtt_ns);
    usual_acks.one_message = true; /* the best figure has no allowance for error */
    double least = lh_path_bounds_of(&usual_acks, 1).window_packets.low;
    struct lh_range known = question->path.window_packets;
    return least >= known.low ? least : known.high < 2 * known.low ? roundest_in(known) : known.low;
}

/* The ACK spacing with which the window gives the observed goodput, so that predictions start from the truth. */
static uint32_t fitted_ack_every(const struct lh_question *question, double window_packets)
{
    const struct lh_observation *seen = question->observation;
    struct lh_guess guess = lh_fastest_guess(seen, &question->path);
    guess.window_packets = window_packets;
    guess.rtt_ns = (double)seen->evidence.path.rtt_ns;
    uint32_t best = guess.ack_every = lh_likely_ack_every(&seen->evidence);
    double least_error = fabs(log(lh_guess_goodput_bps(seen, guess) / seen->evidence.goodput_bps));
    for (guess.ack_every = 1; guess.ack_every <= window_packets; guess.ack_every += guess.ack_every / 8 + 1) {
        double error = fabs(log(lh_guess_goodput_bps(seen, guess) / seen->evidence.goodput_bps));
        if (error < least_error / 2) {
            least_error = error;
            best = guess.ack_every;
        }
    }
    return best;
}

/* By Little's law, where the source did not see it. */
static void add_in_flight(struct lh_evidence *evidence, enum lh_limit limit)
{
    double size_bytes = lh_unless_zero((double)evidence->workload.size_bytes);
    double rtt_ns = lh_unless_zero((double)evidence->path.rtt_ns);
    if (limit == LH_LIMIT_LINK || !lh_known(rtt_ns))
        rtt_ns = fmax(rtt_ns, evidence->loaded_rtt_ns);
    evidence->in_flight.bytes = evidence->goodput_bps / 8e9 * rtt_ns / lh_unless_zero(evidence->workload.qps);
    evidence->in_flight.messages = evidence->in_flight.bytes / size_bytes;
    if (!evidence->path.mtu)
        return;
    double packets = lh_known(size_bytes)
                         ? evidence->in_flight.messages *
                               (double)lh_message_packets(evidence->workload.size_bytes, evidence->path.mtu)
                         : evidence->in_flight.bytes / evidence->path.mtu;
    evidence->in_flight.packets = packets < 1 ? packets : round(packets); /* many QPs may share each one */
}

static void add_path(const struct lh_question *question, enum lh_limit limit, struct lh_evidence *evidence)
{
    struct lh_path *path = &evidence->path;
    const struct lh_path_bounds *bounds = &question->path;
    if (!path->window_packets && path->mtu && is_settled(bounds->window_packets) && limit != LH_LIMIT_TCP_WINDOW)
        path->window_packets = lh_to_u32(roundest_in(bounds->window_packets));
    if (!path->window_packets && path->mtu && limit == LH_LIMIT_NIC_WINDOW) {
        path->window_packets = LH_MIN(lh_to_u32(likely_window_packets(question)), LH_WINDOW_MAX);
        /* A READ is answered whole, so its rate is the same for many windows. */
        if (evidence->workload.op == LH_OP_READ ||
            !(lh_known(evidence->in_flight.packets) || lh_usual_window_that_fits(question)))
            evidence->window_range_packets = bounds->window_packets;
    }
    if (!path->ack_every && path->window_packets && limit == LH_LIMIT_NIC_WINDOW && path->rtt_ns)
        path->ack_every = fitted_ack_every(question, path->window_packets);

    const struct lh_observation *seen = question->observation;
    double wire_bps = evidence->goodput_bps / lh_guess_efficiency(seen, lh_fastest_guess(seen, bounds));
    if (path->rate_bps > 0)
        return;
    if (is_settled(bounds->link_bps))
        path->rate_bps =
            bounds->link_bps.high == evidence->port_rate_bps
                ? evidence->port_rate_bps
                : fmax(sqrt(bounds->link_bps.low * bounds->link_bps.high), fmin(wire_bps, bounds->link_bps.high));
    else if (limit == LH_LIMIT_LINK)
        path->rate_bps = fmin(fmax(wire_bps, bounds->link_bps.low), LH_RATE_MAX_BPS);
    else if (lh_known(bounds->link_bps.high))
        evidence->port_rate_bps = bounds->link_bps.high;
}

static void add_conclusions(const struct lh_question *question, const struct lh_fits *fits, enum lh_limit limit,
                            struct lh_evidence *evidence)
{
    add_path(question, limit, evidence);
    if (!lh_known(evidence->in_flight.packets))
        add_in_flight(evidence, limit);
    uint32_t messages = LH_MIN(lh_to_u32(round(evidence->in_flight.messages)), LH_DEPTH_MAX);
    if (limit == LH_LIMIT_SEND_QUEUE && fits->by_max_requests)
        evidence->path.max_requests = lh_to_u32(question->path.max_requests.low);
    else if (limit == LH_LIMIT_SEND_QUEUE && !evidence->workload.depth)
        evidence->workload.depth = messages;
    if (limit == LH_LIMIT_READ_DEPTH && !evidence->workload.read_depth)
        evidence->workload.read_depth = messages;
    if (!lh_known(evidence->time_share[limit]))
        evidence->time_share[limit] = lh_unless_zero(fits->time_share[limit]);
}

/*
 * Where the observation cannot tell loss from reordering, others on the same path may. Gaps without duplicates prove
 * loss, if one QP met them: among several, an ACK often comes before the QP has its turn to send the copy. Duplicates
 * only suggest reordering, since a lost NAK or a needless timeout makes them too.
 */
static struct lh_observation with_cause_of_gaps(struct lh_observation seen, const struct lh_observation *others,
                                                size_t count)
{
    if (!(seen.lookalikes & lh_limit_bit(LH_LIMIT_REORDERING)))
        return seen;
    bool lost = false, late = false;
    for (const struct lh_observation *other = others; other < others + count; other++) {
        const struct lh_events *events = &other->evidence.events;
        lost |= events->losses > fmax(events->timeouts, 0) && !other->lookalikes && other->evidence.workload.qps <= 1;
        late |= events->reorderings > 0;
    }
    struct lh_events *events = &seen.evidence.events;
    if (late && !lost && events->losses > 0) {
        events->reorderings = events->losses;
        events->losses = seen.evidence.path.loss = 0;
        seen.time_share[LH_LIMIT_REORDERING] = seen.time_share[LH_LIMIT_LOSS];
        seen.time_share[LH_LIMIT_LOSS] = LH_RANGE_UNKNOWN;
    } else if (lost && events->reorderings > 0) {
        events->losses = events->reorderings;
        events->reorderings = LH_UNKNOWN;
        seen.evidence.path.loss = events->data_packets > 0 ? fmin(events->losses / events->data_packets, 1) : 0;
        seen.time_share[LH_LIMIT_LOSS] = seen.time_share[LH_LIMIT_REORDERING];
        seen.time_share[LH_LIMIT_REORDERING] = LH_RANGE_UNKNOWN;
    }
    if (lost && !late)
        seen.lookalikes = 0;
    return seen;
}

struct lh_diagnosis lh_diagnose_on(const struct lh_path_bounds *path, const struct lh_observation *observations,
                                   size_t count, size_t subject)
{
    const struct lh_observation settled = with_cause_of_gaps(observations[subject], observations, count),
                                *seen = &settled;
    struct lh_question question = {.observation = seen, .path = *path, .others = observations, .other_count = count};
    struct lh_diagnosis diagnosis = {.evidence = seen->evidence, .path = *path};
    if (seen->unanswered) {
        /* A source that doubts its own sight says so in the obstacle. */
        enum lh_confidence confidence = seen->obstacle ? LH_CONFIDENCE_MEDIUM : LH_CONFIDENCE_HIGH;
        diagnosis.verdict =
            (struct lh_verdict){LH_LIMIT_UNREACHABLE, .confidence = confidence, .doubt = seen->obstacle};
        return diagnosis;
    }
    for (enum lh_limit limit = 0; limit < LH_LIMIT_COUNT; limit++)
        if (seen->time_share[limit].low >= 1 && !(seen->evidence.goodput_bps > 0)) {
            diagnosis.verdict = (struct lh_verdict){limit, .confidence = LH_CONFIDENCE_HIGH};
            return diagnosis;
        }
    diagnosis.verdict.doubt = obstacle_in(&question);
    if (diagnosis.verdict.doubt)
        return diagnosis;
    struct lh_fits fits = lh_hypotheses_try(&question);
    diagnosis.verdict = verdict_of(&question, &fits);
    add_conclusions(&question, &fits, diagnosis.verdict.limit, &diagnosis.evidence);
    return diagnosis;
}

struct lh_diagnosis lh_diagnose_among(const struct lh_observation *observations, size_t count, size_t subject)
{
    struct lh_path_bounds path = lh_path_bounds_of(observations, count);
    return lh_diagnose_on(&path, observations, count, subject);
}
