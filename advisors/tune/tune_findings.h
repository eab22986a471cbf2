/* The findings of a search. */
#pragma once

#include "advisors/apps/apps.h"
#include "advisors/tune/conclusion.h"

/*
 * Adds `tuned`, with the measured settings as its remedy; then the rules' findings on the limit that remains, and on
 * what held one QP; and `cm-window`. It adds nothing if the search failed.
 */
void lh_tune_findings(const struct lh_tune *tune, const struct lh_conclusion *conclusion, enum lh_app app,
                      struct lh_findings *findings);

/* Adds the settings that `evidence` was measured with as a remedy, with command lines for longhaul and perftest. */
void lh_advise_measured(const struct lh_evidence *evidence, struct lh_finding *finding);
