#include "capture/decode/iwarp.h"

#include <string.h>

#include "core/base/bytes.h"
#include "core/base/numbers.h"

bool lh_mpa_start_parse(const uint8_t *bytes, size_t count, struct lh_mpa_start *start)
{
    enum { HEADER_BYTES = 20, KEY_BYTES = 16, REJECTED = 0x20 };
    if (count < HEADER_BYTES)
        return false;
    bool reply = memcmp(bytes, "MPA ID Rep Frame", KEY_BYTES) == 0;
    if (!reply && memcmp(bytes, "MPA ID Req Frame", KEY_BYTES) != 0)
        return false;
    *start = (struct lh_mpa_start){
        .rejected = reply && bytes[KEY_BYTES] & REJECTED,
        .stream_bytes = HEADER_BYTES + (uint32_t)lh_be16(bytes + 18),
    };
    return true;
}

static const struct {
    bool tagged, carries_data;
} messages[] = {
    [LH_RDMAP_WRITE] = {.tagged = true, .carries_data = true},
    [LH_RDMAP_READ_RESPONSE] = {.tagged = true, .carries_data = true},
    [LH_RDMAP_SEND] = {.carries_data = true},
    [LH_RDMAP_SEND_INVALIDATE] = {.carries_data = true},
    [LH_RDMAP_SEND_SOLICITED] = {.carries_data = true},
    [LH_RDMAP_SEND_SOLICITED_INVALIDATE] = {.carries_data = true},
    [LH_RDMAP_ATOMIC_RESPONSE] = {0},
};

bool lh_fpdu_parse(const uint8_t *bytes, size_t count, struct lh_fpdu *fpdu)
{
    enum { LENGTH_BYTES = 2, CONTROL_BYTES = 2, CRC_BYTES = 4, TAGGED_BYTES = 14, UNTAGGED_BYTES = 18 };
    enum { TAGGED = 0x80, LAST = 0x40, DDP_VERSION_1 = 0x01, OPCODE_MASK = 0x0f, RDMAP_VERSION_1 = 0x40 };
    if (count < LENGTH_BYTES + CONTROL_BYTES)
        return false;
    uint32_t length = lh_be16(bytes);
    uint8_t ddp = bytes[2];
    uint8_t opcode = bytes[3] & OPCODE_MASK;
    if ((ddp & ~(TAGGED | LAST)) != DDP_VERSION_1 || (bytes[3] & ~OPCODE_MASK) != RDMAP_VERSION_1)
        return false;
    bool tagged = ddp & TAGGED;
    uint32_t header_bytes = tagged ? TAGGED_BYTES : UNTAGGED_BYTES;
    if (opcode >= LH_COUNT_OF(messages) || messages[opcode].tagged != tagged || length < header_bytes)
        return false;
    *fpdu = (struct lh_fpdu){
        .opcode = (enum lh_rdmap_opcode)opcode,
        .last = ddp & LAST,
        .stream_bytes = 4 * (uint32_t)lh_divide_up(LENGTH_BYTES + length, 4) + CRC_BYTES,
        .payload_bytes = messages[opcode].carries_data ? length - header_bytes : 0,
    };
    return true;
}
