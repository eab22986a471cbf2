/*
 * How fast packets pass the tap and the slowest link.
 *
 * Bursts show the slowest link before the tap. One beyond it spreads a burst out, which shows in the ACKs: each says
 * that the link has carried all that the same hosts sent before its packet.
 */
#pragma once

#include "capture/inference/curve.h"
#include "capture/inference/index.h"
#include "capture/inference/samples.h"
#include "core/base/range.h"

/* What the logs of one path have shown. Rates are on the wire, and 0 is not known. */
struct lh_rate_signs {
    struct lh_samples bursts_bps;
    struct lh_curve acks, messages; /* the first of all flows together: a QP may have only one in each round trip */
    double first_round_bps, first_acks_bps, later_acks_bps, longest_ns;
    double loop_bps;     /* a burst's bytes over the time to its last ACK: the link is no slower than that */
    uint64_t logs;       /* that were read */
    bool later_suffice;  /* a queue keeps several ACKs of one flow in each round trip */
    bool opens_in_clump; /* READs were first asked for at once, and later one by one */
};

/* Of the busier flows from one host to another. Starts as zeros. */
struct lh_path_rates {
    uint64_t most_bytes;      /* that one flow has carried */
    struct lh_range link_bps; /* of the slowest link, unless it is the sender that spaces its packets out */
    double filling_bps;       /* what that link is taken to carry when it has no break */
    double tap_bps;           /* of packets that pass the tap back to back, in the median */
    double tap_most_bps;      /* the same, if a timestamp marks a packet's start rather than its end */
    double peak_bps;          /* the fastest of them, but for outliers */
    double mean_bps;          /* over the longest log, pauses included */
    double message_bps;       /* at which messages start, or READs are asked for, between pauses */
    double acks_in_flight;    /* that are to come from beyond the tap, in the mean */
    bool queue_seen;          /* packets waited behind one another beyond the tap */
    bool queue_stands;        /* all the later packets of a log did */
    bool slower_link;         /* a link there is slower than the bursts, and sets the pace of ACKs or of READs */
    bool link_timed;          /* ACKs followed one another closely enough to show the link's rate */
    bool unbroken;            /* data flows without a break, at the most that the link is known to carry */
    bool even;                /* messages keep one pace, with no pause in each round trip */
    bool one_in_flight;       /* single packets, each of which waits most of its time for its ACK */
    bool reads_follow_data;   /* READs are asked for one by one, as the data of earlier ones comes */
    struct lh_rate_signs signs;
};

/* Adds what a log shows. `least_ack_ns` is the path's, and `noise_ns` how much a delay may vary without a queue. */
void lh_rates_measure(struct lh_path_rates *rates, const struct lh_log_index *log, double least_ack_ns,
                      double noise_ns);

/* A burst's time covers all its packets but the first, or all but the last, which may be short. This is by how much the
 * two rates differ. */
double lh_rates_short_packet_factor(const struct lh_flow *flow);
