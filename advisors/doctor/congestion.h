/* Holds an NVIDIA NIC's congestion settings against the round trip. */
#pragma once

#include "advisors/doctor/mlxconfig.h"
#include "advisors/findings/finding.h"
#include "core/wire/path.h"

/* Adds `firmware-congestion` for each port whose settings do not suit the path, and for the device's own. */
void lh_doctor_congestion(const struct lh_firmware *firmware, const struct lh_path *path, struct lh_findings *findings);
