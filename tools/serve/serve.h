/* The far end of every measurement. */
#pragma once

#include "tools/cli/command.h"

/* How its first line on standard output starts. --ssh waits for this, so it can never change. */
#define LH_LISTENING "Listening on port "

extern const struct lh_command lh_command_serve, lh_command_pair;
