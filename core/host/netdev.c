#include "core/host/netdev.h"

#include <linux/dcbnl.h>
#include <linux/ethtool.h>
#include <linux/ethtool_netlink.h>
#include <linux/genetlink.h>
#include <linux/rtnetlink.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "core/base/numbers.h"
#include "core/host/netlink.h"

static void count(double *total, uint64_t frames)
{
    *total = (lh_known(*total) ? *total : 0) + (double)frames;
}

static struct nlmsghdr *start_generic(struct lh_netlink_request *request, uint16_t family, uint8_t command)
{
    struct nlmsghdr *message = lh_netlink_start(request, family, 0);
    struct genlmsghdr *header = mnl_nlmsg_put_extra_header(message, sizeof *header);
    *header = (struct genlmsghdr){.cmd = command, .version = 1};
    return message;
}

static int on_family(const struct nlmsghdr *message, void *family)
{
    lh_netlink_copy(lh_netlink_find(message, GENL_HDRLEN, CTRL_ATTR_FAMILY_ID), family, sizeof(uint16_t));
    return MNL_CB_OK;
}

static int on_pause(const struct nlmsghdr *message, void *context)
{
    struct lh_flow_control *flow = context;
    uint8_t on = 0;
    if (lh_netlink_copy(lh_netlink_find(message, GENL_HDRLEN, ETHTOOL_A_PAUSE_RX), &on, sizeof on))
        flow->pause_rx = on != 0;
    if (lh_netlink_copy(lh_netlink_find(message, GENL_HDRLEN, ETHTOOL_A_PAUSE_TX), &on, sizeof on))
        flow->pause_tx = on != 0;
    const struct nlattr *statistics = lh_netlink_find(message, GENL_HDRLEN, ETHTOOL_A_PAUSE_STATS);
    uint64_t frames = 0;
    if (lh_netlink_copy(lh_netlink_find_nested(statistics, ETHTOOL_A_PAUSE_STAT_TX_FRAMES), &frames, sizeof frames))
        count(&flow->pauses_sent, frames);
    if (lh_netlink_copy(lh_netlink_find_nested(statistics, ETHTOOL_A_PAUSE_STAT_RX_FRAMES), &frames, sizeof frames))
        count(&flow->pauses_received, frames);
    return MNL_CB_OK;
}

static int ask_pause(uint16_t family, const char *netdev, uint32_t flags, struct lh_flow_control *flow)
{
    struct lh_netlink_request request;
    struct nlmsghdr *message = start_generic(&request, family, ETHTOOL_MSG_PAUSE_GET);
    struct nlattr *header = mnl_attr_nest_start(message, ETHTOOL_A_PAUSE_HEADER);
    mnl_attr_put_strz(message, ETHTOOL_A_HEADER_DEV_NAME, netdev);
    mnl_attr_put_u32(message, ETHTOOL_A_HEADER_FLAGS, flags);
    mnl_attr_nest_end(message, header);
    return lh_netlink_ask(NETLINK_GENERIC, message, on_pause, flow);
}

static void read_pause(const char *netdev, struct lh_flow_control *flow)
{
    struct lh_netlink_request request;
    uint16_t family = 0;
    struct nlmsghdr *message = start_generic(&request, GENL_ID_CTRL, CTRL_CMD_GETFAMILY);
    mnl_attr_put_strz(message, CTRL_ATTR_FAMILY_NAME, ETHTOOL_GENL_NAME);
    if (lh_netlink_ask(NETLINK_GENERIC, message, on_family, &family) != 0)
        return;
    /* Older kernels refuse to be asked for the frame counts. */
    if (ask_pause(family, netdev, ETHTOOL_FLAG_STATS, flow) != 0)
        ask_pause(family, netdev, 0, flow);
}

static int on_dcb(const struct nlmsghdr *message, void *context)
{
    struct lh_flow_control *flow = context;
    struct ieee_pfc pfc;
    const struct nlattr *ieee = lh_netlink_find(message, sizeof(struct dcbmsg), DCB_ATTR_IEEE);
    if (!lh_netlink_copy(lh_netlink_find_nested(ieee, DCB_ATTR_IEEE_PFC), &pfc, sizeof pfc))
        return MNL_CB_OK;
    flow->pfc_priorities = pfc.pfc_en;
    /* With PFC off, some drivers show global pause frames under priority 0, and those are counted already. */
    for (size_t priority = 0; pfc.pfc_en && priority < LH_COUNT_OF(pfc.requests); priority++) {
        count(&flow->pauses_sent, pfc.requests[priority]);
        count(&flow->pauses_received, pfc.indications[priority]);
    }
    return MNL_CB_OK;
}

static bool ask_ethtool(int fd, const char *netdev, void *command)
{
    struct ifreq request = {.ifr_data = command};
    snprintf(request.ifr_name, sizeof request.ifr_name, "%s", netdev);
    return ioctl(fd, SIOCETHTOOL, &request) == 0;
}

/*
 * mlx5 answers DCB from a copy of its counters, which it renews only when ethtool's statistics are read. The kernel
 * writes as many of those as there are by then, and more channels make more, so the buffer has room to spare.
 */
static void renew_statistics(const char *netdev)
{
    int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return;
    struct ethtool_drvinfo driver = {.cmd = ETHTOOL_GDRVINFO};
    struct ethtool_stats *statistics = NULL;
    if (ask_ethtool(fd, netdev, &driver))
        statistics = calloc(1, sizeof *statistics + (driver.n_stats + (size_t)UINT16_MAX) * sizeof(uint64_t));
    if (statistics) {
        statistics->cmd = ETHTOOL_GSTATS;
        statistics->n_stats = driver.n_stats;
        ask_ethtool(fd, netdev, statistics);
    }
    free(statistics);
    close(fd);
}

static void read_pfc(const char *netdev, struct lh_flow_control *flow)
{
    renew_statistics(netdev);
    struct lh_netlink_request request;
    struct nlmsghdr *message = lh_netlink_start(&request, RTM_GETDCB, 0);
    struct dcbmsg *header = mnl_nlmsg_put_extra_header(message, sizeof *header);
    header->cmd = DCB_CMD_IEEE_GET;
    mnl_attr_put_strz(message, DCB_ATTR_IFNAME, netdev);
    lh_netlink_ask(NETLINK_ROUTE, message, on_dcb, flow);
}

struct lh_flow_control lh_flow_control_read(const char *netdev)
{
    struct lh_flow_control flow = {LH_UNKNOWN, LH_UNKNOWN, LH_UNKNOWN, LH_UNKNOWN, LH_UNKNOWN};
    if (netdev[0] && strlen(netdev) < IF_NAMESIZE) {
        read_pause(netdev, &flow);
        read_pfc(netdev, &flow);
    }
    return flow;
}

struct qdisc_search {
    int netdev_index;
    bool netem;
};

static int on_qdisc(const struct nlmsghdr *message, void *context)
{
    struct qdisc_search *search = context;
    const struct tcmsg *header = mnl_nlmsg_get_payload(message);
    const char *kind = lh_netlink_text(lh_netlink_find(message, sizeof *header, TCA_KIND));
    if (kind && header->tcm_ifindex == search->netdev_index && strcmp(kind, "netem") == 0)
        search->netem = true;
    return MNL_CB_OK;
}

bool lh_netdev_has_netem(const char *netdev)
{
    struct qdisc_search search = {.netdev_index = (int)if_nametoindex(netdev)};
    if (search.netdev_index == 0)
        return false;
    struct lh_netlink_request request;
    struct nlmsghdr *message = lh_netlink_start(&request, RTM_GETQDISC, NLM_F_DUMP);
    mnl_nlmsg_put_extra_header(message, sizeof(struct tcmsg));
    lh_netlink_ask(NETLINK_ROUTE, message, on_qdisc, &search);
    return search.netem;
}
