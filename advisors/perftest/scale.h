/* Works out what the printed figures stand for: the unit of a bandwidth, and the share of a round trip in a latency. */
#pragma once

#include "advisors/perftest/output.h"

/* Whether message rate x size is the average in this unit, as far as their digits tell. */
bool lh_scale_fits_rate(const struct lh_perftest_row *row, double unit_bps);

/* The ns of round trip that a printed microsecond stands for, if t_avg and tps agree on it; otherwise unknown. */
double lh_scale_by_tps(const struct lh_perftest_row *row);

/* Fills in the scale and the result of every row, and notes a flaw for each where that is in doubt. */
void lh_scale_rows(struct lh_perftest_output *output);
