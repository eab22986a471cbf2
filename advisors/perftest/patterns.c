#include "advisors/perftest/patterns.h"

#include "core/base/numbers.h"
#include "core/base/units.h"

/* A row, with the rows before it in its table that it is compared with. Those may be NULL. */
struct spot {
    const struct lh_perftest_run *run;
    const struct lh_perftest_row *row;
    const struct lh_perftest_row *previous, *before_previous;
    const struct lh_perftest_row *fastest_smaller;
    const struct lh_perftest_row *fastest_alike, *slowest_alike; /* of this size, this row among them */
};

struct pattern {
    double (*strength)(const struct spot *spot); /* it occurs where this is at least 1 */
    struct lh_finding *(*report)(const struct spot *spot, struct lh_findings *findings);
};

static double size_of(const struct lh_perftest_row *row)
{
    return row->printed[LH_COLUMN_SIZE];
}

static double dip_strength(const struct spot *spot)
{
    return lh_perftest_drop(spot->fastest_smaller, spot->row) / 0.05;
}

static struct lh_finding *report_dip(const struct spot *spot, struct lh_findings *findings)
{
    const struct lh_perftest_row *row = spot->row;
    const struct lh_perftest_row *smaller = spot->fastest_smaller;
    double fraction = 1 - row->goodput_bps / smaller->goodput_bps;
    struct lh_finding *finding =
        lh_findings_add(findings, "size-dip", fraction >= 0.15 ? LH_SEVERITY_WARNING : LH_SEVERITY_INFO,
                        "Messages of %s get %s, which is %s less than smaller ones of %s do.",
                        lh_format_size(size_of(row)).text, lh_format_rate(row->goodput_bps).text,
                        lh_format_fraction(fraction).text, lh_format_size(size_of(smaller)).text);
    lh_finding_detail(finding, "No window or queue depth makes larger messages slower. If the dip recurs, look at the "
                               "hosts (a buffer that outgrows a cache or the IOMMU's, or lies on the other NUMA node) "
                               "or at loss under longer bursts.");
    lh_finding_number(finding, "goodput_bps", row->goodput_bps);
    lh_finding_number(finding, "smaller_size_bytes", size_of(smaller));
    lh_finding_number(finding, "smaller_goodput_bps", smaller->goodput_bps);
    lh_finding_remedy(finding, LH_STANDING_PRACTICE, LH_UNKNOWN,
                      "Repeat both sizes for longer, on a CPU of the NIC's NUMA node, to see whether the dip stays.");
    return finding;
}

static struct lh_finding *advise_on_unsteady(struct lh_finding *finding)
{
    lh_finding_remedy(finding, LH_STANDING_PRACTICE, LH_UNKNOWN,
                      "Run for longer on a pinned CPU, and watch the NIC's counters for resends and pauses.");
    return finding;
}

static double peak_strength(const struct spot *spot)
{
    const struct lh_perftest_row *row = spot->row;
    double least_peak = row->printed[LH_COLUMN_PEAK] - row->average_step;
    return row->printed[LH_COLUMN_AVERAGE] > 0 ? least_peak / row->printed[LH_COLUMN_AVERAGE] / 1.2 : LH_UNKNOWN;
}

static struct lh_finding *report_peak(const struct spot *spot, struct lh_findings *findings)
{
    const struct lh_perftest_row *row = spot->row;
    struct lh_finding *finding = lh_findings_add(
        findings, "unsteady", LH_SEVERITY_WARNING, "With messages of %s, the peak is %.1f times the average.",
        lh_format_size(size_of(row)).text, row->printed[LH_COLUMN_PEAK] / row->printed[LH_COLUMN_AVERAGE]);
    lh_finding_detail(finding, "The peak is the best stretch of the run, and may be a single message. Either the run "
                               "stalled (resends, pauses, a busy CPU), or it began with a burst that buffers took up. "
                               "Go by the average.");
    lh_finding_number(finding, "peak_bps", lh_perftest_scaled(row, LH_COLUMN_PEAK));
    lh_finding_number(finding, "goodput_bps", row->goodput_bps);
    return advise_on_unsteady(finding);
}

static double swing_strength(const struct spot *spot)
{
    return lh_perftest_drop(spot->fastest_alike, spot->slowest_alike) / LH_PERFTEST_UNSTEADY_DROP;
}

static struct lh_finding *report_swing(const struct spot *spot, struct lh_findings *findings)
{
    double low_bps = spot->slowest_alike->goodput_bps;
    double high_bps = spot->fastest_alike->goodput_bps;
    struct lh_finding *finding = lh_findings_add(
        findings, "unsteady", LH_SEVERITY_WARNING, "From row to row, messages of %s get between %s and %s.",
        lh_format_size(size_of(spot->row)).text, lh_format_rate(low_bps).text, lh_format_rate(high_bps).text);
    lh_finding_detail(finding, "A window or a full link gives a steady rate. Other traffic, congestion control, loss "
                               "or a busy CPU does not.");
    lh_finding_number(finding, "lowest_bps", low_bps);
    lh_finding_number(finding, "highest_bps", high_bps);
    return advise_on_unsteady(finding);
}

static double tail_strength(const struct spot *spot)
{
    const double *printed = spot->row->printed;
    /* On a long path one resend only doubles the round trip, and is far more than a host's own jitter. */
    bool long_wait = (printed[LH_COLUMN_MAX] - printed[LH_COLUMN_TYPICAL]) * spot->row->scale >= LH_NS_PER_MS;
    return printed[LH_COLUMN_TYPICAL] > 0 ? printed[LH_COLUMN_MAX] / printed[LH_COLUMN_TYPICAL] / (long_wait ? 1.8 : 3)
                                          : LH_UNKNOWN;
}

static struct lh_finding *report_tail(const struct spot *spot, struct lh_findings *findings)
{
    const struct lh_perftest_row *row = spot->row;
    const double *printed = row->printed;
    bool frequent = printed[LH_COLUMN_P99] >= 1.8 * printed[LH_COLUMN_TYPICAL];
    struct lh_finding *finding =
        lh_findings_add(findings, "latency-tail", frequent ? LH_SEVERITY_WARNING : LH_SEVERITY_INFO,
                        "With messages of %s, t_max is %.1f times the typical latency.",
                        lh_format_size(size_of(row)).text, printed[LH_COLUMN_MAX] / printed[LH_COLUMN_TYPICAL]);
    if (lh_known(printed[LH_COLUMN_P99]))
        lh_finding_detail(finding, frequent ? "At least one sample in a hundred is slow."
                                            : "Fewer than one sample in a hundred is slow.");
    lh_finding_detail(finding, "Spikes of microseconds come from interrupts and CPU sleep states; spikes of "
                               "milliseconds from the scheduler, a queue on the path or a resend.");
    lh_finding_number(finding, "typical_rtt_ns", row->rtt_ns);
    lh_finding_number(finding, "p99_rtt_ns", lh_perftest_scaled(row, LH_COLUMN_P99));
    lh_finding_number(finding, "max_rtt_ns", lh_perftest_scaled(row, LH_COLUMN_MAX));
    lh_finding_remedy(finding, LH_STANDING_PRACTICE, LH_UNKNOWN,
                      "Pin both ends to idle CPUs; if the spikes stay, they are the path's.");
    return finding;
}

static double latency_of(const struct lh_perftest_row *row)
{
    return row->printed[lh_known(row->printed[LH_COLUMN_TYPICAL]) ? LH_COLUMN_TYPICAL : LH_COLUMN_MEAN];
}

/* How far latency rises on passing `edge_bytes`, beyond what the extra bytes cost at the slope of the rows before. */
static double step_strength(const struct spot *spot, double edge_bytes)
{
    const struct lh_perftest_row *below = spot->previous;
    const struct lh_perftest_row *further = spot->before_previous;
    if (!further || !(size_of(further) < size_of(below) && size_of(below) <= edge_bytes) ||
        !(edge_bytes < size_of(spot->row) && latency_of(below) > 0))
        return LH_UNKNOWN;
    double slope = fmax(0, latency_of(below) - latency_of(further)) / (size_of(below) - size_of(further));
    double expected = latency_of(below) + 1.5 * slope * (size_of(spot->row) - size_of(below));
    return (latency_of(spot->row) - expected) / latency_of(below) / 0.025;
}

static struct lh_finding *report_step(const struct spot *spot, const char *edge, uint32_t edge_bytes,
                                      struct lh_findings *findings)
{
    struct lh_finding *finding = lh_findings_add(
        findings, "latency-step", LH_SEVERITY_INFO, "Latency steps up by %s from %s to %s, across the %s of %u bytes.",
        lh_format_fraction(latency_of(spot->row) / latency_of(spot->previous) - 1).text,
        lh_format_size(size_of(spot->previous)).text, lh_format_size(size_of(spot->row)).text, edge, edge_bytes);
    lh_finding_number(finding, "step_ns", spot->row->rtt_ns - spot->previous->rtt_ns);
    return finding;
}

static double inline_strength(const struct spot *spot)
{
    return step_strength(spot, spot->run->inline_bytes);
}

static struct lh_finding *report_inline(const struct spot *spot, struct lh_findings *findings)
{
    struct lh_finding *finding = report_step(spot, "inline limit", spot->run->inline_bytes, findings);
    lh_finding_detail(finding, "That is normal: above the limit, the NIC must fetch the data over PCIe first.");
    return finding;
}

static double mtu_strength(const struct spot *spot)
{
    return step_strength(spot, spot->run->mtu);
}

static struct lh_finding *report_mtu(const struct spot *spot, struct lh_findings *findings)
{
    struct lh_finding *finding = report_step(spot, "MTU", spot->run->mtu, findings);
    lh_finding_detail(finding, "That is normal: above the MTU, a message takes more than one packet.");
    return finding;
}

static const struct pattern patterns[] = {
    {dip_strength, report_dip},   {peak_strength, report_peak},     {swing_strength, report_swing},
    {tail_strength, report_tail}, {inline_strength, report_inline}, {mtu_strength, report_mtu},
};

static const struct lh_perftest_row *faster(const struct lh_perftest_row *a, const struct lh_perftest_row *b)
{
    return a && !(b->goodput_bps >= a->goodput_bps) && lh_known(a->goodput_bps) ? a : b;
}

static void advance(struct spot *spot, const struct lh_perftest_row *row)
{
    spot->before_previous = spot->previous;
    spot->previous = spot->row;
    spot->row = row;
    if (spot->previous && size_of(row) == size_of(spot->previous)) {
        spot->fastest_alike = faster(spot->fastest_alike, row);
        spot->slowest_alike = row->goodput_bps < spot->slowest_alike->goodput_bps ? row : spot->slowest_alike;
        return;
    }
    bool larger = spot->previous && size_of(row) > size_of(spot->previous);
    spot->fastest_smaller = larger ? faster(spot->fastest_smaller, spot->fastest_alike) : NULL;
    spot->fastest_alike = spot->slowest_alike = row;
}

static void report_pattern(const struct pattern *pattern, const struct lh_perftest_output *output,
                           struct lh_findings *findings)
{
    struct spot strongest = {0};
    double most = 0;
    for (const struct lh_perftest_run *run = output->runs; run < output->runs + output->run_count; run++) {
        struct spot spot = {.run = run};
        for (size_t i = 0; i < run->row_count; i++) {
            advance(&spot, &output->rows[run->first_row + i]);
            double strength = pattern->strength(&spot);
            if (strength >= 1 && strength > most) {
                most = strength;
                strongest = spot;
            }
        }
    }
    if (!strongest.row)
        return;
    struct lh_finding *finding = pattern->report(&strongest, findings);
    lh_finding_number(finding, "size_bytes", size_of(strongest.row));
    lh_finding_number(finding, "input_line", strongest.row->line);
}

void lh_patterns_report(const struct lh_perftest_output *output, struct lh_findings *findings)
{
    for (size_t i = 0; i < LH_COUNT_OF(patterns); i++)
        report_pattern(&patterns[i], output, findings);
}
