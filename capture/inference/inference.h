/*
 * Reads a flow's log, and says where its time went. docs/analyzing.md gives the reasoning.
 *
 *   trace        sorts the log into bursts and ACKs
 *   downstream   times the half-loop from the tap to the responder and back
 *   pace         times the wire, and marks the gaps that are only a turn behind other QPs
 *   loop         finds the upstream half-loop, in a `pattern` of `stop`s or by other `signs`
 *   round_trip   keeps the half-loops that are the bare path's
 *   resends      says why packets were sent again, and `holes` which ones the capture missed
 *   walk         adds up the time, asking `waits` for the cause of each gap
 */
#pragma once

#include "capture/inference/trace.h"
#include "capture/timeline/timeline.h"

/* Either may be NULL. */
struct lh_listeners {
    struct lh_timeline *timeline;
    const struct lh_observer *observer;
};

/* Adds to `account` what is in the log from where it was last settled up to `until_ns`, which is INT64_MAX at the
 * flow's end. `trace` is scratch space. False if memory ran out. */
bool lh_infer(struct lh_trace *trace, const struct lh_flow *flow, int64_t until_ns, struct lh_account *account,
              const struct lh_listeners *listeners);
