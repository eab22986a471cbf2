/* A port's counters, and what each driver's names for them mean. They are totals for all QPs on the port. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "core/base/error.h"

enum lh_counted {
    LH_COUNTED_OTHER,
    LH_COUNTED_TRAFFIC,
    /* At the sender. */
    LH_COUNTED_ACK_TIMEOUT,
    LH_COUNTED_GO_BACK, /* Soft-RoCE counts timeouts and NAKs as one */
    LH_COUNTED_ADAPTIVE_RESEND,
    LH_COUNTED_SEQUENCE_NAK,
    LH_COUNTED_READ_GAP,
    LH_COUNTED_RNR_NAK,
    LH_COUNTED_GAVE_UP,
    LH_COUNTED_CNP_RECEIVED,
    LH_COUNTED_CREDIT_WAIT,
    LH_COUNTED_TCP_RESEND,
    LH_COUNTED_PAUSE,
    /* At the receiver. */
    LH_COUNTED_PSN_GAP,
    LH_COUNTED_DUPLICATE,
    LH_COUNTED_NO_RECEIVE,
    LH_COUNTED_ECN_MARK,
    LH_COUNTED_CNP_SENT,
    /* At either. */
    LH_COUNTED_DISCARD,
    LH_COUNTED_LINK_ERROR,
};

struct lh_counter_meaning {
    const char *name;
    enum lh_counted counted;
    const char *meaning; /* lower case, no full stop */
};

/* Never NULL: a name that is not in the table is LH_COUNTED_OTHER, with no meaning. */
const struct lh_counter_meaning *lh_counter_meaning(const char *name);

enum { LH_COUNTERS_MAX = 256 };

struct lh_counter {
    char name[56];
    uint64_t value;
};

struct lh_counters {
    size_t count;
    struct lh_counter items[LH_COUNTERS_MAX];
};

/* Does nothing if the name is there already, or if there is no room. */
void lh_counters_add(struct lh_counters *counters, const char *name, uint64_t value);

/*
 * The driver's counters through RDMA netlink, the standard ones from sysfs, and the pause and PFC frames of the
 * netdev as "rx_pause" and "tx_pause". What cannot be read is left out.
 */
void lh_counters_read(const char *device, uint32_t port, struct lh_counters *counters);

/* The same from a copy of sysfs alone. */
void lh_counters_read_sysfs(const char *sysfs, const char *device, uint32_t port, struct lh_counters *counters);

/* How far one counter rose. Unknown if either reading lacks it, or if it was reset in between. */
double lh_counter_rise(const struct lh_counters *before, const struct lh_counters *after, const char *name);

/* The same, summed over the counters of one meaning. Unknown if the driver has none. */
double lh_counters_rise(const struct lh_counters *before, const struct lh_counters *after, enum lh_counted counted);
