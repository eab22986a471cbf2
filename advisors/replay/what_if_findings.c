#include <ctype.h>
#include <stdio.h>

#include "advisors/replay/what_if.h"
#include "advisors/rules/rules.h"
#include "core/base/append.h"
#include "core/base/numbers.h"
#include "core/base/units.h"

struct phrase {
    char text[256];
};

/* The changes, as the options that gave them. */
static struct phrase options_of(const struct lh_changes *changes)
{
    const struct {
        const char *name;
        double value;
        enum lh_unit unit;
    } options[] = {
        {"qps", lh_unless_zero(changes->workload.qps), LH_UNIT_COUNT},
        {"depth", lh_unless_zero(changes->workload.depth), LH_UNIT_COUNT},
        {"read-depth", lh_unless_zero(changes->workload.read_depth), LH_UNIT_COUNT},
        {"size", lh_unless_zero((double)changes->workload.size_bytes), LH_UNIT_BYTES},
        {"mtu", lh_unless_zero(changes->path.mtu), LH_UNIT_COUNT},
        {"window", lh_unless_zero(changes->path.window_packets), LH_UNIT_COUNT},
        {"rtt", lh_unless_zero((double)changes->path.rtt_ns), LH_UNIT_NS},
        {"rate", lh_unless_zero(changes->path.rate_bps), LH_UNIT_BPS},
        {"loss", changes->path.loss, LH_UNIT_FRACTION},
    };
    struct phrase phrase = {""};
    for (size_t i = 0; i < LH_COUNT_OF(options); i++)
        if (lh_known(options[i].value))
            lh_append(phrase.text, sizeof phrase.text, " --%s %s", options[i].name,
                      lh_format_argument(options[i].value, options[i].unit).text);
    return phrase;
}

static const char *ceiling_noun(const struct lh_outcome *outcome)
{
    static const char *const nouns[LH_LIMIT_COUNT] = {
        [LH_LIMIT_NIC_WINDOW] = "the NIC's window",
        [LH_LIMIT_SEND_QUEUE] = "the send queue",
        [LH_LIMIT_READ_DEPTH] = "the read depth",
    };
    return nouns[outcome->scenario.ceiling];
}

static struct lh_finding *state_prediction(const struct lh_what_if *what_if, const struct lh_changes *changes,
                                           struct lh_findings *findings)
{
    const struct lh_outcome *first = &what_if->predicted[0], *second = &what_if->predicted[1];
    enum lh_severity severity = fabs(lh_fit_error(what_if)) > LH_POOR_FIT ? LH_SEVERITY_WARNING : LH_SEVERITY_INFO;
    struct phrase expected;
    if (what_if->count == 2)
        snprintf(expected.text, sizeof expected.text, "%s if the ceiling in the capture is %s, and %s if it is %s",
                 lh_format_rate(first->goodput_bps).text, ceiling_noun(first), lh_format_rate(second->goodput_bps).text,
                 ceiling_noun(second));
    else
        snprintf(expected.text, sizeof expected.text, "%s, %.2f times the fit", lh_format_rate(first->goodput_bps).text,
                 first->goodput_bps / what_if->unchanged.goodput_bps);
    return lh_findings_add(findings, "prediction", severity,
                           "Unchanged, the fit gives %s where the capture has %s (%+.1f%%). With%s, expect %s.",
                           lh_format_rate(what_if->unchanged.goodput_bps).text,
                           lh_format_rate(what_if->observed_bps).text, 100 * lh_fit_error(what_if),
                           options_of(changes).text, expected.text);
}

static void find_prediction(const struct lh_what_if *what_if, const struct lh_changes *changes,
                            struct lh_findings *findings)
{
    struct lh_finding *finding = state_prediction(what_if, changes, findings);
    lh_finding_number(finding, "observed_bps", what_if->observed_bps);
    lh_finding_number(finding, "predicted_bps", what_if->predicted[0].goodput_bps);
    if (what_if->predicted[0].corrected)
        lh_finding_detail(finding, "The fit is poor, and the prediction is lowered by as much as the fit is too high.");
    else if (fabs(lh_fit_error(what_if)) > LH_POOR_FIT)
        lh_finding_detail(finding, "The fit is poor, and the prediction may be off by as much.");
    for (enum lh_setting setting = 0; setting < LH_SETTING_COUNT; setting++)
        if (lh_assumption_stands(what_if, changes, setting))
            lh_finding_detail(finding, "%s", what_if->fit.assumed[setting]);
    if (what_if->count == 2)
        lh_finding_remedy(finding, LH_STANDING_PRACTICE, LH_UNKNOWN,
                          "Both send the same packets. To tell them apart, run it with twice the depth: a window holds "
                          "the rate where it is.");
}

/* The rules recommend what fills the link, and say so if its rate is only a guess. */
static void find_limit(const struct lh_what_if *what_if, const struct lh_changes *changes, struct lh_findings *findings)
{
    const struct lh_outcome *outcome = &what_if->predicted[0];
    struct lh_evidence evidence = lh_evidence_blank(LH_ORIGIN_MODEL);
    evidence.path = outcome->scenario.path.path;
    evidence.workload = outcome->scenario.workload;
    evidence.goodput_bps = outcome->goodput_bps;
    evidence.in_flight.packets = outcome->in_flight_packets;
    if (evidence.path.framing == LH_FRAMING_IWARP)
        evidence.tcp_window_bytes = lh_unless_zero((double)evidence.path.window_packets * evidence.path.mtu);
    struct lh_verdict verdict = {.limit = outcome->limit, .confidence = LH_CONFIDENCE_MEDIUM};
    if (lh_assumption_stands(what_if, changes, LH_SETTING_RATE)) {
        if (outcome->limit == LH_LIMIT_LINK) {
            verdict.doubt = "The link's rate is only assumed. Give the true one with --rate.";
        } else {
            evidence.port_rate_bps = evidence.path.rate_bps;
            evidence.path.rate_bps = 0;
        }
    }
    lh_rules_apply(&evidence, &verdict, LH_APP_NONE, findings);
}

void lh_what_if_findings(const struct lh_what_if *what_if, const struct lh_changes *changes,
                         struct lh_findings *findings)
{
    if (what_if->count > 0) {
        find_prediction(what_if, changes, findings);
        if (!what_if->undecided)
            find_limit(what_if, changes, findings);
        return;
    }
    struct lh_finding *finding =
        lh_findings_add(findings, "no-prediction", LH_SEVERITY_WARNING, "No prediction: %s.", what_if->refusal.cause);
    lh_finding_remedy(finding, LH_STANDING_PRACTICE, LH_UNKNOWN, "%c%s.", toupper(what_if->refusal.remedy[0]),
                      what_if->refusal.remedy + 1);
}
