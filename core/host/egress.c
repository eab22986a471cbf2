#include "core/host/egress.h"

#include <string.h>

#include "core/base/append.h"

/* How well a GID suits a route; a higher value is better. */
enum fit {
    FIT_NONE,
    FIT_ANY,
    FIT_ROCE2,
    FIT_ROUTABLE,
    FIT_ROUTABLE_IPV4, /* off the route, both ends must come to the same family unaided */
    FIT_ON_ROUTE,
    FIT_SOURCE_ROCE1,
    FIT_SOURCE,
    FIT_SOURCE_AND_NETDEV,
};

struct choice {
    const struct lh_device *device;
    const struct lh_device_port *port;
    const struct lh_gid *gid;
    enum fit fit;
};

static bool crosses(const struct lh_ip_route *route, const char *netdev)
{
    return netdev[0] && (strcmp(netdev, route->netdev) == 0 || strcmp(netdev, route->lower_netdev) == 0);
}

static enum fit judge(const struct lh_device_port *port, const struct lh_gid *gid, const struct lh_ip_route *route)
{
    /* The subnet prefix in an IPoIB address may be stale, so only the port's GUID is compared. */
    if (port->protocol == LH_PROTOCOL_INFINIBAND)
        return route->ipoib && memcmp(gid->address.s6_addr + 8, route->ipoib_gid.s6_addr + 8, 8) == 0 ? FIT_SOURCE
                                                                                                      : FIT_ANY;
    if (port->protocol == LH_PROTOCOL_IWARP)
        return crosses(route, port->netdev) ? FIT_SOURCE : FIT_ANY;
    if (IN6_ARE_ADDR_EQUAL(&gid->address, &route->source)) {
        if (gid->type == LH_GID_ROCE1)
            return FIT_SOURCE_ROCE1;
        return strcmp(gid->netdev, route->netdev) == 0 ? FIT_SOURCE_AND_NETDEV : FIT_SOURCE;
    }
    if (!lh_gid_is_routable(gid))
        return gid->type == LH_GID_ROCE2 ? FIT_ROCE2 : FIT_ANY;
    bool ipv4 = IN6_IS_ADDR_V4MAPPED(&gid->address);
    /* The source may be an address of the loopback, as on a host that routes to its own ports. */
    if (strcmp(gid->netdev, route->netdev) == 0 && ipv4 == IN6_IS_ADDR_V4MAPPED(&route->source))
        return FIT_ON_ROUTE;
    return ipv4 ? FIT_ROUTABLE_IPV4 : FIT_ROUTABLE;
}

static struct choice best_gid(const struct lh_device *device, const struct lh_device_port *port,
                              const struct lh_ip_route *route)
{
    struct choice best = {.device = device, .port = port};
    for (size_t i = 0; i < port->gid_count; i++) {
        enum fit fit = judge(port, &port->gids[i], route);
        if (fit > best.fit)
            best = (struct choice){.device = device, .port = port, .gid = &port->gids[i], .fit = fit};
    }
    return best;
}

static bool is_up(const struct lh_device_port *port)
{
    return port->state == LH_PORT_ACTIVE || port->state == LH_PORT_UNKNOWN;
}

/* A port on the route wins even if it is down, so that the error names it. Then hardware wins over software. */
static int rank(const struct choice *choice)
{
    if (choice->fit >= FIT_ON_ROUTE)
        return 2 * (int)choice->fit + !choice->device->software;
    return is_up(choice->port) ? 1 + (choice->gid != NULL) : 0;
}

/* Returns how many ports share the best rank. */
static size_t best_port(const struct lh_devices *devices, const struct lh_ip_route *route,
                        const struct lh_egress_wish *wish, struct choice *best)
{
    size_t equals = 0;
    for (size_t d = 0; d < devices->count; d++) {
        const struct lh_device *device = &devices->items[d];
        if (wish->device && strcmp(wish->device, device->name) != 0)
            continue;
        for (size_t p = 0; p < device->port_count; p++) {
            if (wish->port && wish->port != device->ports[p].number)
                continue;
            struct choice choice = best_gid(device, &device->ports[p], route);
            if (equals == 0 || rank(&choice) > rank(best)) {
                *best = choice;
                equals = 1;
            } else if (rank(&choice) == rank(best)) {
                equals++;
            }
        }
    }
    return equals;
}

static void advise_with_devices(const struct lh_devices *devices, const char *advice, struct lh_error *err)
{
    lh_error_advise(err, "%s; this host has", advice);
    for (size_t i = 0; i < devices->count; i++)
        lh_append(err->remedy, sizeof err->remedy, "%s %s", i ? "," : "", devices->items[i].name);
}

static bool take_wished_gid(struct choice *choice, uint32_t index, struct lh_error *err)
{
    for (size_t i = 0; i < choice->port->gid_count; i++) {
        if (choice->port->gids[i].index == index) {
            choice->gid = &choice->port->gids[i];
            return true;
        }
    }
    return lh_fail(err, "leave the index out, or list the GIDs with longhaul doctor", "%s port %u has no GID %u",
                   choice->device->name, choice->port->number, index);
}

static bool choose(const struct lh_devices *devices, const struct lh_ip_route *route, const struct lh_egress_wish *wish,
                   struct choice *choice, struct lh_error *err)
{
    if (devices->count == 0)
        return lh_fail(err, "load the NIC's RDMA driver; or try longhaul lab, which needs no hardware",
                       "this host has no RDMA device");
    if (wish->device && !lh_devices_find(devices, wish->device)) {
        lh_error_set(err, NULL, "there is no RDMA device %s", wish->device);
        advise_with_devices(devices, "name another", err);
        return false;
    }
    size_t equals = best_port(devices, route, wish, choice);
    if (equals == 0)
        return lh_fail(err, "list the ports with longhaul doctor", "no RDMA device%s%s has a port %u",
                       wish->device ? " called " : "", wish->device ? wish->device : "", wish->port ? wish->port : 1);
    if (!is_up(choice->port))
        return lh_fail(err, "run longhaul doctor", "%s port %u is not active: its state is %s", choice->device->name,
                       choice->port->number, lh_port_state_names[choice->port->state]);
    if (equals > 1 && choice->fit < FIT_ON_ROUTE && !wish->device && !route->local) {
        lh_error_set(err, NULL, "the route to the peer leaves by %s, which is no RDMA port", route->netdev);
        advise_with_devices(devices, "use the peer's address on the RDMA network, or name a device with -d", err);
        return false;
    }
    if (wish->has_gid_index)
        return take_wished_gid(choice, wish->gid_index, err);
    return choice->gid != NULL || lh_fail(err, "give its netdev an IP address", "%s port %u has no GID",
                                          choice->device->name, choice->port->number);
}

bool lh_egress_choose(const struct lh_devices *devices, const struct lh_ip_route *route,
                      const struct lh_egress_wish *wish, struct lh_egress *egress, struct lh_error *err)
{
    struct choice choice = {0};
    static const struct lh_egress_wish no_wish;
    wish = wish ? wish : &no_wish;
    if (!choose(devices, route, wish, &choice, err))
        return false;
    *egress = (struct lh_egress){
        .port = choice.port->number,
        .protocol = choice.port->protocol,
        .gid = *choice.gid,
        .partition = wish->partition,
        .route = *route,
        .on_route = choice.fit >= FIT_ON_ROUTE && !route->local,
        .host = lh_host_facts_of(choice.device, choice.port),
    };
    if (egress->on_route && egress->partition.pkey == 0)
        egress->partition.pkey = route->ipoib_pkey;
    memcpy(egress->device, choice.device->name, sizeof egress->device);
    memcpy(egress->driver, choice.device->driver, sizeof egress->driver);
    memcpy(egress->cpus, choice.device->cpus, sizeof egress->cpus);
    return true;
}

bool lh_egress_find(const struct sockaddr *local, const struct sockaddr *peer, const struct lh_egress_wish *wish,
                    struct lh_egress *egress, struct lh_error *err)
{
    struct lh_devices devices;
    struct lh_ip_route route;
    bool found = lh_devices_read(NULL, NULL, &devices, err) && lh_route_get(local, peer, &route, err) &&
                 lh_egress_choose(&devices, &route, wish, egress, err);
    if (found) {
        const struct lh_device *device = lh_devices_find(&devices, egress->device);
        lh_host_facts_complete(device, lh_device_port(device, egress->port), &egress->host);
    }
    lh_devices_free(&devices);
    return found;
}
