/* Adds up the accounts of one flow, or of all that go from one host to another. */
#pragma once

#include "advisors/findings/evidence.h"
#include "capture/flows/flow.h"

/* A group's round trip and ceiling come from so many of its busiest flows. */
enum { LH_TALLY_SAMPLES = 15 };

struct lh_samples {
    double values[LH_TALLY_SAMPLES];
    size_t count;
};

/* Starts as zeros. */
struct lh_tally {
    const struct lh_flow *busiest;
    enum lh_tap tap;
    bool at_requester, unprompted, crowded; /* of the busiest: where the tap is; the rest as in its account */
    bool met_ceiling;                       /* some flow stopped at the same count more than once */
    uint64_t flows, bulk_flows;             /* the second: with a tenth of the busiest one's payload or more */
    uint64_t payload_bytes;
    int64_t first_ns, last_ns;           /* of all */
    int64_t bulk_first_ns, bulk_last_ns; /* as the sender would time them */
    int64_t stuck_since_ns;              /* the earliest that a bulk flow fell silent with data outstanding; or 0 */
    double bulk_ns, delivered_bytes;     /* of the bulk flows together */

    /* Each flow's fractions of its time, weighted by its payload. */
    double spent[LH_CAUSE_COUNT], held[LH_CAUSE_COUNT], queued;
    double weight; /* the payload of those flows; the next two are that of the others */
    double unanswered_bytes, unreachable_bytes;
    uint32_t most_waits[LH_CAUSE_COUNT]; /* of any one bulk flow */

    struct lh_events events;
    double selective_resends, peak_rate_bps, longest_stall_ns, resend_after_ns, resend_growth, rnr_wait_ns;
    struct lh_samples rtt_ns, loaded_rtt_ns, link_bps;
    struct lh_samples packets, messages, bytes; /* in flight at the ceiling */
};

/* Add the flows in order of payload, most first. */
void lh_tally_add(struct lh_tally *tally, const struct lh_flow *flow, const struct lh_account *account);

/* Unknown if there are none. */
double lh_samples_quantile(const struct lh_samples *samples, double fraction);

/* The size that a flow's messages have; 0 if it is not known. */
double lh_tally_size_bytes(const struct lh_flow *flow);
