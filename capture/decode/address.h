/* One type for every address that a packet can have, so that flows are keyed alike on every transport. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "core/base/bytes.h"

/* An IPv6 address or a GID as it is, and IPv4 as ::ffff:a.b.c.d. LIDs and MACs lie in the reserved block 0::/8. */
struct lh_address {
    union {
        uint8_t bytes[16];
        uint64_t words[2]; /* for hashing and comparing */
    };
};

enum { LH_ADDRESS_TEXT_BYTES = 48 };

/* Where the shorter addresses have their mark. */
enum { LH_ADDRESS_MARK_AT = 1, LH_ADDRESS_MARK_LID = 0xfd, LH_ADDRESS_MARK_MAC = 0xfe };

static inline void lh_address_set_ipv4(struct lh_address *address, const uint8_t *bytes)
{
    *address = (struct lh_address){.bytes = {[10] = 0xff, [11] = 0xff}};
    memcpy(address->bytes + 12, bytes, 4);
}

static inline void lh_address_set_ipv6(struct lh_address *address, const uint8_t *bytes)
{
    memcpy(address->bytes, bytes, 16);
}

static inline void lh_address_set_lid(struct lh_address *address, const uint8_t *bytes)
{
    *address = (struct lh_address){.bytes = {[LH_ADDRESS_MARK_AT] = LH_ADDRESS_MARK_LID}};
    memcpy(address->bytes + 14, bytes, 2);
}

static inline void lh_address_set_mac(struct lh_address *address, const uint8_t *bytes)
{
    *address = (struct lh_address){.bytes = {[LH_ADDRESS_MARK_AT] = LH_ADDRESS_MARK_MAC}};
    memcpy(address->bytes + 10, bytes, 6);
}

static inline bool lh_address_equal(const struct lh_address *a, const struct lh_address *b)
{
    return ((a->words[0] ^ b->words[0]) | (a->words[1] ^ b->words[1])) == 0;
}

static inline bool lh_address_is_ipv4(const struct lh_address *address)
{
    return address->words[0] == 0 && lh_be32(address->bytes + 8) == 0xffff;
}

/* Writes "192.0.2.1", "2001:db8::1", "LID 4" or "02:00:00:00:00:01", and returns `text`. */
const char *lh_address_format(const struct lh_address *address, char text[LH_ADDRESS_TEXT_BYTES]);
