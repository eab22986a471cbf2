/*
 * The round trip as a range. It is the sum of two half-loops, from the tap to each host and back.
 *
 * Every loop that is timed may hold queueing, so it is an upper bound. One that starts on an idle path, less its time
 * on the wire, is a lower bound too. All flows between two hosts share what they show.
 */
#pragma once

#include "capture/inference/stats.h"

enum lh_tap { LH_TAP_UNKNOWN, LH_TAP_SENDER, LH_TAP_PATH, LH_TAP_RECEIVER };

/* The names of the values above, in order. */
extern const char *const lh_tap_names[];

struct lh_round_trip {
    struct lh_range downstream_ns, upstream_ns; /* to the responder and back; to the requester and back */
    struct lh_range range_ns;                   /* of their sum, with the noise of the measurement */
    struct lh_range likely_ns;                  /* the same, if the TTLs place the tap and no link is very slow */
    double rtt_ns;                              /* unknown unless it is within 15% of the truth */
    bool upstream_known;                        /* its range is narrow */
    bool at_requester;                          /* only the TTLs say so */
    enum lh_tap tap;
};

/* `path` is that of the flow's requests, and `reverse` that of any that go the other way. `given_ns` is the user's
 * round trip, or 0; it is passed over if the capture contradicts it. */
struct lh_round_trip lh_round_trip_of(const struct lh_flow *flow, const struct lh_path_stats *path,
                                      const struct lh_path_stats *reverse, int64_t given_ns);

/* How much a packet's delay may vary without a queue: a tick of the clock, and the jitter of hosts and switches. */
static inline double lh_delay_noise_ns(double rtt_ns)
{
    return LH_NS_PER_US + rtt_ns / 64;
}
