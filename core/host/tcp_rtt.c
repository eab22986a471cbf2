#include "core/host/tcp_rtt.h"

#include <linux/inet_diag.h>
#include <linux/sock_diag.h>
#include <linux/tcp.h>
#include <string.h>

#include "core/base/clock.h"
#include "core/base/numbers.h"
#include "core/host/address.h"
#include "core/host/netlink.h"

/* With the kernel's numbers: ESTABLISHED, FIN_WAIT1, FIN_WAIT2, CLOSE_WAIT, LAST_ACK and CLOSING. */
enum { CONNECTED_STATES = 1 << 1 | 1 << 4 | 1 << 5 | 1 << 8 | 1 << 9 | 1 << 11 };

struct listing {
    void (*take)(const struct lh_tcp_connection *, void *);
    void *context;
};

static struct in6_addr address_of(uint8_t family, const void *bytes)
{
    struct in6_addr address = lh_address_of_ipv4(bytes);
    if (family == AF_INET6)
        memcpy(&address, bytes, sizeof address);
    return address;
}

static int on_socket(const struct nlmsghdr *message, void *context)
{
    const struct listing *listing = context;
    const struct inet_diag_msg *socket = mnl_nlmsg_get_payload(message);
    struct tcp_info info;
    size_t needed_bytes = offsetof(struct tcp_info, tcpi_min_rtt) + sizeof info.tcpi_min_rtt;
    bool timed = lh_netlink_copy(lh_netlink_find(message, sizeof *socket, INET_DIAG_INFO), &info, needed_bytes) &&
                 info.tcpi_min_rtt != UINT32_MAX;
    struct lh_tcp_connection connection = {
        .local = address_of(socket->idiag_family, socket->id.idiag_src),
        .peer = address_of(socket->idiag_family, socket->id.idiag_dst),
        .inode = socket->idiag_inode,
        .rtt_ns = timed ? (double)(info.tcpi_min_rtt * LH_NS_PER_US) : LH_UNKNOWN,
    };
    listing->take(&connection, listing->context);
    return MNL_CB_OK;
}

void lh_tcp_connections_list(void (*take)(const struct lh_tcp_connection *, void *), void *context)
{
    static const uint8_t families[] = {AF_INET, AF_INET6};
    for (size_t i = 0; i < LH_COUNT_OF(families); i++) {
        struct lh_netlink_request request;
        struct nlmsghdr *message = lh_netlink_start(&request, SOCK_DIAG_BY_FAMILY, NLM_F_DUMP);
        struct inet_diag_req_v2 *header = mnl_nlmsg_put_extra_header(message, sizeof *header);
        *header = (struct inet_diag_req_v2){.sdiag_family = families[i],
                                            .sdiag_protocol = IPPROTO_TCP,
                                            .idiag_ext = 1 << (INET_DIAG_INFO - 1),
                                            .idiag_states = CONNECTED_STATES};
        lh_netlink_ask(NETLINK_SOCK_DIAG, message, on_socket, &(struct listing){take, context});
    }
}

static void keep_least(const struct lh_tcp_connection *connection, void *context)
{
    struct lh_tcp_connection *least = context;
    if (IN6_ARE_ADDR_EQUAL(&connection->peer, &least->peer))
        least->rtt_ns = fmin(least->rtt_ns, connection->rtt_ns);
}

double lh_tcp_rtt_ns(const struct in6_addr *peer)
{
    struct lh_tcp_connection least = {.peer = *peer, .rtt_ns = LH_UNKNOWN};
    lh_tcp_connections_list(keep_least, &least);
    return least.rtt_ns;
}
