#include "core/host/route.h"

#include <linux/if_link.h>
#include <linux/rtnetlink.h>
#include <net/if_arp.h>
#include <string.h>

#include "core/base/bytes.h"
#include "core/host/netlink.h"

/* In an IPoIB link address, and in the broadcast one (RFC 4391). */
enum { IPOIB_GID_AT = 4, IPOIB_PKEY_AT = 8 };

/* Returns the length of the address in bits. */
static uint8_t put_address(struct nlmsghdr *message, uint16_t type, const struct in6_addr *address)
{
    size_t skip = IN6_IS_ADDR_V4MAPPED(address) ? LH_IPV4_AT : 0;
    mnl_attr_put(message, type, sizeof *address - skip, address->s6_addr + skip);
    return (uint8_t)(8 * (sizeof *address - skip));
}

struct answer {
    struct lh_ip_route *route;
    uint32_t netdev_index;
};

static int on_route(const struct nlmsghdr *message, void *context)
{
    struct answer *answer = context;
    struct lh_ip_route *route = answer->route;
    const struct rtmsg *header = mnl_nlmsg_get_payload(message);
    const struct nlattr *source = lh_netlink_find(message, sizeof *header, RTA_PREFSRC);
    uint8_t ipv4[LH_IPV4_ADDRESS_BYTES];
    if (IN6_IS_ADDR_UNSPECIFIED(&route->source) && !lh_netlink_copy(source, &route->source, sizeof route->source) &&
        lh_netlink_copy(source, ipv4, sizeof ipv4))
        route->source = lh_address_of_ipv4(ipv4);
    route->local = header->rtm_type == RTN_LOCAL;
    route->by_gateway =
        lh_netlink_find(message, sizeof *header, RTA_GATEWAY) || lh_netlink_find(message, sizeof *header, RTA_VIA);
    lh_netlink_copy(lh_netlink_find(message, sizeof *header, RTA_OIF), &answer->netdev_index, sizeof(uint32_t));
    lh_netlink_copy(lh_netlink_find_nested(lh_netlink_find(message, sizeof *header, RTA_METRICS), RTAX_MTU),
                    &route->mtu, sizeof route->mtu);
    return MNL_CB_OK;
}

static int on_link(const struct nlmsghdr *message, void *context)
{
    struct lh_ip_route *route = context;
    const struct ifinfomsg *header = mnl_nlmsg_get_payload(message);
    lh_netlink_copy(lh_netlink_find(message, sizeof *header, IFLA_MTU), &route->netdev_mtu, sizeof route->netdev_mtu);

    const char *kind = lh_netlink_text(
        lh_netlink_find_nested(lh_netlink_find(message, sizeof *header, IFLA_LINKINFO), IFLA_INFO_KIND));
    route->vlan = kind && strcmp(kind, "vlan") == 0;

    /* A veth's link is its peer, and one in another namespace has an index that means nothing here. */
    uint32_t lower = 0;
    if (kind && strcmp(kind, "veth") != 0 && !lh_netlink_find(message, sizeof *header, IFLA_LINK_NETNSID) &&
        lh_netlink_copy(lh_netlink_find(message, sizeof *header, IFLA_LINK), &lower, sizeof lower))
        if_indextoname(lower, route->lower_netdev);

    uint8_t address[IPOIB_GID_AT + sizeof route->ipoib_gid];
    route->ipoib = header->ifi_type == ARPHRD_INFINIBAND &&
                   lh_netlink_copy(lh_netlink_find(message, sizeof *header, IFLA_ADDRESS), address, sizeof address);
    if (route->ipoib)
        memcpy(&route->ipoib_gid, address + IPOIB_GID_AT, sizeof route->ipoib_gid);
    if (route->ipoib &&
        lh_netlink_copy(lh_netlink_find(message, sizeof *header, IFLA_BROADCAST), address, sizeof address))
        route->ipoib_pkey = lh_be16(address + IPOIB_PKEY_AT);
    return MNL_CB_OK;
}

static int ask_route(const struct sockaddr *peer, struct answer *answer)
{
    struct in6_addr to = lh_address_of_socket(peer);
    const struct sockaddr_in6 *scoped = (const void *)peer;
    struct lh_netlink_request request;
    struct nlmsghdr *message = lh_netlink_start(&request, RTM_GETROUTE, 0);
    struct rtmsg *header = mnl_nlmsg_put_extra_header(message, sizeof *header);
    header->rtm_family = IN6_IS_ADDR_V4MAPPED(&to) ? AF_INET : AF_INET6;
    header->rtm_dst_len = put_address(message, RTA_DST, &to);
    if (!IN6_IS_ADDR_UNSPECIFIED(&answer->route->source))
        header->rtm_src_len = put_address(message, RTA_SRC, &answer->route->source);
    if (peer->sa_family == AF_INET6 && scoped->sin6_scope_id)
        mnl_attr_put_u32(message, RTA_OIF, scoped->sin6_scope_id);
    return lh_netlink_ask(NETLINK_ROUTE, message, on_route, answer);
}

static int ask_link(const struct answer *answer)
{
    struct lh_netlink_request request;
    struct nlmsghdr *message = lh_netlink_start(&request, RTM_GETLINK, 0);
    struct ifinfomsg *header = mnl_nlmsg_put_extra_header(message, sizeof *header);
    header->ifi_index = (int)answer->netdev_index;
    if_indextoname(answer->netdev_index, answer->route->netdev);
    return lh_netlink_ask(NETLINK_ROUTE, message, on_link, answer->route);
}

bool lh_route_get(const struct sockaddr *local, const struct sockaddr *peer, struct lh_ip_route *route,
                  struct lh_error *err)
{
    struct in6_addr to = lh_address_of_socket(peer);
    *route = (struct lh_ip_route){.source = lh_address_of_socket(local)};
    struct answer answer = {.route = route};
    int cause = ask_route(peer, &answer);
    if (cause == 0)
        cause = ask_link(&answer);
    if (cause != 0)
        return lh_fail(err, "check the address, and the routes with ip route", "no route to %s: %s",
                       lh_address_text(&to).text, strerror(cause));
    if (route->mtu == 0)
        route->mtu = route->netdev_mtu;
    return true;
}
