#include "advisors/perftest/repeats.h"

#include <string.h>

#include "core/base/numbers.h"
#include "core/base/units.h"

/* A run is held against so many before it, which bounds the work on a long log. */
enum { EARLIER_RUNS_MAX = 16 };

static bool differ(uint32_t a, uint32_t b)
{
    return a && b && a != b;
}

static bool words_differ(const char *a, const char *b)
{
    return a[0] && b[0] && strcmp(a, b) != 0;
}

/* Whether the text shows no difference between the settings of the two. */
static bool are_alike(const struct lh_perftest_run *a, const struct lh_perftest_run *b)
{
    const struct lh_workload *x = &a->workload;
    const struct lh_workload *y = &b->workload;
    return a->program == b->program && !a->one_direction && !b->one_direction && a->both_ways == b->both_ways &&
           a->by_cm == b->by_cm && a->paced == b->paced && a->dual_port == b->dual_port &&
           !(a->op_known && b->op_known && x->op != y->op) && !differ(x->qps, y->qps) && !differ(x->depth, y->depth) &&
           !differ(x->read_depth, y->read_depth) && !differ(a->mtu, b->mtu) && !differ(a->ranks, b->ranks) &&
           !words_differ(a->device, b->device) && !words_differ(a->connection, b->connection) &&
           !words_differ(a->remote_address, b->remote_address);
}

struct pair {
    const struct lh_perftest_row *fast, *slow;
    double drop;
};

/* Sizes rise down a table, so one pass finds those that both have. */
static void compare(const struct lh_perftest_output *output, const struct lh_perftest_run *a,
                    const struct lh_perftest_run *b, struct pair *worst)
{
    for (size_t i = 0, j = 0; i < a->row_count && j < b->row_count;) {
        const struct lh_perftest_row *x = &output->rows[a->first_row + i];
        const struct lh_perftest_row *y = &output->rows[b->first_row + j];
        struct pair pair = x->goodput_bps > y->goodput_bps ? (struct pair){x, y} : (struct pair){y, x};
        pair.drop = lh_perftest_drop(pair.fast, pair.slow);
        if (x->printed[LH_COLUMN_SIZE] == y->printed[LH_COLUMN_SIZE] && pair.drop > worst->drop)
            *worst = pair;
        i += !(x->printed[LH_COLUMN_SIZE] > y->printed[LH_COLUMN_SIZE]);
        j += !(y->printed[LH_COLUMN_SIZE] > x->printed[LH_COLUMN_SIZE]);
    }
}

void lh_repeats_report(const struct lh_perftest_output *output, struct lh_findings *findings)
{
    struct pair worst = {.drop = LH_PERFTEST_UNSTEADY_DROP};
    for (size_t i = 1; i < output->run_count; i++)
        for (size_t j = i - LH_MIN(i, EARLIER_RUNS_MAX); j < i; j++)
            if (are_alike(&output->runs[i], &output->runs[j]))
                compare(output, &output->runs[i], &output->runs[j], &worst);
    if (!worst.fast)
        return;
    double size_bytes = worst.slow->printed[LH_COLUMN_SIZE];
    struct lh_finding *finding =
        lh_findings_add(findings, "unsteady", LH_SEVERITY_WARNING,
                        "With messages of %s, one run gets %s (line %u) and another %s (line %u).",
                        lh_format_size(size_bytes).text, lh_format_rate(worst.fast->goodput_bps).text, worst.fast->line,
                        lh_format_rate(worst.slow->goodput_bps).text, worst.slow->line);
    lh_finding_detail(finding,
                      "The text shows no difference in their settings. If there was none, each run may have "
                      "had another CPU or NUMA node, another member of a bond or ECMP group, or other traffic.");
    lh_finding_number(finding, "lowest_bps", worst.slow->goodput_bps);
    lh_finding_number(finding, "highest_bps", worst.fast->goodput_bps);
    lh_finding_number(finding, "size_bytes", size_bytes);
    lh_finding_number(finding, "input_line", worst.slow->line);
    lh_finding_remedy(finding, LH_STANDING_PRACTICE, LH_UNKNOWN,
                      "Repeat the run several times with -D 10, pinned to one CPU of the NIC's NUMA node.");
}
