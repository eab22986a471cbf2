/* Turns a captured frame into a packet. Every read is checked, so the frame may be cut anywhere or hold anything. */
#pragma once

#include <stddef.h>

#include "capture/decode/packet.h"
#include "capture/decode/record.h"

enum { LH_NESTING_MAX = 8 };

enum lh_decoded {
    LH_DECODED_PACKET, /* the only outcome that fills the packet */
    LH_DECODED_OTHER,  /* sound, but of no use to the analysis */
    LH_DECODED_DAMAGED,
    LH_DECODED_CLIPPED,
    LH_DECODED_TOO_DEEP,
    LH_DECODED_FRAGMENT,
    LH_DECODED_UNKNOWN_LINK,
};

/* Memory for what packets point to. Decoding takes from its start, which must be aligned as malloc() aligns. */
struct lh_details {
    uint8_t *at;
    size_t left;
};

/* One frame takes no more of the details than the second. The first is more than Linux puts in a TCP segment. */
enum { LH_TCP_KEPT_MAX_BYTES = 1 << 19, LH_DETAILS_MAX_BYTES = LH_TCP_KEPT_MAX_BYTES + 256 };

/* `details` must have LH_DETAILS_MAX_BYTES left. The packet does not point into the record. */
enum lh_decoded lh_decode(const struct lh_record *record, struct lh_packet *packet, struct lh_details *details);

/* Where the next packet goes, and the next repeat. */
struct lh_batch_end {
    struct lh_packet *packet;
    struct lh_passage *repeat;
};

/* A shortcut for what large captures are made of: RC over RoCEv2 on Ethernet, with one VLAN tag at most. Adds the
 * packets that lh_decode() would give, as repeats where it can, and moves `end` past them. Stops at the first record
 * that is anything else, and returns how many it did. */
size_t lh_decode_plain(const struct lh_record *records, size_t count, struct lh_batch_end *end);

/* The time in an ERF record's own header, which is finer than that of the file around it; else the record's. */
int64_t lh_erf_time_ns(const struct lh_record *record);
