/* Why packets were sent again. */
#pragma once

#include "capture/inference/reading.h"

/* Fills the trace's recoveries, and counts in `account` what happened after it was last settled, up to `until_ns`. */
void lh_resends_judge(struct lh_trace *trace, const struct lh_trace_reading *reading, int64_t until_ns,
                      struct lh_account *account);
