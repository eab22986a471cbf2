/* Findings for a path that is described, and not measured. */
#pragma once

#include "advisors/rules/rules.h"

void lh_forecast_findings(const struct lh_path *path, const struct lh_workload *workload, enum lh_app app,
                          struct lh_findings *findings);
