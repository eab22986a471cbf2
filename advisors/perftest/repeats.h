/* Holds runs that have the same settings against each other. */
#pragma once

#include "advisors/findings/finding.h"
#include "advisors/perftest/output.h"

/* Adds `unsteady` if two of them got very different rates with one message size. */
void lh_repeats_report(const struct lh_perftest_output *output, struct lh_findings *findings);
