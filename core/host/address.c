#include "core/host/address.h"

#include <arpa/inet.h>
#include <string.h>

struct in6_addr lh_address_of_ipv4(const void *ipv4)
{
    struct in6_addr address = {.s6_addr = {[10] = 0xff, [11] = 0xff}};
    memcpy(address.s6_addr + LH_IPV4_AT, ipv4, LH_IPV4_ADDRESS_BYTES);
    return address;
}

struct in6_addr lh_address_of_socket(const struct sockaddr *socket)
{
    const struct sockaddr_in *ipv4 = (const void *)socket;
    const struct sockaddr_in6 *ipv6 = (const void *)socket;
    if (socket && socket->sa_family == AF_INET && ipv4->sin_addr.s_addr != INADDR_ANY)
        return lh_address_of_ipv4(&ipv4->sin_addr);
    return socket && socket->sa_family == AF_INET6 ? ipv6->sin6_addr : in6addr_any;
}

struct lh_address_text lh_address_text(const struct in6_addr *address)
{
    struct lh_address_text out = {0};
    if (IN6_IS_ADDR_V4MAPPED(address))
        inet_ntop(AF_INET, address->s6_addr + LH_IPV4_AT, out.text, sizeof out.text);
    else
        inet_ntop(AF_INET6, address, out.text, sizeof out.text);
    return out;
}
