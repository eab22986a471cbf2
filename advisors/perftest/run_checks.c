#include "advisors/perftest/run_checks.h"

#include "advisors/perftest/observe.h"
#include "core/base/numbers.h"
#include "core/base/units.h"
#include "core/wire/timers.h"

/* In round trips: a shorter run reads 5% low or more. */
enum { SHORT_RUN = 20 };

static void check_length(struct lh_perftest_pick pick, double rtt_ns, struct lh_findings *findings)
{
    double round_trips = lh_perftest_duration_ns(pick) / rtt_ns;
    if (!(round_trips >= 0.9 && round_trips < SHORT_RUN))
        return;
    struct lh_finding *finding = lh_findings_add(findings, "short-run", LH_SEVERITY_WARNING,
                                                 "The run lasted only %.1f round trips.", round_trips);
    lh_finding_detail(finding, "perftest's average runs from the first post to the last completion, and so includes "
                               "one round trip in which nothing is sent. It also lowers the TX depth to -n.");
    lh_finding_number(finding, "duration_ns", lh_perftest_duration_ns(pick));
    lh_finding_number(finding, "rtt_ns", rtt_ns);
    /* Half of a timed run is margin. */
    lh_finding_remedy(finding, LH_STANDING_PRACTICE, LH_UNKNOWN, "Run for a time instead: replace -n with -D %.0f.",
                      fmax(10, ceil(100 * rtt_ns / LH_NS_PER_S)));
}

static void check_timeout(const struct lh_perftest_run *run, const struct lh_evidence *evidence,
                          struct lh_findings *findings)
{
    double rtt_ns = (double)evidence->path.rtt_ns;
    double timeout_ns = evidence->ack_timeout_ns;
    /* NVIDIA's firmware raises a timeout that is below its own floor. */
    double floor_ns = evidence->nic == LH_NIC_NVIDIA ? (double)lh_ack_timeout_ns(16) : 0;
    if (!(timeout_ns < rtt_ns && floor_ns < rtt_ns) || run->connection[0] == 'U')
        return;
    struct lh_finding *finding =
        lh_findings_add(findings, "short-timeout", LH_SEVERITY_WARNING,
                        "By its command line, the run had an ACK timeout of %s, which is below the round trip of %s.",
                        lh_format_time(timeout_ns).text, lh_format_time(rtt_ns).text);
    lh_finding_detail(finding, "The NIC may have resent packets that were never lost. perftest does not show that.");
    lh_finding_number(finding, "ack_timeout_ns", timeout_ns);
    lh_finding_number(finding, "rtt_ns", rtt_ns);
    lh_finding_remedy(finding, LH_STANDING_PRACTICE, LH_UNKNOWN, "Run again with -u %u on both ends.",
                      lh_ack_timeout_for(rtt_ns));
}

void lh_perftest_check_run(struct lh_perftest_pick pick, const struct lh_evidence *evidence,
                           struct lh_findings *findings)
{
    if (evidence->path.rtt_ns == 0 || pick.run->program != LH_PROGRAM_PERFTEST)
        return;
    if (pick.row)
        check_length(pick, (double)evidence->path.rtt_ns, findings);
    check_timeout(pick.run, evidence, findings);
}
