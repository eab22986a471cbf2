/*
 * Reads the flows' logs, and says what they show of the path and of where each sender's time went. It names no limit.
 * docs/analyzing.md gives the reasoning.
 *
 *   index        sorts a log into bursts and ACKs
 *   rates        times the wire and the slowest link, and `gaps` marks where that link idled
 *   stops        finds the ACKs that let the sender go on
 *   loops        times the way to each host and back, and `round_trip` turns that into a range
 *   resends      says why packets were sent again, and `holes` which ones the capture missed
 *   walk         adds up the time, and asks `waits` what the sender did in each gap
 */
#pragma once

#include "capture/flows/tracker.h"
#include "capture/inference/round_trip.h"
#include "capture/timeline/timeline.h"

struct lh_inference;

/* `rtt_ns` is the user's, or 0. `observer` may be NULL. Release with lh_inference_free(). NULL if memory ran out. */
struct lh_inference *lh_inference_new(int64_t rtt_ns, const struct lh_observer *observer);

/* For lh_tracker_new(). */
struct lh_log_reader lh_inference_reader(struct lh_inference *inference);

/* After the last packet, call the first for the flows that are to share what they show of their path, and then the
 * second once for each flow. `timeline` may be NULL; otherwise the caller frees what it gets. False if memory ran out.
 */
bool lh_inference_measure(struct lh_inference *inference, const struct lh_flow *const *flows, size_t count);
bool lh_inference_finish(struct lh_inference *inference, const struct lh_flow *flow, struct lh_flow_stats *stats,
                         struct lh_timeline **timeline);

/* What all flows so far have shown of this flow's path. The first lasts until the next call with `inference`. */
const struct lh_path_stats *lh_inference_path(const struct lh_inference *inference, const struct lh_flow *flow);
struct lh_round_trip lh_inference_round_trip(const struct lh_inference *inference, const struct lh_flow *flow);

/* `inference` may be NULL. */
void lh_inference_free(struct lh_inference *inference);
