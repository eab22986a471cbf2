#include "bdp/model.h"

#include "bdp/loss.h"
#include "bdp/pace.h"
#include "core/base/numbers.h"
#include "core/wire/overhead.h"

/* A link is called the limit from this share of its goodput on; and loss, once it alone would cost more than this. */
#define FULL_SHARE 0.97
#define LOSSY_SHARE 0.9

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

static uint32_t lesser_cap(uint32_t cap, uint32_t other)
{
    return other == 0 ? cap : LH_MIN(cap, other);
}

static struct lh_qp_shape shape_of(const struct lh_path *path, const struct lh_workload *workload)
{
    bool read = workload->op == LH_OP_READ;
    uint64_t packets = lh_message_packets(workload->size_bytes, path->mtu);
    double wire_bits = 8 * (double)lh_message_wire_bytes(path->framing, path->mtu, workload->op, workload->size_bytes);
    return (struct lh_qp_shape){
        .rtt_ns = (double)path->rtt_ns,
        .packet_ns = path->rate_bps > 0 ? wire_bits / (double)packets / path->rate_bps * LH_NS_PER_S : 0,
        .message_packets = packets,
        .window_packets = path->window_packets,
        .ack_every = path->ack_every,
        .depth = lesser_cap(lesser_cap(workload->depth, path->max_requests), read ? workload->read_depth : 0),
        .read = read,
    };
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

/* The time between packets, over all QPs, under one ceiling alone. */
static double ceiling_pace_ns(enum lh_ceiling ceiling, const struct lh_path *path, const struct lh_workload *workload,
                              const struct lh_model_memo *solved)
{
    const struct lh_qp_shape *qp = &solved->qp;
    const uint32_t depths[LH_CEILING_COUNT] = {
        [LH_CEILING_SEND_QUEUE] = workload->depth,
        [LH_CEILING_NIC_REQUESTS] = path->max_requests,
        [LH_CEILING_READ_DEPTH] = qp->read ? workload->read_depth : 0,
    };
    if (depths[ceiling])
        return lh_pace_by_depth_ns(qp, depths[ceiling]) / workload->qps;
    if (ceiling == LH_CEILING_NIC_WINDOW && qp->window_packets)
        return solved->by_window_ns / workload->qps;
    if (ceiling == LH_CEILING_LOSS && path->loss > 0) {
        struct lh_qp_shape uncapped = *qp;
        uncapped.window_packets = 0;
        uncapped.depth = LH_WINDOW_MAX;
        return lh_pace_with_loss_ns(path, &uncapped, lh_pace_ns(&uncapped, 0), workload->qps);
    }
    if (ceiling == LH_CEILING_PACING && workload->pacing_bps > 0)
        return 8e9 * (double)workload->size_bytes / (double)qp->message_packets / workload->pacing_bps;
    if (ceiling == LH_CEILING_PAUSE && path->pause > 0)
        return lh_unless_zero(qp->packet_ns) * path->rate_bps / fmax(path->port_bps, path->rate_bps) /
               (1 - path->pause);
    return ceiling == LH_CEILING_LINK ? lh_unless_zero(qp->packet_ns) : LH_UNKNOWN;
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
    uint32_t harmless = ceilings_bps[LH_CEILING_LOSS] >= LOSSY_SHARE * link_bps ? 1U << LH_CEILING_LOSS : 0;
    prediction->binding = lowest_ceiling(ceilings_bps, harmless | 1U << LH_CEILING_LINK);
    if (prediction->binding != LH_CEILING_LOSS && lossless_bps >= FULL_SHARE * link_bps)
        prediction->binding = prediction->goodput_bps >= LOSSY_SHARE * link_bps ? LH_CEILING_LINK : LH_CEILING_LOSS;
    prediction->next = lowest_ceiling(ceilings_bps, harmless | 1U << prediction->binding);
    prediction->limit = lh_ceiling_limit(prediction->binding);
}

struct lh_prediction lh_model_predict_again(const struct lh_path *path, const struct lh_workload *workload,
                                            struct lh_model_memo *memo)
{
    struct lh_prediction prediction = {
        .goodput_bps = LH_UNKNOWN,
        .low_bps = LH_UNKNOWN,
        .high_bps = LH_UNKNOWN,
        .binding = LH_CEILING_COUNT,
        .next = LH_CEILING_COUNT,
        .in_flight_packets = LH_UNKNOWN,
        .loaded_rtt_ns = LH_UNKNOWN,
    };
    for (enum lh_ceiling each = 0; each < LH_CEILING_COUNT; each++)
        prediction.ceilings_bps[each] = LH_UNKNOWN;
    if (path->rtt_ns <= 0 || !path->mtu || !workload->size_bytes || !workload->depth || !workload->qps)
        return prediction;

    struct lh_qp_shape qp = shape_of(path, workload);
    solve(memo, qp);
    double bps_at_1_ns = 8 * (double)workload->size_bytes / (double)qp.message_packets * LH_NS_PER_S;
    for (enum lh_ceiling each = 0; each < LH_CEILING_COUNT; each++)
        prediction.ceilings_bps[each] = bps_at_1_ns / ceiling_pace_ns(each, path, workload, memo);

    double lossless_ns = fmax(memo->pace_ns / workload->qps, qp.packet_ns);
    lossless_ns = fmax(lossless_ns, lh_pace_in_step_ns(&qp, workload->qps));
    lossless_ns = fmax(lossless_ns, bps_at_1_ns / prediction.ceilings_bps[LH_CEILING_PACING]);
    lossless_ns = fmax(lossless_ns, bps_at_1_ns / prediction.ceilings_bps[LH_CEILING_PAUSE]);
    double pace_ns =
        path->loss > 0 ? fmax(lossless_ns, lh_pace_with_loss_ns(path, &qp, memo->pace_ns, workload->qps)) : lossless_ns;
    prediction.goodput_bps = prediction.low_bps = prediction.high_bps = bps_at_1_ns / pace_ns;
    prediction.in_flight_packets = lh_in_flight_packets(&qp);
    prediction.loaded_rtt_ns = fmax(qp.rtt_ns, prediction.in_flight_packets * workload->qps * qp.packet_ns);
    name_limit(&prediction, bps_at_1_ns / lossless_ns);
    return prediction;
}

struct lh_prediction lh_model_predict(const struct lh_path *path, const struct lh_workload *workload)
{
    return lh_model_predict_again(path, workload, &(struct lh_model_memo){0});
}
