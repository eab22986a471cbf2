/* Sorts packets into flows, pairs requests with their answers, and has the inference account for each flow. */
#pragma once

#include "capture/flows/flow.h"
#include "capture/flows/notes.h"
#include "core/base/error.h"

enum { LH_FLOWS_MAX = 1000000 };

struct lh_tracker;

/* Results do not depend on `seed`. `observer` may be NULL. Release with lh_tracker_free(). NULL if memory ran out. */
struct lh_tracker *lh_tracker_new(uint64_t seed, const struct lh_observer *observer);

/* Takes packets in order of time. After a failure, only free the tracker. */
bool lh_tracker_add(struct lh_tracker *tracker, const struct lh_batch *batch, struct lh_error *err);

const struct lh_notes *lh_tracker_notes(const struct lh_tracker *tracker);

/* In order of their first sign. Some may have been connected and never have sent a packet. */
struct lh_flow *const *lh_tracker_flows(const struct lh_tracker *tracker, size_t *count);

/* Call it after the last packet: lets flows that share a route learn from one another. */
bool lh_tracker_finish(struct lh_tracker *tracker, struct lh_error *err);

/* Call it once for a flow, after that. `timeline` may be NULL; otherwise the caller frees what it gets. */
bool lh_tracker_settle(struct lh_tracker *tracker, struct lh_flow *flow, struct lh_account *account,
                       struct lh_timeline **timeline, struct lh_error *err);

/* `tracker` may be NULL. */
void lh_tracker_free(struct lh_tracker *tracker);
