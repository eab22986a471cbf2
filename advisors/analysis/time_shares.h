/* What share of the time went to recoveries, CNPs, pause frames and the application: at least, likely and at most. */
#pragma once

#include "advisors/analysis/observe.h"

/* `wire_bps` is the goodput of all the hosts' flows, with its headers. The observation's link must be the whole one. */
void lh_add_time_shares(struct lh_observation *seen, const struct lh_seen_flows *flows, double wire_bps);

/* The share of the time that so many CNPs are likely to cost. From LH_MANY_CNPS on, no rate shows the link's own. */
double lh_cnp_share(const struct lh_flow_totals *totals);

#define LH_MANY_CNPS 0.25
