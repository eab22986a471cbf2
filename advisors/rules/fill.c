#include "advisors/rules/fill.h"

#include <stdio.h>

#include "advisors/rules/command_lines.h"
#include "advisors/rules/nvidia.h"
#include "core/base/append.h"
#include "core/wire/overhead.h"
#include "core/wire/usual.h"

/* Where nothing is known of the link's rate, the advice is for this many times the present goodput. */
enum { BLIND_GAIN = 8 };
enum { USUAL_LARGE_SIZE_BYTES = 1 << 20 };

static bool may_be(const struct lh_verdict *verdict, enum lh_limit limit)
{
    return verdict->limit == limit || (verdict->candidates & lh_limit_bit(limit));
}

static void complete_workload(const struct lh_verdict *verdict, struct lh_evidence *evidence)
{
    struct lh_workload *workload = &evidence->workload;
    uint32_t messages = LH_MIN(lh_to_u32(ceil(evidence->in_flight.messages)), LH_DEPTH_MAX / 2);
    workload->qps = LH_MAX(workload->qps, 1);
    if (!workload->size_bytes)
        workload->size_bytes = USUAL_LARGE_SIZE_BYTES;
    if (!workload->depth && messages && may_be(verdict, LH_LIMIT_SEND_QUEUE) && verdict->limit != LH_LIMIT_READ_DEPTH)
        workload->depth = messages;
    if (!workload->depth)
        workload->depth = LH_MAX(LH_USUAL_DEPTH, UINT32_C(1) << lh_log2_up(messages + 1));
    if (!workload->read_depth)
        workload->read_depth = messages && verdict->limit == LH_LIMIT_READ_DEPTH ? messages : LH_USUAL_READS;
}

static void complete_path(const struct lh_verdict *verdict, struct lh_evidence *evidence)
{
    struct lh_path *path = &evidence->path;
    if (!path->mtu)
        path->mtu = LH_MTU_MAX;
    /* Where a queue is the likelier ceiling, a window of the same size would hide the plainest remedy: more depth. */
    bool by_queue = verdict->limit == LH_LIMIT_SEND_QUEUE || verdict->limit == LH_LIMIT_READ_DEPTH;
    if (!path->window_packets && may_be(verdict, LH_LIMIT_NIC_WINDOW) && !by_queue)
        path->window_packets = LH_MIN(lh_to_u32(round(evidence->in_flight.packets)), LH_WINDOW_MAX);
    /* A window that was worked out from a rate is the part in use, with the cost of sparse ACKs already taken off. */
    if (!path->ack_every && evidence->origin != LH_ORIGIN_CAPTURE)
        path->ack_every = 1;
    if (path->loss == 0 && verdict->limit == LH_LIMIT_LOSS && evidence->events.data_packets > evidence->events.losses)
        path->loss = evidence->events.losses / evidence->events.data_packets;
    if (path->rate_bps == 0 && evidence->port_rate_bps > 0)
        path->rate_bps = evidence->port_rate_bps;
    if (path->rate_bps == 0) {
        path->rate_bps = 1;
        double efficiency = lh_line_goodput_bps(path, evidence->workload.op, evidence->workload.size_bytes);
        /* A little under, so that the plan comes to a round multiple of what there is. */
        path->rate_bps = fmin(0.95 * BLIND_GAIN * evidence->goodput_bps / efficiency, LH_RATE_MAX_BPS);
    }
}

bool lh_fill_complete(const struct lh_case *c, struct lh_evidence *complete)
{
    *complete = *c->evidence;
    if (complete->path.rtt_ns <= 0 || !(complete->goodput_bps > 0) || complete->workload.op == LH_OP_ATOMIC)
        return false;
    complete_workload(c->verdict, complete);
    complete_path(c->verdict, complete);
    return true;
}

struct phrase {
    char text[160];
};

/* The settings that a plan changes: "45 QPs, a depth of 256 and messages of 1 MiB". */
static struct phrase changes(const struct lh_evidence *before, const struct lh_plan *plan)
{
    const struct lh_workload *after = &plan->workload;
    char parts[4][40];
    size_t count = 0;
    if (plan->path.mtu != before->path.mtu)
        snprintf(parts[count++], sizeof *parts, "MTU %u", plan->path.mtu);
    if (after->qps != before->workload.qps)
        snprintf(parts[count++], sizeof *parts, "%s QPs", lh_format_count(after->qps).text);
    if (after->depth != before->workload.depth)
        snprintf(parts[count++], sizeof *parts, "a depth of %u", after->depth);
    if (after->size_bytes != before->workload.size_bytes)
        snprintf(parts[count++], sizeof *parts, "messages of %s", lh_format_size((double)after->size_bytes).text);

    struct phrase phrase = {""};
    for (size_t i = 0; i < count; i++)
        lh_append(phrase.text, sizeof phrase.text, "%s%s", lh_list_separator(i, count), parts[i]);
    return phrase;
}

/* What the prediction takes for granted. */
static const char *proviso(const struct lh_evidence *known, const struct lh_way *way)
{
    bool per_qp = way->kind == LH_WAY_DEEPER_QUEUE || way->kind == LH_WAY_LARGER_MESSAGES;
    if (way->kind == LH_WAY_LARGER_MTU)
        return ", if every hop takes jumbo frames";
    if (per_qp && !way->plan.path.window_packets && known->origin != LH_ORIGIN_MODEL)
        return known->path.rate_bps > 0 ? ", if the NIC's window has room"
                                        : ", if the link and the NIC's window have room";
    if (known->path.rate_bps > 0)
        return way->plan.fills_link ? "" : ", which still leaves the link short of full";
    if (!(known->port_rate_bps > 0))
        return ", if the link has room";
    return known->origin == LH_ORIGIN_MODEL ? ", if the link is as fast as assumed"
                                            : ", if the path is as fast as the port";
}

static void advise_way(const struct lh_case *c, const struct lh_evidence *complete, const struct lh_way *way,
                       struct lh_finding *finding)
{
    if (way->kind == LH_WAY_LARGER_WINDOW) {
        lh_nvidia_advise_window(complete, &way->plan, finding);
        return;
    }
    bool first = finding && finding->remedy_count == 0;
    struct lh_remedy *remedy =
        lh_finding_remedy(finding, LH_STANDING_PREDICTED, way->plan.prediction.goodput_bps, "Use %s%s.",
                          changes(complete, &way->plan).text, proviso(c->evidence, way));
    if (!first)
        return;
    lh_remedy_longhaul_line(remedy, &way->plan, complete->host, complete->by_cm);
    lh_remedy_perftest_line(remedy, &way->plan, complete->host, complete->by_cm);
}

/* The present goodput, times what the plan gains on a link too fast to matter. */
static double scaled_goodput_bps(const struct lh_evidence *complete, const struct lh_plan *plan)
{
    struct lh_path before = complete->path;
    struct lh_path after = plan->path;
    before.rate_bps = after.rate_bps = 0;
    return complete->goodput_bps * lh_model_predict(&after, &plan->workload).goodput_bps /
           lh_model_predict(&before, &complete->workload).goodput_bps;
}

/* An application's own remedy stands in for the ways that are settings of the program. */
static bool is_offered(const struct lh_case *c, const struct lh_way *way, bool only_more_qps)
{
    if (c->app != LH_APP_NONE)
        return !only_more_qps && way->kind == LH_WAY_LARGER_WINDOW;
    return !only_more_qps || way->kind == LH_WAY_MORE_QPS;
}

static void advise(const struct lh_case *c, bool only_more_qps, struct lh_finding *finding)
{
    struct lh_evidence complete;
    if (!lh_fill_complete(c, &complete))
        return;
    if (c->app != LH_APP_NONE)
        lh_app_advise(c->app, &complete, finding);

    struct lh_way ways[LH_WAY_COUNT];
    size_t count = lh_ways_to_fill(&complete.path, &complete.workload, ways);
    bool blind = c->evidence->path.rate_bps == 0 && !(c->evidence->port_rate_bps > 0);
    for (size_t i = 0; i < count; i++) {
        if (blind)
            ways[i].plan.prediction.goodput_bps = scaled_goodput_bps(&complete, &ways[i].plan);
        if ((ways[i].plan.fills_link || i == 0) && is_offered(c, &ways[i], only_more_qps))
            advise_way(c, &complete, &ways[i], finding);
    }
    if (c->evidence->path.rate_bps == 0 && !c->evidence->tuned)
        lh_case_suggest_run(c, finding, "Find the path's own rate, and the settings that fill it.", "tune");
}

void lh_fill_advise(const struct lh_case *c, struct lh_finding *finding)
{
    advise(c, false, finding);
}

void lh_fill_advise_more_qps(const struct lh_case *c, struct lh_finding *finding)
{
    advise(c, true, finding);
}
