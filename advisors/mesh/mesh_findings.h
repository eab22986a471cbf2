/* The findings of a mesh. */
#pragma once

#include "advisors/findings/finding.h"
#include "advisors/mesh/mesh.h"

/* The verdict first. `command` starts a line that runs the same mesh again, and ends before the workload. */
void lh_mesh_findings(const struct lh_mesh_ends *ends, const struct lh_mesh_result *result, const char *command,
                      struct lh_findings *findings);
