/*
 * A flow as the tracker keeps it: counters, and a log of its latest bursts and answers.
 *
 * A position is a PSN without the wrap, counted from the flow's first; on iWARP it is a byte of the TCP stream.
 * A READ request is logged as if it were the packets that it asks for, and their arrival as its ACKs, so that one
 * reader of logs serves every operation.
 */
#pragma once

#include "capture/decode/packet.h"
#include "core/base/clock.h"
#include "core/wire/psn.h"

enum lh_step_kind {
    LH_STEP_NEW,
    LH_STEP_AGAIN,
    LH_STEP_ACK,
    LH_STEP_NAK,
    LH_STEP_RNR_NAK,
    LH_STEP_GAP, /* READ data is missing from here on, up to the ACK that follows */
};

enum {
    LH_STEP_OPENS = 0x01,  /* its first packet starts a message */
    LH_STEP_CLOSES = 0x02, /* its last packet ends one */
    LH_STEP_ASKS = 0x04,   /* its last packet asks for an ACK */
    LH_STEP_READ = 0x08,
    LH_STEP_PAUSED = 0x10,     /* pause frames cover the gap before it */
    LH_STEP_NEAR_PAUSE = 0x40, /* a pause frame came in that gap */
    LH_STEP_LATE = 0x20,       /* a first copy, which later packets overtook */
};

/* A run of packets, back to back and within one message; or one answer. */
struct lh_step {
    int64_t start_ns;
    int64_t position;     /* of an answer: the first that it does not acknowledge */
    uint64_t route_bytes; /* what the route had carried with its first packet; for READ data, the route of that data */
    uint64_t asked_bytes; /* what the READs of the route had asked for with it */
    uint32_t length_ns;
    uint32_t span_bytes; /* what the route carried from there to its last packet */
    uint32_t count;
    uint32_t first_frame, last_frame;
    uint16_t messages; /* that end in it, or in the hole before it */
    uint8_t kind, flags;
};

/* All that goes from one host to another. */
struct lh_route {
    struct lh_address source, destination;
    struct lh_route *reverse;
    uint32_t id;
    uint64_t carried_bytes; /* on the wire, as seen at the tap */
    uint64_t asked_bytes;   /* on the wire, by new READ requests */
    uint64_t packets, resent_packets, marks, too_big;
    uint64_t cnps; /* that came back */
    int64_t first_cnp_ns;
    int64_t last_ns;                   /* of its latest burst */
    int64_t first_ns, first_answer_ns; /* or 0 */
    int64_t tcp_loop_ns, cm_loop_ns;   /* from a handshake's packet to its answer, at the least; or 0 */
    int64_t opened_ns;                 /* of a TCP SYN that is not yet answered, or 0 */
    uint32_t opened_seq;
    bool joined_late;                         /* data was in flight when the capture began */
    bool heard;                               /* an answer came back, to whichever flow */
    struct lh_flow *unpaired, *unpaired_last; /* flows whose answers are not yet known, oldest first */
};

enum lh_transport_kind { LH_OVER_RC, LH_OVER_XRC, LH_OVER_IWARP, LH_OVER_UC, LH_OVER_UD, LH_OVER_DC };

/* The names of the values above, in order. */
extern const char *const lh_transport_names[];

enum { LH_OPS = LH_OP_ATOMIC + 1 };

struct lh_flow {
    /* What nearly every packet touches comes first. */
    struct lh_step *run; /* the step that the next packet may extend, or NULL */
    int64_t next;        /* the first position never sent */
    int64_t cursor;      /* after the latest packet, new or resent */
    int64_t sent_ns;     /* of that packet */
    int64_t pace_ns;     /* the usual gap within a run */
    uint64_t recent;     /* bit n: the position n + 1 before the cursor was seen */
    uint64_t vantage;    /* where the latest new packet was captured */
    uint32_t first_psn;
    uint16_t ip_id;
    bool ids_vary, retired;
    uint64_t packets;
    uint64_t payload_bytes[LH_OPS]; /* with an estimate for what the capture missed */
    uint64_t wire_bytes;
    struct lh_route *route;

    struct lh_step *steps;
    uint32_t step_count, step_capacity;

    int64_t acked, acked_ns; /* the first position not acknowledged, and since when */
    uint64_t answers, answer_vantage;
    int64_t answered;                       /* the end of the latest answer that was logged */
    int64_t hole_end;                       /* of the latest positions that were skipped */
    int64_t nak;                            /* the position that a NAK asked for, plus one, until it is resent; or 0 */
    int64_t first_ask;                      /* the end of the first packet that asked for an ACK, or 0 */
    int64_t loop_ns;                        /* about a round trip, for the size of the log; or 0 */
    int64_t asked;                          /* the end of the latest packet that asked for an ACK */
    int64_t message_start, message_packets; /* plus one, of the message under way; of the latest. Or 0. */
    bool reading;                           /* the latest READ data did not end its message */
    bool open_read;                         /* the latest request is a READ whose count of packets is a guess */
    bool paired;
    bool trimmed; /* the log no longer reaches back to the flow's start */
    uint8_t transport, framing, ttl, answer_ttl, direction;
    uint32_t id, qpn, mtu, ack_every;
    uint32_t widened_packets; /* of the latest READ whose length the next PSN showed */
    uint32_t read_depth;      /* agreed when it was connected */
    bool by_cm;
    int64_t first_ns, rnr_wait_ns, ack_timeout_ns;
    uint64_t messages, resent_packets, rnr_naks;
    uint64_t naks;            /* of any kind, and holes in READ data */
    uint32_t resends_in_vain; /* of its first packet, since its latest new one */
    uint64_t size_bytes;      /* of the latest whole message */
    struct lh_flow *next_unpaired;

    struct lh_stream_state *iwarp;
};

static inline bool lh_flow_is_reliable(const struct lh_flow *flow)
{
    return flow->transport <= LH_OVER_IWARP;
}

/* Of the positions with this PSN, the nearest to what the flow sends next. */
static inline int64_t lh_flow_position_of(const struct lh_flow *flow, uint32_t psn)
{
    return flow->next + lh_psn_diff(psn, lh_psn_add(flow->first_psn, flow->next));
}

uint64_t lh_flow_payload_bytes(const struct lh_flow *flow);

/* Whether it has carried a tenth of `most_bytes` or more. */
static inline bool lh_flow_is_bulk(const struct lh_flow *flow, uint64_t most_bytes)
{
    return lh_flow_payload_bytes(flow) >= most_bytes / 10;
}

/* The mean bytes on the wire for each position, in the direction of the data. */
double lh_flow_wire_bytes_each(const struct lh_flow *flow);

/* The operation that carried most. */
enum lh_op lh_flow_op(const struct lh_flow *flow);

/* The receiver's largest TCP window; 0 if it is not known. */
uint64_t lh_flow_tcp_window_bytes(const struct lh_flow *flow);

/* Whether its log holds READ requests. Under iWARP it holds their data instead. */
static inline bool lh_flow_reads(const struct lh_flow *flow)
{
    return flow->transport != LH_OVER_IWARP && lh_flow_op(flow) == LH_OP_READ;
}

/* READ data goes against the requests. */
static inline const struct lh_route *lh_flow_data_route(const struct lh_flow *flow)
{
    return lh_flow_reads(flow) ? flow->route->reverse : flow->route;
}
