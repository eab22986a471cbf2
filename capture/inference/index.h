/* A flow's log, sorted by kind and indexed, for the inference to search. */
#pragma once

#include <stddef.h>

#include "capture/flows/flow.h"
#include "capture/timeline/event.h"

/* A run of new packets, and the gap before it. */
struct lh_log_burst {
    const struct lh_step *step;
    int64_t messages; /* that have ended, up to its end */
    int64_t gap_ns;   /* 0 for the first */
    int64_t quiet_ns; /* of the gap, so long did no packet of the same hosts pass the tap */
    int64_t idle_ns;  /* and so long had the slowest link none to carry; 0 if that is within the noise */
    bool drained;     /* the ACKs confirm that, so the burst found no queue */
    bool repairing;   /* in the gap, something was resent that had not arrived */
};

/* An answer that acknowledges something new. */
struct lh_log_ack {
    const struct lh_step *step;
    int64_t time_ns, position;
    int64_t messages, completed; /* whole messages that it covers, and where the last of them ends */
    int64_t sample_ns;           /* since its packet first passed the tap; negative if that was not seen */
    /* What the same hosts had sent past the tap with that packet, all of which the link has now carried. It is 0 if the
     * packet was not seen, or if a resend may have brought this ACK. */
    uint64_t carried_bytes;
};

/* Resent packets in a row, as judged by the first. */
struct lh_recovery_span {
    const struct lh_step *step;
    int64_t end_ns, end; /* of its last packet */
    int64_t mended_ns;   /* when its first packet was acknowledged at the tap; INT64_MAX if never */
    enum lh_wait cause;  /* LH_WAIT_NONE if it only came late, and nothing was resent */
    enum lh_wait_end trigger;
};

/* Starts as zeros, and serves one flow after another. */
struct lh_log_index {
    const struct lh_flow *flow;
    struct lh_log_burst *bursts;
    struct lh_log_ack *acks; /* the first is no packet: it stands for what was acknowledged before the log */
    struct lh_recovery_span *recoveries;
    size_t burst_count, ack_count, recovery_count, capacity;
    bool opening; /* as far as can be told, the log starts with the flow's first packet */
    bool reads;   /* lh_flow_reads() */
};

/* A time, and what the link had to carry in it. */
struct lh_span {
    double length_ns, bytes;
};

static inline double lh_span_bps(struct lh_span span)
{
    return 8e9 * span.bytes / span.length_ns;
}

/* Both must have their `carried_bytes`. */
static inline struct lh_span lh_span_between(const struct lh_log_ack *from, const struct lh_log_ack *to)
{
    return (struct lh_span){(double)(to->time_ns - from->time_ns),
                            (double)to->carried_bytes - (double)from->carried_bytes};
}

/* False if memory ran out. */
bool lh_index_load(struct lh_log_index *log, const struct lh_flow *flow);

void lh_index_free(struct lh_log_index *log);

/* The latest ACK at or before `time_ns`. */
const struct lh_log_ack *lh_index_ack_at(const struct lh_log_index *log, int64_t time_ns);

/* The first ACK that covers `position`, or NULL. */
const struct lh_log_ack *lh_index_ack_of(const struct lh_log_index *log, int64_t position);

/* The first ACK after `ack` that completes a message. There must be one. */
const struct lh_log_ack *lh_index_completion_after(const struct lh_log_index *log, const struct lh_log_ack *ack);

/* The first burst that ends after `position`, or NULL. If it starts after it too, the position is in a hole. */
const struct lh_log_burst *lh_index_burst_of(const struct lh_log_index *log, int64_t position);

/* From the first ACK that has its `carried_bytes` to the last. */
struct lh_span lh_index_whole(const struct lh_log_index *log);

/* Whether no other flow of the same hosts sent before the first burst. */
bool lh_index_starts_route(const struct lh_log_index *log);

/* When the log's first resend passed the tap; INT64_MAX if there is none. */
int64_t lh_index_first_resend_ns(const struct lh_log_index *log);

/* Whether a resend asks for the rest of a READ, as a requester does when some of its data is missing. */
bool lh_index_is_mid_read(const struct lh_log_index *log, const struct lh_step *resend);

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
