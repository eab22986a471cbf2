/* The device, port and GID by which this host reaches a peer, so that nobody has to know a GID index. */
#pragma once

#include "core/host/facts.h"
#include "core/host/route.h"

/* An InfiniBand partition: by its index in the port's table, by its P_Key, or with neither whichever suits. */
struct lh_partition_wish {
    bool has_index;
    uint32_t index;
    uint32_t pkey;
};

/* What the user insists on. Zero it for nothing. */
struct lh_egress_wish {
    const char *device;
    uint32_t port;
    bool has_gid_index;
    uint32_t gid_index;
    struct lh_partition_wish partition;
};

struct lh_egress {
    char device[LH_DEVICE_NAME_BYTES];
    char driver[LH_DRIVER_NAME_BYTES];
    char cpus[LH_CPU_LIST_BYTES]; /* those near the device */
    uint32_t port;
    enum lh_protocol protocol;
    struct lh_gid gid;
    struct lh_partition_wish partition; /* the wished one, or that of the route's IPoIB netdev */
    struct lh_ip_route route;
    /* False if the route does not cross this port: the peer was named by another network, or is this host. */
    bool on_route;
    struct lh_host_facts host;
};

/*
 * `local` and `peer` are as for lh_route_get(): the two addresses of the control socket will do. `wish` may be NULL.
 * When no port is on the route it takes the wished device's, or the host's only active one. The error says what the
 * host has, when there is no device, the port is down or the choice is open.
 */
bool lh_egress_find(const struct sockaddr *local, const struct sockaddr *peer, const struct lh_egress_wish *wish,
                    struct lh_egress *egress, struct lh_error *err);

/* The choice itself, with no I/O: `host` has only what sysfs tells. */
bool lh_egress_choose(const struct lh_devices *devices, const struct lh_ip_route *route,
                      const struct lh_egress_wish *wish, struct lh_egress *egress, struct lh_error *err);
