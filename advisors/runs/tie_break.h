/* Short extra trials on a session, for what a run has left in doubt. */
#pragma once

#include "advisors/diagnosis/diagnosis.h"
#include "core/engine/session.h"

enum { LH_TIE_BREAK_TRIALS_MAX = 12 };

struct lh_timed_message {
    double quickest_ns, median_ns;
    struct lh_observation observation; /* with the events of all the tries */
};

/* Sends a message of `settings`' operation and size `tries` times, one after another, from the client. */
bool lh_time_message(struct lh_session *session, const struct lh_run_settings *settings, uint32_t tries,
                     const struct lh_progress *progress, struct lh_timed_message *timed, struct lh_error *err);

/*
 * Diagnoses `seen`, which is of the requests that `poster` made in a run with `settings`. Where that leaves a tie, it
 * makes trials within the run's rate limit, and counts them in `trials`. A trial that fails, or that `progress` stops,
 * leaves the tie as it is, and gives its cause in `failure`.
 */
struct lh_diagnosis lh_break_tie(struct lh_session *session, const struct lh_run_settings *settings, enum lh_end poster,
                                 const struct lh_observation *seen, const struct lh_progress *progress,
                                 uint32_t *trials, struct lh_error *failure);
