/* What `watch` saw of QPs and their ports, from outside or from inside a program. */
#pragma once

#include "advisors/apps/apps.h"
#include "advisors/diagnosis/observation.h"
#include "core/host/counters.h"
#include "core/host/facts.h"
#include "preload/record/boost.h"

/* What `boost` did with a QP: a struct lh_boost_record. All zeros under `watch`. */
struct lh_boosted {
    enum lh_boost_outcome outcome;
    uint32_t peer_lanes, raised_timeout;
    double striped_bytes;
    bool rnr_timer_shortened, short_of_lanes, lost_peer;
};

/* Start from lh_watched_qp_blank(), in which every number that is a double is unknown. */
struct lh_watched_qp {
    char device[LH_DEVICE_NAME_BYTES];
    uint32_t port; /* or 0 */
    uint32_t qp;
    const char *type;     /* a literal such as "RC", or NULL */
    uint32_t pid;         /* 0 for the kernel */
    char command[32];     /* or the kernel module */
    enum lh_app app;      /* whose settings the remedies are given in, unless the user names another */
    struct in6_addr peer; /* its IP address or GID; unspecified if it is not known */
    double peer_lid, peer_qp;

    int64_t start_ns, end_ns; /* of its traffic, by lh_clock_now_ns() */
    double payload_bytes, packets_per_second;
    double longest_wait_ns; /* with requests outstanding and no progress */
    double tcp_rtt_ns;      /* lh_tcp_rtt_ns() of its peer */

    /*
     * Of this QP alone. The source gives the workload, the MTU, the goodput, the round trip as far as this QP shows it,
     * and the count of data packets. lh_watch_judge() adds what the port, the other QPs and the user know.
     */
    struct lh_observation observation;

    /* These are set only from outside. */
    double regular_share; /* of the time, in which its steps kept one period; or 0 */
    bool responder;       /* the traffic is that of the peer's requests */
    bool whole_port; /* no PSN moved, so this stands for all of the port's QPs; `qp` is 0 unless there is just one */

    /* These are known only from inside. */
    double send_queue, receive_queue, retry_count, rnr_retry, min_rnr_timer;
    double completion_ns; /* the mean time from a post to its completion */
    double received_bytes, fewest_receives_left;
    uint32_t error; /* the first enum ibv_wc_status that was a failure, or 0 */
    double lanes;   /* under `boost` */
    struct lh_boosted boost;

    size_t group; /* set by lh_watch_judge(); LH_NO_GROUP for a QP that posted nothing */
};

#define LH_NO_GROUP SIZE_MAX

struct lh_watched_qp lh_watched_qp_blank(void);

/* For ranking QPs: the payload, or where that is not known the packets at the least usual MTU. */
double lh_watched_qp_volume(const struct lh_watched_qp *qp);

/* A port of 0, here or in the QP, stands for any. */
bool lh_watched_qp_on_port(const struct lh_watched_qp *qp, const char *device, uint32_t port);

struct lh_watched_port {
    uint32_t number;
    struct lh_host_facts facts; /* with the device's name */
    double hidden_volume;       /* lh_watched_qp_volume() of its QPs that are not shown */
    struct lh_counters rises;   /* while the QPs were watched */
};

struct lh_watched {
    size_t qp_count, port_count;
    struct lh_watched_qp *qps;
    struct lh_watched_port *ports;
};
