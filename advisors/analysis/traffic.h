/* Has the observation of some flows diagnosed, and gathers all that the result says of them. */
#pragma once

#include "advisors/analysis/analysis.h"
#include "advisors/analysis/totals.h"
#include "capture/inference/inference.h"

/* `whole_route`: the totals hold every flow between their two hosts. */
struct lh_traffic lh_traffic_of(const struct lh_flow_totals *totals, const struct lh_inference *inference,
                                const struct lh_notes *notes, bool whole_route);
