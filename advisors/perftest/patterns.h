/* What the rows show without any knowledge of the path: dips, swings, tails and steps. */
#pragma once

#include "advisors/findings/finding.h"
#include "advisors/perftest/output.h"

/* Adds a finding for each pattern that occurs, about the row where it is strongest. */
void lh_patterns_report(const struct lh_perftest_output *output, struct lh_findings *findings);
