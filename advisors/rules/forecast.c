#include "advisors/rules/forecast.h"

#include "advisors/rules/rule.h"
#include "bdp/needs.h"
#include "bdp/recommend.h"
#include "core/base/units.h"
#include "core/wire/usual.h"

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

void lh_forecast_findings(const struct lh_path *path, const struct lh_workload *workload, enum lh_app app,
                          struct lh_findings *findings)
{
    struct lh_prediction prediction = lh_model_predict(path, workload);
    struct lh_evidence evidence = lh_evidence_blank(LH_ORIGIN_MODEL);
    evidence.path = *path;
    evidence.workload = *workload;
    evidence.goodput_bps = prediction.goodput_bps;
    evidence.in_flight.packets = prediction.in_flight_packets;
    struct lh_verdict verdict = {.limit = prediction.limit, .confidence = LH_CONFIDENCE_HIGH};
    if (!path->window_packets && lh_bdp_packets(path, workload) > (double)LH_USUAL_WINDOW_LEAST_PACKETS * workload->qps)
        verdict.doubt =
            "This assumes a NIC with no window. Many have one of 128 or 512 packets: give it with --window, "
            "or let 'longhaul tune' find it.";
    lh_rules_apply(&evidence, &verdict, app, findings);
    find_larger_mtu(path, workload, findings);
    find_link_credits(path, findings);
}
