/* The settings of a path that `bdp` and a simulated path both take. Each table's offsets are within struct lh_path. */
#pragma once

#include "core/base/option.h"
#include "core/wire/path.h"

extern const struct lh_option lh_path_nic_options[];
extern const struct lh_option lh_path_congestion_options[];
extern const struct lh_option lh_path_dcqcn_options[];

/* The recovery of a path for which none was given: only Soft-RoCE has its window and its spacing of ACKs. */
enum lh_recovery lh_path_usual_recovery(const struct lh_path *path);

/* Whether the settings fit together. The error names them as the options do. */
bool lh_path_check(const struct lh_path *path, struct lh_error *err);
