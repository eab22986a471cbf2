/* Samples the PSN of one busy QP much faster than the round trip, for a few seconds at most. */
#pragma once

#include "tools/watch/outside_gather.h"

/* Zero it to start. It runs while `port` is set. */
struct lh_trace_run {
    struct lh_outside_port *port;
    uint32_t qp, highest_psn;
    enum lh_qp_half half;
    int64_t interval_ns, due_ns;
    size_t count;
    struct lh_psn_sample samples[LH_TRACE_SAMPLES];
};

/* Starts on the busiest QP of a program and peer that are due for a trace, if there is one. */
void lh_trace_start(struct lh_trace_run *run, struct lh_outside_port *ports, size_t port_count,
                    const struct lh_watch_settings *settings);

/* Takes the next sample, and after the last leaves the staircase with its QP. */
void lh_trace_sample(struct lh_trace_run *run);

/* Leaves what the samples show so far with their QP, and goes on. */
void lh_trace_show(const struct lh_trace_run *run);
