/* What is known of a path and a workload, however it was learned. Any of it may be unknown. */
#pragma once

#include <stdbool.h>

#include "bdp/recommend.h"
#include "core/base/range.h"
#include "core/wire/limit.h"
#include "core/wire/path.h"

enum lh_origin { LH_ORIGIN_MODEL, LH_ORIGIN_RUN, LH_ORIGIN_CAPTURE, LH_ORIGIN_PERFTEST, LH_ORIGIN_WATCH };

/* The sender's kind of device, which decides the remedies that can apply. */
enum lh_nic { LH_NIC_UNKNOWN, LH_NIC_NVIDIA, LH_NIC_SOFT_ROCE, LH_NIC_IWARP, LH_NIC_IRDMA, LH_NIC_OTHER };

/* Totals over all QPs. */
struct lh_events {
    double data_packets; /* first copies only */
    double resent_packets;
    double losses;           /* recoveries from a packet that the network lost, by NAK or by timeout */
    double timeouts;         /* those of the losses that only the ACK timeout found */
    double reorderings;      /* recoveries from a packet that only came late */
    double early_resends;    /* bursts of resends that no NAK caused, before one RTT had passed */
    double adaptive_resends; /* those that an NVIDIA NIC counted as its own adaptive timer's */
    double rnr_naks;
    double ecn_marks;
    double cnps;
    double pause_frames;
};

/* Start from lh_evidence_blank(). In `path` and `workload` a zero is unknown; elsewhere, LH_UNKNOWN is. */
struct lh_evidence {
    enum lh_origin origin;
    enum lh_nic nic;
    const char *device; /* the sender's, for suggested commands; borrowed, or NULL */
    const char *host;   /* the far end, likewise */
    uint32_t ib_port;   /* the sender's, or 0 */
    double gid_index;   /* the sender's, on RoCE */
    bool far_end_posts; /* so the device, port and GID are `host`'s */
    uint32_t tos;       /* the QPs' traffic class, or 0 */
    bool by_cm;         /* the QPs were connected by rdma_cm */
    bool tuned;         /* the run was one of tune's, so tuning is no advice */
    bool boosted;       /* the program ran under boost, so that is no advice */
    bool unreliable;    /* UC, UD or DC, of which no capture shows what is in flight */

    struct lh_bounds bounds; /* what the user allows a remedy to use */

    struct lh_path path; /* its rate only if the user gave it or the link was seen full */
    struct lh_workload workload;
    double port_rate_bps;    /* the slower of the two ports: the path is no faster. In a model, a rate that is only
                                assumed. */
    double member_rate_bps;  /* where a port is a bond, of one member: the most for one QP */
    double pcie_goodput_bps; /* the slower of the two hosts' buses */
    double rate_limit_bps;   /* the sender paced itself at this goodput */

    double goodput_bps; /* of all QPs together */
    double loaded_rtt_ns;
    struct {
        double packets, messages, bytes;
    } in_flight; /* the ceiling of one QP, whatever set it */
    /* Where nothing settles the window, it is within this range, and the path has the value that predictions use. */
    struct lh_range window_range_packets;

    double time_share[LH_LIMIT_COUNT]; /* the fraction of the time that each limit held the sender */
    struct lh_events events;
    double ack_timeout_ns;  /* what the QP was given */
    double resend_after_ns; /* from a packet to its first early resend */
    double resend_growth;   /* each wait for an early resend over the one before; 2 suggests an adaptive timer */
    double rnr_wait_ns;     /* what the RNR NAKs asked for */
    double tcp_window_bytes;
    uint8_t paused_priorities; /* bit n: pause frames named priority n; 0 is not known */
};

struct lh_evidence lh_evidence_blank(enum lh_origin origin);

/* The window as a result may give it: unknown unless it is settled. */
double lh_settled_window_packets(const struct lh_evidence *evidence);

/* With four QPs for each member, a hash leaves one of two members idle less than once in a hundred runs. */
enum { LH_QPS_PER_BOND_MEMBER = 4 };

/* The most that the QPs can get of a bond, where each takes one member. Unknown if neither port is a bond. */
double lh_bond_reach_bps(const struct lh_evidence *evidence);

enum lh_confidence { LH_CONFIDENCE_LOW, LH_CONFIDENCE_MEDIUM, LH_CONFIDENCE_HIGH };

/* The names of the values above, in order, then NULL. */
extern const char *const lh_confidence_names[];

struct lh_verdict {
    enum lh_limit limit;
    uint32_t candidates; /* lh_limit_bit() of each limit that fits, when more than one does; otherwise 0 */
    enum lh_confidence confidence;
    const char *doubt; /* a literal sentence on why the evidence says no more, or NULL */
};
