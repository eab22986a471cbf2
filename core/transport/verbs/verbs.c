#include "core/transport/verbs/verbs.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/transport/real_time.h"
#include "core/transport/verbs/cm.h"
#include "core/transport/verbs/data.h"
#include "core/transport/verbs/group.h"

static void read_counters(struct lh_port *port, struct lh_counters *counters)
{
    lh_counters_read(port->facts.device, port->facts.port, counters);
}

static void close_port(struct lh_port *base)
{
    struct lh_verbs_port *port = lh_verbs_port_of(base);
    if (port->context)
        ibv_close_device(port->context);
    free(port);
}

static const struct lh_transport verbs_transport = {
    .open_group = lh_verbs_open_group,
    .close_group = lh_verbs_close_group,
    .connect = lh_verbs_connect,
    .establish = lh_cm_establish,
    .post = lh_verbs_post,
    .post_receives = lh_verbs_post_receives,
    .poll = lh_verbs_poll,
    .wait = lh_verbs_wait,
    .now_ns = lh_real_now_ns,
    .read_counters = read_counters,
    .close = close_port,
};

static bool open_device(struct lh_verbs_port *port, const char *name, struct lh_error *err)
{
    struct ibv_device **devices = ibv_get_device_list(NULL);
    int cause = devices ? ENODEV : errno;
    for (size_t i = 0; devices && devices[i]; i++)
        if (strcmp(ibv_get_device_name(devices[i]), name) == 0) {
            port->context = ibv_open_device(devices[i]);
            cause = errno;
        }
    if (devices)
        ibv_free_device_list(devices);
    if (!port->context)
        return lh_fail(err, "install the device's provider (ibverbs-providers), and check access to /dev/infiniband",
                       "libibverbs cannot open %s: %s", name, strerror(cause));
    if (fcntl(port->context->async_fd, F_SETFL, O_NONBLOCK) != 0)
        return lh_fail(err, NULL, "cannot set up the events of %s: %s", name, strerror(errno));
    return true;
}

static enum lh_framing framing_of(const struct lh_egress *egress)
{
    if (egress->protocol == LH_PROTOCOL_IWARP)
        return LH_FRAMING_IWARP;
    if (egress->protocol == LH_PROTOCOL_INFINIBAND)
        return LH_FRAMING_INFINIBAND;
    if (egress->gid.type == LH_GID_ROCE1)
        return LH_FRAMING_ROCE1;
    if (!IN6_IS_ADDR_V4MAPPED(&egress->gid.address))
        return LH_FRAMING_ROCE2_IPV6;
    return egress->on_route && egress->route.vlan ? LH_FRAMING_ROCE2_VLAN : LH_FRAMING_ROCE2;
}

static bool read_limits(struct lh_verbs_port *port, struct lh_error *err)
{
    struct lh_port_facts *facts = &port->base.facts;
    struct ibv_device_attr device;
    struct ibv_port_attr attr;
    int cause = ibv_query_device(port->context, &device);
    if (cause == 0)
        cause = ibv_query_port(port->context, (uint8_t)facts->port, &attr);
    if (cause != 0)
        return lh_fail(err, "check the device with ibv_devinfo", "cannot query %s: %s", facts->device, strerror(cause));

    bool iwarp = facts->framing == LH_FRAMING_IWARP;
    int read_depth = LH_MIN(device.max_qp_rd_atom, device.max_qp_init_rd_atom);
    facts->address.lid = attr.lid;
    facts->mtu = (uint32_t)LH_MTU_MIN << (LH_MAX(attr.active_mtu, IBV_MTU_256) - IBV_MTU_256);
    facts->max_qps = (uint32_t)device.max_qp;
    /* On iWARP a request may take a second entry: see lh_verbs_post(). */
    facts->max_depth = (uint32_t)(iwarp ? (device.max_qp_wr - 1) / 2 : device.max_qp_wr);
    facts->max_completions = (uint32_t)device.max_cqe;
    facts->max_read_depth = (uint32_t)LH_MIN(read_depth, UINT8_MAX - 1); /* to rdma_cm, 255 means "the most" */
    facts->max_size_bytes = attr.max_msg_sz ? attr.max_msg_sz : LH_SIZE_MAX_BYTES;
    facts->has_uc = !iwarp; /* no verb tells; a device without it refuses to create the QP */
    return true;
}

struct lh_port *lh_verbs_open(const struct lh_egress *egress, struct lh_error *err)
{
    struct lh_verbs_port *port = calloc(1, sizeof(*port));
    if (!port) {
        lh_fail_memory(err);
        return NULL;
    }
    port->base = (struct lh_port){
        .transport = &verbs_transport,
        .facts = {.port = egress->port, .gid_index = egress->gid.index, .framing = framing_of(egress)},
    };
    struct lh_port_facts *facts = &port->base.facts;
    snprintf(facts->device, sizeof(facts->device), "%s", egress->device);
    snprintf(facts->driver, sizeof(facts->driver), "%s", egress->driver);
    facts->rate_bps = lh_known(egress->host.port_rate_bps) ? egress->host.port_rate_bps : 0;
    memcpy(facts->address.gid, &egress->gid.address, sizeof(facts->address.gid));
    memcpy(facts->address.ip, egress->protocol == LH_PROTOCOL_ROCE ? &egress->gid.address : &egress->route.source,
           sizeof(facts->address.ip));

    if (!open_device(port, egress->device, err) || !read_limits(port, err)) {
        close_port(&port->base);
        return NULL;
    }
    return &port->base;
}
