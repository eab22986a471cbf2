/* What `longhaul boost` asks of the library, and what the library says of each QP. Both are in the shared records. */
#pragma once

#include <netinet/in.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include "core/wire/usual.h"

enum {
    LH_BOOST_KEY_BYTES = 32,
    LH_BOOST_PORT = 18526, /* each process listens on the first that is free, from this one on */
    LH_BOOST_PORTS = 128,
    LH_BOOST_QPS_MAX = 32,          /* of one process that are striped at one time */
    LH_BOOST_ACK_TIMEOUT = 18,      /* 1.07 s */
    LH_BOOST_RNR_TIMER = 12,        /* 0.64 ms */
    LH_BOOST_LEAST_RTT_NS = 500000, /* on a shorter link, the time that our thread takes to wake would show */
};

/* No verb tells a device's window. 512 is that of ConnectX with selective repeat. A smaller one gets more lanes. */
static inline uint32_t lh_boost_window_packets(bool is_soft_roce)
{
    return is_soft_roce ? LH_SOFT_ROCE_WINDOW_PACKETS : 512;
}

struct lh_boost_settings {
    bool enabled;
    uint16_t port;
    uint32_t lanes;       /* 0 is as many as the link needs */
    double most_bps;      /* for each QP; 0 is no limit */
    struct in6_addr peer; /* the host to look on, if not that of the QP's GID; otherwise unspecified */
    uint8_t key[LH_BOOST_KEY_BYTES];
};

/* Why a QP has lanes, or has none. */
enum lh_boost_outcome {
    LH_BOOST_OFF,        /* the program ran under `watch` */
    LH_BOOST_NOT_NEEDED, /* no backlog of large WRITEs or READs has built up */
    LH_BOOST_STRIPED,
    LH_BOOST_NO_GAIN, /* it was striped until its own QP proved faster */
    LH_BOOST_NOT_RC,
    LH_BOOST_IWARP,
    LH_BOOST_OUT_OF_REACH, /* it posts or polls in a way that we cannot follow */
    LH_BOOST_REUSED,       /* it was reset and connected again */
    LH_BOOST_PACED,        /* the program gave it a rate limit */
    LH_BOOST_SHORT_LINK,
    LH_BOOST_NO_ADDRESS,
    LH_BOOST_NO_PEER,
    LH_BOOST_NO_ANSWER,
    LH_BOOST_WRONG_KEY,
    LH_BOOST_PEER_DECLINED,
    LH_BOOST_TOO_MANY,
    LH_BOOST_NO_RESOURCES,
    LH_BOOST_OUTCOMES,
};

struct lh_boost_record {
    _Atomic uint32_t outcome; /* an enum lh_boost_outcome */
    _Atomic uint32_t lanes;   /* that carry this QP's requests */
    _Atomic uint32_t peer_lanes;
    _Atomic bool short_of_lanes;      /* more were wanted than could be made */
    _Atomic bool is_rate_limited;     /* the pace is that of --rate-limit */
    _Atomic bool lost_peer;           /* the connection to the peer's library broke, which ended the striping */
    _Atomic bool rnr_timer_shortened; /* from 655 ms */
    _Atomic uint32_t raised_timeout;  /* the ACK timeout that the program asked for, if we raised it; otherwise 0 */
    _Atomic int64_t rtt_ns;           /* 0 if it was not measured */
    _Atomic uint64_t striped_bytes;
    _Atomic uint64_t pacing_bps, full_bps; /* the latest; the rate at which a probe found the link full, or 0 */
};
