/* Reads the status of a failed work completion, in the ways that perftest, NCCL, UCX and the kernel print it. */
#pragma once

#include "advisors/perftest/output.h"

/* True if the line has a status. `errors` keeps the first that says more than "flushed". */
bool lh_completion_read(const char *line, struct lh_perftest_errors *errors);
