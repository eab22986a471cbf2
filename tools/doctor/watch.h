/* Follows the ports' counters for a while. */
#pragma once

#include <jansson.h>

#include "advisors/doctor/survey.h"
#include "advisors/findings/finding.h"
#include "tools/watch/outside_sampler.h"

/*
 * Until `duration_ns` has passed, or for 0 until Ctrl-C, notes on the console each counter of a fault that moves.
 * Gives {duration_ns, counters[], traffic} with all that moved since the survey and what `sampler` saw, which may be
 * NULL. Gives NULL if memory ran out.
 */
json_t *lh_doctor_watch(const struct lh_survey *survey, struct lh_sampler *sampler, int64_t duration_ns,
                        int64_t interval_ns, struct lh_findings *findings);
