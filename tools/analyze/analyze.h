/* longhaul analyze: what limits the traffic in a capture. */
#pragma once

#include "advisors/analysis/analysis.h"
#include "tools/cli/command.h"

json_t *lh_analyze_document(const struct lh_analysis *analysis, char *const *files, size_t file_count);

extern const struct lh_view lh_analyze_view;
extern const struct lh_command lh_command_analyze;
