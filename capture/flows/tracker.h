/* Sorts packets into flows, pairs requests with their answers, and keeps a log for each flow. */
#pragma once

#include "capture/flows/flow.h"
#include "capture/flows/notes.h"
#include "core/base/error.h"

enum { LH_FLOWS_MAX = 1000000 };

struct lh_tracker;

/* Reads a full log up to `until_ns`, before its older part is dropped. It gives the flow's round trip as far as it
 * knows it, so that the log can be made to span several; or a negative number if memory ran out. */
struct lh_log_reader {
    int64_t (*read)(void *context, const struct lh_flow *flow, int64_t until_ns);
    void *context;
};

/* Results do not depend on `seed`. `reader` may be NULL. Release with lh_tracker_free(). NULL if memory ran out. */
struct lh_tracker *lh_tracker_new(uint64_t seed, const struct lh_log_reader *reader);

/* Takes packets in order of time. After a failure, only free the tracker. */
bool lh_tracker_add(struct lh_tracker *tracker, const struct lh_batch *batch, struct lh_error *err);

const struct lh_notes *lh_tracker_notes(const struct lh_tracker *tracker);

/* In order of their first sign. Some may have been connected and never have sent a packet. */
struct lh_flow *const *lh_tracker_flows(const struct lh_tracker *tracker, size_t *count);

/* `tracker` may be NULL. */
void lh_tracker_free(struct lh_tracker *tracker);
