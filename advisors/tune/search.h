/* The search of `longhaul tune`: chooses each trial for what it will teach. docs/tuning.md describes it. */
#pragma once

#include "advisors/tune/trial.h"

/*
 * The next trial, with its settings and its reason; or NULL if none is needed or allowed. Run it, fill in what it
 * showed, and count it in `tune->count`. A trial that is not counted is forgotten.
 */
struct lh_trial *lh_search_next(struct lh_tune *tune);
