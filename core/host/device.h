/* A host's RDMA devices, their ports and their GIDs, from sysfs or a copy of it. */
#pragma once

#include <net/if.h>
#include <netinet/in.h>

#include "core/base/error.h"
#include "core/host/pcie.h"

#define LH_SYSFS "/sys"

enum { LH_DEVICE_NAME_BYTES = 64, LH_DRIVER_NAME_BYTES = 32, LH_CPU_LIST_BYTES = 1024 };
enum { LH_PCI_VENDOR_NVIDIA = 0x15b3, LH_PCI_VENDOR_INTEL = 0x8086 };

enum lh_protocol { LH_PROTOCOL_UNKNOWN, LH_PROTOCOL_INFINIBAND, LH_PROTOCOL_ROCE, LH_PROTOCOL_IWARP };

/* With the kernel's numbers. */
enum lh_port_state { LH_PORT_UNKNOWN, LH_PORT_DOWN, LH_PORT_INIT, LH_PORT_ARMED, LH_PORT_ACTIVE };

/* LH_GID_PLAIN is InfiniBand's or iWARP's, or one whose type cannot be read. */
enum lh_gid_type { LH_GID_PLAIN, LH_GID_ROCE1, LH_GID_ROCE2 };

/* The names of the values above, in order. The first of each is NULL. */
extern const char *const lh_protocol_names[];
extern const char *const lh_port_state_names[];
extern const char *const lh_gid_type_names[];

struct lh_gid {
    uint32_t index;
    enum lh_gid_type type;
    struct in6_addr address; /* IPv4 is ::ffff:a.b.c.d */
    char netdev[IF_NAMESIZE];
};

/* Here and in a device, a text that is not known is empty. */
struct lh_device_port {
    uint32_t number;
    enum lh_protocol protocol;
    enum lh_port_state state;
    char physical_state[32]; /* "LinkUp", "Polling", "Disabled" */
    double rate_bps;         /* after line coding; unknown on a software device, which makes one up */
    uint32_t bond_members;   /* the bonded links that carry its traffic, whose sum the rate is; 0 if it is in no bond */
    double member_rate_bps;  /* of the fastest of those, which is the most for one QP; or 0 */
    char netdev[IF_NAMESIZE];
    uint32_t netdev_mtu; /* or 0 */
    size_t gid_count;
    struct lh_gid *gids; /* those in use, by index */
};

struct lh_device {
    char name[LH_DEVICE_NAME_BYTES];
    char driver[LH_DRIVER_NAME_BYTES];
    char firmware[64];
    char board[64];
    uint32_t pci_vendor;          /* or 0 */
    bool software;                /* Soft-RoCE or software iWARP */
    int numa_node;                /* or -1 */
    char cpus[LH_CPU_LIST_BYTES]; /* those near the device: "0-15,32-47" */
    struct lh_pcie pcie;
    size_t port_count;
    struct lh_device_port *ports;
};

struct lh_devices {
    size_t count;
    struct lh_device *items; /* by name */
};

/*
 * `sysfs` is a copy of a host's tree, in which case nothing of this host is read, or NULL for this host.
 * Reads every device, or only the one called `name` if that is not NULL. Having none is no failure, and
 * neither is a file that cannot be read: running out of memory is. Release with lh_devices_free(), after a failure too.
 */
bool lh_devices_read(const char *sysfs, const char *name, struct lh_devices *devices, struct lh_error *err);
void lh_devices_free(struct lh_devices *devices);

/* These give NULL if there is none. */
const struct lh_device *lh_devices_find(const struct lh_devices *devices, const char *name);
const struct lh_device_port *lh_device_port(const struct lh_device *device, uint32_t number);

/* A RoCE v2 GID that is not link-local: one that can cross a router. */
bool lh_gid_is_routable(const struct lh_gid *gid);

/* The largest RoCE MTU that fits a netdev's; 0 if none does. */
uint32_t lh_roce_mtu(uint32_t netdev_mtu);

/* The least netdev MTU that a RoCE MTU needs. */
uint32_t lh_roce_netdev_mtu(uint32_t mtu);
