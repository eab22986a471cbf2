/* A workload as the slowest link sees it, in packets and nanoseconds. */
#pragma once

#include "bdp/pace.h"
#include "core/wire/path.h"

struct lh_load {
    struct lh_qp_shape qp;
    double qp_ns;                    /* the time between one QP's packets, if it is alone and loses nothing */
    uint32_t qps;                    /* of all hosts */
    double payload_bits, wire_bytes; /* of an average packet */

    /* The least time between packets, over all QPs. Each is 0 where it is no bound. */
    double link_ns;  /* on what other traffic leaves of the link */
    double port_ns;  /* from the ports of all hosts, less their pauses */
    double paced_ns; /* by the senders' own pacing */

    double queued_ns;      /* how long a packet in the queue holds up those behind it */
    double buffer_packets; /* the most that the queue holds: it then drops packets or, with PFC, pauses the senders */
    double timeout_ns;     /* the ACK timeout in force */
    double loss, rnr;      /* the chance that a packet is lost, and that it draws an RNR NAK */
};

/* Leaves `qp_ns` for the caller to solve. Needs all that lh_model_predict() needs. */
struct lh_load lh_load_of(const struct lh_path *path, const struct lh_workload *workload);

static inline double lh_load_bps(const struct lh_load *load, double pace_ns)
{
    return load->payload_bits * LH_NS_PER_S / pace_ns;
}

/* The time between packets on the link or from the ports, whichever is slower. */
static inline double lh_load_link_ns(const struct lh_load *load)
{
    return load->link_ns > load->port_ns ? load->link_ns : load->port_ns;
}

/* The time between packets, over so many of the QPs, if nothing is lost or marked. */
double lh_load_pace_ns(const struct lh_load *load, double qps);

/* The share of a burst from the ports that is left in the queue. It is 0 where they are no faster than the link. */
double lh_load_burst_share(const struct lh_load *load);

/* The longest that the queue would get if its buffer had no end. */
double lh_load_peak_queue_packets(const struct lh_load *load, bool goes_back);
