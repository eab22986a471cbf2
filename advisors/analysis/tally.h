/* Adds up the accounts of one flow, or of all that go from one host to another, into evidence. */
#pragma once

#include "advisors/analysis/analysis.h"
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
    double bulk_ns, delivered_bytes;

    /* Each flow's fractions of its time, weighted by its payload. */
    double spent[LH_CAUSE_COUNT], held[LH_CAUSE_COUNT], queued, weight;
    double unanswered_bytes, unreachable_bytes;
    uint32_t most_waits[LH_CAUSE_COUNT]; /* of any one bulk flow */

    struct lh_events events;
    double selective_resends, peak_rate_bps, longest_stall_ns, resend_after_ns, resend_growth, rnr_wait_ns;
    struct lh_samples rtt_ns, loaded_rtt_ns, packets, messages, bytes, link_bps;
};

/* Add the flows in order of payload, most first. */
void lh_tally_add(struct lh_tally *tally, const struct lh_flow *flow, const struct lh_account *account);

/* `whole_route`: the tally holds every flow of its route, so that the route's marks and CNPs are its own. */
struct lh_traffic lh_tally_traffic(struct lh_tally *tally, const struct lh_notes *notes, bool whole_route);

/* Whether so many timestamps were mended, and by so much, that waits cannot be timed. */
bool lh_analysis_times_in_doubt(const struct lh_analysis *analysis);

/* verdict.c. `evidence` is complete but for what the verdict implies. */
struct lh_verdict lh_tally_judge(const struct lh_tally *tally, const struct lh_evidence *evidence, double link_bps);
