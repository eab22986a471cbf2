/* Inside the search: its steps, each of which may plan the next trial. */
#pragma once

#include "advisors/tune/reading.h"
#include "core/base/error.h"

/* What a step may look at, and the trial that it may fill in. That starts with the task's first settings. */
struct lh_turn {
    const struct lh_tune *tune;
    const struct lh_tune_task *task;
    const struct lh_reading *reading;
    struct lh_trial *trial;
};

/* Each gives true if it has planned a trial. docs/tuning.md says when they apply. */
bool lh_step_baseline(const struct lh_turn *turn);
bool lh_step_train(const struct lh_turn *turn);
bool lh_step_back_off(const struct lh_turn *turn);
bool lh_step_climb_thinly(const struct lh_turn *turn);
bool lh_step_resize(const struct lh_turn *turn);
bool lh_step_connect_otherwise(const struct lh_turn *turn);
bool lh_step_thin(const struct lh_turn *turn);
bool lh_step_thin_further(const struct lh_turn *turn);
bool lh_step_enlarge_reads(const struct lh_turn *turn);
bool lh_step_climb(const struct lh_turn *turn);
bool lh_step_trim(const struct lh_turn *turn);
bool lh_step_repeat(const struct lh_turn *turn);

/* Says why the trial is made. Gives true, for a step to return. */
LH_PRINTF(2, 3) bool lh_turn_because(const struct lh_turn *turn, const char *format, ...);

/* Set the trial's workload first. A pace above the task's limit is none. */
void lh_turn_set_pace(const struct lh_turn *turn, double wire_bps);

/* The rate to try next: towards the likeliest ceiling, in as many steps as the trials allow. */
double lh_turn_next_rate_bps(const struct lh_turn *turn);

size_t lh_turn_count_of(const struct lh_turn *turn, enum lh_purpose purpose);
double lh_turn_trials_left(const struct lh_turn *turn);

/* Whether the other way of connecting is still to be tried. */
bool lh_turn_wants_connection(const struct lh_turn *turn);

/* At least 1. */
double lh_power_of_two_below(double value);
