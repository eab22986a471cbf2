/* Limits in the network. */
#include "advisors/diagnosis/hypotheses.h"
#include "advisors/rules/command_lines.h"
#include "advisors/rules/fill.h"
#include "advisors/rules/nvidia.h"
#include "advisors/rules/rule.h"
#include "bdp/needs.h"
#include "core/base/append.h"
#include "core/base/numbers.h"
#include "core/base/shell.h"
#include "core/transport/transport.h"
#include "core/wire/overhead.h"

double lh_jumbo_gain(const struct lh_path *path, const struct lh_workload *workload)
{
    struct lh_path jumbo = *path;
    jumbo.mtu = LH_MTU_MAX;
    return lh_line_goodput_bps(&jumbo, workload->op, workload->size_bytes) /
           lh_line_goodput_bps(path, workload->op, workload->size_bytes);
}

static void advise_larger_mtu(const struct lh_evidence *evidence, struct lh_finding *finding)
{
    double gain = lh_jumbo_gain(&evidence->path, &evidence->workload);
    if (gain > 1.03 && evidence->path.framing != LH_FRAMING_IWARP)
        lh_finding_remedy(finding, LH_STANDING_PREDICTED, gain * evidence->goodput_bps,
                          "Use MTU %d, if every hop takes jumbo frames: less of the link then goes to headers.",
                          LH_MTU_MAX);
}

/* Whether the QPs have filled a member each, and the bond has more members. */
static bool fills_part_of_a_bond(const struct lh_evidence *evidence)
{
    struct lh_path members = evidence->path;
    members.rate_bps = lh_bond_reach_bps(evidence);
    if (!(members.rate_bps < evidence->port_rate_bps) || !members.mtu || !evidence->workload.size_bytes)
        return false;
    return evidence->goodput_bps >=
           LH_FULL_SHARE * lh_line_goodput_bps(&members, evidence->workload.op, evidence->workload.size_bytes);
}

static struct lh_finding *add_bond_member(const struct lh_case *c)
{
    const struct lh_evidence *evidence = c->evidence;
    struct lh_finding *finding =
        lh_case_open(c, LH_SEVERITY_WARNING, "One member of the bond",
                     "a QP takes only one link of %s, so the goodput is %s on a bond of %s",
                     lh_format_rate(evidence->member_rate_bps).text, lh_format_rate(evidence->goodput_bps).text,
                     lh_format_rate(evidence->port_rate_bps).text);
    lh_finding_number(finding, "member_rate_bps", evidence->member_rate_bps);
    lh_finding_number(finding, "port_rate_bps", evidence->port_rate_bps);
    lh_case_add_rates(c, finding);
    struct lh_workload spread = evidence->workload;
    spread.qps = LH_QPS_PER_BOND_MEMBER * lh_to_u32(ceil(evidence->port_rate_bps / evidence->member_rate_bps));
    struct lh_plan plan = lh_plan_of(&evidence->path, &spread);
    lh_remedy_run_lines(
        lh_finding_remedy(finding, LH_STANDING_PREDICTED,
                          evidence->goodput_bps * evidence->port_rate_bps / lh_bond_reach_bps(evidence),
                          "Use %u QPs, if the path is as fast as the bond and the bond hashes on UDP ports.",
                          spread.qps),
        &plan, evidence, 0);
    lh_finding_futile(finding, "A deeper send queue or a larger window.");
    return finding;
}

struct lh_finding *lh_rule_link(const struct lh_case *c)
{
    const struct lh_evidence *evidence = c->evidence;
    if (fills_part_of_a_bond(evidence))
        return add_bond_member(c);
    struct lh_finding *finding = lh_case_open(c, LH_SEVERITY_INFO, "The link", "it is full, with %s of goodput",
                                              lh_format_rate(evidence->goodput_bps).text);
    lh_finding_number(finding, "link_rate_bps", lh_unless_zero(evidence->path.rate_bps));
    lh_finding_number(finding, "loaded_rtt_ns", evidence->loaded_rtt_ns);
    lh_case_add_rates(c, finding);

    struct lh_evidence complete;
    if (c->app != LH_APP_NONE && evidence->path.rate_bps > 0 && lh_fill_complete(c, &complete))
        lh_app_advise(c->app, &complete, finding);
    if (evidence->origin == LH_ORIGIN_MODEL)
        lh_fill_advise_full_link(evidence, finding);
    advise_larger_mtu(evidence, finding);
    lh_finding_futile(finding, "More QPs, a deeper send queue or a larger window: they only lengthen a queue.");
    if (evidence->path.rate_bps > 0 && evidence->path.rate_bps < 0.8 * evidence->port_rate_bps)
        lh_finding_detail(finding, "%s %s, so the narrow point is further along the path%s.",
                          evidence->path.hosts > 1 ? "The hosts' ports add up to" : "The port runs at",
                          lh_format_rate(evidence->port_rate_bps).text,
                          lh_known(evidence->member_rate_bps) ? ", or the bond's hash leaves a member idle" : "");
    return finding;
}

struct lh_finding *lh_rule_congestion(const struct lh_case *c)
{
    const struct lh_evidence *evidence = c->evidence;
    struct lh_finding *finding =
        lh_case_open(c, c->is_limit ? LH_SEVERITY_WARNING : LH_SEVERITY_INFO, "Congestion control",
                     "the sender was told to slow down, by %s CNP%s", lh_format_count(evidence->events.cnps).text,
                     evidence->events.cnps == 1 ? "" : "s");
    lh_finding_number(finding, "cnps", evidence->events.cnps);
    lh_finding_number(finding, "ecn_marks", lh_unless_zero(evidence->events.ecn_marks));
    lh_case_add_rates(c, finding);
    lh_finding_remedy(finding, LH_STANDING_PRACTICE, LH_UNKNOWN,
                      "Pace the sender just below the narrowest link (--rate-limit), or raise that switch's ECN "
                      "threshold, so that its queue marks nothing.");
    if (!c->is_limit)
        return finding;
    lh_nvidia_advise_congestion_control(evidence, finding);
    lh_finding_futile(finding, "A deeper send queue or a larger window.");
    lh_finding_detail(finding,
                      "DCQCN's timers do not grow with the path: CNPs go on cutting the rate for a whole round "
                      "trip after the sender has slowed.");
    return finding;
}

struct lh_finding *lh_rule_ecn(const struct lh_case *c)
{
    const struct lh_events *events = &c->evidence->events;
    struct lh_finding *finding =
        lh_case_open(c, LH_SEVERITY_INFO, "", "a queue on the path marked %s packet%s as congested (ECN)",
                     lh_format_count(events->ecn_marks).text, events->ecn_marks == 1 ? "" : "s");
    lh_finding_number(finding, "ecn_marks", events->ecn_marks);
    lh_finding_number(finding, "data_packets", events->data_packets);
    lh_finding_number(finding, "cnps", events->cnps);
    if (events->cnps == 0)
        lh_finding_detail(finding, "No CNP was seen in answer.");
    lh_finding_remedy(
        finding, LH_STANDING_PRACTICE, LH_UNKNOWN,
        "Find the switch that marks, by its ECN counters: a sender that obeys the marks slows down there.");
    return finding;
}

void lh_finding_priorities(struct lh_finding *finding, uint8_t priorities)
{
    char text[32] = "";
    for (unsigned priority = 0; priorities >> priority; priority++)
        if (priorities >> priority & 1)
            lh_append(text, sizeof text, "%s%u", text[0] ? "," : "", priority);
    if (priorities)
        lh_finding_text(finding, "priorities", priorities == UINT8_MAX ? "all" : text);
}

struct lh_finding *lh_rule_pause(const struct lh_case *c)
{
    const struct lh_evidence *evidence = c->evidence;
    struct lh_finding *finding = lh_case_open(
        c, c->is_limit ? LH_SEVERITY_WARNING : LH_SEVERITY_INFO, "Flow control", "the link carried %s pause frame%s",
        lh_format_count(evidence->events.pause_frames).text, evidence->events.pause_frames == 1 ? "" : "s");
    lh_finding_number(finding, "pause_frames", evidence->events.pause_frames);
    lh_finding_priorities(finding, evidence->paused_priorities);
    lh_case_add_rates(c, finding);
    lh_finding_remedy(finding, LH_STANDING_PRACTICE, LH_UNKNOWN,
                      "Follow the pause counters hop by hop to where they start: a slower link, a busy port, or a "
                      "receiver whose bus cannot keep up.");
    if (!c->is_limit)
        return finding;
    double headroom_bytes = lh_pfc_headroom_bytes(&evidence->path);
    if (lh_known(headroom_bytes))
        lh_finding_remedy(finding, LH_STANDING_PRACTICE, LH_UNKNOWN,
                          "If PFC spans the long hop, give each lossless priority %s of headroom there.",
                          lh_format_size(headroom_bytes).text);
    lh_finding_futile(finding, "More QPs, a deeper send queue or a larger window: a pause stops them all.");
    return finding;
}

struct lh_finding *lh_rule_unreachable(const struct lh_case *c)
{
    struct lh_finding *finding =
        lh_findings_add(c->findings, c->id, LH_SEVERITY_ERROR, "Nothing gets through: no data was acknowledged.");
    lh_finding_number(finding, "data_packets", c->evidence->events.data_packets);
    lh_finding_number(finding, "resent_packets", c->evidence->events.resent_packets);
    lh_finding_number(finding, "mtu", lh_unless_zero(c->evidence->path.mtu));
    if (lh_is_simulated_host(c->evidence->host))
        lh_finding_remedy(finding, LH_STANDING_PRACTICE, LH_UNKNOWN,
                          "Look at the simulated path's loss, outage and port-mtu: nothing else stops its packets.");
    else
        lh_remedy_line(
            lh_finding_remedy(finding, LH_STANDING_PRACTICE, LH_UNKNOWN,
                              "See whether small packets pass. If they do, a hop's MTU is too small; if not, %s.",
                              lh_unreachable_advice(c->evidence->path.framing)),
            "longhaul lat %s", lh_shell_word(c->evidence->host, "HOST").text);
    lh_finding_futile(finding, "More retries or a longer ACK timeout.");
    return finding;
}
