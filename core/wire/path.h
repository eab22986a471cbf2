/* A path and a workload: the two things that every part of longhaul talks about. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "core/base/clock.h"
#include "core/wire/dcqcn.h"

#define LH_RATE_MAX_BPS 10e12
#define LH_RTT_MAX_NS (10 * LH_NS_PER_S)
#define LH_SIZE_MAX_BYTES (UINT64_C(1) << 31)
enum { LH_QPS_MAX = 16384, LH_DEPTH_MAX = 1 << 20, LH_MTU_MIN = 256, LH_MTU_MAX = 4096 };

/* Half the PSN space: no more packets can be unacknowledged on one QP. */
enum { LH_WINDOW_MAX = 1 << 23 };

enum lh_op { LH_OP_WRITE, LH_OP_READ, LH_OP_SEND, LH_OP_ATOMIC };

enum lh_framing {
    LH_FRAMING_ROCE2,
    LH_FRAMING_ROCE2_VLAN,
    LH_FRAMING_ROCE2_IPV6,
    LH_FRAMING_ROCE1,
    LH_FRAMING_INFINIBAND,
    LH_FRAMING_INFINIBAND_GRH,
    LH_FRAMING_IWARP,
};

/* Soft-RoCE goes back too, but heeds no other NAK until a resent packet is acknowledged. */
enum lh_recovery { LH_RECOVERY_GO_BACK_N, LH_RECOVERY_SELECTIVE, LH_RECOVERY_SOFT_ROCE };

enum lh_congestion_control { LH_CONGESTION_DCQCN, LH_CONGESTION_NONE };

/* The names of the values above, in order, then NULL. */
extern const char *const lh_op_names[];
extern const char *const lh_framing_names[];
extern const char *const lh_recovery_names[];
extern const char *const lh_congestion_control_names[];

/* A mark on the packet that leaves the queue reaches the sender sooner than one on the packet that joins it. */
enum lh_ecn_place { LH_ECN_AT_TAIL, LH_ECN_AT_HEAD };

/* A switch's marking curve: the chance of a mark rises from 0 at `min_bytes` of queue, and is 1 past `max_bytes`. */
struct lh_ecn {
    uint64_t min_bytes; /* 0 is no marking */
    uint64_t max_bytes; /* 0 is `min_bytes` */
    double max_chance;  /* just below `max_bytes`; 0 is 1 */
    enum lh_ecn_place place;
};

/* A zero is "not known", and for the two caps also "none". */
struct lh_path {
    double rate_bps; /* of the slowest link, headers included */
    int64_t rtt_ns;  /* without queueing */
    uint32_t mtu;
    uint32_t window_packets; /* the NIC's cap on unacknowledged packets, per QP */
    uint32_t max_requests;   /* the NIC's cap on outstanding messages, per QP */
    uint32_t ack_every;      /* a packet asks for an ACK at least this often */
    double loss;             /* the fraction of data packets that are lost */
    enum lh_recovery recovery;
    enum lh_framing framing;

    /* A queue builds at the slowest link only if the sender's port is faster, or other traffic shares the link. */
    uint32_t hosts;       /* that share the link, each with such a port and the same workload; 0 is 1 */
    double port_bps;      /* 0 is the link's rate */
    double other_bps;     /* of the traffic that shares the link and does not slow down, headers included */
    uint64_t queue_bytes; /* the buffer there; 0 is lh_path_queue_bytes() */
    uint64_t pfc_bytes;   /* a longer queue pauses the sender, and nothing is dropped; 0 is no PFC */
    struct lh_ecn ecn;
    enum lh_congestion_control congestion_control;
    struct lh_dcqcn_settings dcqcn; /* read it with lh_path_dcqcn() */

    double marks;        /* the fraction of data packets that are ECN-marked whatever the sender does */
    double pause;        /* the fraction of the time for which the receiver pauses the sender */
    double rnr;          /* the fraction of SENDs that find no receive buffer */
    int64_t rnr_wait_ns; /* what the RNR NAKs ask for; 0 is that of LH_RNR_TIMER */
};

/* A zero is "not known". */
struct lh_workload {
    enum lh_op op;
    uint64_t size_bytes;
    uint32_t depth; /* messages posted and not completed, per QP */
    uint32_t qps;
    uint32_t read_depth;  /* outstanding READs, per QP */
    uint32_t ack_timeout; /* the verbs exponent; the model takes 0 as one that is long enough */
    double pacing_bps;    /* the goodput of all QPs that the sender keeps to; 0 is none */
};

/* The bottleneck's buffer or, if that is not known, the usual one: a round trip of data. */
uint64_t lh_path_queue_bytes(const struct lh_path *path);

static inline uint32_t lh_path_hosts(const struct lh_path *path)
{
    return path->hosts ? path->hosts : 1;
}

/* Of one host. */
static inline double lh_path_port_bps(const struct lh_path *path)
{
    return path->port_bps > 0 ? path->port_bps : path->rate_bps;
}

/* NVIDIA's defaults, if the path's are all zero. */
static inline const struct lh_dcqcn_settings *lh_path_dcqcn(const struct lh_path *path)
{
    return path->dcqcn.rpg_time_reset ? &path->dcqcn : &lh_dcqcn_defaults;
}

/* The chance that a packet is marked when it finds so much in the queue. */
double lh_ecn_chance(const struct lh_ecn *ecn, double queued_bytes);

static inline bool lh_framing_is_infiniband(enum lh_framing framing)
{
    return framing == LH_FRAMING_INFINIBAND || framing == LH_FRAMING_INFINIBAND_GRH;
}

/* The packets, and so the PSNs, that a message takes. */
static inline uint64_t lh_message_packets(uint64_t size_bytes, uint32_t mtu)
{
    return size_bytes == 0 ? 1 : (size_bytes - 1) / mtu + 1;
}
