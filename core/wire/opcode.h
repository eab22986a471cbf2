/* The opcodes of the base transport header (BTH), and the headers that follow each. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "core/wire/path.h"

enum {
    LH_ROCE2_UDP_PORT = 4791,
    LH_BTH_BYTES = 12,
    LH_RETH_BYTES = 16,
    LH_AETH_BYTES = 4,
    LH_IMMEDIATE_BYTES = 4, /* also the key to invalidate (IETH) */
    LH_ATOMIC_BYTES = 28,
    LH_ATOMIC_ACK_BYTES = 8,
    LH_DETH_BYTES = 8,
    LH_ICRC_BYTES = 4,
};

/* The top three bits of an opcode. NVIDIA's DC borrows the opcodes of RD, which nothing else uses. */
enum lh_service {
    LH_SERVICE_RC = 0x00,
    LH_SERVICE_UC = 0x20,
    LH_SERVICE_DC = 0x40,
    LH_SERVICE_UD = 0x60,
    LH_SERVICE_CNP = 0x80,
    LH_SERVICE_XRC = 0xa0,
    LH_SERVICE_VENDOR = 0xc0,
};

/* The low five bits, and so the whole opcode on RC. */
enum lh_opcode_code {
    LH_SEND_FIRST,
    LH_SEND_MIDDLE,
    LH_SEND_LAST,
    LH_SEND_LAST_IMMEDIATE,
    LH_SEND_ONLY,
    LH_SEND_ONLY_IMMEDIATE,
    LH_WRITE_FIRST,
    LH_WRITE_MIDDLE,
    LH_WRITE_LAST,
    LH_WRITE_LAST_IMMEDIATE,
    LH_WRITE_ONLY,
    LH_WRITE_ONLY_IMMEDIATE,
    LH_READ_REQUEST,
    LH_READ_RESPONSE_FIRST,
    LH_READ_RESPONSE_MIDDLE,
    LH_READ_RESPONSE_LAST,
    LH_READ_RESPONSE_ONLY,
    LH_ACKNOWLEDGE,
    LH_ATOMIC_ACKNOWLEDGE,
    LH_COMPARE_SWAP,
    LH_FETCH_ADD,
    LH_SEND_LAST_INVALIDATE = 0x16,
    LH_SEND_ONLY_INVALIDATE,
    LH_FLUSH = 0x1c,
    LH_ATOMIC_WRITE,
    LH_OPCODE_CODES = 0x20,
};

enum { LH_OPCODE_CNP_INFINIBAND = 0x80, LH_OPCODE_CNP_ROCE = 0x81 };

/* The syndrome byte of an AETH: a kind, and in the low five bits credits, an RNR timer code or a NAK's reason. */
enum {
    LH_SYNDROME_KIND_MASK = 0x60,
    LH_SYNDROME_VALUE_MASK = 0x1f,
    LH_SYNDROME_ACK = 0x00,
    LH_SYNDROME_RNR_NAK = 0x20,
    LH_SYNDROME_NAK = 0x60,
    LH_SYNDROME_SEQUENCE_NAK = 0x60, /* the only NAK that a connection survives */
    LH_SYNDROME_NO_CREDITS = 0x1f,
};

struct lh_opcode {
    const char *name;        /* NULL if the code is reserved */
    enum lh_op op;           /* means nothing for LH_ACKNOWLEDGE */
    uint8_t extension_bytes; /* between the BTH and the payload, on RC and UC */
    bool first, last;        /* its place in a message; both, if it is the whole message */
    bool response;           /* it travels from the responder, under the requester's PSNs */
    bool reth, aeth;         /* the extensions start with this header */
};

extern const struct lh_opcode lh_opcodes[LH_OPCODE_CODES];

static inline const struct lh_opcode *lh_opcode_of(uint8_t opcode)
{
    return &lh_opcodes[opcode % LH_OPCODE_CODES];
}

static inline enum lh_service lh_service_of(uint8_t opcode)
{
    return opcode >= LH_SERVICE_VENDOR ? LH_SERVICE_VENDOR : (enum lh_service)(opcode & 0xe0);
}
