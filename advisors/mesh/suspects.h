/* The extra runs that tell a slow host, and QPs that hashed onto one member of a link, from a link that is full. */
#pragma once

#include "advisors/mesh/mesh.h"

/* Whether it got much less than a quarter of the pairs in its round did. */
bool lh_is_slow_pair(const struct lh_mesh_pair *pair, const struct lh_mesh_round *round);

/* The suspect that showed one of the pair's ends, or the pair itself, to be slow without the others; or NULL. */
const struct lh_mesh_suspect *lh_suspect_that_explains(const struct lh_mesh_result *result,
                                                       const struct lh_mesh_pair *pair);

/* Runs the slowest pairs alone, and each end of one that stays slow with another partner. Fills in the suspects. */
bool lh_run_suspects_alone(struct lh_mesh_ends *ends, const struct lh_progress *progress, struct lh_mesh_result *result,
                           struct lh_error *err);

/* If QPs may have collided, runs the main round on many more of them. Fills in the result's `spread`. */
bool lh_try_more_paths(struct lh_mesh_ends *ends, const struct lh_progress *progress, struct lh_mesh_result *result,
                       struct lh_error *err);

/* The task's, for a run beside the result's own: with `workload`, and no longer than it needs. */
struct lh_run_settings lh_extra_run_settings(const struct lh_mesh_task *task, const struct lh_workload *workload);
