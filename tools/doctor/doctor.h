/* longhaul doctor: checks a host for the dull causes of slow RDMA. */
#pragma once

#include "tools/cli/command.h"

extern const struct lh_command lh_command_doctor;
extern const struct lh_view lh_doctor_view;
