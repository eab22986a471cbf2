/* Collects the errors of a paste, and reports their causes. */
#pragma once

#include "advisors/findings/finding.h"
#include "advisors/perftest/output.h"

struct lh_perftest_errors lh_failures_none(void);

/* Takes any error or warning of this line into `errors`. True if there was an error. */
bool lh_failures_read(const char *line, struct lh_perftest_errors *errors);

bool lh_failures_any(const struct lh_perftest_errors *errors);

/* Adds `run-failed` for each cause. What only follows from another error is left out. */
void lh_failures_report(const struct lh_perftest_output *output, struct lh_findings *findings);
