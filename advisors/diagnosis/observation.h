/* What one source saw of one workload. A source fills this in, and names no limit. */
#pragma once

#include "advisors/findings/evidence.h"
#include "core/base/range.h"

/* Where a QP stopped and waited for an ACK. */
enum lh_stops {
    LH_STOPS_UNKNOWN,
    LH_STOPS_NEVER,            /* no ACK ever released it */
    LH_STOPS_WITHIN_MESSAGES,  /* at least sometimes */
    LH_STOPS_BETWEEN_MESSAGES, /* always */
};

/*
 * Start from lh_observation_blank(). Each range must hold the true value, with the noise of the measurement and without
 * any allowance for the model. Leave a range unknown rather than guess.
 */
struct lh_observation {
    /* The settings that are known, the counts of events, and the best figures, which the findings quote. A depth, a
     * window or a rate that is set here counts as known, so set none that was only inferred. */
    struct lh_evidence evidence;

    struct lh_range goodput_bps;   /* of all QPs together */
    struct lh_range rtt_ns;        /* without queueing */
    struct lh_range loaded_rtt_ns; /* what the packets of this workload met */
    struct lh_range link_bps;      /* of the slowest link, headers included, as far as bursts and ACKs show it */
    struct lh_range bus_bps;       /* the goodput of the hosts' PCIe links; in the blank, too fast to matter */

    /* The most that one QP had unacknowledged, if the source can see that. */
    struct lh_range in_flight_packets, in_flight_messages;
    enum lh_stops stops;

    /*
     * The fraction of the time that went to `sender` (nothing was posted), `loss`, `reordering`, `early-resend`,
     * `receiver-not-ready`, `congestion` and `pause`. Where it is unknown, the counts of events bound it. A source that
     * cannot tell two of them apart gives each the range from 0 to the sum.
     */
    struct lh_range time_share[LH_LIMIT_COUNT];

    double counted_ns; /* the time over which the events were counted; 0 if the data packets and the goodput give it */
    double longest_wait_ns; /* of any QP for its next completion, which no one recovery can have outlasted */

    uint32_t lookalikes; /* lh_limit_bit() of the delays that these events cannot tell apart, or 0 */

    bool unbroken;        /* data flowed at one pace and without a break, as it does through a full link */
    bool one_message;     /* the goodput is of the quickest of several single messages, which nothing disturbed */
    bool unanswered;      /* data was sent, and none was ever acknowledged */
    const char *obstacle; /* a literal sentence on why no limit can be read from this, or NULL */
};

struct lh_observation lh_observation_blank(enum lh_origin origin);

/* The most that a message adds to the round trip by itself. From a port that is faster than the link it queues up,
 * though the link may then stand idle, so only a longer queue shows that the link is full. It is 0 if the size is
 * unknown. */
double lh_message_queue_ns(const struct lh_evidence *evidence);

/* With the ranges of the goodput and the round trips set from `evidence`, give or take the fraction `error`. */
struct lh_observation lh_observation_of(const struct lh_evidence *evidence, double error);
