/* Spreads what is in flight over QPs, where more than the least does harm. */
#pragma once

#include "bdp/plan.h"

/* Whether the plan keeps no more in flight than its path holds, overloads nothing, and pins no more than is allowed. */
bool lh_plan_is_safe(const struct lh_plan *plan, const struct lh_bounds *bounds);

/*
 * The safe workload, near `start`, that gets the most: it may have more QPs, since a loss stops only one of them, and
 * it has the depth and the size that suit those. `start` itself if none is safe. `bounds` has no zeros.
 */
struct lh_workload lh_spread(const struct lh_path *path, const struct lh_workload *start,
                             const struct lh_bounds *bounds);
