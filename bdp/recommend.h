/* The least settings that fill a path. */
#pragma once

#include "bdp/plan.h"

/*
 * The fewest QPs, and then the least depth that is a power of two, that fill the link; or, if the bounds do not allow
 * that, what comes nearest. It keeps the MTU, and raises the size only where the message count is the limit. It lowers
 * a setting only to keep no more in flight than the path holds, or to resend less. The plan is for one host, unpaced,
 * and with its own ACK timeout. Needs the path's rate and all that lh_model_predict() needs. `bounds` may be NULL.
 */
struct lh_plan lh_recommend(const struct lh_path *path, const struct lh_workload *given,
                            const struct lh_bounds *bounds);

/* The goodput for each host to pace itself at: together, just below the link's. */
double lh_pacing_bps(const struct lh_path *path, const struct lh_workload *workload);

/* As lh_recommend(), for hosts that keep to that pace, which a shallow queue calls for. */
struct lh_plan lh_recommend_paced(const struct lh_path *path, const struct lh_workload *given,
                                  const struct lh_bounds *bounds);

/* The least window with which `workload`, given all the depth it needs, fills the link without loss. 0 if none does. */
uint32_t lh_window_needed_packets(const struct lh_path *path, const struct lh_workload *workload);
