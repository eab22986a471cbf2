#include "core/host/qps.h"

#include <rdma/rdma_netlink.h>
#include <stdio.h>

#include "core/host/address.h"
#include "core/host/netlink.h"
#include "core/host/rdma_netlink.h"

bool lh_qp_source_open(struct lh_qp_source *source, const char *device, uint32_t port, struct lh_error *err)
{
    *source = (struct lh_qp_source){.port = port};
    if (lh_rdma_device_index(device, &source->device_index))
        source->socket = lh_netlink_open(NETLINK_RDMA);
    return source->socket || lh_fail(err, "see whether 'rdma resource show qp' works here; a container may forbid it",
                                     "RDMA netlink does not show the QPs of %s", device);
}

void lh_qp_source_close(struct lh_qp_source *source)
{
    if (source->socket)
        mnl_socket_close(source->socket);
    source->socket = NULL;
}

static struct nlmsghdr *start(struct lh_netlink_request *request, const struct lh_qp_source *source, uint16_t command,
                              uint16_t flags)
{
    struct nlmsghdr *message = lh_netlink_start(request, (uint16_t)RDMA_NL_GET_TYPE(RDMA_NL_NLDEV, command), flags);
    mnl_attr_put_u32(message, RDMA_NLDEV_ATTR_DEV_INDEX, source->device_index);
    mnl_attr_put_u32(message, RDMA_NLDEV_ATTR_PORT_INDEX, source->port);
    return message;
}

static uint32_t number_in(const struct nlattr *attribute)
{
    uint32_t word = 0;
    uint8_t byte = 0;
    return lh_netlink_copy(attribute, &word, sizeof word) ? word : lh_netlink_copy(attribute, &byte, 1) ? byte : 0;
}

static void copy_module(const struct nlattr *attribute, char module[LH_MODULE_NAME_BYTES])
{
    const char *name = lh_netlink_text(attribute);
    snprintf(module, LH_MODULE_NAME_BYTES, "%s", name ? name : "");
}

static int on_qp_attribute(const struct nlattr *attribute, void *context)
{
    struct lh_listed_qp *qp = context;
    switch (mnl_attr_get_type(attribute)) {
    case RDMA_NLDEV_ATTR_RES_LQPN:
        qp->number = number_in(attribute);
        break;
    case RDMA_NLDEV_ATTR_RES_RQPN:
        qp->peer_number = number_in(attribute);
        break;
    case RDMA_NLDEV_ATTR_RES_SQ_PSN:
        qp->psns[LH_REQUESTER] = number_in(attribute);
        break;
    case RDMA_NLDEV_ATTR_RES_RQ_PSN:
        qp->psns[LH_RESPONDER] = number_in(attribute);
        break;
    case RDMA_NLDEV_ATTR_RES_TYPE:
        qp->type = number_in(attribute);
        break;
    case RDMA_NLDEV_ATTR_RES_STATE:
        qp->state = number_in(attribute);
        break;
    case RDMA_NLDEV_ATTR_RES_PID:
        qp->thread = number_in(attribute);
        break;
    case RDMA_NLDEV_ATTR_RES_KERN_NAME:
        copy_module(attribute, qp->module);
        break;
    default:
        break;
    }
    return MNL_CB_OK;
}

/* Where the entries of a dump go. */
struct listing {
    uint16_t table;
    mnl_attr_cb_t on_entry;
    void (*take_qp)(const struct lh_listed_qp *, void *);
    void (*take_connection)(const struct lh_listed_connection *, void *);
    void *context;
};

static int on_table(const struct nlmsghdr *message, void *context)
{
    struct listing *listing = context;
    const struct nlattr *table = lh_netlink_find(message, 0, listing->table);
    return table ? mnl_attr_parse_nested(table, listing->on_entry, listing) : MNL_CB_OK;
}

static int on_qp_entry(const struct nlattr *entry, void *context)
{
    const struct listing *listing = context;
    struct lh_listed_qp qp = {0};
    mnl_attr_parse_nested(entry, on_qp_attribute, &qp);
    listing->take_qp(&qp, listing->context);
    return MNL_CB_OK;
}

int lh_qps_list(const struct lh_qp_source *source, void (*take)(const struct lh_listed_qp *, void *), void *context)
{
    struct lh_netlink_request request;
    struct listing listing = {RDMA_NLDEV_ATTR_RES_QP, on_qp_entry, .take_qp = take, .context = context};
    return lh_netlink_exchange(source->socket, start(&request, source, RDMA_NLDEV_CMD_RES_QP_GET, NLM_F_DUMP), on_table,
                               &listing);
}

static int on_qp(const struct nlmsghdr *message, void *qp)
{
    return mnl_attr_parse(message, 0, on_qp_attribute, qp);
}

int lh_qp_query(const struct lh_qp_source *source, uint32_t number, struct lh_listed_qp *qp)
{
    struct lh_netlink_request request;
    struct nlmsghdr *message = start(&request, source, RDMA_NLDEV_CMD_RES_QP_GET, 0);
    mnl_attr_put_u32(message, RDMA_NLDEV_ATTR_RES_LQPN, number);
    *qp = (struct lh_listed_qp){0};
    return lh_netlink_exchange(source->socket, message, on_qp, qp);
}

static int on_connection_entry(const struct nlattr *entry, void *context)
{
    const struct listing *listing = context;
    struct lh_listed_connection connection = {.qp = number_in(lh_netlink_find_nested(entry, RDMA_NLDEV_ATTR_RES_LQPN))};
    struct sockaddr_storage peer;
    if (lh_netlink_copy(lh_netlink_find_nested(entry, RDMA_NLDEV_ATTR_RES_DST_ADDR), &peer, sizeof peer))
        connection.peer = lh_address_of_socket((const struct sockaddr *)&peer);
    copy_module(lh_netlink_find_nested(entry, RDMA_NLDEV_ATTR_RES_KERN_NAME), connection.module);
    if (connection.qp != 0) /* a listener has none */
        listing->take_connection(&connection, listing->context);
    return MNL_CB_OK;
}

int lh_connections_list(const struct lh_qp_source *source, void (*take)(const struct lh_listed_connection *, void *),
                        void *context)
{
    struct lh_netlink_request request;
    struct listing listing = {RDMA_NLDEV_ATTR_RES_CM_ID, on_connection_entry, .take_connection = take,
                              .context = context};
    return lh_netlink_exchange(source->socket, start(&request, source, RDMA_NLDEV_CMD_RES_CM_ID_GET, NLM_F_DUMP),
                               on_table, &listing);
}
