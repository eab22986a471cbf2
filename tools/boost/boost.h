/* `longhaul boost -- COMMAND`. */
#pragma once

#include "tools/cli/command.h"

extern const struct lh_command lh_command_boost;
