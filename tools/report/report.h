/* The commands that read saved results. */
#pragma once

#include "tools/cli/command.h"

extern const struct lh_command lh_command_report;
extern const struct lh_command lh_command_compare;
