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
    double longest_period_ns = 1.15 * (double)lh_ack_timeout_ns(latency->settings.ack_timeout);
    double median_ns = lh_latency_quantile_ns(latency, 0.5);
    for (const struct lh_sample *spike = latency->spikes; spike < latency->spikes + latency->spike_count; spike++)
        if (spike->rtt_ns >= spike_ns)
            resends -= fmax(floor(((double)spike->rtt_ns - median_ns) / longest_period_ns), 1);
    return resends >= 0;
}

static bool is_ack_timeout(enum lh_nic nic, const struct lh_latency *latency, int64_t spike_ns, double excess_ns)
{
    const struct lh_counters *own = &latency->counters[LH_END_CLIENT], *peer = &latency->counters[LH_END_SERVER];
    double timeouts = lh_run_timeouts(own, peer);
    uint32_t exponent = latency->settings.ack_timeout;
    if (nic == LH_NIC_SOFT_ROCE)
        return has_its_resends(latency, spike_ns, timeouts - lh_run_counted(peer, LH_COUNTED_DUPLICATE));
    /* NVIDIA's firmware is reported to wait twice as long, and to raise a low exponent. */
    double nvidia_ns = 2 * (double)lh_ack_timeout_ns(LH_MAX(exponent, NVIDIA_LEAST_EXPONENT));
    return timeouts != 0 && (is_multiple(excess_ns, (double)lh_ack_timeout_ns(exponent)) ||
                             (nic == LH_NIC_NVIDIA && is_multiple(excess_ns, nvidia_ns)));
}

enum lh_spike_cause lh_spike_cause(const struct lh_session_facts *facts, const struct lh_latency *latency,
                                   int64_t spike_ns)
{
    const struct lh_counters *own = &latency->counters[LH_END_CLIENT], *peer = &latency->counters[LH_END_SERVER];
    double median_ns = lh_latency_quantile_ns(latency, 0.5), excess_ns = (double)spike_ns - median_ns;
    if (facts->needs_cm) /* TCP has timers of its own */
        return LH_SPIKE_UNKNOWN;
    if (is_ack_timeout(lh_doctor_nic(&facts->ends[LH_END_CLIENT].host), latency, spike_ns, excess_ns))
        return LH_SPIKE_ACK_TIMEOUT;
    /* Each RNR NAK costs its wait and another round trip. */
    if (latency->settings.workload.op == LH_OP_SEND && lh_run_rnr_naks(own, peer) != 0 &&
        is_multiple(excess_ns, (double)lh_rnr_timer_ns(LH_RNR_TIMER) + median_ns))
        return LH_SPIKE_RNR_TIMER;
    return LH_SPIKE_UNKNOWN;
}

static void explain(struct lh_finding *finding, enum lh_spike_cause cause, const struct lh_latency *latency)
{
    if (cause == LH_SPIKE_ACK_TIMEOUT) {
        double timeout_ns = (double)lh_ack_timeout_ns(latency->settings.ack_timeout);
        lh_finding_detail(
            finding,
            "A packet or its ACK was lost, or the link was down, and the sender waited for its ACK timeout of %s, once "
            "or more.",
            lh_format_time(timeout_ns).text);
        lh_finding_number(finding, "ack_timeout_ns", timeout_ns);
        lh_finding_remedy(finding, LH_STANDING_PRACTICE, LH_UNKNOWN,
                          "Measure the loss with 'longhaul bw --uc', and look for a link that flapped at that time.");
    } else if (cause == LH_SPIKE_RNR_TIMER) {
        lh_finding_detail(finding,
                          "That matches the RNR timer and another round trip: the far end had no receive posted.");
        lh_finding_remedy(finding, LH_STANDING_PRACTICE, LH_UNKNOWN, "Look at the load on the server.");
    } else {
        lh_finding_detail(finding,
                          "Neither its length nor the counters tie it to a timer of the QP. A queue, a pause or a busy "
                          "host can do this, and so can a lost or late packet that a NAK or TCP made good.");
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
            findings, "stall", LH_SEVERITY_WARNING, "A message of %s took %s, at %s into the run; the median is %s.",
            lh_format_size((double)latency->settings.workload.size_bytes).text,
            lh_format_time((double)worst->rtt_ns).text, lh_format_time((double)worst->at_ns).text,
            lh_format_time(median_ns).text);
        lh_finding_number(finding, "stall_ns", (double)worst->rtt_ns);
        lh_finding_number(finding, "at_ns", (double)worst->at_ns);
        explain(finding, cause, latency);
    }
    lh_adjustment_findings(&latency->adjustments, findings);
}
