#include "advisors/runs/run_findings.h"

#include "advisors/doctor/quick.h"
#include "advisors/runs/run_evidence.h"
#include "core/base/numbers.h"
#include "core/base/units.h"

static const char *const host_names[LH_END_COUNT] = {"this host", "the server"};

static void add_path_mtu(const struct lh_session_facts *facts, struct lh_findings *findings)
{
    struct lh_finding *finding =
        lh_findings_add(findings, "path-mtu", LH_SEVERITY_WARNING, "The ports' MTU is %u, but the path passes only %u.",
                        facts->port_mtu, facts->mtu);
    lh_finding_detail(finding, "A hop drops larger packets. A program that takes the port's MTU, as rdma_cm and "
                               "perftest do, connects and then stalls at its first large message.");
    lh_finding_number(finding, "port_mtu", facts->port_mtu);
    lh_finding_number(finding, "path_mtu", facts->mtu);
    lh_finding_remedy(finding, LH_STANDING_PRACTICE, LH_UNKNOWN,
                      "Raise the MTU of every hop to %u or more, or lower both netdevs' to what the path carries.",
                      lh_roce_netdev_mtu(facts->port_mtu));
}

static void add_other_clients(uint32_t count, struct lh_findings *findings)
{
    struct lh_finding *finding =
        lh_findings_add(findings, "other-clients", LH_SEVERITY_WARNING,
                        "%u other client%s ran on the server at the same time.", count, count == 1 ? "" : "s");
    lh_finding_detail(finding, "The rate is what they left over, and the round trip includes their queues. A port "
                               "counts for all its QPs, so the counters of a port that they used too are left out.");
    lh_finding_number(finding, "other_clients", count);
    lh_finding_remedy(finding, LH_STANDING_PRACTICE, LH_UNKNOWN,
                      "To measure the path alone, run again when they are done, or serve with --max-clients 1.");
}

void lh_session_findings(const struct lh_session_facts *facts, struct lh_findings *findings)
{
    if (facts->other_clients > 0)
        add_other_clients(facts->other_clients, findings);
    if (facts->mtu < facts->port_mtu)
        add_path_mtu(facts, findings);
    struct lh_host_need need = {.rtt_ns = (double)facts->rtt_ns};
    for (enum lh_end end = 0; end < LH_END_COUNT && !facts->simulated; end++)
        lh_doctor_quick(&facts->ends[end].host, host_names[end], &need, findings);
}

void lh_adjustment_findings(const struct lh_adjustments *adjustments, struct lh_findings *findings)
{
    for (const struct lh_adjustment *item = adjustments->items; item < adjustments->items + adjustments->count;
         item++) {
        struct lh_finding *finding =
            lh_findings_add(findings, "setting-lowered", LH_SEVERITY_INFO, "--%s was lowered to %s, because of %s.",
                            item->option, lh_format(item->used, item->unit).text, item->reason);
        lh_finding_text(finding, "option", item->option);
        lh_finding_number(finding, "asked", item->asked);
        lh_finding_number(finding, "used", item->used);
    }
}

void lh_failure_finding(const struct lh_error *failure, struct lh_findings *findings)
{
    struct lh_finding *finding =
        lh_findings_add(findings, "run-failed", LH_SEVERITY_ERROR, "The run failed: %s.", failure->cause);
    lh_finding_next_step(finding, failure);
}

/* Messages and bursts are lumps; only an interval that holds many of both says anything by being low. */
static void add_unsteady(const struct lh_run_result *result, const struct lh_transfer *transfer, double rtt_ns,
                         struct lh_findings *findings)
{
    const struct lh_workload *workload = &result->settings.workload;
    const struct lh_interval *worst = &transfer->worst;
    double length_ns = worst->end_ns - worst->start_ns;
    double messages = transfer->messages / transfer->elapsed_ns * length_ns;
    bool telling = length_ns >= 4 * fmax(rtt_ns, transfer->loaded_rtt_ns) && messages >= 4.0 * workload->qps + 16;
    bool starting = worst->start_ns < 2 * rtt_ns && worst->goodput_bps > 0;
    if (!telling || starting || !(worst->goodput_bps < 0.6 * transfer->goodput_bps))
        return;
    struct lh_finding *finding =
        lh_findings_add(findings, "unsteady", LH_SEVERITY_WARNING,
                        "The rate fell to %s between %s and %s into the run.", lh_format_rate(worst->goodput_bps).text,
                        lh_format_time(worst->start_ns).text, lh_format_time(worst->end_ns).text);
    lh_finding_number(finding, "worst_interval_bps", worst->goodput_bps);
    lh_finding_number(finding, "goodput_bps", transfer->goodput_bps);
    lh_finding_remedy(finding, LH_STANDING_PRACTICE, LH_UNKNOWN,
                      "Run for longer with --capture, to see whether it comes back and what stalls.");
}

static void add_unfair(const struct lh_transfer *transfer, struct lh_findings *findings)
{
    size_t least = 0;
    for (size_t qp = 1; qp < transfer->qp_count; qp++)
        least = transfer->qp_shares[qp] < transfer->qp_shares[least] ? qp : least;
    double count = (double)transfer->qp_count;
    if (transfer->qp_count < 2 || !(transfer->messages / count >= 256) || transfer->qp_shares[least] * count >= 0.5)
        return;
    struct lh_finding *finding =
        lh_findings_add(findings, "unfair", LH_SEVERITY_INFO, "QP %zu got %s of an even share.", least,
                        lh_format_fraction(transfer->qp_shares[least] * count).text);
    lh_finding_detail(finding, "Each QP has its own UDP source port, so ECMP or a bond may put it on a worse path; or "
                               "it met more loss than the others.");
    lh_finding_number(finding, "share_fraction", transfer->qp_shares[least]);
    lh_finding_remedy(finding, LH_STANDING_PRACTICE, LH_UNKNOWN,
                      "Measure one QP with several values of --flow-label, to try each path by itself.");
}

static void add_corrupt(const struct lh_transfer *transfer, struct lh_findings *findings)
{
    if (!(transfer->corrupt_messages > 0))
        return;
    struct lh_finding *finding = lh_findings_add(
        findings, "corrupt", LH_SEVERITY_ERROR, "%s of %s messages arrived with the wrong bytes.",
        lh_format_count(transfer->corrupt_messages).text, lh_format_count(transfer->checked_messages).text);
    lh_finding_detail(finding,
                      "The ICRC covers the path, so suspect a host: its memory, its bus, or the NIC's firmware.");
    lh_finding_number(finding, "corrupt_messages", transfer->corrupt_messages);
    lh_finding_number(finding, "checked_messages", transfer->checked_messages);
    lh_finding_remedy(finding, LH_STANDING_PRACTICE, LH_UNKNOWN,
                      "Look for PCIe and memory errors in dmesg, and try each host against a third.");
}

static void add_uc_loss(const struct lh_transfer *transfer, struct lh_findings *findings)
{
    double loss = lh_run_uc_loss(transfer);
    if (!(loss > 0))
        return;
    struct lh_finding *finding = lh_findings_add(
        findings, "loss", LH_SEVERITY_WARNING, "%s of the packets never arrived: %s of %s.",
        lh_format_fraction(loss).text, lh_format_count(transfer->messages - transfer->arrived_messages).text,
        lh_format_count(transfer->messages).text);
    lh_finding_detail(finding,
                      "A packet that found no receive posted, on a host that fell behind, counts as lost too.");
    lh_finding_number(finding, "loss_fraction", loss);
    lh_finding_remedy(finding, LH_STANDING_PRACTICE, LH_UNKNOWN,
                      "Halve --rate-limit: loss that stays is the link's own, and loss that goes was a full queue.");
}

/* The counters that no rule reads, since they tell of the port and not of the transport. */
static void add_port_errors(const struct lh_counters *rises, const char *host, struct lh_findings *findings)
{
    for (size_t i = 0; i < rises->count; i++) {
        const struct lh_counter *counter = &rises->items[i];
        const struct lh_counter_meaning *meaning = lh_counter_meaning(counter->name);
        if (counter->value == 0 ||
            (meaning->counted != LH_COUNTED_DISCARD && meaning->counted != LH_COUNTED_LINK_ERROR))
            continue;
        struct lh_finding *finding =
            lh_findings_add(findings, "port-errors", LH_SEVERITY_WARNING, "On %s, %s rose by %s during the run: %s.",
                            host, meaning->name, lh_format_count((double)counter->value).text, meaning->meaning);
        lh_finding_number(finding, "count", (double)counter->value);
        lh_finding_remedy(finding, LH_STANDING_PRACTICE, LH_UNKNOWN,
                          "Run 'longhaul doctor --watch' there, and check the cable and the optics if errors go on.");
    }
}

void lh_run_findings(const struct lh_session_facts *facts, const struct lh_run_result *result,
                     struct lh_findings *findings)
{
    for (enum lh_end end = 0; end < LH_END_COUNT; end++) {
        const struct lh_transfer *transfer = &result->transfers[end];
        add_corrupt(transfer, findings);
        if (result->settings.uc)
            add_uc_loss(transfer, findings);
        add_unsteady(result, transfer, (double)facts->rtt_ns, findings);
        add_unfair(transfer, findings);
        add_port_errors(&result->counters[end], host_names[end], findings);
    }
    lh_adjustment_findings(&result->adjustments, findings);
}
