/* The downstream half-loop: the time from a packet passing the tap to its ACK passing it. */
#pragma once

#include "capture/inference/trace.h"

struct lh_downstream {
    int64_t least_ns;    /* negative if none was timed */
    bool unsure;         /* the log starts amid resends, and no sample can be trusted */
    bool first_misleads; /* what seem to be first copies are resends, so the route's own timing is too short */
};

struct lh_downstream lh_downstream_measure(const struct lh_trace *trace);
