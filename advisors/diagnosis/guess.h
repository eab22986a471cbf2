/* One value for each thing that is known only as a range, so that the path model can be asked what it would give. */
#pragma once

#include "advisors/diagnosis/bounds.h"
#include "bdp/model.h"

/* A cap or a rate may be infinite. */
struct lh_guess {
    double window_packets, max_requests, link_bps;
    double depth, read_depth;
    double rtt_ns, bus_bps;
    uint32_t mtu;
    bool any_size;      /* the size is not known, and messages may be as short as one packet */
    uint32_t ack_every; /* 0 is whatever wastes most of the window */
};

/* The values that give the least and the most goodput. */
struct lh_guess lh_slowest_guess(const struct lh_observation *observation, const struct lh_path_bounds *bounds);
struct lh_guess lh_fastest_guess(const struct lh_observation *observation, const struct lh_path_bounds *bounds);

/* The ACK spacing that was observed, or else the one that the sender's kind of NIC has. */
uint32_t lh_likely_ack_every(const struct lh_evidence *evidence);

/* What the observed workload would get with nothing to delay it. */
double lh_guess_goodput_bps(const struct lh_observation *observation, struct lh_guess guess);

/* The same under one ceiling alone. It is infinite where that ceiling does not apply. */
double lh_guess_ceiling_bps(const struct lh_observation *observation, struct lh_guess guess, enum lh_ceiling ceiling);

/* The goodput of a full link for each b/s of its rate. */
double lh_guess_efficiency(const struct lh_observation *observation, struct lh_guess guess);

/* The observed goodput, widened by the error of the model, for comparing with a prediction. */
struct lh_range lh_goodput_to_explain(const struct lh_observation *observation);
