/* Says how perftest's figures were read: what they mean, and which of them are in doubt. */
#pragma once

#include "advisors/findings/finding.h"
#include "advisors/perftest/output.h"

/* Adds `result` for the best bandwidth and for the best latency, where the text has them. */
void lh_reading_report_results(const struct lh_perftest_output *output, struct lh_findings *findings);

/* Adds a finding for each kind of flaw in the text. */
void lh_reading_report_flaws(const struct lh_perftest_output *output, struct lh_findings *findings);
