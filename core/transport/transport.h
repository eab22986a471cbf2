/*
 * What the engine needs of an RDMA device. Verbs, the simulated link and the null transport each implement one table.
 *
 * A port is one end of a path. A group is a set of QPs on a port that share one completion queue and one buffer, and
 * that one thread drives. An implementation makes each struct below the first member of its own.
 */
#pragma once

#include <stddef.h>

#include "core/base/error.h"
#include "core/host/counters.h"
#include "core/wire/path.h"
#include "core/wire/status.h"

struct lh_port_address {
    uint8_t gid[16];
    uint8_t ip[16]; /* for rdma_cm; IPv4 is mapped into IPv6 */
    uint32_t lid;
    uint32_t pkey;  /* on InfiniBand; otherwise 0 */
    bool needs_grh; /* even within its subnet, as on a virtual function, which shares its LID */
};

/* What a device says of itself. Nothing here tells of the path. */
struct lh_port_facts {
    char device[64];
    char driver[32]; /* "mlx5", "rxe", "siw", "sim" */
    uint32_t port, gid_index, pkey_index;
    struct lh_port_address address;
    enum lh_framing framing;
    double rate_bps; /* of the port; 0 if it has none, as on a software device */
    uint32_t mtu;    /* the port's active MTU */
    uint32_t max_qps, max_depth, max_completions, max_read_depth;
    uint64_t max_size_bytes;
    bool has_uc;
    bool has_relaxed_ordering; /* it is asked for; no verb tells whether the NIC and the bus then use it */
};

struct lh_port {
    const struct lh_transport *transport;
    struct lh_port_facts facts;
};

struct lh_group_settings {
    uint32_t qps;
    uint32_t uc_qps;        /* so many, from the first, are UC; the others are RC */
    uint32_t depth;         /* messages in each send queue */
    uint32_t receive_depth; /* may be 0 */
    uint32_t completions;   /* the most that can wait to be polled */
    uint32_t read_depth;    /* at least 1; the same at both ends */
    uint64_t buffer_bytes;
    uint32_t inline_bytes; /* messages up to this size go inline, where the device allows it */
    uint32_t mtu;
    uint32_t ack_timeout; /* the verbs exponent; both retry counts are 7 */
    uint32_t rnr_timer;   /* the verbs code */
    uint32_t tos, service_level;
    uint32_t flow_label;         /* for every QP; or 0, and on RoCE each takes its number in the run, from 1 */
    uint32_t first_qp, data_qps; /* in the run; a spare QP behind these takes the first one's label, and so its path */
    bool strict_ordering;        /* of the NIC's writes over PCIe */
    bool hugepages;
    bool by_cm;
    bool is_probe; /* of the round trip or the MTU, before any run */
    bool passive;  /* this end accepts the connections */
};

struct lh_qp_address {
    uint32_t qpn, psn;
};

/* What the other end must know of a group. */
struct lh_group_address {
    uint64_t buffer;
    uint32_t rkey;
    uint32_t cm_port;          /* where a passive group listens */
    struct lh_qp_address *qps; /* one for each QP */
};

/* Enhanced connection establishment, as rdma_cm negotiated it. A vendor of 0 is none. */
struct lh_ece {
    uint32_t vendor, options;
};

struct lh_group {
    struct lh_port *port;
    struct lh_group_settings settings;
    struct lh_group_address address;
    uint8_t *buffer; /* zeroed; NULL on a transport that carries no bytes */
    struct lh_ece ece;
};

/* `count` like messages, of which only the last is signalled. Each of `count` receives completes by itself. */
struct lh_request {
    uint32_t id; /* comes back in the completion */
    uint32_t count;
    enum lh_op op;
    bool with_immediate; /* of a WRITE, which then takes a receive at the far end */
    uint32_t size_bytes;
    uint64_t local_offset, remote_offset;
};

struct lh_completion {
    uint32_t qp; /* the index in its group */
    uint32_t id;
    uint32_t status; /* as enum ibv_wc_status: 0 is success */
    bool received;   /* of a receive, and not of a request that was posted */
};

struct lh_transport {
    bool simulated;    /* its figures come from no real link */
    bool virtual_time; /* the clock moves only in wait(), and one thread drives both ports */

    /* NULL on failure. Closing a group discards its work, in the queues and on the way. */
    struct lh_group *(*open_group)(struct lh_port *port, const struct lh_group_settings *settings,
                                   struct lh_error *err);
    void (*close_group)(struct lh_group *group);

    /* Joins QP n to QP n of the peer's group, and never waits for the peer. The passive end calls it first. */
    bool (*connect)(struct lh_group *group, const struct lh_port_address *peer,
                    const struct lh_group_address *peer_group, struct lh_error *err);
    /*
     * Waits for the handshakes that connect() began, and gives up when `cancel_fd` (if not -1) is readable. Both ends
     * call it at once. NULL if there never are any.
     */
    bool (*establish)(struct lh_group *group, int cancel_fd, struct lh_error *err);

    /*
     * The caller keeps within the depths. Requests complete in order: on RC once the far end has the data, on UC once
     * it has left. Receives may be posted before connect().
     */
    bool (*post)(struct lh_group *group, uint32_t qp, const struct lh_request *requests, size_t count,
                 struct lh_error *err);
    bool (*post_receives)(struct lh_group *group, uint32_t qp, const struct lh_request *request, struct lh_error *err);

    /* Never waits. Returns how many completions it stored, or -1 if the device failed. */
    int (*poll)(struct lh_group *group, struct lh_completion *completions, int most, struct lh_error *err);

    /*
     * Sleeps until the group has a completion, the clock reads `until_ns`, or `wake_fd` (if not -1) is readable. It
     * may return sooner. In virtual time it also returns when any other group of either port gains a completion.
     */
    bool (*wait)(struct lh_group *group, int64_t until_ns, int wake_fd, struct lh_error *err);
    int64_t (*now_ns)(const struct lh_port *port);

    /* Leaves the count at 0 if there are none. */
    void (*read_counters)(struct lh_port *port, struct lh_counters *counters);

    /* Its groups are closed already. */
    void (*close)(struct lh_port *port);
};

static inline int64_t lh_port_now_ns(const struct lh_port *port)
{
    return port->transport->now_ns(port);
}

/* Both accept NULL. */
void lh_port_close(struct lh_port *port);
void lh_group_close(struct lh_group *group);

/* Reads the port's counters again, and keeps how far each has risen. */
void lh_port_counter_rises(struct lh_port *port, const struct lh_counters *before, struct lh_counters *rises);

/* About how much a group pins: its buffer and its queues. */
uint64_t lh_group_memory_bytes(const struct lh_group_settings *settings);

/* Whether an InfiniBand router lies between two ports. Only the subnet manager knows its LID, and rdma_cm asks it. */
bool lh_ports_cross_subnets(const struct lh_port_facts *near, const struct lh_port_facts *far);

/* What to check when no packet of this kind gets an answer. Lower case, no full stop. */
const char *lh_unreachable_advice(enum lh_framing framing);

/* The remedy for packets that do not get through: `advice`, unless the path is simulated and so has nothing to check.
 */
const char *lh_port_advice(const struct lh_port *port, const char *advice);

/* These fill `err`, and return false: with the likely causes of a completion that failed; for a path that is dead. */
bool lh_fail_completion(struct lh_error *err, const struct lh_port *port, const struct lh_completion *completion);
bool lh_fail_dead_path(struct lh_error *err, const struct lh_port *port, double idle_ns);
