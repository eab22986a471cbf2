/* From the split of a flow's time to one limit, or to the admission that there is none to name. */
#pragma once

#include "advisors/analysis/tally.h"
#include "capture/flows/notes.h"

/* `evidence` is complete but for what the verdict implies. */
struct lh_verdict lh_verdict_of(const struct lh_tally *tally, const struct lh_evidence *evidence,
                                const struct lh_notes *notes);
