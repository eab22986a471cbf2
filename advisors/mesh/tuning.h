/* The search of `mesh --tune`: one workload for every pair, with which they fill their link and do not overflow it. */
#pragma once

#include "advisors/mesh/mesh.h"
#include "advisors/tune/trial.h"

/* Runs `round` again and again; a pair that fails in it stays out. There are no trials if no pair ran. */
bool lh_mesh_tune(struct lh_mesh_ends *ends, const struct lh_mesh_task *task, struct lh_mesh_round *round,
                  const struct lh_progress *progress, struct lh_mesh_tuning *tuning, struct lh_error *err);

/* `settings` with `workload`, whose pacing becomes the rate limit unless that is lower. */
struct lh_run_settings lh_settings_with(const struct lh_run_settings *settings, const struct lh_workload *workload);
