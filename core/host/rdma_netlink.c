#include "core/host/rdma_netlink.h"

#include <rdma/rdma_netlink.h>
#include <stdio.h>
#include <string.h>

#include "core/host/netlink.h"

struct search {
    const char *name;
    bool found;
    uint32_t index;
};

static int on_device(const struct nlmsghdr *message, void *context)
{
    struct search *search = context;
    const char *name = lh_netlink_text(lh_netlink_find(message, 0, RDMA_NLDEV_ATTR_DEV_NAME));
    if (name && strcmp(name, search->name) == 0)
        search->found = lh_netlink_copy(lh_netlink_find(message, 0, RDMA_NLDEV_ATTR_DEV_INDEX), &search->index,
                                        sizeof search->index);
    return MNL_CB_OK;
}

bool lh_rdma_device_index(const char *device, uint32_t *index)
{
    struct lh_netlink_request request;
    struct search search = {.name = device};
    struct nlmsghdr *message =
        lh_netlink_start(&request, RDMA_NL_GET_TYPE(RDMA_NL_NLDEV, RDMA_NLDEV_CMD_GET), NLM_F_DUMP);
    bool found = lh_netlink_ask(NETLINK_RDMA, message, on_device, &search) == 0 && search.found;
    *index = search.index;
    return found;
}

static bool ask_port(uint16_t command, const char *device, uint32_t port, mnl_cb_t on_message, void *context)
{
    uint32_t index;
    if (!lh_rdma_device_index(device, &index))
        return false;
    struct lh_netlink_request request;
    struct nlmsghdr *message = lh_netlink_start(&request, (uint16_t)RDMA_NL_GET_TYPE(RDMA_NL_NLDEV, command), 0);
    mnl_attr_put_u32(message, RDMA_NLDEV_ATTR_DEV_INDEX, index);
    mnl_attr_put_u32(message, RDMA_NLDEV_ATTR_PORT_INDEX, port);
    return lh_netlink_ask(NETLINK_RDMA, message, on_message, context) == 0;
}

static int on_port(const struct nlmsghdr *message, void *netdev)
{
    const char *name = lh_netlink_text(lh_netlink_find(message, 0, RDMA_NLDEV_ATTR_NDEV_NAME));
    if (name)
        snprintf(netdev, IF_NAMESIZE, "%s", name);
    return MNL_CB_OK;
}

void lh_rdma_netdev(const char *device, uint32_t port, char netdev[IF_NAMESIZE])
{
    ask_port(RDMA_NLDEV_CMD_PORT_GET, device, port, on_port, netdev);
}

static int on_counter(const struct nlattr *entry, void *counters)
{
    uint64_t value = 0;
    const char *name = lh_netlink_text(lh_netlink_find_nested(entry, RDMA_NLDEV_ATTR_STAT_HWCOUNTER_ENTRY_NAME));
    if (name && lh_netlink_copy(lh_netlink_find_nested(entry, RDMA_NLDEV_ATTR_STAT_HWCOUNTER_ENTRY_VALUE), &value,
                                sizeof value))
        lh_counters_add(counters, name, value);
    return MNL_CB_OK;
}

static int on_statistics(const struct nlmsghdr *message, void *counters)
{
    const struct nlattr *nest = lh_netlink_find(message, 0, RDMA_NLDEV_ATTR_STAT_HWCOUNTERS);
    return nest ? mnl_attr_parse_nested(nest, on_counter, counters) : MNL_CB_OK;
}

bool lh_rdma_counters(const char *device, uint32_t port, struct lh_counters *counters)
{
    return ask_port(RDMA_NLDEV_CMD_STAT_GET, device, port, on_statistics, counters);
}
