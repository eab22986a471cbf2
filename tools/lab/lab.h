/* longhaul lab: two real RDMA devices with an emulated long link between them, in a throwaway guest. */
#pragma once

#include "tools/cli/command.h"

extern const struct lh_command lh_command_lab;
