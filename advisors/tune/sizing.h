/* The least settings that should carry the rate that an estimate aims for. */
#pragma once

#include "advisors/tune/estimate.h"

/* It keeps what the task holds and stays within its bounds, so the result may fall short. */
struct lh_workload lh_size_workload(const struct lh_estimate *estimate);

/* The pace for `workload`, as goodput, that stays just under the rate aimed for; 0 if the rate limit is lower. */
double lh_size_pacing_bps(const struct lh_estimate *estimate, const struct lh_workload *workload);
