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

struct search {
    const struct in6_addr *peer;
    double rtt_ns;
};

static int on_socket(const struct nlmsghdr *message, void *context)
{
    struct search *search = context;
    const struct inet_diag_msg *socket = mnl_nlmsg_get_payload(message);
    struct in6_addr peer = lh_address_of_ipv4(socket->id.idiag_dst);
    if (socket->idiag_family == AF_INET6)
        memcpy(&peer, socket->id.idiag_dst, sizeof peer);
    struct tcp_info info;
    size_t needed_bytes = offsetof(struct tcp_info, tcpi_min_rtt) + sizeof info.tcpi_min_rtt;
    if (IN6_ARE_ADDR_EQUAL(&peer, search->peer) &&
        lh_netlink_copy(lh_netlink_find(message, sizeof *socket, INET_DIAG_INFO), &info, needed_bytes) &&
        info.tcpi_min_rtt != UINT32_MAX)
        search->rtt_ns = fmin(search->rtt_ns, (double)(info.tcpi_min_rtt * LH_NS_PER_US));
    return MNL_CB_OK;
}

double lh_tcp_rtt_ns(const struct in6_addr *peer)
{
    static const uint8_t families[] = {AF_INET, AF_INET6};
    struct search search = {peer, LH_UNKNOWN};
    for (size_t i = 0; i < LH_COUNT_OF(families); i++) {
        struct lh_netlink_request request;
        struct nlmsghdr *message = lh_netlink_start(&request, SOCK_DIAG_BY_FAMILY, NLM_F_DUMP);
        struct inet_diag_req_v2 *header = mnl_nlmsg_put_extra_header(message, sizeof *header);
        *header = (struct inet_diag_req_v2){.sdiag_family = families[i],
                                            .sdiag_protocol = IPPROTO_TCP,
                                            .idiag_ext = 1 << (INET_DIAG_INFO - 1),
                                            .idiag_states = CONNECTED_STATES};
        lh_netlink_ask(NETLINK_SOCK_DIAG, message, on_socket, &search);
    }
    return search.rtt_ns;
}
