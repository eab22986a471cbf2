/* Keeps the flows' logs short, so that memory does not grow with the capture. */
#pragma once

#include "capture/flows/table.h"

/* Makes room for one more step: it grows the log, or has its older part read and drops that. Sets the tracker's state
 * if it fails. */
bool lh_log_make_room(struct lh_tracker *tracker, struct lh_flow *flow);
