/* Names the limit where no packets can be seen: from a rate, round trips, known settings and counters. */
#pragma once

#include "advisors/findings/evidence.h"

/*
 * For runs and for perftest's output. It also fills in what the verdict implies and `evidence` lacks: what was in
 * flight, the path's window if that is the limit, and the path's rate if the link is.
 */
struct lh_verdict lh_judge_rates(struct lh_evidence *evidence);
