/* What an NVIDIA NIC's firmware settings mean for a long link. */
#pragma once

#include "advisors/apps/apps.h"
#include "advisors/doctor/mlxconfig.h"
#include "advisors/findings/finding.h"
#include "core/wire/path.h"

/* `path` has an MTU, and a rate and an RTT if they are known. */
void lh_doctor_firmware(const struct lh_firmware *firmware, const struct lh_path *path, enum lh_app app,
                        struct lh_findings *findings);
