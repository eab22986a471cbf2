/* The live table of `watch`, which takes the whole terminal. */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "advisors/findings/finding.h"
#include "core/base/error.h"

/* Replaces what the terminal shows with the groups of `result`, its verdict and the first remedy. */
bool lh_watch_table_draw(FILE *out, const json_t *result, const struct lh_findings *findings, size_t qp_count,
                         int64_t elapsed_ns, struct lh_error *err);

void lh_watch_table_clear(FILE *out);
