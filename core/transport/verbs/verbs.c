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
#include "core/transport/verbs/partition.h"
#include "core/transport/verbs/port_limits.h"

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

struct lh_port *lh_verbs_open(const struct lh_egress *egress, struct lh_error *err)
{
    struct lh_verbs_port *port = calloc(1, sizeof(*port));
    if (!port) {
        lh_fail_memory(err);
        return NULL;
    }
    port->base = (struct lh_port){
        .transport = &verbs_transport,
        .facts = {.port = egress->port,
                  .gid_index = egress->gid.index,
                  .framing = framing_of(egress),
                  .has_relaxed_ordering = true},
    };
    struct lh_port_facts *facts = &port->base.facts;
    snprintf(facts->device, sizeof(facts->device), "%s", egress->device);
    snprintf(facts->driver, sizeof(facts->driver), "%s", egress->driver);
    facts->rate_bps = lh_known(egress->host.port_rate_bps) ? egress->host.port_rate_bps : 0;
    memcpy(facts->address.gid, &egress->gid.address, sizeof(facts->address.gid));
    memcpy(facts->address.ip, egress->protocol == LH_PROTOCOL_ROCE ? &egress->gid.address : &egress->route.source,
           sizeof(facts->address.ip));

    if (!open_device(port, egress->device, err) || !lh_verbs_read_limits(port, err) ||
        !lh_verbs_choose_partition(port, &egress->partition, err)) {
        close_port(&port->base);
        return NULL;
    }
    return &port->base;
}
