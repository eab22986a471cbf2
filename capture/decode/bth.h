/* The base transport header and what follows it on a connection. Inline, since nearly every packet comes this way. */
#pragma once

#include "capture/decode/layers.h"

static inline struct lh_bth lh_bth_read(const uint8_t *header)
{
    return (struct lh_bth){
        .dest_qpn = lh_be32(header + 4) & 0xffffff,
        .psn = lh_be32(header + 8) & 0xffffff,
        .opcode = header[0],
        .flags = (uint8_t)((header[4] & (LH_BTH_FECN | LH_BTH_BECN)) | (header[8] >> 7) * LH_BTH_ACK_REQUEST),
    };
}

/* Of the `sent_bytes` after the header, those that are not pad or CRC. Negative if the header is damaged. */
static inline int64_t lh_bth_body_bytes(const uint8_t *header, size_t sent_bytes)
{
    enum { VERSION_MASK = 0x0f };
    return header[1] & VERSION_MASK ? -1 : (int64_t)sent_bytes - (header[1] >> 4 & 3) - LH_ICRC_BYTES;
}

/* For RC, UC and XRC: adds the RETH or AETH to `bth`, if `in` holds it. XRC has `skip_bytes` before a request's.
 * Returns the payload's length, which is negative if the packet is damaged. */
static inline int64_t lh_bth_read_extensions(struct lh_bth *bth, struct lh_cursor in, size_t skip_bytes,
                                             int64_t body_bytes)
{
    const struct lh_opcode *opcode = lh_opcode_of(bth->opcode);
    const uint8_t *p;
    if (opcode->aeth && (p = lh_cursor_peek(&in, LH_AETH_BYTES))) {
        bth->flags |= LH_BTH_AETH;
        bth->syndrome = p[0];
    } else if (opcode->reth && (p = lh_cursor_peek(&in, skip_bytes + LH_RETH_BYTES))) {
        bth->flags |= LH_BTH_RETH;
        bth->message_bytes = lh_be32(p + skip_bytes + 12);
    }
    int64_t payload_bytes = body_bytes - (int64_t)skip_bytes - opcode->extension_bytes;
    return opcode->name && payload_bytes <= LH_MTU_MAX ? payload_bytes : -1;
}
