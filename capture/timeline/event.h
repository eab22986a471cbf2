/* What happened on one flow, step by step. Times are the tap's; what is in flight is the sender's. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* What the sender was doing while it sent nothing new. */
enum lh_wait {
    LH_WAIT_UNKNOWN,
    LH_WAIT_NONE,           /* it was sending, or it was the turn of another QP */
    LH_WAIT_QUEUE,          /* its packets stood in a queue beyond the tap */
    LH_WAIT_PACKETS,        /* the next ACK let it go on */
    LH_WAIT_MESSAGES,       /* the next completion did, and no ACK before it */
    LH_WAIT_EITHER,         /* the ACK that let it go on was also a completion */
    LH_WAIT_UNCLEAR,        /* it stopped between messages, and may have waited for an ACK or for its application */
    LH_WAIT_NOTHING_POSTED, /* it stopped between messages, and no ACK let it go on */
    LH_WAIT_LOST_PACKET,    /* it recovered from one */
    LH_WAIT_LATE_PACKET,    /* it recovered from a packet that others overtook */
    LH_WAIT_EARLY_TIMER,    /* it resent packets that were not lost */
    LH_WAIT_RNR,
    LH_WAIT_PAUSE,
    LH_WAIT_SLOWED,    /* it sent slowly after CNPs */
    LH_WAIT_NO_ANSWER, /* it kept resending until the capture ended */
    LH_WAIT_COUNT,
};

static inline uint32_t lh_wait_bit(enum lh_wait wait)
{
    return UINT32_C(1) << wait;
}

/* Sets of those bits. */
enum {
    LH_WAITS_BETWEEN_MESSAGES = 1 << LH_WAIT_MESSAGES | 1 << LH_WAIT_EITHER | 1 << LH_WAIT_UNCLEAR,
    LH_WAITS_RECOVERING =
        1 << LH_WAIT_LOST_PACKET | 1 << LH_WAIT_LATE_PACKET | 1 << LH_WAIT_EARLY_TIMER | 1 << LH_WAIT_RNR,
};

enum lh_wait_end {
    LH_ENDED_BY_SENDER,
    LH_ENDED_BY_ACK,
    LH_ENDED_BY_NAK,
    LH_ENDED_BY_TIMEOUT,
    LH_ENDED_BY_RNR_TIMER,
    LH_ENDED_BY_RESUME,
    LH_ENDED_BY_NOTHING
};

/* The names of the values above, in order. */
extern const char *const lh_wait_end_names[];

/* On a READ flow a burst is a request, for so many packets, and an ACK is the arrival of its data. */
enum lh_event_kind {
    LH_EVENT_BURST, /* new packets, back to back; it ends at the latest with a packet that asks for an ACK */
    LH_EVENT_WAIT,  /* no new packets; it is given at its start, and the ACKs and resends within it follow */
    LH_EVENT_ACK,   /* only those that acknowledge something new */
    LH_EVENT_NAK,
    LH_EVENT_RNR_NAK,
    LH_EVENT_RESEND,
};

struct lh_event {
    enum lh_event_kind kind;
    int64_t start_ns, end_ns;         /* since 1970 */
    uint32_t first_frame, last_frame; /* of a wait: the frames on either side */
    int64_t position;   /* packets from the flow's first; of an ACK or a NAK, the first that it does not acknowledge */
    uint32_t psn;       /* the first of a burst or a resend; the one that an ACK or a NAK carries */
    uint32_t packets;   /* sent, or newly acknowledged. On iWARP this, `position` and `in_flight` count bytes. */
    double in_flight;   /* after the event; unknown without ACKs */
    double rtt_ns;      /* of an ACK, or unknown */
    enum lh_wait cause; /* of a wait or a resend */
    enum lh_wait_end ended_by; /* of a wait */
    bool stall;                /* the wait is far longer than a round trip, with data outstanding */
};

/* Hears the events of one flow, in order of their start. They come in batches, late. */
struct lh_observer {
    uint32_t flow_id;
    void (*hear)(void *context, const struct lh_event *event);
    void *context;
};
