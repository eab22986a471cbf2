/* The parts that the results of bw and lat share. Each gives a new reference, or NULL. */
#pragma once

#include <jansson.h>

#include "core/engine/session.h"

/* The settings in effect, at both ends, and what rdma_cm negotiated at each. */
json_t *lh_json_run_settings(const struct lh_session_facts *facts, const struct lh_run_settings *settings,
                             const struct lh_ece ece[LH_END_COUNT]);

/* A row for each counter that rose at either end. */
json_t *lh_json_counters(const struct lh_counters rises[LH_END_COUNT]);
