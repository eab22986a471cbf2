/* What the capture of a run adds to the run's own verdict. */
#pragma once

#include "advisors/analysis/analysis.h"

/*
 * The capture sees the packets and the run knows its own settings, so each is believed where it knows best. Where they
 * disagree beyond that, the limit is unknown.
 */
void lh_run_sharpen(const struct lh_traffic *captured, struct lh_evidence *evidence, struct lh_verdict *verdict);
