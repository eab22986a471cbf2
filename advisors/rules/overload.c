#include "advisors/rules/overload.h"

#include "advisors/rules/command_lines.h"
#include "advisors/rules/fill.h"
#include "bdp/needs.h"
#include "core/base/numbers.h"
#include "core/wire/timers.h"

static struct lh_figure rate(const struct lh_case *c)
{
    return lh_format_rate(c->evidence->goodput_bps);
}

static void advise_buffer(const struct lh_case *c, struct lh_finding *finding)
{
    const struct lh_path *path = &c->evidence->path;
    if (!lh_recommend(path, &c->evidence->workload, NULL).fills_link &&
        lh_path_holds_unpaced_bytes(path) * lh_path_hosts(path) < lh_bdp_bytes(path))
        lh_finding_remedy(finding, LH_STANDING_PRACTICE, LH_UNKNOWN,
                          "To fill the link without pacing, let the queue reach a round trip of data, %s, before it "
                          "drops or marks.",
                          lh_format_size(lh_bdp_bytes(path)).text);
}

static struct lh_finding *overflow(const struct lh_case *c, const struct lh_prediction *prediction)
{
    struct lh_finding *finding =
        lh_case_open(c, LH_SEVERITY_WARNING, "Packet loss",
                     "the bottleneck's queue would need %s and holds %s, so it overflows and the rate collapses to %s",
                     lh_format_size(prediction->peak_queue_bytes).text,
                     lh_format_size((double)lh_path_queue_bytes(&c->evidence->path)).text, rate(c).text);
    lh_finding_number(finding, "peak_queue_bytes", prediction->peak_queue_bytes);
    lh_fill_advise_more_qps(c, finding);
    advise_buffer(c, finding);
    lh_finding_futile(finding, "A deeper send queue or a larger window: more in flight is more to send again.");
    lh_finding_detail(finding, "A QP that goes back sends all it has at the port's rate, and overflows the queue "
                               "again. If it loses the first of those packets, it waits for the ACK timeout.");
    return finding;
}

static struct lh_finding *congestion(const struct lh_case *c, const struct lh_prediction *prediction)
{
    const struct lh_path *path = &c->evidence->path;
    bool own_queue = lh_ecn_chance(&path->ecn, prediction->peak_queue_bytes) > 0;
    struct lh_finding *finding =
        own_queue ? lh_case_open(c, LH_SEVERITY_WARNING, "Congestion control",
                                 "the queue passes the ECN threshold of %s, and DCQCN swings about a mean of %s",
                                 lh_format_size((double)path->ecn.min_bytes).text, rate(c).text)
                  : lh_case_open(c, LH_SEVERITY_WARNING, "Congestion control",
                                 "%s of packets are marked, and DCQCN holds the rate to %s",
                                 lh_format_fraction(path->marks).text, rate(c).text);
    lh_finding_number(finding, "peak_queue_bytes", prediction->peak_queue_bytes);
    if (own_queue) {
        lh_fill_advise_more_qps(c, finding);
        advise_buffer(c, finding);
    } else {
        lh_finding_remedy(finding, LH_STANDING_PRACTICE, LH_UNKNOWN,
                          "Find the switch that marks, and give RDMA a queue of its own there.");
    }
    lh_finding_futile(finding, "A deeper send queue or a larger window.");
    lh_finding_detail(finding, "DCQCN's timers do not grow with the path: CNPs go on cutting the rate for a whole "
                               "round trip after the sender has slowed.");
    return finding;
}

static void advise_timeout(const struct lh_case *c, struct lh_finding *finding, const struct lh_prediction *prediction)
{
    lh_finding_number(finding, "ack_timeout_ns", prediction->ack_timeout_ns);
    struct lh_workload patient = c->evidence->workload;
    patient.ack_timeout = lh_ack_timeout_for(prediction->loaded_rtt_ns);
    struct lh_plan plan = lh_plan_of(&c->evidence->path, &patient);
    struct lh_remedy *remedy = lh_finding_remedy(finding, LH_STANDING_PREDICTED, plan.prediction.goodput_bps,
                                                 "Set the ACK timeout to %u (%s).", plan.ack_timeout,
                                                 lh_format_time(plan.prediction.ack_timeout_ns).text);
    lh_remedy_run_lines(remedy, &plan, c->evidence, patient.pacing_bps);
}

static struct lh_finding *early_resend(const struct lh_case *c, const struct lh_prediction *prediction)
{
    struct lh_finding *finding =
        lh_case_open(c, LH_SEVERITY_WARNING, "Needless resending",
                     "the ACK timeout of %s ends before the ACK can be back, which holds the rate to %s",
                     lh_format_time(prediction->ack_timeout_ns).text, rate(c).text);
    advise_timeout(c, finding, prediction);
    return finding;
}

void lh_rule_short_timeout(const struct lh_case *c, const struct lh_prediction *prediction)
{
    const struct lh_path *path = &c->evidence->path;
    if (prediction->binding == LH_CEILING_EARLY_RESEND || path->framing == LH_FRAMING_IWARP ||
        !(prediction->ack_timeout_ns < (double)path->rtt_ns))
        return;
    struct lh_finding *finding = lh_findings_add(
        c->findings, lh_limit_name(LH_LIMIT_EARLY_RESEND), LH_SEVERITY_WARNING,
        "The ACK timeout of %s is shorter than the round trip of %s, so packets that were not lost are sent again.",
        lh_format_time(prediction->ack_timeout_ns).text, lh_format_time((double)path->rtt_ns).text);
    advise_timeout(c, finding, prediction);
}

/* Adds the remedy of ending a trouble, which `cured` is without. */
static void advise_cure(const struct lh_case *c, struct lh_finding *finding, const struct lh_path *cured,
                        const char *summary)
{
    double goodput_bps = lh_model_predict(cured, &c->evidence->workload).goodput_bps;
    lh_finding_remedy(finding, LH_STANDING_PREDICTED, goodput_bps, "%s", summary);
}

static struct lh_finding *rnr(const struct lh_case *c, const struct lh_prediction *prediction)
{
    (void)prediction;
    struct lh_path cured = c->evidence->path;
    struct lh_finding *finding =
        lh_case_open(c, LH_SEVERITY_WARNING, "The receiver",
                     "%s of SENDs find no receive buffer and are sent again, which holds the rate to %s",
                     lh_format_fraction(cured.rnr).text, rate(c).text);
    cured.rnr = 0;
    advise_cure(c, finding, &cured, "Keep a receive posted for every message that the sender can have in flight.");
    return finding;
}

static struct lh_finding *pause_frames(const struct lh_case *c, const struct lh_prediction *prediction)
{
    (void)prediction;
    struct lh_path cured = c->evidence->path;
    struct lh_finding *finding = lh_case_open(c, LH_SEVERITY_WARNING, "Flow control",
                                              "the sender is paused for %s of the time, which holds the rate to %s",
                                              lh_format_fraction(cured.pause).text, rate(c).text);
    cured.pause = 0;
    advise_cure(c, finding, &cured, "Follow the pause counters hop by hop to where they start, and end the cause.");
    lh_finding_futile(finding, "More QPs, a deeper send queue or a larger window: a pause stops them all.");
    return finding;
}

bool lh_rule_overload(const struct lh_case *c, const struct lh_prediction *prediction)
{
    static struct lh_finding *(*const rules[LH_CEILING_COUNT + 1])(const struct lh_case *,
                                                                   const struct lh_prediction *) = {
        [LH_CEILING_OVERFLOW] = overflow,         [LH_CEILING_CONGESTION] = congestion,
        [LH_CEILING_EARLY_RESEND] = early_resend, [LH_CEILING_RNR] = rnr,
        [LH_CEILING_PAUSE] = pause_frames,
    };
    if (!rules[prediction->binding])
        return false;
    struct lh_finding *finding = rules[prediction->binding](c, prediction);
    lh_case_add_rates(c, finding);
    if (c->verdict->doubt)
        lh_finding_detail(finding, "%s", c->verdict->doubt);
    return true;
}
