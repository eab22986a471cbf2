#include "capture/decode/iwarp.h"

#include <string.h>

#include "core/base/bytes.h"
#include "core/base/numbers.h"

bool lh_mpa_start_parse(const uint8_t *bytes, size_t count, struct lh_mpa_start *start)
{
    enum { KEY_BYTES = 16, MARKERS = 0x80, CRC = 0x40, REJECTED = 0x20, ENHANCED = 0x10, DEPTH_MASK = 0x3fff };
    if (count < LH_MPA_START_BYTES)
        return false;
    bool reply = memcmp(bytes, "MPA ID Rep Frame", KEY_BYTES) == 0;
    if (!reply && memcmp(bytes, "MPA ID Req Frame", KEY_BYTES) != 0)
        return false;
    uint8_t flags = bytes[16];
    uint32_t private_bytes = lh_be16(bytes + 18);
    *start = (struct lh_mpa_start){
        .reply = reply,
        .rejected = reply && flags & REJECTED,
        .markers = flags & MARKERS,
        .crc = flags & CRC,
        .stream_bytes = LH_MPA_START_BYTES + private_bytes,
    };
    if (flags & ENHANCED && bytes[17] >= 2 && private_bytes >= 4 && count >= LH_MPA_START_BYTES + 4) {
        start->ird = lh_be16(bytes + 20) & DEPTH_MASK;
        start->ord = lh_be16(bytes + 22) & DEPTH_MASK;
    }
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
    enum { LENGTH_BYTES = 2, CRC_BYTES = 4, TAGGED_BYTES = 14, UNTAGGED_BYTES = 18 };
    enum { TAGGED = 0x80, LAST = 0x40, DDP_VERSION_1 = 0x01, OPCODE_MASK = 0x0f, RDMAP_VERSION_1 = 0x40 };
    if (count < LH_FPDU_HEADER_MIN_BYTES)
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
    if (opcode == LH_RDMAP_READ_REQUEST && count >= LH_FPDU_HEADER_MAX_BYTES)
        fpdu->read_bytes = lh_be32(bytes + 32);
    return true;
}
