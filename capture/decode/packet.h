/* A captured frame, reduced to what the analysis needs. Tags and tunnels are gone: all is of the innermost packet. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "capture/decode/address.h"
#include "core/wire/opcode.h"
#include "core/wire/psn.h"

enum lh_packet_kind {
    LH_PACKET_RDMA,    /* has a BTH, of any service, CNPs included: see `bth` */
    LH_PACKET_CM,      /* an RDMA packet too, which holds a connection manager's message: see `cm` */
    LH_PACKET_TCP,     /* any TCP segment, since only its stream tells whether it is iWARP: see `tcp` */
    LH_PACKET_PAUSE,   /* PFC or 802.3x: see `pause` */
    LH_PACKET_TOO_BIG, /* ICMP "fragmentation needed" or ICMPv6 "packet too big": see `too_big` */
};

enum lh_direction { LH_DIRECTION_UNKNOWN, LH_DIRECTION_IN, LH_DIRECTION_OUT };

enum { LH_ECN_MASK = 3, LH_ECN_CONGESTED = 3 };

enum {
    LH_BTH_ACK_REQUEST = 0x01,
    LH_BTH_RETH = 0x02, /* a RETH was captured. Only RC, UC and XRC are read that far. */
    LH_BTH_AETH = 0x04, /* an AETH was captured. Without it, an acknowledge may be an ACK or a NAK. */
    LH_BTH_BECN = 0x40,
    LH_BTH_FECN = 0x80,
};

struct lh_bth {
    uint32_t dest_qpn;
    uint32_t psn;
    uint32_t message_bytes; /* with LH_BTH_RETH: the length of the whole message */
    uint8_t opcode;
    uint8_t syndrome; /* with LH_BTH_AETH */
    uint8_t flags;    /* LH_BTH_* */
};

/* The values are the attribute ids on the wire. */
enum lh_cm_message { LH_CM_REQ = 0x10, LH_CM_MRA, LH_CM_REJ, LH_CM_REP, LH_CM_RTU, LH_CM_DREQ, LH_CM_DREP };

enum { LH_CM_ABSENT = -1 };

/* A field is LH_CM_ABSENT if this message has none, or if the capture cut it off. */
struct lh_cm {
    enum lh_cm_message message;
    int64_t local_id, remote_id; /* the sender's communication id, and its peer's */
    int64_t qpn;                 /* REQ, REP: the sender's */
    int64_t starting_psn;        /* REQ, REP: the first that the sender expects to receive */
    int64_t responder_resources; /* REQ, REP: the READs that the sender serves at once */
    int64_t initiator_depth;     /* REQ, REP: the READs that the sender has outstanding at most */
    int64_t mtu;                 /* REQ, in bytes */
    int64_t ack_timeout;         /* REQ: the verbs exponent */
    int64_t reject_reason;       /* REJ */
};

/* What a REJ's reason means, such as "nobody listens on that port". NULL if it is not a common one. */
const char *lh_cm_reject_text(int64_t reason);

enum { LH_TCP_SYN = 0x02, LH_TCP_ACK = 0x10 };

struct lh_tcp {
    const uint8_t *payload;
    uint32_t kept_bytes; /* of the packet's `payload_bytes`, those at `payload` */
    uint32_t seq, ack;
    uint16_t source_port, destination_port;
    uint16_t window;     /* as sent, not scaled */
    int8_t window_scale; /* 0 to 14; -1 without the option */
    bool options_cut;    /* the capture ends inside the options, so one that is missing may have been there */
    uint8_t flags;       /* LH_TCP_* */
    bool sacks_ahead;    /* its first SACK block lies beyond `ack`, so something before that is missing */
};

enum { LH_PRIORITIES = 8, LH_PAUSE_QUANTUM_BITS = 512 };

/* A PFC frame. An 802.3x frame is given as one that names all eight priorities. */
struct lh_pause {
    uint8_t priorities;             /* bit n: quanta[n] applies */
    uint16_t quanta[LH_PRIORITIES]; /* 0 resumes */
};

/* The packet's own source is the router that complains. The rest describes the packet that did not fit. */
struct lh_too_big {
    uint32_t mtu; /* the largest IP packet that the next hop takes; 0 if the router did not say */
    uint32_t ip_bytes;
    struct lh_address source, destination;
    bool roce, tcp; /* neither, if it was something else or too little of it was captured */
};

struct lh_packet {
    int64_t time_ns;                       /* since 1970; from 0 to 2^62, and never less than the packet before */
    struct lh_address source, destination; /* IP addresses or GIDs; LIDs on InfiniBand; MACs in a pause frame */
    union {
        struct lh_bth bth;
        const struct lh_cm *cm; /* these four live as long as the packet's batch */
        const struct lh_tcp *tcp;
        const struct lh_pause *pause;
        const struct lh_too_big *too_big;
    };
    uint32_t payload_bytes; /* after the transport's headers, without pad and CRC; as sent, whatever was captured */
    uint32_t network_bytes; /* from the IP header, GRH or LRH to the end of the ICRC or TCP payload, as sent */
    uint32_t frame;         /* Wireshark's number for it in its file, from 1 */
    uint16_t file;          /* which of the files, in the order given */

    /* Copies of one packet have the same `ip_id` and may differ in the next three. A resend may have a new `ip_id`,
     * but hardware often sends a constant, and only IPv4 has one. */
    uint16_t ip_id;
    uint16_t tap;      /* a digest of pcapng interface, ifindex, ERF port, VLAN ids and tunnels; only compare it */
    uint8_t direction; /* enum lh_direction, as the capturing host saw it */
    uint8_t ttl;

    uint8_t traffic_class; /* DSCP and ECN */
    uint8_t kind;          /* enum lh_packet_kind */
    uint8_t framing;       /* enum lh_framing; LH_FRAMING_IWARP for all TCP */
    uint8_t repeats;       /* how many packets follow it at once with the next PSNs, alike but for their passage */
};

/* All that tells the packets of a burst apart. Large captures are mostly bursts, and this is a fifth of a packet. */
struct lh_passage {
    int64_t time_ns;
    uint32_t frame;
    uint16_t ip_id;
};

/* Packets in order of time. */
struct lh_batch {
    const struct lh_packet *packets;
    size_t count;
    const struct lh_passage *repeats; /* those of the first packet, then those of the second, and so on */
};

static inline struct lh_passage lh_passage_of(const struct lh_packet *packet)
{
    return (struct lh_passage){.time_ns = packet->time_ns, .frame = packet->frame, .ip_id = packet->ip_id};
}

/* One of the `repeats` of `model`, as a packet of its own. */
static inline struct lh_packet lh_packet_repeated(const struct lh_packet *model, const struct lh_passage *repeats,
                                                  uint32_t index)
{
    struct lh_packet packet = *model;
    packet.time_ns = repeats[index].time_ns;
    packet.frame = repeats[index].frame;
    packet.ip_id = repeats[index].ip_id;
    packet.bth.psn = lh_psn_add(model->bth.psn, 1 + index);
    packet.repeats = 0;
    return packet;
}
