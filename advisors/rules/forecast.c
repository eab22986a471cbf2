#include "advisors/rules/forecast.h"

#include "advisors/rules/hosts.h"

#include "advisors/rules/overload.h"
#include "bdp/needs.h"
#include "bdp/recommend.h"
#include "core/base/units.h"
#include "core/wire/usual.h"

/* A range whose ends are further apart than this factor is worth a finding. */
#define NOTABLE_SCATTER 1.4

static void find_larger_mtu(const struct lh_path *path, const struct lh_workload *workload,
                            struct lh_findings *findings)
{
    if (path->mtu >= LH_MTU_MAX || workload->size_bytes <= path->mtu)
        return;
    struct lh_path jumbo = *path;
    jumbo.mtu = LH_MTU_MAX;
    struct lh_plan now = lh_recommend(path, workload, NULL);
    struct lh_plan then = lh_recommend(&jumbo, workload, NULL);
    double gain = lh_jumbo_gain(path, workload);

    struct lh_finding *finding =
        then.workload.qps < now.workload.qps
            ? lh_findings_add(findings, "larger-mtu", LH_SEVERITY_INFO,
                              "MTU %d would take %u QPs in place of %u, and a full link would carry %s more.",
                              LH_MTU_MAX, then.workload.qps, now.workload.qps, lh_format_fraction(gain - 1).text)
            : lh_findings_add(findings, "larger-mtu", LH_SEVERITY_INFO, "At MTU %d a full link would carry %s more.",
                              LH_MTU_MAX, lh_format_fraction(gain - 1).text);
    lh_finding_number(finding, "qps", then.workload.qps);
    lh_finding_number(finding, "gain_fraction", gain - 1);
    lh_finding_number(finding, "goodput_bps", then.prediction.goodput_bps);
    lh_finding_remedy(finding, LH_STANDING_PRACTICE, LH_UNKNOWN,
                      "That takes an Ethernet MTU of 4200 on both hosts and every hop.");
}

static void find_link_credits(const struct lh_path *path, struct lh_findings *findings)
{
    double credits = lh_link_credits(path);
    if (!lh_framing_is_infiniband(path->framing) || credits <= LH_STANDARD_CREDITS)
        return;
    struct lh_finding *finding = lh_findings_add(
        findings, "link-credits", LH_SEVERITY_WARNING,
        "As one InfiniBand hop this path needs %s of link credits; a standard port grants at most %s, good for %s.",
        lh_format_size(lh_bdp_bytes(path)).text, lh_format_size(LH_STANDARD_CREDITS * LH_CREDIT_BYTES).text,
        lh_format_rate(path->rate_bps * LH_STANDARD_CREDITS / credits).text);
    lh_finding_number(finding, "credits", credits);
    lh_finding_remedy(finding, LH_STANDING_DOCUMENTED, LH_UNKNOWN,
                      "Use range extenders with that much buffer on each virtual lane. The rates above assume them.");
    lh_finding_futile(finding, "More QPs on the same virtual lane.");
}

static void find_scatter(const struct lh_path *path, const struct lh_prediction *prediction,
                         struct lh_findings *findings)
{
    bool scatters = prediction->high_bps >= NOTABLE_SCATTER * prediction->low_bps && prediction->high_bps > 0;
    if (!scatters && !prediction->may_fail)
        return;
    struct lh_finding *finding =
        scatters
            ? lh_findings_add(findings, "unsteady", LH_SEVERITY_WARNING, "Runs will scatter: expect from %s to %s%s.",
                              lh_format_rate(prediction->low_bps).text, lh_format_rate(prediction->high_bps).text,
                              prediction->may_fail ? ", or a QP that runs out of retries (status 12)" : "")
            : lh_findings_add(findings, "unsteady", LH_SEVERITY_WARNING,
                              "Some QPs will time out again and again, and may run out of retries (status 12).");
    lh_finding_number(finding, "low_bps", prediction->low_bps);
    lh_finding_number(finding, "high_bps", prediction->high_bps);
    if (path->loss > 0 && path->port_bps == 0)
        lh_finding_detail(finding, "The low end allows for a port that is faster than the link: see --port-rate.");
    lh_finding_remedy(finding, LH_STANDING_PRACTICE, LH_UNKNOWN, "Use the settings above, and measure the real path.");
}

/* What the prediction takes for granted. */
static const char *doubt_about(const struct lh_path *path, const struct lh_workload *workload)
{
    if ((path->queue_bytes || path->ecn.min_bytes || path->pfc_bytes) && !lh_path_has_bottleneck(path))
        return "No queue builds, since the port is no faster than the link. If it is faster, give --port-rate.";
    double qps = (double)workload->qps * lh_path_hosts(path);
    if (!path->window_packets && lh_bdp_packets(path, workload) > LH_USUAL_WINDOW_LEAST_PACKETS * qps)
        return "This assumes a NIC with no window. Many have one of 128 or 512 packets: give it with --window, "
               "or let 'longhaul tune' find it.";
    return NULL;
}

void lh_forecast_findings(const struct lh_path *path, const struct lh_workload *workload, enum lh_app app,
                          struct lh_findings *findings)
{
    struct lh_prediction prediction = lh_model_predict(path, workload);
    struct lh_evidence evidence = lh_evidence_blank(LH_ORIGIN_MODEL);
    evidence.path = *path;
    evidence.workload = *workload;
    evidence.goodput_bps = prediction.goodput_bps;
    evidence.in_flight.packets = prediction.in_flight_packets;
    evidence.rate_limit_bps = lh_unless_zero(workload->pacing_bps * lh_path_hosts(path));
    struct lh_verdict verdict = {
        .limit = prediction.limit, .confidence = LH_CONFIDENCE_HIGH, .doubt = doubt_about(path, workload)};
    struct lh_case c = {&evidence, &verdict, app, findings, lh_limit_name(verdict.limit), .is_limit = true};
    if (!lh_rule_overload(&c, &prediction))
        lh_rules_apply(&evidence, &verdict, app, findings);
    lh_rule_short_timeout(&c, &prediction);
    find_scatter(path, &prediction, findings);
    lh_hosts_finding(lh_path_hosts(path), findings);
    find_larger_mtu(path, workload, findings);
    find_link_credits(path, findings);
}
