/* Why packets were sent again. */
#pragma once

#include "capture/inference/index.h"
#include "capture/inference/stats.h"

/* The half-loops by which one log is judged. Either is 0 if nothing shows it. */
struct lh_loops {
    int64_t downstream_ns, upstream_ns;
    bool upstream_known; /* apart from stops that an application's timer could have made */
};

/* Fills the log's recoveries, and counts in `stats` what happened since it was last read, up to `until_ns`. */
void lh_resends_judge(struct lh_log_index *log, const struct lh_loops *loops, int64_t until_ns,
                      struct lh_flow_stats *stats);
