/* Pairs the figures of two results. */
#pragma once

#include "tools/report/saved.h"

/* What several commands tell, each under a key of its own. */
enum lh_common_figure { LH_COMMON_GOODPUT, LH_COMMON_LIMIT, LH_COMMON_RTT };

/* Borrowed; NULL if the result does not tell it. */
json_t *lh_figure_of(const struct lh_saved *result, enum lh_common_figure figure);

/*
 * Rows of {key, name, before, after, ratio, change}: every figure that any two commands may share and both results
 * have, then, if they are of one command, whatever else its view shows that differs. NULL if memory ran out.
 */
json_t *lh_figures_pair(const struct lh_saved *before, const struct lh_saved *after);
