/* The limits that take time away from the sender, as opposed to capping what it has in flight. */
#pragma once

#include "advisors/diagnosis/observation.h"

/* At NVIDIA's defaults, DCQCN undoes most of a cut within a few raises of 300 us. */
#define LH_CNP_LIKELY_NS 1e6

/* What one of them cost, as a fraction of the time. */
struct lh_delay {
    struct lh_range share;
    double likely_share;
    bool observed; /* false if the source has neither a time nor a count for it; the shares are then 0 */
};

/* The set of those limits. */
uint32_t lh_delay_limits(void);

/* By the time that the source measured, or else by its count of events and what one event can cost. */
struct lh_delay lh_delay_of(const struct lh_observation *observation, enum lh_limit limit);

/* The most that the goodput could have been without any of them. It may be infinite. */
double lh_undelayed_goodput_bps(const struct lh_observation *observation);
