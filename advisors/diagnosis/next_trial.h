/* Chooses the trial on which the limits that still fit differ most. */
#pragma once

#include "advisors/diagnosis/diagnosis.h"

/* So few packets pass between two pause frames, and fill no switch's queue. */
enum { LH_FEW_PACKETS = 16 };

struct lh_next_trial {
    enum { LH_TRIAL_NONE, LH_TRIAL_ONE_MESSAGE, LH_TRIAL_STEADY } kind;
    struct lh_workload workload;
};

/*
 * `diagnosis` is of `observations[0]`, and the others are the trials so far. `may_time_messages` is whether the caller
 * can time single messages from the same sender.
 */
struct lh_next_trial lh_next_trial(const struct lh_diagnosis *diagnosis, const struct lh_observation *observations,
                                   size_t count, bool may_time_messages);
