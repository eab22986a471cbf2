/* The headers inside an iWARP TCP stream: MPA (RFC 5044), DDP (RFC 5041) and RDMAP (RFC 5040).
 * Where they start is for the caller to know, since frames need not align with segments. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The request or reply that opens each direction. */
struct lh_mpa_start {
    bool rejected;
    uint32_t stream_bytes; /* with its private data: the first frame starts this far on */
};

/* False unless `bytes` starts with a whole request or reply header. */
bool lh_mpa_start_parse(const uint8_t *bytes, size_t count, struct lh_mpa_start *start);

enum lh_rdmap_opcode {
    LH_RDMAP_WRITE,
    LH_RDMAP_READ_REQUEST,
    LH_RDMAP_READ_RESPONSE,
    LH_RDMAP_SEND,
    LH_RDMAP_SEND_INVALIDATE,
    LH_RDMAP_SEND_SOLICITED,
    LH_RDMAP_SEND_SOLICITED_INVALIDATE,
    LH_RDMAP_TERMINATE,
    LH_RDMAP_IMMEDIATE, /* this and the rest: RFC 7306 */
    LH_RDMAP_IMMEDIATE_SOLICITED,
    LH_RDMAP_ATOMIC_REQUEST,
    LH_RDMAP_ATOMIC_RESPONSE,
};

struct lh_fpdu {
    enum lh_rdmap_opcode opcode;
    bool last;              /* it ends its message */
    uint32_t stream_bytes;  /* with length, pad and CRC, without markers: the next frame starts this far on */
    uint32_t payload_bytes; /* the application's data: 0 unless it is a WRITE, a READ response or a SEND */
};

/* False if there are too few bytes, or if they cannot start a frame. About one in 3,000 random strings passes, so
 * to find frames in a stream whose start was missed, ask that several follow one another. */
bool lh_fpdu_parse(const uint8_t *bytes, size_t count, struct lh_fpdu *fpdu);
