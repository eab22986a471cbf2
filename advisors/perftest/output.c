#include "advisors/perftest/output.h"

#include <stdlib.h>

#include "core/base/numbers.h"

/* The row that scores highest, and of equals the client's. An unknown score is left out. */
static struct lh_perftest_pick pick_by(const struct lh_perftest_output *output, bool with_servers,
                                       double (*score)(const struct lh_perftest_row *row))
{
    struct lh_perftest_pick pick = {0};
    double highest = -INFINITY;
    for (const struct lh_perftest_run *run = output->runs; run < output->runs + output->run_count; run++) {
        for (size_t i = 0; i < run->row_count && (with_servers || !run->server); i++) {
            const struct lh_perftest_row *row = &output->rows[run->first_row + i];
            if (score(row) > highest || (pick.run && pick.run->server && score(row) == highest)) {
                highest = score(row);
                pick = (struct lh_perftest_pick){run, row};
            }
        }
    }
    return pick;
}

static double speed(const struct lh_perftest_row *row)
{
    return row->goodput_bps;
}

static double quickness(const struct lh_perftest_row *row)
{
    return -row->rtt_ns;
}

struct lh_perftest_pick lh_perftest_fastest(const struct lh_perftest_output *output, bool from_either_end)
{
    struct lh_perftest_pick pick = pick_by(output, from_either_end, speed);
    return pick.row ? pick : pick_by(output, true, speed);
}

struct lh_perftest_pick lh_perftest_quickest(const struct lh_perftest_output *output)
{
    return pick_by(output, true, quickness);
}

struct lh_perftest_row lh_perftest_row_blank(uint32_t line)
{
    struct lh_perftest_row row = {
        .line = line, .scale = LH_UNKNOWN, .goodput_bps = LH_UNKNOWN, .rounding_bps = LH_UNKNOWN, .rtt_ns = LH_UNKNOWN};
    for (size_t column = 0; column < LH_COLUMN_COUNT; column++)
        row.printed[column] = LH_UNKNOWN;
    return row;
}

double lh_perftest_drop(const struct lh_perftest_row *fast, const struct lh_perftest_row *slow)
{
    if (!fast || !slow || !(fast->goodput_bps > fast->rounding_bps))
        return LH_UNKNOWN;
    return 1 - (slow->goodput_bps + slow->rounding_bps) / (fast->goodput_bps - fast->rounding_bps);
}

void lh_perftest_note_flaw(struct lh_perftest_output *output, enum lh_flaw flaw, uint32_t line)
{
    if (output->flaws[flaw].count++ == 0)
        output->flaws[flaw].first_line = line;
}

void lh_perftest_output_free(struct lh_perftest_output *output)
{
    free(output->rows);
    free(output->runs);
    *output = (struct lh_perftest_output){0};
}
