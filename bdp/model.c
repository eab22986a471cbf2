#include "bdp/model.h"

#include "bdp/loss.h"
#include "bdp/pace.h"
#include "bdp/walk/walk.h"
#include "core/base/numbers.h"

/* A link is called the limit from this share of its goodput on; and loss, once it alone would cost more than this. */
#define FULL_SHARE 0.97
#define LOSSY_SHARE 0.9

/* The range is for the longest run that bw makes unasked, or for so many round trips. */
#define RUN_NS 20e9
#define RUN_RTTS 100

/* The model's own error, as a power of the factor that mishaps cost; docs/model.md has the measurements. */
#define FORMULA_ERROR 0.15
#define WALK_ERROR 0.2
#define ERROR_MAX_FACTOR 1.35

static const struct {
    const char *name;
    enum lh_limit limit;
} ceilings[LH_CEILING_COUNT] = {
    [LH_CEILING_LINK] = {"link", LH_LIMIT_LINK},
    [LH_CEILING_NIC_WINDOW] = {"nic-window", LH_LIMIT_NIC_WINDOW},
    [LH_CEILING_SEND_QUEUE] = {"send-queue", LH_LIMIT_SEND_QUEUE},
    [LH_CEILING_NIC_REQUESTS] = {"nic-requests", LH_LIMIT_SEND_QUEUE},
    [LH_CEILING_READ_DEPTH] = {"read-depth", LH_LIMIT_READ_DEPTH},
    [LH_CEILING_LOSS] = {"loss", LH_LIMIT_LOSS},
    [LH_CEILING_PACING] = {"pacing", LH_LIMIT_SENDER},
    [LH_CEILING_PAUSE] = {"pause", LH_LIMIT_PAUSE},
    [LH_CEILING_RNR] = {"rnr", LH_LIMIT_RECEIVER_NOT_READY},
    [LH_CEILING_OVERFLOW] = {"queue-overflow", LH_LIMIT_LOSS},
    [LH_CEILING_CONGESTION] = {"congestion", LH_LIMIT_CONGESTION},
    [LH_CEILING_EARLY_RESEND] = {"early-resend", LH_LIMIT_EARLY_RESEND},
};

const char *lh_ceiling_name(enum lh_ceiling ceiling)
{
    return ceilings[ceiling].name;
}

enum lh_limit lh_ceiling_limit(enum lh_ceiling ceiling)
{
    return ceilings[ceiling].limit;
}

double lh_bdp_bytes(const struct lh_path *path)
{
    return lh_unless_zero(path->rate_bps * (double)path->rtt_ns / (8 * LH_NS_PER_S));
}

static bool differ_only_in_depth(const struct lh_qp_shape *a, const struct lh_qp_shape *b)
{
    return a->rtt_ns == b->rtt_ns && a->packet_ns == b->packet_ns && a->message_packets == b->message_packets &&
           a->window_packets == b->window_packets && a->ack_every == b->ack_every && a->read == b->read;
}

static void solve(struct lh_model_memo *memo, struct lh_qp_shape qp)
{
    bool alike = differ_only_in_depth(&memo->qp, &qp);
    if (!alike)
        memo->by_window_ns = lh_pace_by_window_ns(&qp);
    if (!alike || memo->qp.depth != qp.depth)
        memo->pace_ns = lh_pace_ns(&qp, memo->by_window_ns);
    memo->qp = qp;
}

/* What loss, or else RNR NAKs, would allow QPs that have no cap and meet no queue. */
static double uncapped_pace_ns(const struct lh_path *path, struct lh_load load, bool by_loss)
{
    load.qp.window_packets = 0;
    load.qp.depth = LH_WINDOW_MAX;
    load.qp_ns = lh_pace_ns(&load.qp, 0);
    load.link_ns = load.port_ns = lh_load_link_ns(&load);
    load.paced_ns = 0;
    *(by_loss ? &load.rnr : &load.loss) = 0;
    return lh_recovery_of(path, &load).pace_ns;
}

/* The time between packets, over all QPs, under one ceiling alone. */
static double ceiling_pace_ns(enum lh_ceiling ceiling, const struct lh_path *path, const struct lh_workload *workload,
                              const struct lh_load *load, double by_window_ns)
{
    const uint32_t depths[LH_CEILING_COUNT] = {
        [LH_CEILING_SEND_QUEUE] = workload->depth,
        [LH_CEILING_NIC_REQUESTS] = path->max_requests,
        [LH_CEILING_READ_DEPTH] = load->qp.read ? workload->read_depth : 0,
    };
    if (depths[ceiling])
        return lh_pace_by_depth_ns(&load->qp, depths[ceiling]) / load->qps;
    switch (ceiling) {
    case LH_CEILING_LINK:
        return lh_unless_zero(fmax(load->link_ns, load->port_ns * (1 - path->pause)));
    case LH_CEILING_NIC_WINDOW:
        return lh_unless_zero(by_window_ns) / load->qps;
    case LH_CEILING_LOSS:
        return load->loss > 0 ? uncapped_pace_ns(path, *load, true) : LH_UNKNOWN;
    case LH_CEILING_RNR:
        return load->rnr > 0 ? uncapped_pace_ns(path, *load, false) : LH_UNKNOWN;
    case LH_CEILING_PACING:
        return lh_unless_zero(load->paced_ns);
    case LH_CEILING_PAUSE:
        return path->pause > 0 ? lh_unless_zero(load->port_ns) : LH_UNKNOWN;
    default:
        return LH_UNKNOWN;
    }
}

/* Of equal ceilings the later one, since a cap of the NIC stays when the send queue is made deeper. */
static enum lh_ceiling lowest_ceiling(const double *ceilings_bps, uint32_t left_out)
{
    enum lh_ceiling lowest = LH_CEILING_COUNT;
    for (enum lh_ceiling each = 0; each < LH_CEILING_COUNT; each++)
        if (!(left_out & 1U << each) && lh_known(ceilings_bps[each]) &&
            (lowest == LH_CEILING_COUNT || ceilings_bps[each] <= ceilings_bps[lowest]))
            lowest = each;
    return lowest;
}

static void name_limit(struct lh_prediction *prediction, double lossless_bps)
{
    const double *ceilings_bps = prediction->ceilings_bps;
    double link_bps = ceilings_bps[LH_CEILING_LINK];
    uint32_t resends = 1U << LH_CEILING_LOSS | 1U << LH_CEILING_RNR, harmless = 0;
    for (enum lh_ceiling each = 0; each < LH_CEILING_COUNT; each++)
        harmless |= ceilings_bps[each] >= LOSSY_SHARE * link_bps ? resends & 1U << each : 0;
    prediction->binding = lowest_ceiling(ceilings_bps, harmless | 1U << LH_CEILING_LINK);
    if (!(resends & 1U << prediction->binding) && lossless_bps >= FULL_SHARE * link_bps)
        prediction->binding = prediction->goodput_bps >= LOSSY_SHARE * link_bps
                                  ? LH_CEILING_LINK
                                  : lowest_ceiling(ceilings_bps, ~resends);
    prediction->next = lowest_ceiling(ceilings_bps, harmless | 1U << prediction->binding);
    prediction->limit = lh_ceiling_limit(prediction->binding);
}

/* Widens the range by the model's own error, which grows with what the mishaps cost. */
static void set_range(struct lh_prediction *prediction, double low_bps, double high_bps, double lossless_bps,
                      double error)
{
    double factor = fmin(pow(lossless_bps / prediction->goodput_bps, error), ERROR_MAX_FACTOR);
    prediction->low_bps = fmin(low_bps, prediction->goodput_bps / factor);
    prediction->high_bps = fmin(fmax(high_bps, prediction->goodput_bps * factor), lossless_bps);
}

static void add_recovery(const struct lh_path *path, const struct lh_load *load, struct lh_prediction *prediction)
{
    double lossless_bps = prediction->goodput_bps;
    struct lh_recovery_cost cost = lh_recovery_of(path, load);
    double goodput_bps = prediction->goodput_bps = fmin(lh_load_bps(load, cost.pace_ns), lossless_bps);

    /* Timeouts are few and long, so their number in a run makes most of its scatter: two standard deviations. */
    double run_ns = fmax(RUN_NS, RUN_RTTS * load->qp.rtt_ns);
    double factor = exp(2 * sqrt(cost.stalled_share * fmin(load->timeout_ns / run_ns, 1) / load->qps));
    double high_bps = cost.pace_ns > 0 ? lh_load_bps(load, cost.pace_ns * (1 - cost.stalled_share)) : goodput_bps;
    set_range(prediction, goodput_bps / factor, fmin(goodput_bps * factor, high_bps), lossless_bps, FORMULA_ERROR);
}

static void add_queue(const struct lh_path *path, const struct lh_load *load, struct lh_prediction *prediction)
{
    bool goes_back = (load->loss > 0 && path->recovery != LH_RECOVERY_SELECTIVE) || load->rnr > 0;
    double peak_packets = lh_load_peak_queue_packets(load, goes_back);
    double all_packets = prediction->in_flight_packets * load->qps;
    prediction->peak_queue_bytes = peak_packets * load->wire_bytes;
    prediction->loaded_rtt_ns = fmax(load->qp.rtt_ns, all_packets * lh_load_link_ns(load));
    double queued_rtt_ns = load->qp.rtt_ns + fmin(peak_packets, load->buffer_packets) * load->queued_ns;
    if (peak_packets > load->buffer_packets && !path->pfc_bytes)
        prediction->loaded_rtt_ns = fmin(prediction->loaded_rtt_ns, queued_rtt_ns);

    /* TCP has timers and congestion control of its own, which keep it to the link. */
    if (path->framing == LH_FRAMING_IWARP || load->link_ns == 0 || load->loss >= 1)
        return;
    bool marked = path->congestion_control != LH_CONGESTION_NONE &&
                  (path->marks > 0 || lh_ecn_chance(&path->ecn, prediction->peak_queue_bytes) > 0);
    bool drops = peak_packets > load->buffer_packets && !path->pfc_bytes;
    prediction->overloads = marked || drops || load->timeout_ns < queued_rtt_ns;
}

static void add_needless_resends(const struct lh_path *path, const struct lh_load *load,
                                 struct lh_prediction *prediction)
{
    double share = lh_needless_resend_share(path, load);
    double left_bps = (1 - share) * prediction->ceilings_bps[LH_CEILING_LINK];
    if (share == 0 || left_bps >= prediction->goodput_bps)
        return;
    prediction->low_bps *= left_bps / prediction->goodput_bps;
    prediction->goodput_bps = left_bps;
}

static struct lh_prediction unknown_prediction(void)
{
    struct lh_prediction prediction = {
        .goodput_bps = LH_UNKNOWN,
        .low_bps = LH_UNKNOWN,
        .high_bps = LH_UNKNOWN,
        .binding = LH_CEILING_COUNT,
        .next = LH_CEILING_COUNT,
        .in_flight_packets = LH_UNKNOWN,
        .loaded_rtt_ns = LH_UNKNOWN,
        .peak_queue_bytes = LH_UNKNOWN,
        .ack_timeout_ns = LH_UNKNOWN,
    };
    for (enum lh_ceiling each = 0; each < LH_CEILING_COUNT; each++)
        prediction.ceilings_bps[each] = LH_UNKNOWN;
    return prediction;
}

struct lh_prediction lh_model_estimate(const struct lh_path *path, const struct lh_workload *workload,
                                       struct lh_model_memo *memo)
{
    struct lh_prediction prediction = unknown_prediction();
    if (path->rtt_ns <= 0 || !path->mtu || !workload->size_bytes || !workload->depth || !workload->qps)
        return prediction;

    struct lh_load load = lh_load_of(path, workload);
    solve(memo, load.qp);
    load.qp_ns = memo->pace_ns;
    for (enum lh_ceiling each = 0; each < LH_CEILING_COUNT; each++)
        prediction.ceilings_bps[each] =
            lh_load_bps(&load, ceiling_pace_ns(each, path, workload, &load, memo->by_window_ns));

    double in_step_ns = lh_pace_in_step_ns(&load.qp, workload->qps) / lh_path_hosts(path);
    double lossless_bps = lh_load_bps(&load, fmax(lh_load_pace_ns(&load, load.qps), in_step_ns));
    prediction.goodput_bps = prediction.low_bps = prediction.high_bps = lossless_bps;
    prediction.in_flight_packets = lh_in_flight_packets(&load.qp);
    prediction.ack_timeout_ns = load.timeout_ns;
    if (load.loss > 0 || load.rnr > 0)
        add_recovery(path, &load, &prediction);
    /* A QP that waits for ACKs has time to spare for short pauses, but loses the whole of a long one. */
    double paused_bps = lh_load_bps(&load, load.qp_ns / load.qps) * (1 - path->pause);
    prediction.low_bps *= path->pause > 0 ? fmin(paused_bps / lossless_bps, 1) : 1;
    add_queue(path, &load, &prediction);
    name_limit(&prediction, lossless_bps);
    add_needless_resends(path, &load, &prediction);
    return prediction;
}

/* Of several mishaps, the one that brings on the others. */
static enum lh_ceiling cause_of(const struct lh_walk *walk)
{
    return walk->resent_early ? LH_CEILING_EARLY_RESEND
           : walk->slowed     ? LH_CEILING_CONGESTION
           : walk->overflowed ? LH_CEILING_OVERFLOW
                              : LH_CEILING_COUNT;
}

static void add_walk(const struct lh_path *path, const struct lh_load *load, struct lh_prediction *prediction)
{
    struct lh_walk walk = lh_walk_load(path, load);
    enum lh_ceiling cause = cause_of(&walk);
    double calm_bps = prediction->goodput_bps, calm_high_bps = prediction->high_bps;
    prediction->may_fail = walk.gave_up;
    if (cause != LH_CEILING_COUNT)
        prediction->goodput_bps = fmin(calm_bps, lh_load_bps(load, 1 / walk.rate));
    /* The walk does not know which packets a selective receiver holds, and takes the worst. */
    bool by_holes = cause == LH_CEILING_OVERFLOW && path->recovery == LH_RECOVERY_SELECTIVE;
    set_range(prediction, fmin(prediction->low_bps, lh_load_bps(load, 1 / walk.lowest)),
              by_holes ? calm_high_bps : lh_load_bps(load, 1 / walk.highest), calm_high_bps, WALK_ERROR);
    if (prediction->goodput_bps >= LOSSY_SHARE * calm_bps)
        return;
    prediction->ceilings_bps[cause] = prediction->goodput_bps;
    prediction->next = prediction->binding;
    prediction->binding = cause;
    prediction->limit = lh_ceiling_limit(cause);
}

static struct lh_prediction predict(const struct lh_path *path, const struct lh_workload *workload)
{
    struct lh_model_memo memo = {0};
    struct lh_prediction prediction = lh_model_estimate(path, workload, &memo);
    if (prediction.overloads) {
        struct lh_load load = lh_load_of(path, workload);
        load.qp_ns = memo.pace_ns;
        add_walk(path, &load, &prediction);
    }
    return prediction;
}

struct lh_prediction lh_model_predict(const struct lh_path *path, const struct lh_workload *workload)
{
    struct lh_prediction prediction = predict(path, workload);
    if (path->loss > 0 && path->port_bps == 0) {
        /* Behind a faster port, all that a QP has in flight stands in the bottleneck's queue, and each loss wastes it.
         */
        struct lh_path faster = *path;
        faster.port_bps = 10 * path->rate_bps;
        faster.queue_bytes = UINT64_MAX;
        prediction.low_bps = fmin(prediction.low_bps, predict(&faster, workload).low_bps);
    }
    return prediction;
}
