/* Turns a tally into evidence, with its verdict. */
#pragma once

#include "advisors/analysis/analysis.h"
#include "advisors/analysis/tally.h"

/* `whole_route`: the tally holds every flow of its route, so that the route's marks and CNPs are its own. */
struct lh_traffic lh_traffic_of(const struct lh_tally *tally, const struct lh_notes *notes, bool whole_route);
