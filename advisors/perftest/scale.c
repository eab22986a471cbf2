#include "advisors/perftest/scale.h"

#include "core/base/numbers.h"

/* The slowest counters that perftest reads, on some Arm processors, tick about 25 times in a microsecond. */
enum { LEAST_CYCLES = 10 };

static double bps_per_mpps(const struct lh_perftest_row *row)
{
    return 1e6 * 8 * row->printed[LH_COLUMN_SIZE];
}

bool lh_scale_fits_rate(const struct lh_perftest_row *row, double unit_bps)
{
    double by_rate_bps = row->printed[LH_COLUMN_MESSAGE_RATE] * bps_per_mpps(row);
    double slack_bps = row->message_rate_step * bps_per_mpps(row) + row->average_step * unit_bps + 0.01 * by_rate_bps;
    return fabs(row->printed[LH_COLUMN_AVERAGE] * unit_bps - by_rate_bps) <= slack_bps;
}

double lh_scale_by_tps(const struct lh_perftest_row *row)
{
    double parts = 1e6 / (row->printed[LH_COLUMN_TPS] * row->printed[LH_COLUMN_MEAN]);
    return fabs(parts - 1) < 0.02 ? 1000 : fabs(parts - 2) < 0.04 ? 2000 : LH_UNKNOWN;
}

/* The one unit in which the message rate fits the average, or 0. */
static double shown_unit_bps(const struct lh_perftest_row *row)
{
    bool mib = lh_scale_fits_rate(row, LH_PERFTEST_MIB_BPS);
    bool gbit = lh_scale_fits_rate(row, LH_PERFTEST_GBIT_BPS);
    return mib == gbit ? 0 : mib ? LH_PERFTEST_MIB_BPS : LH_PERFTEST_GBIT_BPS;
}

/* The columns outrank the heading: a server prints the client's figures under its own, whatever the client's unit. */
static double unit_of(struct lh_perftest_output *output, const struct lh_perftest_run *run, double table_unit_bps,
                      const struct lh_perftest_row *row)
{
    double shown_bps = shown_unit_bps(row);
    double unit_bps = shown_bps != 0 ? shown_bps : lh_unless_zero(table_unit_bps);
    if (shown_bps != 0 && run->unit_bps != 0 && shown_bps != run->unit_bps)
        lh_perftest_note_flaw(output, LH_FLAW_OTHER_UNIT, row->line);
    if (lh_known(unit_bps * row->printed[LH_COLUMN_MESSAGE_RATE] * bps_per_mpps(row)) &&
        !lh_scale_fits_rate(row, unit_bps))
        lh_perftest_note_flaw(output, LH_FLAW_INCONSISTENT, row->line);
    return unit_bps;
}

static void scale_bandwidth(struct lh_perftest_output *output, const struct lh_perftest_run *run, double table_unit_bps,
                            struct lh_perftest_row *row)
{
    if (!lh_known(row->printed[LH_COLUMN_AVERAGE])) {
        lh_perftest_note_flaw(output, LH_FLAW_NOT_A_NUMBER, row->line);
        return;
    }
    row->scale = unit_of(output, run, table_unit_bps, row);
    row->goodput_bps = lh_perftest_scaled(row, LH_COLUMN_AVERAGE);
    row->rounding_bps = row->average_step * row->scale / 2;

    /* Two decimals say little of a slow run, where the message rate often has more digits. */
    double rate_rounding_bps = row->message_rate_step * bps_per_mpps(row) / 2;
    bool coarse = !(row->rounding_bps <= 0.02 * row->goodput_bps) && !(row->rounding_bps <= rate_rounding_bps);
    if (coarse && row->printed[LH_COLUMN_MESSAGE_RATE] > 0 &&
        lh_scale_fits_rate(row, lh_known(row->scale) ? row->scale : LH_PERFTEST_MIB_BPS)) {
        row->goodput_bps = row->printed[LH_COLUMN_MESSAGE_RATE] * bps_per_mpps(row);
        row->rounding_bps = rate_rounding_bps;
    }
    if (!lh_known(row->goodput_bps))
        lh_perftest_note_flaw(output, LH_FLAW_NO_UNIT, row->line);
}

/* WRITE and SEND are timed as a ping-pong, of which perftest prints half. */
static double scale_by_op(const struct lh_perftest_run *run)
{
    if (run->op_known)
        return run->workload.op == LH_OP_WRITE || run->workload.op == LH_OP_SEND ? 2000 : 1000;
    return run->ping_pong == run->one_sided_reply ? LH_UNKNOWN : run->ping_pong ? 2000 : 1000;
}

static bool is_half_or_whole(double value)
{
    return fmod(value, 0.5) == 0;
}

/*
 * With -C a sample is a count of cycles, or half of one, under a heading that still says usec. Three samples in
 * microseconds are all like that by chance once in 125,000 rows. If the mean and the deviation are too, the row was
 * rounded.
 */
static bool is_like_cycles(const struct lh_perftest_row *row)
{
    const double *printed = row->printed;
    return printed[LH_COLUMN_MIN] >= LEAST_CYCLES && is_half_or_whole(printed[LH_COLUMN_MIN]) &&
           is_half_or_whole(printed[LH_COLUMN_TYPICAL]) && is_half_or_whole(printed[LH_COLUMN_MAX]) &&
           !(is_half_or_whole(printed[LH_COLUMN_MEAN]) && is_half_or_whole(printed[LH_COLUMN_STDEV]));
}

/* A command line tells. Without one, most of the rows do. */
static bool may_be_cycles(const struct lh_perftest_output *output, const struct lh_perftest_run *run)
{
    size_t alike = 0;
    for (size_t i = 0; i < run->row_count; i++)
        alike += is_like_cycles(&output->rows[run->first_row + i]);
    return run->cycles || (run->program == LH_PROGRAM_PERFTEST && !run->has_options && 2 * alike > run->row_count);
}

static void scale_latency(struct lh_perftest_output *output, const struct lh_perftest_run *run, bool cycles,
                          struct lh_perftest_row *row)
{
    enum lh_column column = lh_known(row->printed[LH_COLUMN_TYPICAL]) ? LH_COLUMN_TYPICAL : LH_COLUMN_MEAN;
    if (!(row->printed[column] > 0)) {
        lh_perftest_note_flaw(output, LH_FLAW_NOT_A_NUMBER, row->line);
        return;
    }
    row->scale = lh_scale_by_tps(row);
    if (!lh_known(row->scale) && !cycles)
        row->scale = scale_by_op(run);
    if (!lh_known(row->scale) && cycles)
        lh_perftest_note_flaw(output, run->cycles ? LH_FLAW_CYCLES : LH_FLAW_LIKE_CYCLES, row->line);
    else if (!lh_known(row->scale))
        lh_perftest_note_flaw(output, LH_FLAW_NO_OPERATION, row->line);
    row->rtt_ns = lh_perftest_scaled(row, column);
}

static void scale_run(struct lh_perftest_output *output, const struct lh_perftest_run *run)
{
    size_t end = run->first_row + run->row_count;
    /* A row with too few digits to show its unit takes that of the others. */
    double unit_bps = 0;
    for (size_t i = run->first_row; i < end && unit_bps == 0; i++)
        unit_bps = shown_unit_bps(&output->rows[i]);
    bool cycles = may_be_cycles(output, run);
    for (size_t i = run->first_row; i < end; i++) {
        if (run->kind == LH_PERFTEST_BANDWIDTH)
            scale_bandwidth(output, run, unit_bps != 0 ? unit_bps : run->unit_bps, &output->rows[i]);
        else
            scale_latency(output, run, cycles, &output->rows[i]);
    }
}

void lh_scale_rows(struct lh_perftest_output *output)
{
    for (size_t i = 0; i < output->run_count; i++)
        scale_run(output, &output->runs[i]);
}
