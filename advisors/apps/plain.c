#include "advisors/apps/plain.h"

#include <inttypes.h>

#include "advisors/apps/limits.h"
#include "advisors/rules/command_lines.h"
#include "bdp/needs.h"
#include "bdp/recommend.h"
#include "core/base/numbers.h"
#include "core/base/units.h"
#include "core/wire/overhead.h"
#include "core/wire/usual.h"

/* perftest allows 16,384 QPs and a depth of 15,000, of which mlx5 grants 8,192; 1 GiB is the least max_msg_sz. */
const struct lh_bounds lh_plain_bounds = {
    .max_qps = LH_QPS_MAX, .max_depth = LH_USUAL_DEPTH_MAX, .max_size_bytes = UINT64_C(1) << 30};

/* Lowers the depth, and where one message on each QP is still too much, the size. */
static struct lh_plan keep_in_flight_within(struct lh_plan plan, double in_flight_bytes)
{
    struct lh_workload load = plan.workload;
    double each_bytes = in_flight_bytes / load.qps;
    double window_bytes = lh_unless_zero((double)plan.path.window_packets * plan.path.mtu);
    if (fmin((double)load.depth * (double)load.size_bytes, window_bytes) <= each_bytes)
        return plan;
    load.size_bytes = LH_MIN(load.size_bytes, (uint64_t)fmax(each_bytes, 1));
    load.depth = LH_MAX(lh_to_u32(floor(each_bytes / (double)load.size_bytes)), 1);
    return lh_plan_of(&plan.path, &load);
}

static struct lh_plan plan_for(const struct lh_evidence *evidence, const struct lh_app_limits *limits)
{
    const struct lh_workload *given = &evidence->workload;
    struct lh_bounds bounds = {.max_qps = limits->max_qps ? limits->max_qps : lh_plain_bounds.max_qps};
    struct lh_workload start = {
        .op = given->op,
        .size_bytes = given->size_bytes ? LH_MIN(given->size_bytes, lh_plain_bounds.max_size_bytes) : 65536,
        .depth = given->depth ? LH_MIN(given->depth, lh_plain_bounds.max_depth) : LH_USUAL_DEPTH,
        .qps = given->qps ? LH_MIN(given->qps, bounds.max_qps) : 1,
        .read_depth = given->read_depth ? given->read_depth : LH_USUAL_READS,
    };
    struct lh_path path = lh_app_paced_path(evidence, limits);
    struct lh_plan plan = lh_recommend(&path, &start, &bounds);
    if (plan.prediction.limit != LH_LIMIT_LINK && lh_path_has_bottleneck(&path)) {
        struct lh_plan paced = lh_recommend_paced(&path, &start, &bounds);
        plan = paced.prediction.goodput_bps > plan.prediction.goodput_bps ? paced : plan;
    }
    if (limits->in_flight_bytes > 0)
        plan = keep_in_flight_within(plan, limits->in_flight_bytes);
    if (limits->rate_limit_bps > 0)
        plan.workload.pacing_bps = limits->rate_limit_bps;
    return plan;
}

static struct lh_remedy *add_remedy(struct lh_finding *finding, const char *lead, const struct lh_plan *plan,
                                    const struct lh_app_limits *limits)
{
    const struct lh_workload *load = &plan->workload;
    double line_bps = lh_line_goodput_bps(&plan->path, load->op, load->size_bytes);
    double goodput_bps = lh_app_promise_bps(plan->prediction.goodput_bps, limits);
    bool paced = load->pacing_bps > 0;
    struct lh_shortfall shortfall = {""};
    if (!plan->fills_link)
        shortfall = lh_shortfall(goodput_bps, line_bps, plan->prediction.limit, limits, "run several processes");
    return lh_finding_remedy(finding, LH_STANDING_PREDICTED, goodput_bps,
                             "%s %" PRIu32 " QP%s with %" PRIu32 " messages of %s outstanding on each%s%s.%s", lead,
                             load->qps, load->qps == 1 ? "" : "s", load->depth,
                             lh_format_size((double)load->size_bytes).text, paced ? ", paced at " : "",
                             paced ? lh_format_rate(load->pacing_bps).text : "", shortfall.text);
}

void lh_plain_advise_perftest(const struct lh_evidence *evidence, const struct lh_app_limits *limits,
                              struct lh_finding *finding)
{
    struct lh_plan plan = plan_for(evidence, limits);
    struct lh_remedy *remedy = add_remedy(finding, "In perftest, use", &plan, limits);
    lh_remedy_line(remedy, "# start the server first, with no host and its own -d and -x");
    lh_remedy_ib_bw_line(remedy, &plan, evidence, plan.workload.pacing_bps);
}

static void add_queue_lines(struct lh_remedy *remedy, const struct lh_workload *load)
{
    lh_remedy_line(remedy, "int qp_count = %" PRIu32 "; /* spread the messages evenly over them */", load->qps);
    lh_remedy_line(remedy, "sge.length = %" PRIu64 ";", load->size_bytes);
    lh_remedy_line(remedy, "init_attr.cap.max_send_wr = %" PRIu32 "; /* and keep that many posted */", load->depth);
    if (load->op == LH_OP_SEND)
        lh_remedy_line(remedy, "init_attr.cap.max_recv_wr = %" PRIu32 "; /* at the receiver, all posted */",
                       load->depth);
    lh_remedy_line(remedy, "int cqe = %" PRIu32 "; /* for each QP that shares the CQ */", load->depth);
}

static void add_cm_lines(struct lh_remedy *remedy, const struct lh_plan *plan)
{
    lh_remedy_line(remedy, "uint8_t timeout = %" PRIu32 "; /* on both ends, before connect or accept */",
                   plan->ack_timeout);
    lh_remedy_line(remedy, "rdma_set_option(id, RDMA_OPTION_ID, RDMA_OPTION_ID_ACK_TIMEOUT, &timeout, 1);");
    lh_remedy_line(remedy, "conn_param.retry_count = conn_param.rnr_retry_count = 7;");
    if (plan->workload.op == LH_OP_READ)
        lh_remedy_line(remedy, "conn_param.initiator_depth = conn_param.responder_resources = %" PRIu32 ";",
                       plan->workload.read_depth);
}

static void add_attribute_lines(struct lh_remedy *remedy, const struct lh_plan *plan)
{
    lh_remedy_line(remedy, "attr.path_mtu = IBV_MTU_%" PRIu32 ";", plan->path.mtu);
    lh_remedy_line(remedy, "attr.timeout = %" PRIu32 ";", plan->ack_timeout);
    lh_remedy_line(remedy, "attr.retry_cnt = attr.rnr_retry = 7;");
    if (plan->workload.op == LH_OP_READ)
        lh_remedy_line(remedy, "attr.max_rd_atomic = attr.max_dest_rd_atomic = %" PRIu32 ";",
                       plan->workload.read_depth);
}

void lh_plain_advise_verbs(const struct lh_evidence *evidence, const struct lh_app_limits *limits,
                           struct lh_finding *finding)
{
    struct lh_plan plan = plan_for(evidence, limits);
    struct lh_remedy *remedy = add_remedy(finding, "In your verbs code, use", &plan, limits);
    add_queue_lines(remedy, &plan.workload);
    if (plan.workload.pacing_bps > 0)
        lh_remedy_line(remedy, "long gap_ns = %.0f; /* from one post to the next, over all QPs */",
                       8 * (double)plan.workload.size_bytes / plan.workload.pacing_bps * LH_NS_PER_S);
    if (evidence->by_cm || evidence->nic == LH_NIC_IWARP)
        add_cm_lines(remedy, &plan);
    else
        add_attribute_lines(remedy, &plan);
}
