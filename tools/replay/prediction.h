/* The result of a replay with a change. */
#pragma once

#include "advisors/replay/what_if.h"
#include "tools/cli/command.h"

/* {simulated, fit, predicted, alternative, assumed[], comparison[]}. `observed` may be NULL. */
json_t *lh_prediction_result(const struct lh_what_if *what_if, const struct lh_changes *changes,
                             const struct lh_evidence *observed, enum lh_limit observed_limit);
