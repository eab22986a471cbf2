#include "advisors/perftest/limit.h"

#include <string.h>

#include "advisors/rules/judge.h"
#include "core/base/numbers.h"
#include "core/base/units.h"
#include "core/wire/overhead.h"
#include "core/wire/timers.h"

enum { DEFAULT_ACK_TIMEOUT = 14 };

/* In round trips: a shorter run reads 5% low or more, and a far shorter one cannot show what was in flight. */
enum { SHORT_RUN = 20, USELESS_RUN = 4 };

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

/* A device can be given any name, so only the usual ones tell. */
static enum lh_nic nic_of(const struct lh_perftest_run *run)
{
    if (strcmp(run->transport, "IW") == 0)
        return LH_NIC_IWARP;
    if (starts_with(run->device, "mlx5"))
        return LH_NIC_NVIDIA;
    if (starts_with(run->device, "rxe"))
        return LH_NIC_SOFT_ROCE;
    static const char *const others[] = {"mlx4", "mthca", "bnxt", "irdma", "qedr", "hns", "hfi1", "qib", "ionic"};
    for (size_t i = 0; i < LH_COUNT_OF(others); i++)
        if (starts_with(run->device, others[i]))
            return LH_NIC_OTHER;
    return LH_NIC_UNKNOWN;
}

static enum lh_framing framing_of(const struct lh_perftest_run *run)
{
    if (strcmp(run->transport, "IW") == 0)
        return LH_FRAMING_IWARP;
    if (strcmp(run->link, "IB") == 0)
        return run->local_gid ? LH_FRAMING_INFINIBAND_GRH : LH_FRAMING_INFINIBAND;
    return run->local_gid > LH_GID_IPV4 ? LH_FRAMING_ROCE2_IPV6 : LH_FRAMING_ROCE2;
}

/* perftest never prints it, and with -R some releases ignore -u. */
static double ack_timeout_ns(const struct lh_perftest_run *run)
{
    if (!run->has_options || run->by_cm || nic_of(run) == LH_NIC_IWARP)
        return LH_UNKNOWN;
    return (double)lh_ack_timeout_ns(run->ack_timeout ? run->ack_timeout : DEFAULT_ACK_TIMEOUT);
}

struct lh_evidence lh_perftest_evidence(const struct lh_perftest_run *run, const struct lh_perftest_row *row,
                                        int64_t rtt_ns, double rate_bps)
{
    struct lh_evidence evidence = lh_evidence_blank(LH_ORIGIN_PERFTEST);
    evidence.nic = nic_of(run);
    evidence.device = run->device[0] && !run->server ? run->device : NULL;
    evidence.host = run->remote_address[0] && !run->server ? run->remote_address : NULL;
    evidence.by_cm = run->by_cm;
    evidence.ack_timeout_ns = ack_timeout_ns(run);
    evidence.path =
        (struct lh_path){.rate_bps = rate_bps, .rtt_ns = rtt_ns, .mtu = run->mtu, .framing = framing_of(run)};
    evidence.workload = run->workload;
    if (!run->op_known)
        evidence.workload.op = run->one_sided_reply ? LH_OP_READ : LH_OP_WRITE;
    if (row) {
        evidence.workload.size_bytes = lh_to_u32(row->printed[LH_COLUMN_SIZE]);
        evidence.goodput_bps = row->goodput_bps / (run->both_ways ? 2 : 1);
    }
    return evidence;
}

/* Unknown for a timed run, which leaves out its start and its end, and prints no peak. */
static double duration_ns(const struct lh_perftest_run *run, const struct lh_perftest_row *row)
{
    if (run->timed || (row->printed[LH_COLUMN_PEAK] == 0 && row->printed[LH_COLUMN_AVERAGE] > 0))
        return LH_UNKNOWN;
    double bits = 8 * row->printed[LH_COLUMN_SIZE] * row->printed[LH_COLUMN_ITERATIONS] * (run->both_ways ? 2 : 1);
    return lh_unless_zero(bits) / row->goodput_bps * LH_NS_PER_S;
}

double lh_perftest_in_flight_bytes(const struct lh_evidence *evidence)
{
    return evidence->goodput_bps / 8 * lh_unless_zero((double)evidence->path.rtt_ns) / LH_NS_PER_S;
}

/* Why no limit can be read from this run, or NULL. */
static const char *obstacle(struct lh_perftest_pick pick)
{
    const struct lh_perftest_run *run = pick.run;
    if (!(pick.row->rounding_bps < 0.1 * pick.row->goodput_bps))
        return "perftest printed too few digits of so low a rate; --report_gbits prints more.";
    if (run->connection[0] == 'U')
        return "UC and UD are never acknowledged, so the sender's figure says only how fast it sent.";
    if (run->op_known && run->workload.op == LH_OP_ATOMIC)
        return "An atomic moves 8 bytes, so this is a test of how fast the peer answers and not of the path.";
    if (run->dual_port)
        return "The figure is the sum of two ports, and does not say what each carried.";
    if (run->paced)
        return "The command line limits the rate itself.";
    return NULL;
}

static struct lh_verdict unknown_because(const char *doubt)
{
    return (struct lh_verdict){.limit = LH_LIMIT_UNKNOWN, .confidence = LH_CONFIDENCE_LOW, .doubt = doubt};
}

struct lh_verdict lh_perftest_judge(struct lh_perftest_pick pick, struct lh_evidence *evidence)
{
    const char *doubt = obstacle(pick);
    if (doubt)
        return unknown_because(doubt);

    /*
     * The average includes the wait for the last ACK. A sender that a window holds waits like that all along, so its
     * average is true. One that fills the link waits only then, and was faster while it sent.
     */
    double round_trips = duration_ns(pick.run, pick.row) / lh_unless_zero((double)evidence->path.rtt_ns);
    double sending_bps = evidence->goodput_bps * round_trips / (round_trips - 1);
    double line_bps = lh_line_goodput_bps(&evidence->path, evidence->workload.op, evidence->workload.size_bytes);
    bool op_told = pick.run->op_known || pick.run->one_sided_reply != pick.run->ping_pong;
    if (round_trips >= 1.5 && sending_bps >= 0.96 * line_bps && sending_bps <= 1.1 * line_bps)
        evidence->goodput_bps = fmin(sending_bps, line_bps);
    else if (round_trips < USELESS_RUN)
        return unknown_because("The run was over within a few round trips, before any limit could show.");
    else if (!op_told && !(evidence->goodput_bps >= 0.9 * line_bps))
        return unknown_because("The text does not say which operation ran: paste its title too, or give --op.");

    struct lh_verdict verdict = lh_judge_rates(evidence);
    if (verdict.confidence == LH_CONFIDENCE_HIGH && (round_trips < SHORT_RUN || pick.run->both_ways))
        verdict.confidence = LH_CONFIDENCE_MEDIUM;
    return verdict;
}

static void check_length(const struct lh_perftest_run *run, const struct lh_perftest_row *row, double rtt_ns,
                         struct lh_findings *findings)
{
    double round_trips = duration_ns(run, row) / rtt_ns;
    if (!(round_trips >= 0.9 && round_trips < SHORT_RUN))
        return;
    struct lh_finding *finding = lh_findings_add(findings, "short-run", LH_SEVERITY_WARNING,
                                                 "The run lasted only %.1f round trips.", round_trips);
    lh_finding_detail(finding, "perftest's average runs from the first post to the last completion, and so includes "
                               "one round trip in which nothing is sent. It also lowers the TX depth to -n.");
    lh_finding_number(finding, "duration_ns", duration_ns(run, row));
    lh_finding_number(finding, "rtt_ns", rtt_ns);
    /* Half of a timed run is margin. */
    lh_finding_remedy(finding, LH_STANDING_PRACTICE, LH_UNKNOWN, "Run for a time instead: replace -n with -D %.0f.",
                      fmax(10, ceil(100 * rtt_ns / LH_NS_PER_S)));
}

static void check_timeout(const struct lh_perftest_run *run, double rtt_ns, struct lh_findings *findings)
{
    double timeout_ns = ack_timeout_ns(run);
    /* NVIDIA's firmware raises a timeout that is below its own floor. */
    double floor_ns = nic_of(run) == LH_NIC_NVIDIA ? (double)lh_ack_timeout_ns(16) : 0;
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

void lh_perftest_check_run(const struct lh_perftest_run *run, const struct lh_perftest_row *row, int64_t rtt_ns,
                           struct lh_findings *findings)
{
    if (rtt_ns == 0)
        return;
    if (row)
        check_length(run, row, (double)rtt_ns, findings);
    check_timeout(run, (double)rtt_ns, findings);
}
