/* Goes through a flow's log in order, adds up where its time went, and passes on its events. */
#pragma once

#include "capture/inference/waits.h"
#include "capture/timeline/timeline.h"

/* Either may be NULL. */
struct lh_listeners {
    struct lh_timeline *timeline;
    const struct lh_observer *observer;
};

/* Adds to `stats` the steps from where it was last read up to `until_ns`, which is INT64_MAX at the flow's end. */
void lh_walk(struct lh_gap_reader *reader, int64_t until_ns, struct lh_flow_stats *stats,
             const struct lh_listeners *listeners);
