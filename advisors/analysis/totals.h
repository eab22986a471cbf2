/* Adds up what the inference found for one flow, or for all that go from one host to another. */
#pragma once

#include "advisors/findings/evidence.h"
#include "capture/flows/flow.h"
#include "capture/inference/stats.h"

/* What a group has in flight on each QP comes from so many of its busiest flows. */
enum { LH_TOTALS_FLOWS_SAMPLED = 15 };

struct lh_in_flight {
    double packets, messages, bytes;
    bool ceiling; /* the sender stopped there again and again; otherwise it is only the most that it had */
};

/* Starts as zeros. A bulk flow has a tenth of the busiest one's payload or more. */
struct lh_flow_totals {
    const struct lh_flow *busiest;
    uint64_t flows, bulk_flows;
    uint64_t payload_bytes;
    int64_t first_ns, last_ns;           /* of all */
    int64_t bulk_first_ns, bulk_last_ns; /* as the sender would time them */
    int64_t rested_ns;                   /* the least of any bulk flow */
    double bulk_ns, delivered_bytes;     /* of the bulk flows together */
    double route_share;                  /* the busiest flow's part of what its hosts delivered in its time */
    double carried_bps;                  /* all of that, on the wire, from its first ACK to its last */
    double samples, samples_ns;          /* from a packet to its ACK and on to the data that this releases */

    /* The payload of the flows that were answered, that were not, and that resent their first packet in vain. */
    double answered_bytes, unanswered_bytes, blocked_bytes;

    /* The sums of each answered bulk flow's times, as in struct lh_flow_stats, and the most waits of any. */
    double time_ns, spent_ns[LH_WAIT_COUNT], idle_ns[LH_WAIT_COUNT];
    uint32_t waits[LH_WAIT_COUNT];
    double silent_ns; /* at the end, with data outstanding, while others went on */

    struct lh_events events;
    double naks, selective_resends, longest_stall_ns, resend_after_ns, resend_growth, rnr_wait_ns;
    struct lh_in_flight in_flight[LH_TOTALS_FLOWS_SAMPLED];
    size_t in_flight_count;
};

/* Add the flows in order of payload, most first. */
void lh_totals_add(struct lh_flow_totals *totals, const struct lh_flow *flow, const struct lh_flow_stats *stats);

/* That of the median flow, of those that met a ceiling if any did. Unknown if no flow was answered. */
struct lh_in_flight lh_totals_in_flight(const struct lh_flow_totals *totals);

/* The size that a flow's messages have; 0 if it is not known. */
double lh_flow_size_bytes(const struct lh_flow *flow);

/* From the first packet of the bulk flows to their last ACK, with or without the long spells of rest; or unknown. */
double lh_totals_goodput_bps(const struct lh_flow_totals *totals, bool with_rests);

/* The share of the time in a set of waits; and the part of it in which the link idled. */
double lh_spent_share(const struct lh_flow_totals *totals, uint32_t waits);
double lh_idle_share(const struct lh_flow_totals *totals, uint32_t waits);

/* The share of the time after the flows' last sign of life, with data outstanding. */
static inline double lh_silent_share(const struct lh_flow_totals *totals)
{
    return totals->silent_ns / fmax(totals->time_ns + totals->silent_ns, 1);
}

/* Of all the packets that were sent. */
static inline double lh_resent_share(const struct lh_flow_totals *totals)
{
    return totals->events.resent_packets / fmax(totals->events.data_packets + totals->events.resent_packets, 1);
}

/* Whether the busiest flow sent nearly all that its hosts did. */
static inline bool lh_is_one_qp(const struct lh_flow_totals *totals)
{
    return totals->route_share > 0.75;
}
