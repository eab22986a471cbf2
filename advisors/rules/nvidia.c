#include "advisors/rules/nvidia.h"

#include "advisors/rules/command_lines.h"
#include "core/base/shell.h"
#include "core/base/units.h"
#include "core/wire/usual.h"

static bool may_apply(const struct lh_evidence *evidence)
{
    return evidence->nic == LH_NIC_NVIDIA ||
           (evidence->nic == LH_NIC_UNKNOWN && evidence->path.framing != LH_FRAMING_IWARP);
}

static const char *opening(const struct lh_evidence *evidence)
{
    return evidence->nic == LH_NIC_NVIDIA ? "In the NIC's firmware," : "On an NVIDIA NIC,";
}

static struct lh_shell_word device(const struct lh_evidence *evidence)
{
    return lh_shell_word(evidence->nic == LH_NIC_NVIDIA ? evidence->device : NULL, "DEVICE");
}

static void add_reset(struct lh_remedy *remedy, const struct lh_evidence *evidence)
{
    lh_remedy_line(remedy, "mlxfwreset -d %s reset", device(evidence).text);
}

void lh_nvidia_advise_window(const struct lh_evidence *evidence, const struct lh_plan *plan, struct lh_finding *finding)
{
    if (!may_apply(evidence))
        return;
    bool window = plan->path.window_packets > evidence->path.window_packets;
    uint32_t qps = plan->workload.qps;
    struct lh_remedy *remedy = lh_finding_remedy(
        finding, LH_STANDING_DOCUMENTED, plan->prediction.goodput_bps,
        "%s raise the sender's %s to %s %s, to keep to %u QP%s at a depth of %u. The firmware lowers a value that is "
        "too large without a word, so measure afterwards. To undo the change, set each parameter to 0, which is the "
        "device's default, and reset again.",
        opening(evidence), window ? "window" : "cap",
        lh_format_count(window ? plan->path.window_packets : plan->path.max_requests).text,
        window ? "packets" : "requests", qps, qps == 1 ? "" : "s", plan->workload.depth);

    lh_remedy_line(remedy, "mlxconfig -d %s set", device(evidence).text);
    if (window)
        lh_remedy_line_add(remedy, "LOG_TX_PSN_WINDOW=%u", lh_log2_up(plan->path.window_packets));
    if (plan->workload.depth > (evidence->path.max_requests ? evidence->path.max_requests : LH_USUAL_MAX_REQUESTS))
        lh_remedy_line_add(remedy, "LOG_MAX_OUTSTANDING_WQE=%u", lh_log2_up(plan->workload.depth));
    add_reset(remedy, evidence);
    lh_remedy_command(remedy, "tune", evidence);
    lh_remedy_line_add(remedy, "--qps %u", qps);
}

void lh_nvidia_advise_selective_repeat(const struct lh_evidence *evidence, struct lh_finding *finding)
{
    if (!may_apply(evidence) || evidence->path.recovery == LH_RECOVERY_SELECTIVE || evidence->workload.op == LH_OP_READ)
        return;
    struct lh_remedy *remedy = lh_finding_remedy(
        finding, LH_STANDING_DOCUMENTED, LH_UNKNOWN,
        "%s turn on selective repeat at both ends and connect with rdma_cm, so that only what is missing is sent "
        "again. It may bring a window of its own, so measure afterwards.",
        opening(evidence));
    lh_remedy_line(remedy, "mlxconfig -d %s set RDMA_SELECTIVE_REPEAT_EN=1", device(evidence).text);
    add_reset(remedy, evidence);
}

void lh_nvidia_advise_adaptive_timer(const struct lh_evidence *evidence, struct lh_finding *finding)
{
    if (!may_apply(evidence))
        return;
    struct lh_remedy *remedy =
        lh_finding_remedy(finding, LH_STANDING_DOCUMENTED, LH_UNKNOWN,
                          "%s turn off adaptive retransmission, again after each reset. If the resends go on, also set "
                          "min_ack_timeout_limit_disabled=1, and keep the QP's timeout above the round trip.",
                          opening(evidence));
    lh_remedy_line(remedy, "mlxreg -d %s --reg_name ROCE_ACCL --set roce_adp_retrans_en=0", device(evidence).text);
}

void lh_nvidia_advise_congestion_control(const struct lh_evidence *evidence, struct lh_finding *finding)
{
    if (!may_apply(evidence))
        return;
    struct lh_remedy *remedy = lh_finding_remedy(
        finding, LH_STANDING_DOCUMENTED, LH_UNKNOWN,
        "%s if the sender is paced and has the link to itself, take its priority out of ROCE_CC_PRIO_MASK_P1.",
        opening(evidence));
    lh_remedy_line(remedy, "mlxconfig -d %s query ROCE_CC_PRIO_MASK_P1", device(evidence).text);
}
