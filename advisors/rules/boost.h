/* `longhaul boost` as a remedy. */
#pragma once

#include "advisors/findings/evidence.h"
#include "advisors/findings/finding.h"

/*
 * Adds nothing unless boost would stripe the workload, and gain. `complete` has a whole path and workload, of which
 * `known` has what was not assumed.
 */
void lh_boost_advise(const struct lh_evidence *known, const struct lh_evidence *complete, struct lh_finding *finding);
