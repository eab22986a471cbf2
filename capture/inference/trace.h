/* A flow's log, sorted by kind and indexed, for the inference to search. */
#pragma once

#include <stddef.h>

#include "capture/flows/flow.h"

/* A run of new packets, and the gap before it. */
struct lh_burst {
    const struct lh_step *step;
    int64_t messages; /* that have ended, up to its end */
    int64_t gap_ns;   /* 0 for the first */
    bool busy;        /* in the gap, the wire carried other packets of the same hosts without a break */
    bool paused;      /* pause frames can explain the gap, and it is not as long as a wait for an ACK */
    bool repairing;   /* in the gap, something was resent that had not arrived */
};

/* An answer that acknowledges something new. */
struct lh_ack {
    const struct lh_step *step;
    int64_t time_ns, position;
    int64_t messages, completed; /* whole messages that it covers, and where the last of them ends */
    int64_t sample_ns;           /* since its packet first passed the tap; negative if that was not seen */
};

/* Resent packets in a row, as judged by the first. */
struct lh_recovery_span {
    const struct lh_step *step;
    int64_t end_ns, end; /* of its last packet */
    int64_t mended_ns;   /* when its first packet was acknowledged at the tap; INT64_MAX if never */
    unsigned cause;      /* LH_CAUSE_SENDING if it only came late, and nothing was resent */
    enum lh_wait_end trigger;
};

/* Starts as zeros, and serves one flow after another. */
struct lh_trace {
    const struct lh_flow *flow;
    struct lh_burst *bursts;
    struct lh_ack *acks; /* the first is no packet: it stands for what was acknowledged before the log */
    struct lh_recovery_span *recoveries;
    size_t burst_count, ack_count, recovery_count, capacity;
    bool opening; /* as far as can be told, nothing was in flight before the first burst */
};

/* False if memory ran out. */
bool lh_trace_load(struct lh_trace *trace, const struct lh_flow *flow);

void lh_trace_free(struct lh_trace *trace);

/* The latest ACK at or before `time_ns`. */
const struct lh_ack *lh_trace_ack_at(const struct lh_trace *trace, int64_t time_ns);

/* The first ACK that covers `position`, or NULL. */
const struct lh_ack *lh_trace_ack_of(const struct lh_trace *trace, int64_t position);

/* The first burst that ends after `position`, or NULL. If it starts after it too, the position is in a hole. */
const struct lh_burst *lh_trace_burst_of(const struct lh_trace *trace, int64_t position);

/* Whether a resend asks for the rest of a READ, as a requester does when some of its data is missing. */
bool lh_trace_is_mid_read(const struct lh_trace *trace, const struct lh_step *resend);

/* When the packet at `position` of a run passed the tap. */
int64_t lh_step_time_of(const struct lh_step *step, int64_t position);

static inline int64_t lh_step_end(const struct lh_step *step)
{
    return step->position + step->count;
}

static inline int64_t lh_step_end_ns(const struct lh_step *step)
{
    return step->start_ns + step->length_ns;
}

/* Sorts `values`, and gives the one that `fraction` of them are below. `count` is not 0. */
double lh_quantile(double *values, size_t count, double fraction);
