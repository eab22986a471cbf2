/*
 * The recurrence of docs/model.md, walked in bursts of packets. It is for the cases that have no closed form, since
 * what the sender does next depends on the harm that it has done: a queue that overflows, CNPs, and early timeouts.
 */
#pragma once

#include "bdp/load.h"

/* Rates are in packets a nanosecond, over all QPs. */
struct lh_walk {
    double rate;                           /* after the first quarter of the walk */
    double lowest, highest;                /* of its quarters, and of those of walks on nearly the same path */
    bool overflowed, slowed, resent_early; /* in the time that `rate` is of */
    bool ever_overflowed;
    bool gave_up; /* a QP ran out of retries, or nearly; the walk goes on as if it had more */
};

/* It takes at most about a tenth of a second for any input, and always gives the same answer. */
struct lh_walk lh_walk_load(const struct lh_path *path, const struct lh_load *load);
