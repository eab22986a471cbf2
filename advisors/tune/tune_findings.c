#include "advisors/tune/tune_findings.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "advisors/rules/command_lines.h"
#include "advisors/rules/rules.h"
#include "core/base/numbers.h"
#include "core/base/shell.h"
#include "core/base/units.h"
#include "core/wire/timers.h"

struct phrase {
    char text[160];
};

static struct phrase qps_of(double qps)
{
    struct phrase phrase;
    snprintf(phrase.text, sizeof phrase.text, "%s QP%s", lh_format_count(qps).text, qps == 1 ? "" : "s");
    return phrase;
}

void lh_advise_measured(const struct lh_evidence *evidence, struct lh_finding *finding)
{
    const struct lh_workload *workload = &evidence->workload;
    bool paced = lh_known(evidence->rate_limit_bps);
    struct lh_remedy *remedy = lh_finding_remedy(
        finding, LH_STANDING_MEASURED, evidence->goodput_bps, "Use %s, a depth of %u and messages of %s%s%s.",
        qps_of(workload->qps).text, workload->depth, lh_format_size((double)workload->size_bytes).text,
        paced ? ", paced at " : "", paced ? lh_format_rate(evidence->rate_limit_bps).text : "");
    struct lh_plan plan = {
        .path = evidence->path,
        .workload = *workload,
        .ack_timeout = lh_ack_timeout_for(fmax(evidence->loaded_rtt_ns, (double)evidence->path.rtt_ns)),
    };
    lh_remedy_run_lines(remedy, &plan, evidence, paced ? evidence->rate_limit_bps : 0);
}

/* "from 839 Mb/s to 36.9 Gb/s", or only the second where the first is no less. */
static struct phrase gain_of(const struct lh_tune *tune, double after_bps)
{
    struct phrase phrase;
    double before_bps = tune->trials[0].seen.goodput_bps;
    if (before_bps < 0.97 * after_bps)
        snprintf(phrase.text, sizeof phrase.text, "%s, up from %s", lh_format_rate(after_bps).text,
                 lh_format_rate(before_bps).text);
    else
        snprintf(phrase.text, sizeof phrase.text, "%s", lh_format_rate(after_bps).text);
    return phrase;
}

static struct phrase window_of(const struct lh_conclusion *conclusion)
{
    struct phrase phrase = {"No window was met"};
    if (lh_known(conclusion->window_packets))
        snprintf(phrase.text, sizeof phrase.text, "Each QP has a window of %s packets",
                 lh_format_count(conclusion->window_packets).text);
    else if (lh_known(conclusion->window_bytes))
        snprintf(phrase.text, sizeof phrase.text, "TCP keeps %s in flight on each QP",
                 lh_format_size(conclusion->window_bytes).text);
    else if (conclusion->may_have_window)
        snprintf(phrase.text, sizeof phrase.text, "No window was confirmed");
    return phrase;
}

static void explain_bounds(const struct lh_tune *tune, const struct lh_conclusion *conclusion,
                           struct lh_finding *finding)
{
    if (!lh_known(conclusion->needed_qps)) {
        lh_finding_detail(finding, "More QPs would carry more. The link's own rate was not reached, and is unknown.");
        return;
    }
    struct phrase allowed = qps_of(tune->task.max_qps);
    lh_finding_detail(
        finding, "The link was not filled, %s %s. That needs %s, and the bound is %s.",
        conclusion->only_port_known ? "and may be slower than the ports, which run at" : "but seems to run at",
        lh_format_rate(conclusion->likely_link_bps).text, qps_of(conclusion->needed_qps).text, allowed.text);
    if (lh_known(conclusion->needed_window_packets))
        lh_finding_detail(finding, "To fill it with %s, the NIC would need a window of %s packets.", allowed.text,
                          lh_format_count(conclusion->needed_window_packets).text);
    lh_finding_number(finding, "needed_qps", conclusion->needed_qps);
    lh_finding_number(finding, "needed_window_packets", conclusion->needed_window_packets);
}

static void explain_shortfall(const struct lh_conclusion *conclusion, struct lh_finding *finding)
{
    if (conclusion->best.evidence.goodput_bps < 0.8 * conclusion->likely_link_bps)
        lh_finding_detail(finding, "The link may carry much more: %s %s.",
                          conclusion->only_port_known ? "its rate is unknown, and the ports run at"
                                                      : "it seems to run at",
                          lh_format_rate(conclusion->likely_link_bps).text);
}

static struct lh_finding *add_tuned(const struct lh_tune *tune, const struct lh_conclusion *conclusion,
                                    struct lh_findings *findings)
{
    static const char *const claims[LH_OUTCOME_FAILED] = {
        [LH_OUTCOME_FILLED] = " the link is full",
        [LH_OUTCOME_RATE_LIMITED] = " the rate limit is reached",
        [LH_OUTCOME_LEVELLED] = " the rate stops growing, though the link was not seen full",
        [LH_OUTCOME_BOUNDED] = ", all that is allowed, the link is not full",
        [LH_OUTCOME_UNFINISHED] = ", the best so far, the link was not seen full",
    };
    const struct lh_evidence *best = &conclusion->best.evidence;
    enum lh_outcome outcome = conclusion->outcome;
    struct lh_finding *finding =
        lh_findings_add(findings, "tuned", outcome <= LH_OUTCOME_RATE_LIMITED ? LH_SEVERITY_INFO : LH_SEVERITY_WARNING,
                        "With %s%s: %s. %s.", qps_of(best->workload.qps).text, claims[outcome],
                        gain_of(tune, best->goodput_bps).text, window_of(conclusion).text);
    lh_finding_number(finding, "window_packets", conclusion->window_packets);
    lh_finding_number(finding, "link_rate_bps", conclusion->link_bps);
    lh_finding_number(finding, "rtt_ns", (double)best->path.rtt_ns);
    lh_finding_number(finding, "mtu", best->path.mtu);
    lh_finding_number(finding, "max_requests", conclusion->max_requests);
    if (outcome == LH_OUTCOME_BOUNDED)
        explain_bounds(tune, conclusion, finding);
    if (outcome == LH_OUTCOME_LEVELLED || outcome == LH_OUTCOME_UNFINISHED)
        explain_shortfall(conclusion, finding);
    if (conclusion->best.trial->asked.pace_bps > 0)
        lh_finding_detail(finding, "Bursts at the port's rate overflowed a queue on the path, so the sender is paced.");
    if (conclusion->best.trial->purpose == LH_PURPOSE_THIN)
        lh_finding_detail(finding, "Each loss resends all that its QP has in flight, so many small QPs do best.");
    return finding;
}

/* The rules predict settings that fill the link. Those that were measured to take their place. */
static void lead_with_measured(struct lh_finding *finding, const struct lh_evidence *best)
{
    struct lh_remedy *first = finding->remedies;
    if (finding->remedy_count == 0 || first->standing != LH_STANDING_PREDICTED || first->line_count == 0)
        return;
    lh_remedy_replace(first, LH_STANDING_MEASURED, best->goodput_bps, "Use the settings above.");
}

/* Whoever may have no more QPs wants the setting of the NIC or the host first. */
static void lead_with_documented(struct lh_finding *finding)
{
    for (size_t i = 0; i < finding->remedy_count; i++) {
        struct lh_remedy remedy = finding->remedies[i];
        if (remedy.standing != LH_STANDING_DOCUMENTED)
            continue;
        memmove(finding->remedies + 1, finding->remedies, i * sizeof remedy);
        finding->remedies[0] = remedy;
        return;
    }
}

static void add_cap(const struct lh_conclusion *conclusion, struct lh_findings *findings)
{
    /* What stands beside the limit was said with the best trial. */
    struct lh_evidence evidence = conclusion->capped.evidence;
    if (lh_findings_find(findings, lh_limit_name(conclusion->capped.verdict.limit)))
        return;
    if (conclusion->capped.verdict.limit != LH_LIMIT_LOSS) {
        evidence.events = lh_evidence_blank(evidence.origin).events;
        evidence.path.loss = 0;
    }
    size_t at = findings->count;
    lh_rules_apply(&evidence, &conclusion->capped.verdict, LH_APP_NONE, findings);
    if (findings->count == at)
        return;
    struct lh_finding *finding = findings->items[at];
    finding->severity = LH_SEVERITY_INFO;
    lead_with_measured(finding, &conclusion->best.evidence);
    lh_finding_prefix(finding, "Before tuning:");
}

static void add_cm_window(const struct lh_conclusion *conclusion, struct lh_findings *findings)
{
    const struct lh_evidence *best = &conclusion->best.evidence;
    struct lh_finding *finding =
        lh_findings_add(findings, "cm-window", LH_SEVERITY_WARNING,
                        "The same settings get %s with rdma_cm and %s without. This result is for QPs connected %s.",
                        lh_format_rate(conclusion->by_cm_bps).text, lh_format_rate(conclusion->by_hand_bps).text,
                        best->by_cm ? "by rdma_cm" : "by hand");
    lh_finding_number(finding, "by_cm_bps", conclusion->by_cm_bps);
    lh_finding_number(finding, "by_verbs_bps", conclusion->by_hand_bps);
    lh_finding_detail(finding,
                      "rdma_cm lets NICs agree on features such as selective repeat, which can bring a window of "
                      "their own. Lustre, NVMe-oF and NFS connect by rdma_cm; NCCL and perftest do not.");
    lh_remedy_line(lh_finding_remedy(finding, LH_STANDING_PRACTICE, LH_UNKNOWN,
                                     "If your program connects the other way, tune for that."),
                   "longhaul tune %s %s", lh_shell_word(best->host, "HOST").text, best->by_cm ? "--no-cm" : "--cm");
}

void lh_tune_findings(const struct lh_tune *tune, const struct lh_conclusion *conclusion, enum lh_app app,
                      struct lh_findings *findings)
{
    if (conclusion->outcome == LH_OUTCOME_FAILED)
        return;
    const struct lh_judged *best = &conclusion->best;
    struct lh_finding *tuned = add_tuned(tune, conclusion, findings);
    if (app != LH_APP_NONE && conclusion->model.rate_bps > 0) {
        struct lh_evidence evidence = best->evidence;
        evidence.path = conclusion->model;
        lh_app_advise(app, &evidence, tuned);
        app = LH_APP_NONE;
    }
    lh_advise_measured(&best->evidence, tuned);
    if (conclusion->outcome == LH_OUTCOME_UNFINISHED)
        lh_finding_remedy(tuned, LH_STANDING_PRACTICE, LH_UNKNOWN,
                          "Tune again with a larger --max-trials or --budget.");

    size_t at = findings->count;
    lh_rules_apply(&best->evidence, &best->verdict, app, findings);
    if (conclusion->outcome == LH_OUTCOME_BOUNDED && findings->count > at)
        lead_with_documented(findings->items[at]);
    if (conclusion->capped.trial)
        add_cap(conclusion, findings);
    if (conclusion->connections_differ)
        add_cm_window(conclusion, findings);
}
