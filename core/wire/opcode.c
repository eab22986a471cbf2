#include "core/wire/opcode.h"

enum { RETH = LH_RETH_BYTES, AETH = LH_AETH_BYTES, IMMEDIATE = LH_IMMEDIATE_BYTES, FETH = 4 };

#define FIRST .first = true
#define LAST .last = true
#define ONLY FIRST, LAST
#define WITH_RETH .reth = true
#define ANSWER .response = true, .aeth = true

const struct lh_opcode lh_opcodes[LH_OPCODE_CODES] = {
    [LH_SEND_FIRST] = {"send-first", LH_OP_SEND, 0, FIRST},
    [LH_SEND_MIDDLE] = {"send-middle", LH_OP_SEND, 0},
    [LH_SEND_LAST] = {"send-last", LH_OP_SEND, 0, LAST},
    [LH_SEND_LAST_IMMEDIATE] = {"send-last-immediate", LH_OP_SEND, IMMEDIATE, LAST},
    [LH_SEND_ONLY] = {"send-only", LH_OP_SEND, 0, ONLY},
    [LH_SEND_ONLY_IMMEDIATE] = {"send-only-immediate", LH_OP_SEND, IMMEDIATE, ONLY},
    [LH_WRITE_FIRST] = {"write-first", LH_OP_WRITE, RETH, FIRST, WITH_RETH},
    [LH_WRITE_MIDDLE] = {"write-middle", LH_OP_WRITE, 0},
    [LH_WRITE_LAST] = {"write-last", LH_OP_WRITE, 0, LAST},
    [LH_WRITE_LAST_IMMEDIATE] = {"write-last-immediate", LH_OP_WRITE, IMMEDIATE, LAST},
    [LH_WRITE_ONLY] = {"write-only", LH_OP_WRITE, RETH, ONLY, WITH_RETH},
    [LH_WRITE_ONLY_IMMEDIATE] = {"write-only-immediate", LH_OP_WRITE, RETH + IMMEDIATE, ONLY, WITH_RETH},
    [LH_READ_REQUEST] = {"read-request", LH_OP_READ, RETH, ONLY, WITH_RETH},
    [LH_READ_RESPONSE_FIRST] = {"read-response-first", LH_OP_READ, AETH, FIRST, ANSWER},
    [LH_READ_RESPONSE_MIDDLE] = {"read-response-middle", LH_OP_READ, 0, .response = true},
    [LH_READ_RESPONSE_LAST] = {"read-response-last", LH_OP_READ, AETH, LAST, ANSWER},
    [LH_READ_RESPONSE_ONLY] = {"read-response-only", LH_OP_READ, AETH, ONLY, ANSWER},
    [LH_ACKNOWLEDGE] = {"acknowledge", LH_OP_WRITE, AETH, ANSWER},
    [LH_ATOMIC_ACKNOWLEDGE] = {"atomic-acknowledge", LH_OP_ATOMIC, AETH + LH_ATOMIC_ACK_BYTES, ONLY, ANSWER},
    [LH_COMPARE_SWAP] = {"compare-swap", LH_OP_ATOMIC, LH_ATOMIC_BYTES, ONLY},
    [LH_FETCH_ADD] = {"fetch-add", LH_OP_ATOMIC, LH_ATOMIC_BYTES, ONLY},
    [LH_SEND_LAST_INVALIDATE] = {"send-last-invalidate", LH_OP_SEND, IMMEDIATE, LAST},
    [LH_SEND_ONLY_INVALIDATE] = {"send-only-invalidate", LH_OP_SEND, IMMEDIATE, ONLY},
    [LH_FLUSH] = {"flush", LH_OP_ATOMIC, FETH + RETH, ONLY},
    [LH_ATOMIC_WRITE] = {"atomic-write", LH_OP_ATOMIC, RETH, ONLY, WITH_RETH},
};
