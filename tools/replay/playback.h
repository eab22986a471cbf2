/* A flow's steps: as a result, or printed as they happen. */
#pragma once

#include "tools/cli/command.h"
#include "tools/replay/recording.h"

struct lh_playback_settings {
    uint32_t most_steps, shown_steps; /* to list; and of those, to show on a terminal */
    bool unfolded;
    double speed; /* the capture's seconds in one of ours */
};

/* {summary, flow, steps[], step_count, shown_steps}. NULL on failure. */
json_t *lh_playback_result(const struct lh_recording *recording, const struct lh_selection *selection,
                           const struct lh_playback_settings *settings, struct lh_error *err);

/* Writes each step to standard output when its time comes. */
bool lh_playback_live(const struct lh_recording *recording, const struct lh_selection *selection,
                      const struct lh_playback_settings *settings, struct lh_error *err);
