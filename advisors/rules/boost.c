#include "advisors/rules/boost.h"

#include "bdp/model.h"
#include "bdp/needs.h"
#include "core/base/units.h"
#include "preload/record/boost.h"
#include "preload/stripe/request.h"
#include "preload/stripe/throttle.h"

/* Less is not worth a library in the program. */
#define WORTHWHILE_GAIN 1.25

static bool can_stripe(const struct lh_evidence *evidence)
{
    const struct lh_workload *workload = &evidence->workload;
    return !evidence->boosted && !evidence->unreliable && evidence->nic != LH_NIC_IWARP &&
           evidence->path.framing != LH_FRAMING_IWARP && evidence->path.rtt_ns >= LH_BOOST_LEAST_RTT_NS &&
           workload->op <= LH_OP_READ && workload->size_bytes > LH_SMALL_BYTES && workload->qps <= LH_BOOST_QPS_MAX;
}

static bool queue_takes_probes(const struct lh_path *path)
{
    double least_bytes = fmax(LH_LEAST_QUEUE_BYTES, path->rate_bps / 8 * LH_LEAST_QUEUE_NS / LH_NS_PER_S);
    return !lh_path_has_bottleneck(path) || (double)lh_path_queue_bytes(path) >= least_bytes;
}

/* The library stripes only while more is outstanding than it takes one QP to carry in two round trips. */
static bool has_backlog(const struct lh_evidence *evidence)
{
    const struct lh_workload *workload = &evidence->workload;
    double size_bytes = (double)workload->size_bytes;
    double carried_bytes = lh_boost_window_packets(evidence->nic == LH_NIC_SOFT_ROCE) * (double)evidence->path.mtu;
    if (workload->op == LH_OP_READ)
        carried_bytes = fmin(carried_bytes, workload->read_depth * size_bytes);
    return workload->depth * size_bytes > 2 * carried_bytes;
}

/*
 * A striped QP is like one with the windows of all its lanes. A WRITE takes two round trips, and its tail takes a
 * packet of the QP's own window for one of them.
 */
static double boosted_goodput_bps(const struct lh_evidence *evidence)
{
    struct lh_path path = evidence->path;
    struct lh_workload workload = evidence->workload;
    uint32_t tails = path.max_requests && path.window_packets ? LH_MIN(path.max_requests, path.window_packets)
                                                              : LH_MAX(path.max_requests, path.window_packets);
    path.window_packets = (uint32_t)LH_MIN((uint64_t)path.window_packets * LH_LANES_MAX, LH_WINDOW_MAX);
    path.max_requests = 0;
    path.port_bps = 0; /* it paces itself */
    workload.read_depth = workload.depth;
    workload.ack_timeout = 0;
    if (workload.op == LH_OP_WRITE) {
        path.rtt_ns *= 2;
        path.max_requests = 2 * tails;
    }
    return lh_model_estimate(&path, &workload, &(struct lh_model_memo){0}).goodput_bps;
}

void lh_boost_advise(const struct lh_evidence *known, const struct lh_evidence *complete, struct lh_finding *finding)
{
    if (!can_stripe(complete) || !has_backlog(complete) || !queue_takes_probes(&complete->path))
        return;
    double goodput_bps = boosted_goodput_bps(complete);
    if (!(goodput_bps > WORTHWHILE_GAIN * complete->goodput_bps))
        return;
    const char *proviso = known->path.rate_bps > 0 ? "" : ", if the link has room";
    if (!known->workload.depth)
        proviso =
            *proviso ? ", if it keeps its send queue deep and the link has room" : ", if it keeps its send queue deep";
    struct lh_remedy *remedy = lh_finding_remedy(
        finding, LH_STANDING_PREDICTED, goodput_bps,
        "Leave the program as it is, and run both ends under boost, which stripes it over hidden QPs%s.", proviso);
    lh_remedy_line(remedy, "longhaul boost -- PROGRAM");
}
