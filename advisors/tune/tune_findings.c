#include "advisors/tune/tune_findings.h"

#include <stdio.h>

#include "advisors/rules/boost.h"
#include "advisors/rules/command_lines.h"
#include "advisors/rules/hosts.h"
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

static enum lh_standing standing_of(const struct lh_evidence *evidence)
{
    return lh_is_simulated_host(evidence->host) ? LH_STANDING_SIMULATED : LH_STANDING_MEASURED;
}

static void advise_as_run(const struct lh_evidence *evidence, const char *opening, struct lh_finding *finding)
{
    const struct lh_workload *workload = &evidence->workload;
    bool paced = lh_known(evidence->rate_limit_bps);
    struct lh_remedy *remedy = lh_finding_remedy(
        finding, standing_of(evidence), evidence->goodput_bps, "%s %s, a depth of %u and messages of %s%s%s.", opening,
        qps_of(workload->qps).text, workload->depth, lh_format_size((double)workload->size_bytes).text,
        paced ? ", paced at " : "", paced ? lh_format_rate(evidence->rate_limit_bps).text : "");
    struct lh_plan plan = {
        .path = evidence->path,
        .workload = *workload,
        .ack_timeout = lh_ack_timeout_for(fmax(evidence->loaded_rtt_ns, (double)evidence->path.rtt_ns)),
    };
    lh_remedy_run_lines(remedy, &plan, evidence, paced ? evidence->rate_limit_bps : 0);
}

void lh_advise_measured(const struct lh_evidence *evidence, struct lh_finding *finding)
{
    advise_as_run(evidence, "Use", finding);
}

static struct phrase window_of(const struct lh_conclusion *conclusion)
{
    struct phrase phrase = {""};
    if (lh_known(conclusion->window_packets))
        snprintf(phrase.text, sizeof phrase.text, " Each QP has a window of %s packets.",
                 lh_format_count(conclusion->window_packets).text);
    else if (lh_known(conclusion->window_bytes))
        snprintf(phrase.text, sizeof phrase.text, " TCP keeps %s in flight on each QP.",
                 lh_format_size(conclusion->window_bytes).text);
    return phrase;
}

static void explain_shortfall(const struct lh_conclusion *conclusion, struct lh_finding *finding)
{
    const struct lh_evidence *best = &conclusion->best.evidence;
    struct lh_figure link = lh_format_rate(conclusion->model.rate_bps);
    if (conclusion->model.rate_bps == 0)
        lh_finding_detail(finding, "The link's own rate is unknown.");
    else if (!conclusion->link_was_timed)
        lh_finding_detail(finding, "The ports run at %s, and the link between them may be slower.", link.text);
    else
        lh_finding_detail(finding, "Single messages show a link of about %s.", link.text);
    if (lh_known(conclusion->needed_window_packets))
        lh_finding_detail(finding, "Filling that takes %s, or %s with a window of %s packets.",
                          qps_of(conclusion->needed_qps).text, qps_of(best->workload.qps).text,
                          lh_format_count(conclusion->needed_window_packets).text);
    else if (lh_known(conclusion->needed_qps))
        lh_finding_detail(finding, "Filling that takes %s with these settings.", qps_of(conclusion->needed_qps).text);
    lh_finding_number(finding, "needed_qps", conclusion->needed_qps);
}

static void explain_pacing(const struct lh_conclusion *conclusion, struct lh_finding *finding)
{
    lh_finding_detail(finding,
                      "The sender is paced, because bursts at the port's rate overload the queue before a slower link. "
                      "A burst of %s is known to pass.",
                      lh_format_size(conclusion->burst_bytes).text);
    if (conclusion->unpaced_bps > 0)
        lh_finding_detail(finding, "Without pacing, the same settings got %s.",
                          lh_format_rate(conclusion->unpaced_bps).text);
    else if (conclusion->unpaced_bps == 0)
        lh_finding_detail(finding, "Without pacing, the same settings lost so many packets that a QP failed.");
    if (conclusion->resends_fit)
        lh_finding_detail(finding, "Resends are not paced, so each QP keeps less than that in flight.");
    else
        lh_finding_detail(finding, "Resends are not paced and each QP has more than that in flight, so one lost "
                                   "packet can cut the rate for good.");
}

static struct lh_finding *add_tuned(const struct lh_tune *tune, const struct lh_conclusion *conclusion,
                                    struct lh_findings *findings)
{
    static const struct {
        const char *before, *after; /* the QP count */
    } claims[LH_OUTCOME_FAILED] = {
        [LH_OUTCOME_FILLED] = {"With ", " the link is full"},
        [LH_OUTCOME_RATE_LIMITED] = {"With ", " the rate limit is reached"},
        [LH_OUTCOME_LEVELLED] = {"The rate stops growing at ", ", though the link was not seen full"},
        [LH_OUTCOME_BOUNDED] = {"The link is not full with the ", " allowed"},
        [LH_OUTCOME_UNFINISHED] = {"The search ended before the link was seen full. The best so far has ", ""},
    };
    const struct lh_evidence *best = &conclusion->best.evidence;
    enum lh_outcome outcome = conclusion->outcome;
    bool reached = outcome <= LH_OUTCOME_RATE_LIMITED, gain = conclusion->is_gain;
    struct lh_finding *finding =
        lh_findings_add(findings, "tuned", reached ? LH_SEVERITY_INFO : LH_SEVERITY_WARNING, "%s%s%s: %s%s%s.%s",
                        claims[outcome].before, qps_of(best->workload.qps).text, claims[outcome].after,
                        lh_format_rate(best->goodput_bps).text, gain ? ", up from " : "",
                        gain ? lh_format_rate(conclusion->first_trial->seen.evidence.goodput_bps).text : "",
                        window_of(conclusion).text);
    lh_finding_number(finding, "window_packets", conclusion->window_packets);
    lh_finding_number(finding, "link_rate_bps", outcome == LH_OUTCOME_FILLED ? conclusion->model.rate_bps : LH_UNKNOWN);
    lh_finding_number(finding, "rtt_ns", (double)best->path.rtt_ns);
    lh_finding_number(finding, "mtu", best->path.mtu);
    lh_finding_number(finding, "max_requests", conclusion->max_requests);
    if (!reached)
        explain_shortfall(conclusion, finding);
    if (lh_known(conclusion->burst_bytes))
        explain_pacing(conclusion, finding);
    else if (conclusion->model.loss > 0 && best->workload.qps > tune->task.start.qps)
        lh_finding_detail(finding, "Each loss resends all that its QP has in flight, so more QPs with less on each "
                                   "waste less.");
    if (conclusion->repeats.count < 2)
        lh_finding_detail(finding, "These settings ran only once.");
    return finding;
}

static void advise_application(const struct lh_tune *tune, const struct lh_conclusion *conclusion, enum lh_app app,
                               struct lh_finding *finding)
{
    struct lh_evidence evidence = conclusion->best.evidence;
    evidence.path = conclusion->model;
    struct lh_app_limits limits = {
        .max_qps = tune->task.max_qps < lh_app_bounds(app).max_qps ? tune->task.max_qps : 0,
        .in_flight_bytes = conclusion->most_in_flight_bytes,
        .rate_limit_bps = tune->task.rate_limit_bps,
    };
    if (conclusion->outcome != LH_OUTCOME_UNFINISHED)
        limits.goodput_bps = evidence.goodput_bps;
    if (lh_known(conclusion->burst_bytes)) {
        limits.rate_limit_bps = evidence.rate_limit_bps;
        limits.unlimited_goodput_bps = fmax(conclusion->unpaced_bps, 0);
    }
    lh_app_advise_within(app, &evidence, &limits, finding);
}

/* The rules predict settings that fill the link. Those that were run take their place. */
static void add_limit_before(const struct lh_conclusion *conclusion, struct lh_findings *findings)
{
    struct lh_evidence evidence = conclusion->before.evidence;
    enum lh_limit limit = conclusion->before.verdict.limit;
    if (limit == LH_LIMIT_UNKNOWN || lh_findings_find(findings, lh_limit_name(limit)))
        return;
    /* What stands beside the limit was said with the best trial. */
    evidence.events = lh_evidence_blank(evidence.origin).events;
    evidence.path.loss = 0;
    size_t at = findings->count;
    lh_rules_apply(&evidence, &conclusion->before.verdict, LH_APP_NONE, findings);
    if (findings->count == at)
        return;
    struct lh_finding *finding = findings->items[at];
    finding->severity = LH_SEVERITY_INFO;
    lh_finding_prefix(finding, "Before tuning:");
    struct lh_remedy *first = finding->remedies;
    if (finding->remedy_count > 0 && first->standing == LH_STANDING_PREDICTED && first->line_count > 0)
        lh_remedy_replace(first, standing_of(&evidence), conclusion->best.evidence.goodput_bps,
                          "Use the settings above.");
}

static void add_cm_window(const struct lh_conclusion *conclusion, enum lh_app app, struct lh_findings *findings)
{
    const struct lh_evidence *best = &conclusion->best.evidence;
    struct lh_finding *finding =
        lh_findings_add(findings, "cm-window", LH_SEVERITY_WARNING,
                        "The same settings get %s with rdma_cm and %s without. This result is for QPs connected %s it.",
                        lh_format_rate(conclusion->by_cm_bps).text, lh_format_rate(conclusion->by_verbs_bps).text,
                        best->by_cm ? "with" : "without");
    lh_finding_number(finding, "by_cm_bps", conclusion->by_cm_bps);
    lh_finding_number(finding, "by_verbs_bps", conclusion->by_verbs_bps);
    lh_finding_detail(finding,
                      "rdma_cm lets NICs agree on features such as selective repeat, which can bring a window of "
                      "their own. Lustre, NVMe-oF and NFS connect with rdma_cm, and NCCL agrees on the same features "
                      "unless NCCL_IB_ECE_ENABLE=0. perftest does neither by default.");
    if (lh_app_connection(app) == LH_APP_EITHER_WAY)
        lh_remedy_line(lh_finding_remedy(finding, LH_STANDING_PRACTICE, LH_UNKNOWN,
                                         "If your program connects the other way, tune for that."),
                       "longhaul tune %s %s", lh_shell_word(best->host, "HOST").text, best->by_cm ? "--no-cm" : "--cm");
}

void lh_tune_findings(const struct lh_tune *tune, const struct lh_conclusion *conclusion, enum lh_app app,
                      struct lh_findings *findings)
{
    if (conclusion->outcome == LH_OUTCOME_FAILED)
        return;
    const struct lh_diagnosis *best = &conclusion->best;
    struct lh_finding *tuned = add_tuned(tune, conclusion, findings);
    const struct lh_trial *other = lh_app_connection(app) == LH_APP_EITHER_WAY ? conclusion->other_way : NULL;
    const char *reconnect = best->evidence.by_cm ? "Connect without rdma_cm, and use" : "Connect with rdma_cm, and use";
    bool other_is_faster = other && other->seen.evidence.goodput_bps > LH_HEADROOM * conclusion->repeats.most_bps;
    if (other_is_faster)
        advise_as_run(&other->seen.evidence, reconnect, tuned);
    if (app != LH_APP_NONE && conclusion->model.rate_bps > 0)
        advise_application(tune, conclusion, app, tuned);
    /* Where they fall short, the user's own settings are no remedy. */
    if ((conclusion->is_gain || conclusion->outcome != LH_OUTCOME_BOUNDED || lh_known(conclusion->burst_bytes)) &&
        lh_app_allows(app, &best->evidence.workload))
        lh_advise_measured(&best->evidence, tuned);
    const struct lh_evidence *before = &conclusion->before.evidence;
    if (app == LH_APP_NONE && conclusion->is_gain && best->evidence.workload.qps > before->workload.qps &&
        !lh_known(conclusion->burst_bytes) && conclusion->outcome != LH_OUTCOME_BOUNDED)
        lh_boost_advise(before, before, tuned);
    if (other && !other_is_faster)
        advise_as_run(&other->seen.evidence, reconnect, tuned);
    if (conclusion->outcome == LH_OUTCOME_UNFINISHED)
        lh_finding_remedy(tuned, LH_STANDING_PRACTICE, LH_UNKNOWN,
                          "Tune again with a larger --max-trials or --budget.");

    lh_rules_apply(&best->evidence, &best->verdict, conclusion->model.rate_bps > 0 ? LH_APP_NONE : app, findings);
    add_limit_before(conclusion, findings);
    if (conclusion->connections_differ)
        add_cm_window(conclusion, app, findings);
    lh_one_pair_finding(findings);
}
