/* Why a watched program showed no QP, or not all of them. */
#include "advisors/watch/from_inside.h"
#include "core/base/units.h"

static void advise(struct lh_finding *finding, const char *summary, const char *line)
{
    struct lh_remedy *remedy = lh_finding_remedy(finding, LH_STANDING_PRACTICE, LH_UNKNOWN, "%s", summary);
    if (line)
        lh_remedy_line(remedy, "%s", line);
}

static struct lh_finding *add_no_qp(struct lh_findings *findings, const char *summary, const char *detail)
{
    struct lh_finding *finding = lh_findings_add(findings, "no-qp", LH_SEVERITY_WARNING, "%s", summary);
    lh_finding_detail(finding, "%s", detail);
    return finding;
}

static void explain_no_sender(const uint32_t counts[LH_PROGRAM_COUNTS], const struct lh_watched *watched,
                              struct lh_findings *findings)
{
    struct lh_finding *finding;
    if (counts[LH_COUNT_PROCESSES] == 0) {
        finding = add_no_qp(findings, "No QP was seen: the program did not load longhaul's library.",
                            "A program that is static, setuid or has file capabilities ignores LD_PRELOAD.");
    } else if (counts[LH_COUNT_DEVICES] == 0) {
        finding = add_no_qp(findings, "No QP was seen: the program opened no RDMA device through libibverbs.",
                            "It may use TCP, leave RDMA to the kernel, or have libibverbs linked in. A process that "
                            "sudo, ssh or a container engine starts does not inherit the library.");
        advise(finding, "Put 'longhaul watch --' directly in front of the program that uses RDMA.", NULL);
    } else if (watched->qp_count == 0) {
        finding = add_no_qp(findings, "No QP was seen, although the program opened an RDMA device.",
                            "It may have ended before it connected. QPs that are made through DEVX, and DC and raw "
                            "packet QPs, are not recorded.");
        advise(finding, "If it uses UCX, choose the transport that posts through verbs.",
               "export UCX_TLS=rc_v,sm,self");
    } else {
        finding = add_no_qp(findings, "The program posted nothing to its send queues.",
                            "The end that posts the WRITEs, READs or SENDs is the one that shows the limit. Requests "
                            "that a GPU posts, or that are written to the NIC's queues directly, are not seen.");
        advise(finding, "Run the other end under watch.", NULL);
    }
    advise(finding, "While the program runs, watch its QPs from outside.", "longhaul watch");
}

/* Then the other end runs under boost, and its report has the limit. */
static bool answers_lanes(const struct lh_watched *watched)
{
    for (size_t i = 0; i < watched->qp_count; i++)
        if (watched->qps[i].boost.peer_lanes > 0)
            return true;
    return false;
}

void lh_program_findings(const uint32_t counts[LH_PROGRAM_COUNTS], const struct lh_watched *watched,
                         struct lh_findings *findings)
{
    if ((watched->qp_count == 0 || !watched->qps[0].start_ns) && counts[LH_COUNT_DAMAGED_QPS] == 0 &&
        !answers_lanes(watched))
        explain_no_sender(counts, watched, findings);
    double missed = (double)counts[LH_COUNT_MISSED_QPS] + counts[LH_COUNT_OTHER_QPS] + counts[LH_COUNT_DAMAGED_QPS];
    if (missed == 0)
        return;
    struct lh_finding *finding =
        lh_findings_add(findings, "qps-missed", LH_SEVERITY_INFO, "%s of the program's QPs %s left out.",
                        lh_format_count(missed).text, missed == 1 ? "is" : "are");
    if (counts[LH_COUNT_OTHER_QPS] > 0)
        lh_finding_detail(finding, "Only RC, UC, UD and XRC QPs that send are recorded.");
    if (counts[LH_COUNT_MISSED_QPS] > 0)
        lh_finding_detail(finding, "There is room for %s QPs, as far as memory allows.",
                          lh_format_count(LH_RECORDS_MAX).text);
    if (counts[LH_COUNT_DAMAGED_QPS] > 0)
        lh_finding_detail(finding, "The program overwrote the memory that they were recorded in.");
    lh_finding_number(finding, "qps", missed);
}
