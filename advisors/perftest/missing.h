/* Names what explain would need to say more, and the option that gives each. */
#pragma once

#include "advisors/findings/evidence.h"
#include "advisors/findings/finding.h"
#include "advisors/perftest/output.h"

/* `evidence` is what was known of `run` before its diagnosis. Adds nothing if nothing is missing. */
void lh_missing_report(const struct lh_perftest_run *run, const struct lh_evidence *evidence,
                       struct lh_finding *finding);
