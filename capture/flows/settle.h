/* Keeps the flows' logs short, by having the inference account for their older steps. */
#pragma once

#include "capture/flows/table.h"

/* Makes room for one more step, by growing the log or by settling its older part. Sets the state if it fails. */
bool lh_settle_make_room(struct lh_tracker *tracker, struct lh_flow *flow);
