/* IP addresses. Every one is held as IPv6, with IPv4 mapped into it (::ffff:a.b.c.d), as in a GID. */
#pragma once

#include <netinet/in.h>

enum { LH_IPV4_AT = 12, LH_IPV4_ADDRESS_BYTES = 4 };

/* From four bytes in network order. */
struct in6_addr lh_address_of_ipv4(const void *ipv4);

/* Unspecified (::) for NULL, for the wildcard address, and for a family that is not IP. */
struct in6_addr lh_address_of_socket(const struct sockaddr *socket);

struct lh_address_text {
    char text[INET6_ADDRSTRLEN];
};

/* A mapped address is written as IPv4. */
struct lh_address_text lh_address_text(const struct in6_addr *address);
