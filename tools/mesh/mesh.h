/* `longhaul mesh`, and its result for other commands to hold. */
#pragma once

#include "tools/mesh/site.h"

extern const struct lh_command lh_command_mesh;
extern const struct lh_view lh_mesh_view;
extern const struct lh_field lh_mesh_pair_fields[], lh_mesh_matrix_fields[];

/* A new reference, or NULL; see docs/schema/mesh.json. At least one pair must have run. */
json_t *lh_json_mesh(const struct lh_site *site, const struct lh_mesh_result *result);
