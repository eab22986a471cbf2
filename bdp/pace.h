/* How fast one QP sends on a path that loses nothing: the recurrence of docs/model.md, solved without walking it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct lh_qp_shape {
    double rtt_ns;
    double packet_ns; /* one packet's time on the wire */
    uint64_t message_packets;
    uint64_t window_packets; /* 0 is none */
    uint64_t ack_every;      /* 0 is only at the end of a message */
    uint64_t depth;          /* messages outstanding; 0 is any number */
    bool read;
};

/* The steady time from one packet to the next that the cap alone would allow. It may be less than packet_ns, and is 0
 * with no window. */
double lh_pace_by_window_ns(const struct lh_qp_shape *qp);
double lh_pace_by_depth_ns(const struct lh_qp_shape *qp, uint64_t depth);

/* The same under both caps and the wire. It takes lh_pace_by_window_ns(), which is the dear part to work out. */
double lh_pace_ns(const struct lh_qp_shape *qp, double by_window_ns);

/* The time between packets, over several QPs that start together and stay in step. 0 where that costs nothing. */
double lh_pace_in_step_ns(const struct lh_qp_shape *qp, uint32_t qps);

/* The most packets from one that frees room in the window or the send queue to the next. */
uint64_t lh_ack_spacing_packets(const struct lh_qp_shape *qp);

/* The most packets that the caps let be unacknowledged. */
double lh_in_flight_packets(const struct lh_qp_shape *qp);
