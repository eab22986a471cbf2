/* One frame as it was captured, before decoding. */
#pragma once

#include <stdint.h>

/* The LINKTYPE_ numbers of pcap and pcapng files. */
enum lh_link_type {
    LH_LINK_NULL = 0,
    LH_LINK_ETHERNET = 1,
    LH_LINK_RAW = 101,
    LH_LINK_LOOP = 108,
    LH_LINK_SLL = 113,
    LH_LINK_ERF = 197,
    LH_LINK_IPV4 = 228,
    LH_LINK_IPV6 = 229,
    LH_LINK_IPOIB = 242,
    LH_LINK_INFINIBAND = 247,
    LH_LINK_SLL2 = 276,
};

enum { LH_RECORD_MAX_BYTES = 1 << 20 };

/* In the year 2116. The sum of two times does not overflow. */
#define LH_TIME_MAX_NS (INT64_MAX / 2)

struct lh_record {
    int64_t time_ns; /* since 1970, from 0 to LH_TIME_MAX_NS */
    const uint8_t *bytes;
    uint32_t kept_bytes; /* at `bytes` */
    uint32_t wire_bytes;
    uint32_t frame;     /* its number in its file, from 1 */
    uint16_t file;      /* which of several files */
    uint16_t link_type; /* enum lh_link_type, or one that we do not know */
    uint16_t interface;
    uint8_t direction; /* enum lh_direction */
};
