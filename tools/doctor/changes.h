/* What differs between two of the doctor's results. */
#pragma once

#include <jansson.h>

#include "advisors/findings/finding.h"

/*
 * Gives changes[], or NULL if memory ran out, and adds `changed` if there are any. A value that either result does not
 * know is no change. With `partial`, `now` covers only some devices or ports, so that one which it lacks is not gone.
 */
json_t *lh_doctor_changes(const json_t *before, const json_t *now, bool partial, struct lh_findings *findings);
