/* Reads the output of nccl-tests: all_reduce_perf, sendrecv_perf and the others. */
#pragma once

#include "advisors/perftest/paste.h"

/* Takes the ranks and the rows of this line. True if the line is of nccl-tests, and so not to be read as perftest's. */
bool lh_nccl_tests_read_line(struct lh_paste *paste, const char *line);
