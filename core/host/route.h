/* The kernel's route to a peer. */
#pragma once

#include <net/if.h>

#include "core/base/error.h"
#include "core/host/address.h"

struct lh_ip_route {
    struct in6_addr source;
    bool local; /* the peer is this host, and no netdev is crossed */
    bool by_gateway;
    char netdev[IF_NAMESIZE];
    char lower_netdev[IF_NAMESIZE]; /* under a VLAN, a macvlan or an IPoIB partition; otherwise empty */
    bool vlan;
    uint32_t netdev_mtu;
    uint32_t mtu; /* the route's own, if it has one; otherwise the netdev's */
    bool ipoib;
    struct in6_addr ipoib_gid;
    uint32_t ipoib_pkey; /* or 0 */
};

/* `local` is the address to send from, or NULL to let the kernel choose. IPv4-mapped addresses count as IPv4. */
bool lh_route_get(const struct sockaddr *local, const struct sockaddr *peer, struct lh_ip_route *route,
                  struct lh_error *err);
