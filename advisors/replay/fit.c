#include "advisors/replay/fit.h"

#include <stdio.h>

#include "core/base/units.h"
#include "core/wire/overhead.h"
#include "core/wire/usual.h"

#define ASSUME(fit, setting, ...) snprintf((fit)->assumed[setting], sizeof((fit)->assumed[setting]), __VA_ARGS__)
#define CAPTURE_MORE "capture both directions of a steady transfer for ten round trips or more"

/* More in flight than this share of what the path holds stood in a queue, so it was a ceiling and not just the pipe. */
#define QUEUED 1.15
#define UNSEEN_RATE_BPS 100e9

const char *const lh_setting_names[LH_SETTING_COUNT] = {
    "rate", "rtt", "window", "depth", "read-depth", "ack-every", "mtu", "loss", "offered", "adaptive", "marks", "rnr"};

static bool check_enough(const struct lh_evidence *evidence, const struct lh_verdict *verdict, struct lh_error *err)
{
    const struct lh_workload *workload = &evidence->workload;
    if (workload->op == LH_OP_ATOMIC)
        return lh_fail(err, "choose another flow with --flow", "atomics are not simulated");
    if (verdict->limit == LH_LIMIT_UNREACHABLE)
        return lh_fail(err, "mend that first: longhaul analyze says how",
                       "the capture does not show why nothing gets through");
    if (evidence->path.rtt_ns <= 0 || evidence->path.rtt_ns > LH_RTT_MAX_NS)
        return lh_fail(err, CAPTURE_MORE, "the capture does not show the round trip");
    if (workload->size_bytes == 0 || workload->size_bytes > LH_SIZE_MAX_BYTES)
        return lh_fail(err, "capture at least one whole message", "the capture does not show the size of the messages");
    if (!(evidence->goodput_bps > 0))
        return lh_fail(err, CAPTURE_MORE, "the capture shows no data that was delivered");
    if (verdict->limit == LH_LIMIT_UNKNOWN && verdict->candidates == 0)
        return lh_fail(err, CAPTURE_MORE, "the capture does not show what limits the transfer");
    return true;
}

/* The slowest usual link that could have carried what was seen. */
static double assume_rate_bps(const struct lh_evidence *evidence, const struct lh_path *path, double burst_bps,
                              struct lh_fit *fit)
{
    static const double usual_bps[] = {1e9, 10e9, 25e9, 40e9, 50e9, 100e9, 200e9, 400e9, 800e9, LH_RATE_MAX_BPS};
    const struct lh_workload *workload = &evidence->workload;
    double wire_bytes = (double)lh_message_wire_bytes(path->framing, path->mtu, workload->op, workload->size_bytes);
    double used_bps = evidence->goodput_bps * wire_bytes / (double)workload->size_bytes;
    double least_bps = fmax(used_bps, lh_known(burst_bps) ? 0.95 * burst_bps : UNSEEN_RATE_BPS);
    size_t i = 0;
    while (i + 1 < LH_COUNT_OF(usual_bps) && usual_bps[i] < least_bps)
        i++;
    ASSUME(fit, LH_SETTING_RATE, "The link was never full, so its rate is taken as %s%s. It is at least %s.",
           lh_format_rate(usual_bps[i]).text, lh_known(burst_bps) ? ", the next usual one above the bursts" : "",
           lh_format_rate(used_bps).text);
    return usual_bps[i];
}

static uint32_t assume_ack_every(const struct lh_evidence *evidence, uint64_t message_packets, struct lh_fit *fit)
{
    bool soft_roce = evidence->nic == LH_NIC_SOFT_ROCE;
    uint32_t ack_every = (uint32_t)LH_MAX(message_packets, soft_roce ? LH_SOFT_ROCE_ACK_EVERY : LH_USUAL_ACK_EVERY);
    if (evidence->workload.op != LH_OP_READ)
        ASSUME(fit, LH_SETTING_ACK_EVERY, "Longer messages are taken to ask for an ACK every %u packets.", ack_every);
    return ack_every;
}

static struct lh_path fit_path(const struct lh_evidence *evidence, double burst_bps, struct lh_fit *fit)
{
    struct lh_path path = evidence->path;
    path.window_packets = path.max_requests = 0;
    if (path.framing == LH_FRAMING_IWARP) { /* to the model, TCP acknowledges each packet */
        path.mtu = LH_MTU_MAX;
        path.ack_every = 1;
    } else if (path.mtu == 0) {
        path.mtu = LH_MTU_MAX;
        ASSUME(fit, LH_SETTING_MTU, "No message took more than one packet, so the MTU is taken as %u.", path.mtu);
    }
    if (!(path.rate_bps > 0))
        path.rate_bps = assume_rate_bps(evidence, &path, burst_bps, fit);
    path.rate_bps = fmin(fmax(path.rate_bps, 1e3), LH_RATE_MAX_BPS);
    if (path.ack_every == 0)
        path.ack_every = assume_ack_every(evidence, lh_message_packets(evidence->workload.size_bytes, path.mtu), fit);
    if (path.loss > 0)
        ASSUME(fit, LH_SETTING_LOSS, "Loss is taken to be random, at %s of the packets whatever the load.",
               lh_format_fraction(path.loss).text);
    return path;
}

static void fit_troubles(const struct lh_evidence *evidence, const struct lh_verdict *verdict,
                         struct lh_scenario *scenario, struct lh_fit *fit)
{
    const struct lh_events *events = &evidence->events;
    scenario->path.reorder = fmin(fmax(events->reorderings / events->data_packets, 0), 1);
    scenario->path.pause = fmin(fmax(evidence->time_share[LH_LIMIT_PAUSE], 0), 0.99);
    if (events->early_resends > 0 && evidence->resend_after_ns >= 1e3 && evidence->resend_after_ns < LH_RTT_MAX_NS) {
        scenario->path.adaptive_ns = (int64_t)evidence->resend_after_ns;
        ASSUME(fit, LH_SETTING_ADAPTIVE, "The timer that resends early is taken to stay at %s, and to double.",
               lh_format_time(evidence->resend_after_ns).text);
    }
    if (verdict->limit == LH_LIMIT_CONGESTION) {
        scenario->path.path.marks = fmin(fmax(events->cnps / events->data_packets, LH_LEAST_CHANCE), LH_MOST_CHANCE);
        ASSUME(fit, LH_SETTING_MARKS,
               "Switches are taken to mark the share of the packets that gives the capture's rate, whatever the load, "
               "and the NIC to run DCQCN at NVIDIA's defaults.");
    }
    if (verdict->limit == LH_LIMIT_RECEIVER_NOT_READY) {
        double messages =
            events->data_packets / (double)lh_message_packets(scenario->workload.size_bytes, scenario->path.path.mtu);
        scenario->workload.op = LH_OP_SEND; /* a WRITE with immediate data takes a buffer as a SEND does */
        scenario->path.path.rnr = fmin(fmax(events->rnr_naks / messages, LH_LEAST_CHANCE), LH_MOST_CHANCE);
        scenario->path.path.rnr_wait_ns = (int64_t)fmax(evidence->rnr_wait_ns, 0);
        ASSUME(fit, LH_SETTING_RNR,
               "The receiver is taken to lack a buffer for the share of the messages that gives the capture's rate, "
               "whatever the load.");
    }
    if (verdict->limit == LH_LIMIT_SENDER) {
        scenario->offered_bps = evidence->goodput_bps;
        ASSUME(fit, LH_SETTING_OFFERED, "The application is taken to offer %s, evenly, whatever else changes.",
               lh_format_rate(evidence->goodput_bps).text);
    }
}

/* What the most in flight can be, as lh_limit_bit(); none if it was only what the link or the application let be. */
static uint32_t possible_ceilings(const struct lh_evidence *evidence, const struct lh_verdict *verdict,
                                  const struct lh_scenario *scenario)
{
    const struct lh_path *path = &scenario->path.path;
    bool read = evidence->workload.op == LH_OP_READ;
    uint32_t window = lh_limit_bit(LH_LIMIT_NIC_WINDOW);
    uint32_t depth = lh_limit_bit(read ? LH_LIMIT_READ_DEPTH : LH_LIMIT_SEND_QUEUE);
    uint32_t caps = window | lh_limit_bit(LH_LIMIT_SEND_QUEUE) | lh_limit_bit(LH_LIMIT_READ_DEPTH);
    uint32_t named = (verdict->candidates | lh_limit_bit(verdict->limit)) & caps;
    if (verdict->limit == LH_LIMIT_TCP_WINDOW)
        return window;
    if (!(evidence->in_flight.packets >= 1) || verdict->limit == LH_LIMIT_SENDER ||
        (verdict->limit == LH_LIMIT_CONGESTION && !named))
        return 0;
    if (named)
        return (named & window) | (named & ~window ? depth : 0);

    double pipe_bytes = path->rate_bps * (double)path->rtt_ns / 8e9 / scenario->workload.qps;
    double in_flight = evidence->in_flight.bytes / pipe_bytes;
    if (in_flight < QUEUED && in_flight > 1 / QUEUED / QUEUED)
        return 0;
    double message_packets = (double)lh_message_packets(evidence->workload.size_bytes, path->mtu);
    return fmod(evidence->in_flight.packets, message_packets) == 0 ? window | depth : window;
}

static struct lh_scenario with_ceiling(struct lh_scenario scenario, const struct lh_evidence *evidence,
                                       enum lh_limit ceiling)
{
    uint32_t messages = LH_MAX(lh_to_u32(fmin(round(evidence->in_flight.messages), LH_DEPTH_MAX)), 1);
    scenario.ceiling = ceiling;
    /* TCP's window changes as it goes, and its mean sets the rate. */
    double mean_bytes = evidence->goodput_bps / 8e9 * (double)evidence->path.rtt_ns / scenario.workload.qps;
    if (ceiling == LH_LIMIT_NIC_WINDOW && evidence->path.framing == LH_FRAMING_IWARP)
        scenario.path.path.window_packets = LH_MAX(lh_to_u32(fmin(round(mean_bytes / LH_MTU_MAX), LH_WINDOW_MAX)), 1);
    else if (ceiling == LH_LIMIT_NIC_WINDOW)
        scenario.path.path.window_packets = lh_to_u32(fmin(evidence->in_flight.packets, LH_WINDOW_MAX));
    else if (ceiling == LH_LIMIT_READ_DEPTH)
        scenario.workload.read_depth = LH_MIN(messages, UINT8_MAX);
    else
        scenario.workload.depth = messages;
    return scenario;
}

/* Whatever was never seen to bind gets its usual value, or what the capture shows that it must at least be. */
static void assume_caps(const struct lh_evidence *evidence, uint32_t ceilings, struct lh_workload *workload,
                        struct lh_fit *fit)
{
    uint32_t least = lh_to_u32(fmin(ceil(evidence->in_flight.messages) + 1, LH_DEPTH_MAX));
    bool read = workload->op == LH_OP_READ;
    workload->depth = LH_MAX(least, LH_USUAL_DEPTH);
    workload->read_depth = LH_MIN(LH_MAX(least, LH_USUAL_READS), UINT8_MAX);
    if (!(ceilings & lh_limit_bit(LH_LIMIT_NIC_WINDOW)))
        ASSUME(fit, LH_SETTING_WINDOW,
               "The NIC's window was never met, so it is taken to have none. It is at least %s packets.",
               lh_format_count(evidence->in_flight.packets).text);
    if (ceilings != lh_limit_bit(LH_LIMIT_SEND_QUEUE))
        ASSUME(fit, LH_SETTING_DEPTH, "%s send queue is taken to hold %u messages.",
               ceilings & lh_limit_bit(LH_LIMIT_SEND_QUEUE) ? "Where it is not the ceiling, the" : "The",
               workload->depth);
    if (read && !(ceilings & lh_limit_bit(LH_LIMIT_READ_DEPTH)))
        ASSUME(fit, LH_SETTING_READ_DEPTH, "The read depth was never met, so it is taken as %u.", workload->read_depth);
}

/* Away from the sender a capture may not settle the round trip. A sender at its ceiling then shows it, by Little's law,
 * unless it keeps a timer instead. */
static void assume_rtt(struct lh_evidence *evidence, const struct lh_verdict *verdict, double burst_bps,
                       struct lh_fit *fit)
{
    uint32_t caps =
        lh_limit_bit(LH_LIMIT_NIC_WINDOW) | lh_limit_bit(LH_LIMIT_SEND_QUEUE) | lh_limit_bit(LH_LIMIT_READ_DEPTH);
    uint32_t named = verdict->limit == LH_LIMIT_UNKNOWN ? verdict->candidates : lh_limit_bit(verdict->limit);
    double round_ns = 8e9 * evidence->in_flight.bytes * LH_MAX(evidence->workload.qps, 1) / evidence->goodput_bps;
    double rtt_ns = round_ns - fmax(8e9 * (double)evidence->workload.size_bytes / burst_bps, 0);
    if (evidence->path.rtt_ns || !(named & caps) || named & lh_limit_bit(LH_LIMIT_LINK) ||
        !(rtt_ns > round_ns / 2 && rtt_ns < LH_RTT_MAX_NS))
        return;
    evidence->path.rtt_ns = (int64_t)rtt_ns;
    ASSUME(fit, LH_SETTING_RTT,
           "The capture does not settle the round trip. It is taken as %s, which holds if the sender waits for ACKs "
           "and keeps no timer.",
           lh_format_time(rtt_ns).text);
}

bool lh_fit(const struct lh_evidence *seen, const struct lh_verdict *verdict, double burst_bps, struct lh_fit *fit,
            struct lh_error *err)
{
    *fit = (struct lh_fit){0};
    struct lh_evidence completed = *seen;
    const struct lh_evidence *evidence = &completed;
    assume_rtt(&completed, verdict, burst_bps, fit);
    if (!check_enough(evidence, verdict, err))
        return false;
    struct lh_path path = fit_path(evidence, burst_bps, fit);
    struct lh_scenario base = {.path = lh_sim_path_of(&path), .workload = evidence->workload};
    base.path.max_read_depth = UINT8_MAX;
    base.workload.qps = LH_MIN(LH_MAX(base.workload.qps, 1), LH_QPS_MAX);
    fit_troubles(evidence, verdict, &base, fit);

    uint32_t ceilings = possible_ceilings(evidence, verdict, &base);
    assume_caps(evidence, ceilings, &base.workload, fit);
    enum lh_limit depth = base.workload.op == LH_OP_READ ? LH_LIMIT_READ_DEPTH : LH_LIMIT_SEND_QUEUE;
    bool window_first = verdict->limit == LH_LIMIT_NIC_WINDOW;
    const enum lh_limit order[] = {window_first ? LH_LIMIT_NIC_WINDOW : depth,
                                   window_first ? depth : LH_LIMIT_NIC_WINDOW};
    for (size_t i = 0; i < LH_COUNT_OF(order); i++)
        if (ceilings & lh_limit_bit(order[i]))
            fit->scenarios[fit->count++] = with_ceiling(base, evidence, order[i]);
    if (fit->count == 0)
        fit->scenarios[fit->count++] = base;
    return true;
}
