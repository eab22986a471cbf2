#include "advisors/rules/fill.h"

#include <stdio.h>

#include "advisors/rules/boost.h"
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

/* A bound of 0 is none. */
static uint64_t tighter(uint64_t one, uint64_t other)
{
    return one && other ? LH_MIN(one, other) : LH_MAX(one, other);
}

bool lh_fill_complete(const struct lh_case *c, struct lh_evidence *complete)
{
    *complete = *c->evidence;
    if (complete->path.rtt_ns <= 0 || !(complete->goodput_bps > 0) || complete->workload.op == LH_OP_ATOMIC)
        return false;
    complete_workload(c->verdict, complete);
    complete_path(c->verdict, complete);
    struct lh_bounds *bounds = &complete->bounds, app = lh_app_bounds(c->app);
    bounds->max_qps = (uint32_t)tighter(bounds->max_qps, app.max_qps);
    bounds->max_depth = (uint32_t)tighter(bounds->max_depth, app.max_depth);
    bounds->max_size_bytes = tighter(bounds->max_size_bytes, app.max_size_bytes);
    return true;
}

struct phrase {
    char text[160];
};

/* The settings that a plan changes: "45 QPs, a depth of 256 and messages of 1 MiB". */
static struct phrase changes(const struct lh_evidence *before, const struct lh_plan *plan)
{
    const struct lh_workload *after = &plan->workload;
    char parts[6][40];
    size_t count = 0;
    if (plan->path.mtu != before->path.mtu)
        snprintf(parts[count++], sizeof *parts, "MTU %u", plan->path.mtu);
    if (after->qps != before->workload.qps)
        snprintf(parts[count++], sizeof *parts, "%s QPs", lh_format_count(after->qps).text);
    if (after->depth != before->workload.depth)
        snprintf(parts[count++], sizeof *parts, "a depth of %u", after->depth);
    if (after->op == LH_OP_READ && after->read_depth != before->workload.read_depth)
        snprintf(parts[count++], sizeof *parts, "a read depth of %u", after->read_depth);
    if (after->size_bytes != before->workload.size_bytes)
        snprintf(parts[count++], sizeof *parts, "messages of %s", lh_format_size((double)after->size_bytes).text);
    if (after->pacing_bps > 0)
        snprintf(parts[count++], sizeof *parts, "pacing at %s", lh_format_rate(after->pacing_bps).text);

    struct phrase phrase = {""};
    for (size_t i = 0; i < count; i++)
        lh_append(phrase.text, sizeof phrase.text, "%s%s", lh_list_separator(i, count), parts[i]);
    return phrase;
}

/* What the prediction takes for granted. */
static struct phrase proviso(const struct lh_evidence *known, const struct lh_way *way)
{
    struct phrase phrase = {""};
    bool per_qp = way->kind == LH_WAY_DEEPER_QUEUE || way->kind == LH_WAY_LARGER_MESSAGES;
    bool rate_is_known = known->path.rate_bps > 0;
    const char *text = NULL;
    if (way->kind == LH_WAY_LARGER_MTU)
        text = ", if every hop takes jumbo frames";
    else if (per_qp && !way->plan.path.window_packets && known->origin != LH_ORIGIN_MODEL)
        text = rate_is_known ? ", if the NIC's window has room" : ", if the link and the NIC's window have room";
    else if (way->plan.fills_link && way->plan.prediction.overloads)
        text = ", which overloads the queue only while the transfer starts";
    else if (rate_is_known)
        text = way->plan.fills_link || way->plan.prediction.limit == LH_LIMIT_LINK
                   ? ""
                   : ", which still leaves the link short of full";
    else if (!(known->port_rate_bps > 0) || !way->plan.fills_link)
        text = ", if the link has room";
    if (text)
        lh_append(phrase.text, sizeof phrase.text, "%s", text);
    else
        lh_append(phrase.text, sizeof phrase.text, ", if the whole path runs at %s",
                  lh_format_rate(known->port_rate_bps).text);
    return phrase;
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
                          changes(complete, &way->plan).text, proviso(c->evidence, way).text);
    if (first || c->verdict->limit == LH_LIMIT_LOSS)
        lh_remedy_run_lines(remedy, &way->plan, complete, way->plan.workload.pacing_bps);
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
        return !only_more_qps && way->kind == LH_WAY_LARGER_WINDOW && lh_app_allows(c->app, &way->plan.workload);
    return !only_more_qps || way->kind == LH_WAY_MORE_QPS || way->kind == LH_WAY_LESS_IN_FLIGHT ||
           way->kind == LH_WAY_PACING;
}

static bool is_blind(const struct lh_evidence *evidence)
{
    return evidence->path.rate_bps == 0 && !(evidence->port_rate_bps > 0);
}

static void advise(const struct lh_case *c, bool only_more_qps, struct lh_finding *finding)
{
    struct lh_evidence complete;
    if (!lh_fill_complete(c, &complete))
        return;
    if (c->app != LH_APP_NONE)
        lh_app_advise_within(c->app, &complete, &(struct lh_app_limits){.max_qps = complete.bounds.max_qps}, finding);

    struct lh_way ways[LH_WAY_COUNT];
    size_t count = lh_ways_within(&complete.path, &complete.workload, &complete.bounds, ways);
    /* A way that leaves the link short of full is worth naming only if no setting of the program fills it. */
    bool program_fills = count > 0 && ways[0].plan.fills_link && ways[0].kind != LH_WAY_LARGER_WINDOW;
    for (struct lh_way *way = ways; way < ways + count; way++) {
        if (is_blind(c->evidence))
            way->plan.prediction.goodput_bps = scaled_goodput_bps(&complete, &way->plan);
        if ((way->plan.fills_link || !program_fills) && is_offered(c, way, only_more_qps))
            advise_way(c, &complete, way, finding);
    }
    bool per_qp = may_be(c->verdict, LH_LIMIT_NIC_WINDOW) || may_be(c->verdict, LH_LIMIT_READ_DEPTH);
    if (per_qp && c->app == LH_APP_NONE)
        lh_boost_advise(c->evidence, &complete, finding);
    if (c->evidence->path.rate_bps == 0 && !c->evidence->tuned)
        lh_case_suggest_run(c, finding, "Find the path's own rate, and the settings that fill it.", "tune");
}

void lh_fill_advise_read_depth(const struct lh_case *c, struct lh_finding *finding)
{
    struct lh_evidence complete;
    bool predictable = lh_fill_complete(c, &complete);
    struct lh_workload raised = complete.workload;
    raised.read_depth = LH_USUAL_READS;
    raised.depth = LH_MAX(raised.depth, LH_USUAL_READS);
    struct lh_plan plan = predictable ? lh_plan_of(&complete.path, &raised) : (struct lh_plan){0};
    double goodput_bps = !predictable            ? LH_UNKNOWN
                         : is_blind(c->evidence) ? scaled_goodput_bps(&complete, &plan)
                                                 : plan.prediction.goodput_bps;
    struct lh_remedy *remedy = lh_finding_remedy(
        finding, predictable ? LH_STANDING_PREDICTED : LH_STANDING_PRACTICE, goodput_bps,
        "Raise the read depth to %d, which most NICs allow%s: max_rd_atomic here, and max_dest_rd_atomic at the peer "
        "(-o %d in perftest and longhaul).",
        LH_USUAL_READS, c->evidence->path.rate_bps > 0 ? "" : ", if the link has room", LH_USUAL_READS);
    if (predictable)
        lh_remedy_run_lines(remedy, &plan, &complete, 0);
}

void lh_fill_advise_full_link(const struct lh_evidence *evidence, struct lh_finding *finding)
{
    struct lh_plan plan = lh_recommend(&evidence->path, &evidence->workload, &evidence->bounds);
    struct phrase changed = changes(evidence, &plan);
    struct lh_remedy *remedy =
        changed.text[0] ? lh_finding_remedy(finding, LH_STANDING_PREDICTED, plan.prediction.goodput_bps,
                                            "Use %s, which is safer on this path, and confirm it there.", changed.text)
                        : lh_finding_remedy(finding, LH_STANDING_PREDICTED, evidence->goodput_bps,
                                            "Keep these settings, and confirm them on the real path.");
    lh_remedy_run_lines(remedy, &plan, evidence, 0);
}

void lh_fill_advise(const struct lh_case *c, struct lh_finding *finding)
{
    advise(c, false, finding);
}

void lh_fill_advise_more_qps(const struct lh_case *c, struct lh_finding *finding)
{
    advise(c, true, finding);
}
