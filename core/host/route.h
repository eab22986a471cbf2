/* The kernel's route to a peer. */
#pragma once

#include <net/if.h>
#include <netinet/in.h>

#include "core/base/error.h"

struct lh_ip_route {
    struct in6_addr source; /* IPv4 is ::ffff:a.b.c.d, as in a GID */
    bool local;             /* the peer is this host, and no netdev is crossed */
    bool by_gateway;
    char netdev[IF_NAMESIZE];
    char lower_netdev[IF_NAMESIZE]; /* under a VLAN, a macvlan or an IPoIB partition; otherwise empty */
    bool vlan;
    uint32_t netdev_mtu;
    uint32_t mtu; /* the route's own, if it has one; otherwise the netdev's */
    bool ipoib;
    struct in6_addr ipoib_gid;
};

/* `local` is the address to send from, or NULL to let the kernel choose. IPv4-mapped addresses count as IPv4. */
bool lh_route_get(const struct sockaddr *local, const struct sockaddr *peer, struct lh_ip_route *route,
                  struct lh_error *err);

struct lh_address_text {
    char text[INET6_ADDRSTRLEN];
};

/* An IPv4-mapped address is written as IPv4. */
struct lh_address_text lh_address_text(const struct in6_addr *address);
