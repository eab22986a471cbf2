/* Turns the runs of a round into an observation of each pair, and one of them all. */
#pragma once

#include "advisors/diagnosis/hypotheses.h"
#include "advisors/mesh/round.h"

/* Keeps its ends, and makes all else unknown. */
void lh_pair_clear(struct lh_mesh_pair *pair);

/* `runs` are of the pairs that had not failed before, in the same order. It may clear their counters. */
bool lh_round_sum(struct lh_mesh_round *round, struct lh_pair_run *runs, size_t count, struct lh_error *err);

/* Whether the round trip under load was longer than on the idle path, by more than noise explains. */
bool lh_queue_stands(const struct lh_observation *seen);

/* The rate that the goodput took on the wire, headers included. */
double lh_wire_bps(const struct lh_observation *seen);
