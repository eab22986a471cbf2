/* What disturbed a trial, and whether the trial brought it on itself by overflowing a queue. */
#pragma once

#include "advisors/tune/reading.h"

/* Above this share of the time, trouble hides a window. */
#define LH_MUCH_TROUBLE 0.12

/* How many of `events` fall in a round trip of one QP. */
double lh_trouble_per_round_trip(const struct lh_trial *trial, double events);

/* Losses and CNPs: the signs of a queue that is too full. */
double lh_trouble_signs(const struct lh_trial *trial);

/* About the share of the trial's time that those cost. */
double lh_trouble_share(const struct lh_trial *trial);

bool lh_trial_kept_pace(const struct lh_trial *trial);
bool lh_trial_is_host_bound(const struct lh_trial *trial);

/* Whether anything but a cap on what is in flight may explain a low rate. */
bool lh_trial_is_hindered(const struct lh_trial *trial);

/* Marks the points that overflowed, and those that are doubtful. */
void lh_trouble_find_overflows(struct lh_reading *reading);

/* Needs those and the guess. Marks the points whose messages were too large, and sets the size that is not. */
void lh_trouble_find_burst(struct lh_reading *reading);

/* Needs all that. Where random loss meets a shallow queue, sets `thin_packets` and marks what had more in flight. */
void lh_trouble_find_resend_bursts(struct lh_reading *reading);
