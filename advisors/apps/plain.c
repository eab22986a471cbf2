#include "advisors/apps/plain.h"

#include <inttypes.h>

#include "advisors/apps/profile.h"
#include "advisors/rules/command_lines.h"
#include "bdp/recommend.h"
#include "core/base/numbers.h"
#include "core/base/units.h"
#include "core/wire/overhead.h"
#include "core/wire/usual.h"

/* The least max_msg_sz among common devices. */
#define PORTABLE_SIZE_BYTES (UINT64_C(1) << 30)

/* The usual bounds are within perftest's own: 16,384 QPs and a depth of 15,000. */
static struct lh_plan plan_for(const struct lh_evidence *evidence)
{
    const struct lh_workload *given = &evidence->workload;
    struct lh_workload start = {
        .op = given->op,
        .size_bytes = given->size_bytes ? LH_MIN(given->size_bytes, PORTABLE_SIZE_BYTES) : 65536,
        .depth = given->depth ? LH_MIN(given->depth, LH_USUAL_DEPTH_MAX) : LH_USUAL_DEPTH,
        .qps = given->qps ? LH_MIN(given->qps, LH_QPS_MAX) : 1,
        .read_depth = given->read_depth ? given->read_depth : LH_USUAL_READS,
    };
    return lh_recommend(&evidence->path, &start, NULL);
}

static struct lh_remedy *add_remedy(struct lh_finding *finding, const char *lead, const struct lh_plan *plan)
{
    const struct lh_workload *load = &plan->workload;
    double line_bps = lh_line_goodput_bps(&plan->path, load->op, load->size_bytes);
    struct lh_shortfall shortfall = {""};
    if (!plan->fills_link)
        shortfall =
            lh_shortfall(plan->prediction.goodput_bps, line_bps, plan->prediction.limit, "run several processes");
    return lh_finding_remedy(finding, LH_STANDING_PREDICTED, plan->prediction.goodput_bps,
                             "%s %" PRIu32 " QP%s with %" PRIu32 " messages of %s outstanding on each.%s", lead,
                             load->qps, load->qps == 1 ? "" : "s", load->depth,
                             lh_format_size((double)load->size_bytes).text, shortfall.text);
}

void lh_plain_advise_perftest(const struct lh_evidence *evidence, struct lh_finding *finding)
{
    struct lh_plan plan = plan_for(evidence);
    struct lh_remedy *remedy = add_remedy(finding, "In perftest, use", &plan);
    lh_remedy_line(remedy, "# start the server first, with the same options and no host");
    lh_remedy_perftest_line(remedy, &plan, evidence->host, evidence->by_cm);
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

void lh_plain_advise_verbs(const struct lh_evidence *evidence, struct lh_finding *finding)
{
    struct lh_plan plan = plan_for(evidence);
    struct lh_remedy *remedy = add_remedy(finding, "In your verbs code, use", &plan);
    add_queue_lines(remedy, &plan.workload);
    if (evidence->by_cm || evidence->nic == LH_NIC_IWARP)
        add_cm_lines(remedy, &plan);
    else
        add_attribute_lines(remedy, &plan);
}
