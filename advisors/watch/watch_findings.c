/* What `watch` says of the groups that it judged. */
#include <stdio.h>

#include "advisors/rules/hosts.h"
#include "advisors/rules/rules.h"
#include "advisors/watch/judge.h"
#include "core/base/append.h"
#include "core/base/units.h"
#include "core/host/address.h"
#include "core/wire/status.h"

/* Groups beyond these, and those with less of the busiest one's traffic than this, are only listed. */
enum { GROUPS_EXPLAINED = 3 };
#define LEAST_SHARE 0.05

struct label {
    char text[128];
};

/* "pid 182 (ib_write_bw), 1 QP:" */
static struct label label_of(const struct lh_watch_group *group)
{
    const struct lh_watched_qp *qp = group->busiest;
    struct label label = {""};
    if (group->several_processes)
        lh_append(label.text, sizeof label.text, "%s (several processes)", qp->command);
    else if (qp->pid)
        lh_append(label.text, sizeof label.text, "pid %u (%s)", qp->pid, qp->command);
    else if (qp->command[0])
        lh_append(label.text, sizeof label.text, "%s (kernel)", qp->command);
    else
        lh_append(label.text, sizeof label.text, "%s port %u", qp->device, qp->port);
    uint32_t qps = lh_watch_group_qps(group);
    if (qps > 0)
        lh_append(label.text, sizeof label.text, ", %s QP%s", lh_format_count(qps).text, qps == 1 ? "" : "s");
    lh_append(label.text, sizeof label.text, "%s:", qp->responder ? ", at the peer's request" : "");
    return label;
}

static bool has_ip_peer(const struct lh_watch_group *group)
{
    return !IN6_IS_ADDR_UNSPECIFIED(&group->busiest->peer) &&
           !lh_framing_is_infiniband(group->observation.evidence.path.framing);
}

static void explain(const struct lh_watch_group *group, const struct lh_watch_request *request,
                    struct lh_findings *findings)
{
    struct lh_address_text peer = lh_address_text(&group->busiest->peer);
    struct lh_evidence evidence = group->diagnosis.evidence;
    evidence.host = has_ip_peer(group) ? peer.text : NULL;
    if (!evidence.path.rtt_ns && evidence.loaded_rtt_ns > 0) /* the one that the QPs meet serves for a remedy */
        evidence.path.rtt_ns = (int64_t)evidence.loaded_rtt_ns;
    size_t first = findings->count;
    lh_rules_apply(&evidence, &group->diagnosis.verdict, request->app ? request->app : group->busiest->app, findings);
    if (first < findings->count)
        lh_finding_prefix(findings->items[first], label_of(group).text);
}

static void ask_for_rtt(const struct lh_watch_group *group, struct lh_findings *findings)
{
    const struct lh_observation *seen = &group->observation;
    if (seen->evidence.path.rtt_ns || seen->evidence.unreliable || !(seen->evidence.goodput_bps > 0) ||
        group->diagnosis.verdict.confidence == LH_CONFIDENCE_HIGH)
        return;
    struct lh_finding *finding =
        lh_known(seen->rtt_ns.high)
            ? lh_findings_add(findings, "no-rtt", LH_SEVERITY_INFO, "The round trip is known only to be at most %s.",
                              lh_format_time(seen->rtt_ns.high).text)
            : lh_findings_add(findings, "no-rtt", LH_SEVERITY_INFO, "The round trip is not known.");
    struct lh_remedy *remedy =
        lh_finding_remedy(finding, LH_STANDING_PRACTICE, LH_UNKNOWN, "Measure it, and give it with --rtt.");
    if (has_ip_peer(group))
        lh_remedy_line(remedy, "ping -c 5 %s", lh_address_text(&group->busiest->peer).text);
}

static void report_still_psns(const struct lh_watch_group *group, struct lh_findings *findings)
{
    const struct lh_watched_qp *qp = group->busiest;
    if (!qp->whole_port || !(qp->observation.evidence.goodput_bps > 0))
        return;
    struct lh_finding *finding =
        lh_findings_add(findings, "no-psn", LH_SEVERITY_INFO,
                        "No PSN on %s shows this traffic, so the rate is that of the whole port.", qp->device);
    lh_finding_detail(finding, "iWARP has no PSNs, irdma reports those that a QP started with, and the kernel lists no "
                               "QP that was made through DEVX. All of the port's QPs are taken to be equally busy.");
    lh_remedy_line(
        lh_finding_remedy(finding, LH_STANDING_PRACTICE, LH_UNKNOWN, "To see each QP, start the program under watch."),
        "longhaul watch -- COMMAND");
}

/* Every QP that a program takes down with requests posted has them flushed, which is no fault. */
static void report_failure(const struct lh_watched *watched, struct lh_findings *findings)
{
    for (const struct lh_watched_qp *qp = watched->qps; qp < watched->qps + watched->qp_count; qp++) {
        if (qp->error == 0 || qp->error == LH_STATUS_FLUSHED)
            continue;
        const struct lh_status *status = lh_status_of(qp->error);
        struct lh_finding *finding =
            lh_findings_add(findings, "run-failed", LH_SEVERITY_ERROR, "QP %u of pid %u (%s) failed with %s: %s.",
                            qp->qp, qp->pid, qp->command, status->name, status->meaning);
        lh_finding_detail(finding, "Likely causes: %s.", status->causes);
        struct lh_error next;
        lh_error_set(&next, status->remedy, "%s", status->meaning);
        lh_finding_next_step(finding, &next);
        return;
    }
}

void lh_watch_findings(const struct lh_watched *watched, const struct lh_watch_groups *groups,
                       const struct lh_watch_request *request, struct lh_findings *findings)
{
    for (size_t i = 0; i < LH_MIN(groups->count, (size_t)GROUPS_EXPLAINED); i++)
        if (groups->items[i].volume >= LEAST_SHARE * groups->items[0].volume)
            explain(&groups->items[i], request, findings);
    if (groups->count > 0) {
        ask_for_rtt(&groups->items[0], findings);
        report_still_psns(&groups->items[0], findings);
    }
    report_failure(watched, findings);
    lh_one_pair_finding(findings);
}
