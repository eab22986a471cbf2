/* What the logs have shown so far, of one flow and of the path between two hosts. Both start as zeros. */
#pragma once

#include "capture/inference/rates.h"
#include "capture/timeline/event.h"

/* Of the requests that go from one host to another, on all QPs. A zero is not known. */
struct lh_path_stats {
    struct lh_path_rates rates[2]; /* the second is of READs, whose data goes the other way */

    /* From the tap to the responder and back. */
    double least_ack_ns;       /* from a packet to its ACK */
    struct lh_span first_loop; /* from the first packet of all to its ACK */
    struct lh_span idle_loop;  /* the same, for the best of the later bursts that found the link idle */

    /* From the tap to the requester and back. */
    struct lh_range to_requester_ns; /* as NAKs and their resends, or the first ACK of all, show it */
    struct lh_samples lags_ns;       /* from an ACK to the data that it released, in each log that showed it */
    double lag_excess_ns;            /* the half-loop may be so much shorter than those, */
    double lag_shortfall_ns;         /* or so much longer */
    double first_read_lag_ns;        /* from the data of the very first READ to the request that followed it */
    double first_lag_ns;             /* from the very first ACK to the end of the first stop */
    double unsure_lag_ns;            /* the least such lag that an application's timer could have given too */
    bool has_timer;                  /* a sender stopped and went on before any ACK can have reached it */
};

static inline const struct lh_path_rates *lh_rates_of(const struct lh_path_stats *path, const struct lh_flow *flow)
{
    return &path->rates[lh_flow_reads(flow)];
}

/* A wait with data outstanding. */
struct lh_stall {
    int64_t start_ns, length_ns;
    uint32_t first_frame, last_frame;
    enum lh_wait cause;
    enum lh_wait_end ended_by;
    bool alarming; /* far longer than a round trip */
};

enum { LH_FLOW_STALLS = 5 };

/* What the sender had outstanding at most of its stops. */
struct lh_stop_count {
    int64_t packets, messages; /* on iWARP the first counts bytes */
    int64_t lead_ns;           /* by how much those stops outlast the others */
    uint32_t stops;
};

struct lh_flow_stats {
    int64_t read_until_ns, timeline_until_ns;
    int64_t upstream_ns;           /* the half-loop to the requester by which its waits were judged */
    double samples, samples_ns;    /* the count and the sum of the times from a packet to its ACK */
    double acking_ns;              /* from its first ACK to its last */
    double own_bytes, route_bytes; /* what the link carried in that time, for it and for all its hosts' QPs */

    struct lh_stop_count within_messages, between_messages;
    int64_t most_packets, most_messages;

    int64_t spent_ns[LH_WAIT_COUNT]; /* all of the flow's time */
    int64_t idle_ns[LH_WAIT_COUNT];  /* the part in which no QP of the same hosts got new data through */
    uint32_t waits[LH_WAIT_COUNT];   /* that had such a part */
    int64_t rested_ns;               /* long spells with nothing to send and nothing in flight */

    uint64_t missed, late; /* packets that the capture missed; that it only has out of order */
    uint64_t losses, reorderings, early_resends, selective_resends;
    int64_t resend_after_ns;
    double resend_growth;
    struct lh_stall stalls[LH_FLOW_STALLS]; /* longest first */
};
