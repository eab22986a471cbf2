/* Goes through a flow's log in order, gives each stretch of time to a cause, and tells the listeners. */
#pragma once

#include "capture/inference/inference.h"
#include "capture/inference/waits.h"

/* Adds to `account` the steps from where it was last settled up to `until_ns`. */
void lh_walk(const struct lh_trace_reading *reading, int64_t until_ns, struct lh_account *account,
             const struct lh_listeners *listeners);
