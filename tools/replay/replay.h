/* longhaul replay: steps through a capture, or runs its workload again with something changed. */
#pragma once

#include "tools/cli/command.h"

enum { LH_REPLAY_SHOWN_STEPS = 40 }; /* on a terminal, without --steps */

extern const struct lh_command lh_command_replay;
extern const struct lh_view lh_replay_view;
