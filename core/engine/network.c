#include "core/engine/network.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/host/address.h"

enum { MAPPED_BITS = 8 * LH_IPV4_AT, ADDRESS_BITS = 128 };

bool lh_network_parse(const char *text, struct lh_network *network, struct lh_error *err)
{
    char address[INET6_ADDRSTRLEN + 1];
    size_t length = strcspn(text, "/");
    snprintf(address, sizeof(address), "%.*s", (int)(length < sizeof(address) ? length : 0), text);
    struct in_addr v4;
    bool is_v4 = inet_pton(AF_INET, address, &v4) == 1;
    if (is_v4)
        network->address = lh_address_of_ipv4(&v4);
    bool good = is_v4 || inet_pton(AF_INET6, address, &network->address) == 1;

    network->prefix_bits = ADDRESS_BITS;
    if (text[length] == '/') {
        const char *bits = text + length + 1;
        size_t digits = strspn(bits, "0123456789");
        network->prefix_bits = (uint32_t)strtoul(bits, NULL, 10) + (is_v4 ? MAPPED_BITS : 0);
        good &= digits >= 1 && digits <= 3 && bits[digits] == '\0' && network->prefix_bits <= ADDRESS_BITS;
    }
    return good || lh_fail(err, "write it as 192.0.2.0/24, 2001:db8::/32 or 192.0.2.7", "'%s' is no network", text);
}

bool lh_network_holds(const struct lh_network *network, const struct in6_addr *address)
{
    /* "::/0" is all of IPv6, and none of IPv4. */
    if (IN6_IS_ADDR_V4MAPPED(address) && network->prefix_bits < MAPPED_BITS)
        return false;
    for (uint32_t bit = 0; bit < network->prefix_bits; bit++)
        if ((address->s6_addr[bit / 8] ^ network->address.s6_addr[bit / 8]) & 0x80 >> bit % 8)
            return false;
    return true;
}
