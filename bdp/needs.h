/* What a distance asks of hosts and switches. */
#pragma once

#include "core/wire/path.h"

/* The most that standard InfiniBand flow control can grant on one virtual lane. */
enum { LH_CREDIT_BYTES = 64, LH_STANDARD_CREDITS = 2048 };

/* The packets of `workload` that one round trip of the full link holds. */
double lh_bdp_packets(const struct lh_path *path, const struct lh_workload *workload);

/* What an application pins at each end if every outstanding message has a buffer of its own. */
double lh_pinned_bytes(const struct lh_workload *workload);

/* For a path that is one hop: the headroom of each lossless priority, or the credits of each virtual lane. */
double lh_pfc_headroom_bytes(const struct lh_path *path);
double lh_link_credits(const struct lh_path *path);
