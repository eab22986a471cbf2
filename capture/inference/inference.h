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

/* Notes on the flow's route what its stops show of the upstream half-loop, for the flows that never stop. */
bool lh_infer_for_route(struct lh_trace *trace, const struct lh_flow *flow);

enum lh_tap lh_account_tap(const struct lh_account *account, const struct lh_flow *flow);

/* Without queueing. Unknown if the tap may see only a part of it. */
double lh_account_rtt_ns(const struct lh_account *account, const struct lh_flow *flow);
