/* Which of the packets that a capture lacks were missed by the capture, and not lost by the network. */
#pragma once

#include "capture/inference/index.h"

/* Counts those that show from `from_ns` until `until_ns`. The log's recoveries must have been judged. */
uint64_t lh_holes_count_missed(const struct lh_log_index *log, int64_t rtt_ns, int64_t from_ns, int64_t until_ns);
