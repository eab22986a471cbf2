/* The JSON result of explain, and how it is shown. */
#pragma once

#include <jansson.h>

#include "advisors/perftest/explain.h"
#include "tools/report/view.h"

extern const struct lh_view lh_explain_view;

/* A new reference, or NULL if memory ran out. */
json_t *lh_explain_result(const struct lh_perftest_output *output, const struct lh_explanation *explanation);
