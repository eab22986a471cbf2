/* What the inference has learned of one flow so far. A zero is "not known". Starts as zeros. */
#pragma once

#include "capture/timeline/event.h"

enum lh_tap { LH_TAP_UNKNOWN, LH_TAP_SENDER, LH_TAP_PATH, LH_TAP_RECEIVER };

/* The names of the values above, in order. */
extern const char *const lh_tap_names[];

/* A wait with data outstanding. */
struct lh_stall {
    int64_t start_ns, length_ns;
    uint32_t first_frame, last_frame;
    unsigned cause;
    enum lh_wait_end ended_by;
    bool alarming; /* far longer than a round trip */
};

enum { LH_FLOW_STALLS = 5 };

/* What the sender had outstanding when it stopped. */
struct lh_ceiling_seen {
    int64_t packets, messages; /* on iWARP the first counts bytes */
    int64_t waited_ns;
    uint32_t stops;
};

struct lh_account {
    int64_t settled_ns; /* all before this is accounted for */
    int64_t held_until_ns;

    /* The round trip is the sum of two half-loops: from the tap to the responder and back, and to the requester. */
    int64_t downstream_ns, upstream_ns;
    int64_t bare_downstream_ns; /* without the queue that the first burst built for itself */
    int64_t own_message_ns;     /* of `upstream_ns`, what the first READ's data spent on a slower link ahead */
    int64_t upstream_lead;      /* how many more of the log's parts showed `upstream_ns` than showed less */
    bool downstream_known, upstream_known;
    bool downstream_unsure; /* it was only ever measured amid resends */
    bool upstream_loaded;   /* it was measured behind a queue, or a pause */
    bool crowded;           /* the route's packets left hardly a break */
    bool unprompted;        /* the sender went on after waits that no ACK can have ended */
    double rtt_samples, downstream_sum_ns;

    struct lh_ceiling_seen ceiling; /* the one that it waited at longest */
    int64_t most_packets, most_messages;

    /* `spent` is where the time went. `held` gives the sending that leads up to a wait to that wait's cause. */
    int64_t spent_ns[LH_CAUSE_COUNT], held_ns[LH_CAUSE_COUNT];
    uint32_t waits[LH_CAUSE_COUNT];

    double peak_rate_bps;       /* on the wire, of all flows between the two hosts */
    double full_bytes, full_ns; /* what they carried while this flow did not wait, or stood in a queue */
    int64_t queued_ns;          /* how long it stood in a queue */
    uint64_t missed, late;      /* packets that the capture missed; that it only has out of order */
    uint64_t losses, reorderings, early_resends, selective_resends;
    int64_t resend_after_ns;
    double resend_growth;
    struct lh_stall stalls[LH_FLOW_STALLS]; /* longest first */
};

static inline int64_t lh_account_bare_downstream_ns(const struct lh_account *account)
{
    return account->bare_downstream_ns && account->bare_downstream_ns < account->downstream_ns
               ? account->bare_downstream_ns
               : account->downstream_ns;
}
