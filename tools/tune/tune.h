/* The commands that make many measurements over one connection. */
#pragma once

#include "advisors/tune/conclusion.h"
#include "advisors/tune/sweep.h"
#include "tools/cli/command.h"

extern const struct lh_command lh_command_tune, lh_command_sweep;
extern const struct lh_view lh_tune_view, lh_sweep_view;

/* Each command's own keys. `failures` has one entry for each trial, with an empty cause if it was measured. */
json_t *lh_json_tune(const struct lh_tune *tune, const struct lh_conclusion *conclusion,
                     const struct lh_error *failures);
json_t *lh_json_sweep(const struct lh_sweep *sweep);
