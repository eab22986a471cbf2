/* What happened on one flow, step by step. Times are the tap's; what is in flight is the sender's. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "core/wire/limit.h"

/* What a stretch of a flow's time went to: any enum lh_limit, or one of these. */
enum {
    LH_CAUSE_SENDING = LH_LIMIT_COUNT, /* also waiting for a turn behind other QPs */
    LH_CAUSE_WINDOW_OR_QUEUE,          /* a ceiling that fits the NIC's window as well as the application's queue */
    LH_CAUSE_QUEUE_OR_SENDER,          /* a rhythm that fits a full queue as well as the application's own timer */
    LH_CAUSE_COUNT,
};

const char *lh_cause_name(unsigned cause);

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
    int64_t position; /* packets from the flow's first; of an ACK or a NAK, the first that it does not acknowledge */
    uint32_t psn;     /* the first of a burst or a resend; the one that an ACK or a NAK carries */
    uint32_t packets; /* sent, or newly acknowledged. On iWARP this, `position` and `in_flight` count bytes. */
    double in_flight; /* after the event; unknown without ACKs */
    double rtt_ns;    /* of an ACK, or unknown */
    unsigned cause;   /* of a wait or a resend */
    enum lh_wait_end ended_by; /* of a wait */
    bool stall;                /* the wait is far longer than a round trip, with data outstanding */
};

/* Hears the events of one flow, in order of their start. They come in batches, late. */
struct lh_observer {
    uint32_t flow_id;
    void (*hear)(void *context, const struct lh_event *event);
    void *context;
};
