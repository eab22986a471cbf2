/* What is measured of a log as a whole, against which each of its gaps and resends is judged. */
#pragma once

#include "capture/inference/loop.h"
#include "capture/inference/pace.h"

struct lh_trace_reading {
    const struct lh_trace *trace;
    struct lh_pace pace;
    struct lh_loop loop;
    int64_t downstream_ns; /* the least that the flow has shown, in this log or before it */
    int64_t rtt_ns;        /* the sum of the half-loops, of which either may be unknown and 0 */
    bool throttled;        /* CNPs hold the route below what it can carry */
};
