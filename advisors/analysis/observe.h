/* Turns the totals of some flows into an observation: what they got, what they had in flight, and how full the link
 * was. */
#pragma once

#include "advisors/analysis/totals.h"
#include "advisors/diagnosis/observation.h"
#include "capture/flows/notes.h"
#include "capture/inference/round_trip.h"

/* All that a capture has shown of some flows between two hosts. */
struct lh_seen_flows {
    const struct lh_flow_totals *totals;
    const struct lh_path_stats *path;
    const struct lh_path_rates *rates;
    const struct lh_notes *notes;
    struct lh_round_trip trip;
    double share; /* their part of all that the hosts sent; to them, the link is full if that part of it is */
};

struct lh_observation lh_observe_flows(const struct lh_seen_flows *flows);
