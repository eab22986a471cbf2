#include "advisors/runs/latency_findings.h"

#include "advisors/doctor/quick.h"
#include "advisors/runs/run_evidence.h"
#include "advisors/runs/run_findings.h"
#include "core/base/numbers.h"
#include "core/base/units.h"
#include "core/engine/plan.h"
#include "core/wire/timers.h"

const char *const lh_spike_cause_names[] = {NULL, "ack-timeout", "rnr-timer"};

/* A shorter one is as likely the scheduler's doing as the path's. */
#define LONG_STALL_NS (10 * (double)LH_NS_PER_MS)

enum { NVIDIA_LEAST_EXPONENT = 16 };

/* The longest that the ACK timer takes to fire. */
static double longest_period_ns(enum lh_nic nic, uint32_t exponent)
{
    if (nic == LH_NIC_SOFT_ROCE) /* the kernel's timer wheel is up to an eighth late, and a jiffy */
        return 1.15 * (double)lh_ack_timeout_ns(exponent);
    if (nic == LH_NIC_NVIDIA) /* its firmware is reported to wait twice as long, and to raise a low exponent */
        return 2 * (double)lh_ack_timeout_ns(LH_MAX(exponent, NVIDIA_LEAST_EXPONENT));
    return 4 * (double)lh_ack_timeout_ns(exponent); /* what InfiniBand allows */
}

/* A timer fires late, never early; and a QP gives up after seven. */
static bool is_multiple(double excess_ns, double timer_ns)
{
    double count = round(excess_ns / timer_ns);
    return count >= 1 && count <= 8 && excess_ns / timer_ns >= count - 0.05 &&
           excess_ns / timer_ns <= count * 1.05 + 0.1;
}

/*
 * Soft-RoCE's timer runs freely, on the kernel's coarse clock, and resends whatever is out when it fires. So a loss
 * costs any part of a period, and only the resends that were no duplicates tell of one. There must be enough of them
 * for this spike and for all that are longer.
 */
static bool has_its_resends(const struct lh_latency *latency, int64_t spike_ns, double resends)
{
    double period_ns = longest_period_ns(LH_NIC_SOFT_ROCE, latency->settings.ack_timeout);
    double median_ns = lh_latency_quantile_ns(latency, 0.5);
    for (const struct lh_sample *spike = latency->spikes; spike < latency->spikes + latency->spike_count; spike++)
        if (spike->rtt_ns >= spike_ns)
            resends -= fmax(floor(((double)spike->rtt_ns - median_ns) / period_ns), 1);
    return resends >= 0;
}

static bool is_ack_timeout(enum lh_nic nic, const struct lh_latency *latency, int64_t spike_ns, double excess_ns)
{
    const struct lh_counters *own = &latency->counters[LH_END_CLIENT], *peer = &latency->counters[LH_END_SERVER];
    double timeouts = lh_run_timeouts(own, peer);
    uint32_t exponent = latency->settings.ack_timeout;
    if (nic == LH_NIC_SOFT_ROCE)
        return has_its_resends(latency, spike_ns, timeouts - lh_run_counted(peer, LH_COUNTED_DUPLICATE));
    return timeouts != 0 && (is_multiple(excess_ns, (double)lh_ack_timeout_ns(exponent)) ||
                             (nic == LH_NIC_NVIDIA && is_multiple(excess_ns, longest_period_ns(nic, exponent))));
}

enum lh_spike_cause lh_spike_cause(const struct lh_session_facts *facts, const struct lh_latency *latency,
                                   int64_t spike_ns)
{
    const struct lh_counters *own = &latency->counters[LH_END_CLIENT], *peer = &latency->counters[LH_END_SERVER];
    double median_ns = lh_latency_quantile_ns(latency, 0.5), excess_ns = (double)spike_ns - median_ns;
    /* TCP has timers of its own, and so has a NIC whose driver ignores ours. */
    if (facts->needs_cm || lh_host_ignores_qp_timers(&facts->ends[LH_END_CLIENT].host))
        return LH_SPIKE_UNKNOWN;
    if (is_ack_timeout(lh_doctor_nic(&facts->ends[LH_END_CLIENT].host), latency, spike_ns, excess_ns))
        return LH_SPIKE_ACK_TIMEOUT;
    /* Each RNR NAK costs its wait and another round trip. */
    if (latency->settings.workload.op == LH_OP_SEND && lh_run_rnr_naks(own, peer) != 0 &&
        is_multiple(excess_ns, (double)lh_rnr_timer_ns(LH_RNR_TIMER) + median_ns))
        return LH_SPIKE_RNR_TIMER;
    return LH_SPIKE_UNKNOWN;
}

/* The resend before the one that got through was lost, so the outage lasted until then, give or take a round trip. */
static void explain_timeout(struct lh_finding *finding, const struct lh_session_facts *facts,
                            const struct lh_latency *latency, double stall_ns)
{
    uint32_t exponent = latency->settings.ack_timeout;
    double timeout_ns = (double)lh_ack_timeout_ns(exponent);
    double period_ns =
        facts->simulated ? timeout_ns : longest_period_ns(lh_doctor_nic(&facts->ends[LH_END_CLIENT].host), exponent);
    double least_ns = fmax(stall_ns - 2 * lh_latency_quantile_ns(latency, 0.5) - period_ns, 0);
    if (least_ns > 0)
        lh_finding_detail(finding,
                          "Packets were lost for between %s and %s. The rest is recovery: the sender tries again only "
                          "after each ACK timeout of %s.",
                          lh_format_time(least_ns).text, lh_format_time(stall_ns).text,
                          lh_format_time(timeout_ns).text);
    else
        lh_finding_detail(
            finding,
            "That is not the length of an outage. Nearly all of it may be recovery: after even one lost packet or ACK, "
            "the sender waits for its ACK timeout of %s.",
            lh_format_time(timeout_ns).text);
    lh_finding_number(finding, "ack_timeout_ns", timeout_ns);
    lh_finding_number(finding, "least_outage_ns", least_ns);
    lh_finding_remedy(
        finding, LH_STANDING_PRACTICE, LH_UNKNOWN,
        "Measure the loss with 'longhaul bw --uc', and look for a link that flapped at that time. A lower "
        "--ack-timeout times an outage more closely.");
}

static void explain(struct lh_finding *finding, enum lh_spike_cause cause, const struct lh_session_facts *facts,
                    const struct lh_latency *latency, double stall_ns)
{
    if (cause == LH_SPIKE_ACK_TIMEOUT) {
        explain_timeout(finding, facts, latency, stall_ns);
    } else if (cause == LH_SPIKE_RNR_TIMER) {
        lh_finding_detail(finding,
                          "That matches the RNR timer and another round trip: the far end had no receive posted.");
        lh_finding_remedy(finding, LH_STANDING_PRACTICE, LH_UNKNOWN, "Look at the load on the server.");
    } else {
        lh_finding_detail(
            finding,
            "Neither its length nor the counters tie it to a timer of the QP. A queue, a pause or a busy "
            "host can do this, and so can a lost or late packet that a NAK or TCP made good. If the link was down, "
            "this is the outage plus the wait for the next resend.");
        lh_finding_remedy(finding, LH_STANDING_PRACTICE, LH_UNKNOWN,
                          "Run it again beside a capture: if that shows no such gap, the delay was in this host.");
    }
    lh_finding_text(finding, "timer", lh_spike_cause_names[cause]);
}

void lh_latency_findings(const struct lh_session_facts *facts, const struct lh_latency *latency,
                         struct lh_findings *findings)
{
    const struct lh_sample *worst = NULL;
    for (size_t i = 0; i < latency->spike_count; i++)
        if (!worst || latency->spikes[i].rtt_ns > worst->rtt_ns)
            worst = &latency->spikes[i];
    double median_ns = lh_latency_quantile_ns(latency, 0.5);
    enum lh_spike_cause cause = worst ? lh_spike_cause(facts, latency, worst->rtt_ns) : LH_SPIKE_UNKNOWN;
    if (worst && (cause != LH_SPIKE_UNKNOWN || (double)worst->rtt_ns - median_ns > LONG_STALL_NS)) {
        struct lh_finding *finding = lh_findings_add(
            findings, "stall", LH_SEVERITY_WARNING, "A message of %s took %s%s, at %s into the run; the median is %s.",
            lh_format_size((double)latency->settings.workload.size_bytes).text,
            lh_format_time((double)worst->rtt_ns).text, cause == LH_SPIKE_ACK_TIMEOUT ? " with its recovery" : "",
            lh_format_time((double)worst->at_ns).text, lh_format_time(median_ns).text);
        lh_finding_number(finding, "stall_ns", (double)worst->rtt_ns);
        lh_finding_number(finding, "at_ns", (double)worst->at_ns);
        explain(finding, cause, facts, latency, (double)worst->rtt_ns);
    }
    lh_adjustment_findings(&latency->adjustments, findings);
}
