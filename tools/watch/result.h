/* The result that `watch` and `boost` share: docs/schema/watch.json. */
#pragma once

#include <jansson.h>

#include "advisors/watch/judge.h"

/* Judges the QPs, which sorts them, and adds the findings. If no QP sent, it adds none: say why. NULL without memory.
 */
json_t *lh_watch_result(struct lh_watched *watched, const struct lh_watch_request *request, int64_t duration_ns,
                        struct lh_findings *findings);
