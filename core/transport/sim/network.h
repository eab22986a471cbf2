/*
 * The state that the simulator's parts share, and its event loop.
 *
 *   requester, responder ─> nic ─> link ─> nic ─> responder, requester
 *
 * A link's delay is constant, so its packets wait in a plain queue; only rare events need the agenda. Packets that
 * leave back to back and must share one fate travel as a train, in one record. When memory runs out the network
 * remembers it, and the loop stops.
 */
#pragma once

#include "core/base/random.h"
#include "core/transport/sim/agenda.h"
#include "core/transport/sim/congestion.h"
#include "core/transport/sim/sequence.h"
#include "core/transport/sim/sim.h"

enum lh_sim_counter {
    LH_SIM_NAKS_RECEIVED,
    LH_SIM_GAPS,
    LH_SIM_DUPLICATES,
    LH_SIM_TIMEOUTS,
    LH_SIM_READ_GAPS,
    LH_SIM_RNR_NAKS_RECEIVED,
    LH_SIM_NO_RECEIVE,
    LH_SIM_ADAPTIVE_RESENDS,
    LH_SIM_MARKS_SEEN,
    LH_SIM_CNPS_SENT,
    LH_SIM_CNPS_RECEIVED,
    LH_SIM_PAUSES,
    LH_SIM_COUNTERS,
};

/* The queue of one member of the slowest link, in one direction. */
struct lh_sim_bottleneck {
    int64_t free_ps;
    int64_t others_until_ps; /* the other traffic has been added to the queue up to this time */
};

/* One direction of the path: a port, a bottleneck with a queue, and the fibre. */
struct lh_sim_link {
    int64_t port_free_ps;
    struct lh_sim_bottleneck bottleneck;
    int64_t delayed_ps[2];  /* when the last packet came out of each place that jitter delays it in */
    bool losing;            /* the last data packet was lost by chance */
    struct lh_ring packets; /* on the way, in order of arrival */
    int64_t next_arrival_ps;
};

struct lh_sim_nic {
    struct lh_port port;
    struct lh_sim_network *network;
    struct lh_sim_link link;          /* away from this end */
    struct lh_sim_bottleneck *shared; /* if set, one for each member, in place of the link's own */
    bool server;

    struct lh_ring ready;  /* the QPs that may have something to send, in turn */
    struct lh_ring urgent; /* those that go first */
    int64_t next_send_ps;
    int64_t turn_ps; /* how long the first of `ready` has had the port */
    int64_t paused_until_ps;
    int64_t next_cnp_ps;
    bool pausing;  /* its timer for pause frames runs, */
    bool received; /* and data came since it last fired */
    uint64_t counters[LH_SIM_COUNTERS];
};

/* The half of a QP that sends requests and hears the answers. */
struct lh_sim_requester {
    struct lh_ring queue;         /* the messages that are posted and not complete */
    size_t sending;               /* the index of the one that holds `next` */
    struct lh_sim_sequence acked; /* all before its `expected` are acknowledged */
    uint64_t next;                /* the PSN to send */
    uint64_t asked;               /* one past the last that asked for an ACK */
    uint64_t posted;              /* one past the last that is posted */
    uint32_t unasked;             /* the packets sent since one asked */
    uint32_t window, ack_every, max_requests, max_reads;
    struct lh_ring resends; /* the gaps that selective repeat is to fill */

    int64_t timeout_ps;
    int64_t wait_ps; /* the timer's length now: less than the timeout while it is adaptive */
    int64_t deadline_ps;
    int64_t wake_ps; /* its earliest entry in the agenda; the deadline may have moved on since */
    uint32_t timeouts;
    bool ignores_naks; /* as Soft-RoCE does, from going back until the next ACK or completion */
    bool failed;
};

/* The half that hears requests and answers them. */
struct lh_sim_responder {
    struct lh_sim_sequence sequence;
    uint32_t msn;
    bool refusing;           /* it drops all until an RNR NAK is answered or, on UC, until a message begins */
    struct lh_ring reads;    /* those that it has yet to answer */
    int64_t answering_ps;    /* its last response is on the way until then */
    struct lh_ring receives; /* posted buffers */
};

struct lh_sim_qp {
    struct lh_sim_nic *nic;
    struct lh_sim_group *group;
    uint32_t qpn;
    uint32_t peer_qpn; /* 0 until it is connected */
    uint32_t mtu;
    uint32_t member; /* of the slowest link, that its packets hash onto */
    bool uc;
    bool scheduled; /* it is in line at the NIC, or the agenda will put it there */
    int64_t held_until_ps;
    struct lh_sim_requester requester;
    struct lh_sim_responder responder;
    struct lh_sim_congestion congestion;
};

struct lh_sim_group {
    struct lh_group group;
    struct lh_sim_qp *qps;
    struct lh_ring completions;
};

struct lh_sim_network {
    struct lh_sim_path path;
    struct lh_sim_tap tap;
    const struct lh_sim_congestion_ops *congestion;
    double port_ps_per_byte, bottleneck_ps_per_byte;
    int64_t delay_ps; /* one way */
    uint32_t overhead_bytes;
    bool plain;  /* the links only delay packets, and nobody listens */
    bool trains; /* nothing but a full queue singles a packet out */

    int64_t now_ps;
    int64_t first_run_ps; /* outages are timed from here, so that the probes cannot wait one out */
    struct lh_sim_nic nics[2];
    struct lh_sim_agenda agenda;
    struct lh_random random;
    struct lh_ring qps; /* pointers, by QP number from `first_qpn`; NULL for one that was closed */
    uint32_t first_qpn;
    uint32_t open_groups, open_ports;
    uint64_t events; /* that have been run */
    bool completed;  /* a group gained a completion */
    bool out_of_memory;
};

/* Release with lh_sim_network_clear(). The network must not move. */
void lh_sim_network_init(struct lh_sim_network *network, const struct lh_sim_path *path, const struct lh_sim_tap *tap);

/* Forgets every QP, packet and timer, and releases their memory. The clock and the counters go on. */
void lh_sim_network_clear(struct lh_sim_network *network);

/* When the next thing happens, or LH_SIM_NEVER. */
int64_t lh_sim_network_next_ps(const struct lh_sim_network *network);

/* Runs until a group gains a completion, or until the time. */
void lh_sim_network_run(struct lh_sim_network *network, int64_t until_ps);

void lh_sim_schedule(struct lh_sim_network *network, int64_t at_ps, enum lh_sim_event_kind kind,
                     const struct lh_sim_sighting *about);

void lh_sim_complete(struct lh_sim_qp *qp, uint32_t id, uint32_t status, bool received);

/* Appends `item` to a ring of its type. */
#define LH_SIM_PUSH(network, type, ring, item)                                                                         \
    do {                                                                                                               \
        typedef type pushed;                                                                                           \
        pushed *slot = LH_RING_PUSH(pushed, ring);                                                                     \
        if (slot)                                                                                                      \
            *slot = (item);                                                                                            \
        else                                                                                                           \
            (network)->out_of_memory = true;                                                                           \
    } while (0)

/* NULL if there is none of that number any more. */
static inline struct lh_sim_qp *lh_sim_find_qp(const struct lh_sim_network *network, uint32_t qpn)
{
    uint32_t index = qpn - network->first_qpn;
    return index < network->qps.count ? *LH_RING_AT(struct lh_sim_qp *, &network->qps, index) : NULL;
}

/* Draws nothing for a chance of 0. */
static inline bool lh_sim_chance(struct lh_sim_network *network, double fraction)
{
    return fraction > 0 && lh_random_fraction(&network->random) < fraction;
}
