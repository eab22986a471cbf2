/* longhaul bdp: what a workload gets on a described path, and what fills it. */
#pragma once

#include "core/wire/path.h"
#include "tools/cli/command.h"

struct lh_bdp_point {
    struct lh_path path;
    struct lh_workload workload;
};

/* The first point in full, and with several, a row for each. */
json_t *lh_bdp_document(const struct lh_bdp_point *points, size_t count);

extern const struct lh_view lh_bdp_view;
extern const struct lh_command lh_command_bdp;
