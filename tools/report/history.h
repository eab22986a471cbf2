/* The part of compare's result that many saved results give: each one's figures, and the changes among them. */
#pragma once

#include "tools/report/trend.h"

/* Sorts by time, and leaves results of the same second in their order. All must be of one command, and have a time. */
bool lh_history_sort(struct lh_saved *results, size_t count, struct lh_error *err);

/* {history[], changes[]}, or NULL if memory ran out. `trends` are those of `results`. */
json_t *lh_history_json(const struct lh_saved *results, size_t count, const struct lh_trend trends[LH_TREND_COUNT]);

struct lh_phrase lh_history_summary(const struct lh_saved *results, size_t count,
                                    const struct lh_trend trends[LH_TREND_COUNT]);

/* The result to set beside the latest: the last one before the earliest decline, or else the last but one. */
const struct lh_saved *lh_history_baseline(const struct lh_saved *results, size_t count,
                                           const struct lh_trend trends[LH_TREND_COUNT]);
