/* A request of the program, as far as its order among the others depends on it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum {
    LH_SMALL_BYTES = 4096, /* a request up to this size is never cut */
    LH_TAIL_BYTES = 64,    /* the end of a WRITE, which programs poll, stays on the program's QP */
};

enum lh_request_kind {
    LH_REQUEST_WRITE,
    LH_REQUEST_READ,
    LH_REQUEST_SEND,
    LH_REQUEST_BARRIER, /* an atomic, a bind, an invalidation, or an opcode that we do not know */
};

/* Laid out as struct ibv_sge. */
struct lh_sge {
    uint64_t address;
    uint32_t bytes;
    uint32_t key;
};

struct lh_stripe_request {
    uint64_t id; /* the program's wr_id */
    uint64_t remote_address;
    uint32_t rkey;
    uint32_t bytes;
    uint8_t kind; /* an enum lh_request_kind */
    bool signalled, fenced, with_immediate;
    bool stays_whole; /* it is inline, or longer than the device allows */
};

/* What a key names, as the process that registered it says. */
enum lh_key_kind {
    LH_KEY_PENDING, /* the answer is on its way */
    LH_KEY_OTHER,   /* a memory window, or nothing known: lanes may not reach it */
    LH_KEY_REGION,  /* a region with addresses of its own, which any other key may name too */
    LH_KEY_VIRTUAL, /* a region that is reached by its virtual addresses, so that those of two keys can be compared */
};

static inline bool lh_request_is_large(const struct lh_stripe_request *request)
{
    return request->bytes > LH_SMALL_BYTES && request->kind <= LH_REQUEST_READ && !request->stays_whole;
}
