/* Reads a flow's log, and says where its time went. docs/analyzing.md gives the reasoning. */
#pragma once

#include "capture/inference/trace.h"
#include "capture/timeline/timeline.h"

/* Either may be NULL. */
struct lh_listeners {
    struct lh_timeline *timeline;
    const struct lh_observer *observer;
};

/* Adds to `account` what is in the log from where it was last settled up to `until_ns`, which is INT64_MAX at the
 * flow's end. `trace` is scratch space. False if memory ran out. */
bool lh_infer(struct lh_trace *trace, const struct lh_flow *flow, int64_t until_ns, struct lh_account *account,
              const struct lh_listeners *listeners);
