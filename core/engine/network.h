/* A range of IP addresses, as --allow takes it. */
#pragma once

#include <netinet/in.h>

#include "core/base/error.h"

/* IPv4 is mapped into IPv6. */
struct lh_network {
    struct in6_addr address;
    uint32_t prefix_bits;
};

/* "192.0.2.0/24", "2001:db8::/32", or one address. */
bool lh_network_parse(const char *text, struct lh_network *network, struct lh_error *err);

bool lh_network_holds(const struct lh_network *network, const struct in6_addr *address);
