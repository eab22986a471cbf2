/* What a distance asks of hosts and switches. */
#pragma once

#include "core/wire/path.h"

/* The most that standard InfiniBand flow control can grant on one virtual lane. */
enum { LH_CREDIT_BYTES = 64, LH_STANDARD_CREDITS = 2048 };

/* The packets of `workload` that one round trip of the full link holds. */
double lh_bdp_packets(const struct lh_path *path, const struct lh_workload *workload);

/* The payload that one host has in flight at most. */
double lh_most_in_flight_bytes(const struct lh_path *path, const struct lh_workload *workload);

/* One host's share of the payload that the wire and the bottleneck's queue hold, with none dropped or marked. */
double lh_path_holds_bytes(const struct lh_path *path);

/* The same for a host that is not paced, and so starts with a burst. A shallow queue makes it less than the BDP. */
double lh_path_holds_unpaced_bytes(const struct lh_path *path);

/* Whether the senders can outrun the slowest link, so that a queue builds there. */
bool lh_path_has_bottleneck(const struct lh_path *path);

/*
 * The path to choose settings on. It leaves out the marks that come whatever the sender does. And a port that was not
 * given may be faster than the link, so it has such a port, behind which each loss wastes all that a QP has in flight.
 */
struct lh_path lh_path_for_search(const struct lh_path *path);

/* What an application pins at each end if every outstanding message has a buffer of its own. */
double lh_pinned_bytes(const struct lh_workload *workload);

/* For a path that is one hop: the headroom of each lossless priority, or the credits of each virtual lane. */
double lh_pfc_headroom_bytes(const struct lh_path *path);
double lh_link_credits(const struct lh_path *path);
