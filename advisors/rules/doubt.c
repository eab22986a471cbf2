/* What can be said, and what to do next, when the evidence does not name one limit. */
#include "advisors/rules/command_lines.h"
#include "advisors/rules/fill.h"
#include "advisors/rules/rule.h"
#include "core/base/numbers.h"

static void advise_more_evidence(const struct lh_case *c, struct lh_finding *finding)
{
    if (c->evidence->origin == LH_ORIGIN_CAPTURE && !c->evidence->unreliable)
        lh_remedy_line(lh_finding_remedy(finding, LH_STANDING_PRACTICE, LH_UNKNOWN,
                                         "Capture both directions at the sender, for at least twenty round trips of a "
                                         "bulk transfer. On hardware, name the RDMA device or a mirror port."),
                       "tcpdump -i DEVICE -s 128 -B 262144 -c 2000000 -w rdma.pcap");
    if (c->evidence->tuned)
        lh_finding_remedy(
            finding, LH_STANDING_PRACTICE, LH_UNKNOWN,
            "Run the settings above with --capture FILE, and compare with the rate that the link's owner gives.");
    else
        lh_case_suggest_run(c, finding, "Let longhaul change one thing at a time, which tells the limits apart.",
                            "tune");
}

/* A window counts packets and a queue counts messages, so larger messages move only the second. */
static void advise_telling_apart(const struct lh_case *c, struct lh_finding *finding)
{
    struct lh_evidence complete;
    if (!lh_fill_complete(c, &complete))
        return;
    struct lh_workload larger = complete.workload;
    larger.size_bytes = LH_MIN(2 * LH_MAX(larger.size_bytes, complete.path.mtu), LH_SIZE_MAX_BYTES);
    struct lh_plan plan = lh_plan_of(&complete.path, &larger);
    struct lh_remedy *remedy =
        lh_finding_remedy(finding, LH_STANDING_PRACTICE, LH_UNKNOWN,
                          "To tell them apart, send messages of %s. If the packets in flight double, the limit counts "
                          "messages; if they stay, it is the window.",
                          lh_format_size((double)larger.size_bytes).text);
    lh_remedy_bw_line(remedy, &plan, &complete, 0);
}

struct lh_finding *lh_rule_ambiguous(const struct lh_case *c)
{
    const uint32_t per_qp_caps =
        lh_limit_bit(LH_LIMIT_NIC_WINDOW) | lh_limit_bit(LH_LIMIT_SEND_QUEUE) | lh_limit_bit(LH_LIMIT_READ_DEPTH);
    const struct lh_evidence *evidence = c->evidence;
    uint32_t candidates = c->verdict->candidates;
    bool capped = (candidates & ~per_qp_caps) == 0 && lh_known(evidence->in_flight.packets);
    struct lh_finding *finding =
        capped ? lh_findings_add(c->findings, c->id, LH_SEVERITY_WARNING,
                                 "A QP stops at %s packets in flight, which holds the rate to %s. That fits %s alike, "
                                 "and more QPs cure %s.",
                                 lh_format_count(evidence->in_flight.packets).text,
                                 lh_format_rate(evidence->goodput_bps).text, lh_limit_names_of(candidates).text,
                                 __builtin_popcount(candidates) > 2 ? "any of them" : "either")
               : lh_findings_add(c->findings, c->id, LH_SEVERITY_INFO, "The limit is unknown: the evidence fits %s.",
                                 lh_limit_names_of(candidates).text);
    lh_finding_number(finding, "in_flight_packets", evidence->in_flight.packets);
    lh_case_add_rates(c, finding);
    lh_finding_number(finding, "in_flight_messages", evidence->in_flight.messages);
    if (!capped) {
        /* A program that is slow now wants its own remedy, which is the same for each of the caps. */
        if (evidence->origin == LH_ORIGIN_WATCH && candidates & per_qp_caps && evidence->path.rtt_ns > 0 &&
            evidence->goodput_bps > 0) {
            lh_finding_detail(finding, "The rates below hold if a cap on what one QP has in flight is the limit.");
            lh_fill_advise_more_qps(c, finding);
            return finding;
        }
        advise_more_evidence(c, finding);
        return finding;
    }
    lh_fill_advise_more_qps(c, finding);
    if (candidates & lh_limit_bit(LH_LIMIT_NIC_WINDOW) && evidence->workload.size_bytes)
        advise_telling_apart(c, finding);
    lh_finding_futile(finding, "More iterations or a faster link.");
    return finding;
}

struct lh_finding *lh_rule_inconclusive(const struct lh_case *c)
{
    struct lh_finding *finding = lh_findings_add(c->findings, c->id, LH_SEVERITY_INFO,
                                                 "The limit is unknown: there is too little evidence to name one.");
    lh_finding_number(finding, "data_packets", c->evidence->events.data_packets);
    lh_case_add_rates(c, finding);
    advise_more_evidence(c, finding);
    return finding;
}
