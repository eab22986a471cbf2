#include "advisors/perftest/reading.h"

#include <stdio.h>

#include "core/base/numbers.h"
#include "core/base/units.h"

static const char *op_label(const struct lh_perftest_run *run)
{
    static const char *const labels[] = {
        [LH_OP_WRITE] = "WRITE", [LH_OP_READ] = "READ", [LH_OP_SEND] = "SEND", [LH_OP_ATOMIC] = "The atomic test"};
    if (run->program == LH_PROGRAM_UCX)
        return "ucx_perftest";
    return run->op_known ? labels[run->workload.op] : "The run";
}

struct phrase {
    char text[96];
};

static struct phrase with_size(const struct lh_perftest_row *row)
{
    struct phrase phrase = {""};
    if (lh_known(row->printed[LH_COLUMN_SIZE]))
        snprintf(phrase.text, sizeof phrase.text, " with messages of %s",
                 lh_format_size(row->printed[LH_COLUMN_SIZE]).text);
    return phrase;
}

/* How a figure differs from what perftest printed, where a reader would stumble over that. */
static struct phrase as_printed(const struct lh_perftest_run *run, const struct lh_perftest_row *row)
{
    struct phrase phrase = {""};
    if (run->kind == LH_PERFTEST_BANDWIDTH && row->scale == LH_PERFTEST_MIB_BPS)
        snprintf(phrase.text, sizeof phrase.text, " (printed as %.2f, in MiB a second)",
                 row->printed[LH_COLUMN_AVERAGE]);
    else if (run->kind == LH_PERFTEST_LATENCY && row->scale > 1000)
        snprintf(phrase.text, sizeof phrase.text, " (printed as half of that, %.2f usec)", row->rtt_ns / row->scale);
    return phrase;
}

static void report_bus_bandwidth(const struct lh_perftest_run *run, const struct lh_perftest_row *row,
                                 struct lh_findings *findings)
{
    struct lh_finding *finding =
        lh_findings_add(findings, "result", LH_SEVERITY_INFO,
                        "NCCL reached a bus bandwidth of %s with %s of data (printed as %.2f, in GB a second).",
                        lh_format_rate(row->goodput_bps).text, lh_format_size(row->printed[LH_COLUMN_SIZE]).text,
                        row->printed[LH_COLUMN_AVERAGE]);
    lh_finding_detail(finding, "busbw is what each rank sends in a second, if the ranks form a ring. The figure is "
                               "the faster of out-of-place and in-place.");
    if (run->separate_jobs)
        lh_finding_detail(finding,
                          "Several processes call themselves rank 0, so each ran alone: build nccl-tests with MPI=1.");
    else if (run->ranks > 0 && !run->several_hosts)
        lh_finding_detail(finding, "All the ranks are on one host, so it says nothing of the network.");
    lh_finding_number(finding, "goodput_bps", row->goodput_bps);
    lh_finding_number(finding, "ranks", lh_unless_zero(run->ranks));
    lh_finding_number(finding, "input_line", row->line);
}

static void report_bandwidth(const struct lh_perftest_run *run, const struct lh_perftest_row *row,
                             struct lh_findings *findings)
{
    struct lh_finding *finding = lh_findings_add(
        findings, "result", LH_SEVERITY_INFO, "%s %s %s%s%s%s.", op_label(run),
        run->row_count > 1 ? "averaged up to" : "averaged", lh_format_rate(row->goodput_bps).text,
        run->both_ways ? " in both directions together" : "", with_size(row).text, as_printed(run, row).text);
    if (run->unit_bps == 0)
        lh_finding_detail(finding, "The text gives no unit; it follows from the message rate times the size.");
    if (run->program == LH_PROGRAM_UCX)
        lh_finding_detail(finding, "Its MB/s is 2^20 bytes of payload a second. The figure is that of the whole run.");
    else if (row->scale == LH_PERFTEST_MIB_BPS)
        lh_finding_detail(finding, "perftest's MB/sec and MiB/sec are both 2^20 bytes a second.");
    if (run->program == LH_PROGRAM_PERFTEST)
        lh_finding_detail(finding, "The rate counts payload only, and MsgRate counts messages, not packets.");
    if (row->printed[LH_COLUMN_PEAK] == 0 && row->printed[LH_COLUMN_AVERAGE] > 0)
        lh_finding_detail(finding, "A peak of 0 means that none was measured.");
    if (row->rounding_bps > 0.01 * row->goodput_bps)
        lh_finding_detail(finding, "It has so few digits that it may be off by %s.",
                          lh_format_rate(row->rounding_bps).text);
    lh_finding_number(finding, "goodput_bps", row->goodput_bps);
    lh_finding_number(finding, "input_line", row->line);
}

static void report_latency(const struct lh_perftest_run *run, const struct lh_perftest_row *row,
                           struct lh_findings *findings)
{
    bool has_median = lh_known(row->printed[LH_COLUMN_TYPICAL]);
    struct lh_finding *finding =
        lh_findings_add(findings, "result", LH_SEVERITY_INFO, "%s took a %s round trip of %s%s%s%s.", op_label(run),
                        has_median ? "typical" : "mean", lh_format_time(row->rtt_ns).text,
                        run->row_count > 1 ? " at best" : "", with_size(row).text, as_printed(run, row).text);
    bool ucx = run->program == LH_PROGRAM_UCX;
    lh_finding_detail(finding, ucx ? "ucx_perftest prints half a round trip; here it is doubled."
                               : row->scale > 1000
                                   ? "For WRITE and SEND, perftest prints half a round trip; here it is doubled."
                                   : "For READ and atomics, perftest prints the whole round trip.");
    if (has_median && !ucx)
        lh_finding_detail(finding, "t_typical is the median, and t_max leaves out the worst sample.");
    if (lh_known(row->printed[LH_COLUMN_TPS]))
        lh_finding_detail(finding, "tps is round trips a second.");
    lh_finding_number(finding, "rtt_ns", row->rtt_ns);
    lh_finding_number(finding, "input_line", row->line);
}

void lh_reading_report_results(const struct lh_perftest_output *output, struct lh_findings *findings)
{
    struct lh_perftest_pick fastest = lh_perftest_fastest(output, true);
    struct lh_perftest_pick quickest = lh_perftest_quickest(output);
    if (fastest.row && fastest.run->program == LH_PROGRAM_NCCL)
        report_bus_bandwidth(fastest.run, fastest.row, findings);
    else if (fastest.row)
        report_bandwidth(fastest.run, fastest.row, findings);
    if (quickest.row)
        report_latency(quickest.run, quickest.row, findings);
}

static const char paste_as_printed[] = "Paste the output as it was printed, with its title and its heading.";

static const struct {
    const char *id, *claim, *remedy; /* the claim reads on from "On line 7," */
} flaws[LH_FLAW_COUNT] = {
    [LH_FLAW_UNREAD] = {"unread-lines", "the figures fit no table, and were left out", paste_as_printed},
    [LH_FLAW_CUT] = {"unread-lines", "the row lacks columns, and was read as if it had lost its end", paste_as_printed},
    [LH_FLAW_NOT_A_NUMBER] = {"unread-lines", "the result is missing, negative or not a number, and was left out",
                              "Run again with -F and for a shorter time: perftest's clock failed or overflowed."},
    [LH_FLAW_OTHER_UNIT] = {"unit-mismatch",
                            "the message rate shows that the bandwidth is not in the heading's unit, and was followed",
                            "Give --report_gbits to both ends or to neither."},
    [LH_FLAW_INCONSISTENT] = {"unit-mismatch",
                              "the message rate times the size is not the bandwidth, so one of the three is wrong",
                              paste_as_printed},
    [LH_FLAW_NO_UNIT] = {"unit-unknown", "the bandwidth may be in MiB/s or in Gb/s, and nothing tells which",
                         paste_as_printed},
    [LH_FLAW_NO_OPERATION] = {"unit-unknown",
                              "the latency may be half a round trip (WRITE, SEND) or all of it (READ, atomics), and "
                              "nothing tells which",
                              "Paste the title too, or give --op."},
    [LH_FLAW_NO_TEST] = {"unit-unknown",
                         "the row was read as that of a bandwidth test, but nothing names the test, and in a latency "
                         "test it counts both directions",
                         "Put the command line of ucx_perftest, with its -t, above the text."},
    [LH_FLAW_CYCLES] = {"unit-unknown", "the latency is in CPU cycles, whatever the heading says",
                        "Run again without -C."},
    [LH_FLAW_LIKE_CYCLES] =
        {"unit-unknown",
         "the latencies look like the CPU cycles that -C prints under the same heading: all are wholes or halves",
         "Run again without -C; or, if the run had none, put its command line above the text."},
};

void lh_reading_report_flaws(const struct lh_perftest_output *output, struct lh_findings *findings)
{
    for (size_t i = 0; i < LH_FLAW_COUNT; i++) {
        const struct lh_flaw_tally *tally = &output->flaws[i];
        char more[40] = "";
        if (tally->count == 0)
            continue;
        if (tally->count > 1)
            snprintf(more, sizeof more, " and %u more", tally->count - 1);
        struct lh_finding *finding = lh_findings_add(findings, flaws[i].id, LH_SEVERITY_WARNING, "On line %u%s, %s.",
                                                     tally->first_line, more, flaws[i].claim);
        lh_finding_number(finding, "input_line", tally->first_line);
        lh_finding_number(finding, "count", tally->count);
        lh_finding_remedy(finding, LH_STANDING_PRACTICE, LH_UNKNOWN, "%s", flaws[i].remedy);
    }
    if (output->errors.clock_warning) {
        struct lh_finding *finding = lh_findings_add(findings, "cpu-frequency", LH_SEVERITY_INFO,
                                                     "perftest warned that the CPUs ran at different frequencies.");
        lh_finding_detail(finding, "A CPU that saves power adds microseconds, which matters only on a short path. "
                                   "-F hides the warning and changes nothing else.");
    }
}
