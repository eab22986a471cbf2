#include "core/host/device.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/base/numbers.h"
#include "core/host/ethernet_speed.h"
#include "core/host/rdma_netlink.h"
#include "core/host/sysfs.h"

const char *const lh_protocol_names[] = {NULL, "infiniband", "roce", "iwarp"};
const char *const lh_port_state_names[] = {NULL, "down", "init", "armed", "active"};
const char *const lh_gid_type_names[] = {NULL, "roce1", "roce2"};

/* What the kernel keeps free for headers when it derives a RoCE MTU (iboe_get_mtu). */
enum { ROCE_HEADROOM_BYTES = 96, NODE_RNIC = 4, PORT_ACTIVE_DEFER = 5 };

/* sysfs gives these InfiniBand speeds before line coding. */
static const struct {
    const char *ending;
    double coding;
} codings[] = {{" SDR)", 0.8}, {"X)", 0.8}, {" DDR)", 0.8}, {" QDR)", 0.8}, {" FDR)", 54.545 / 56}};

static double read_rate_bps(const char *folder, enum lh_protocol protocol)
{
    char text[64];
    lh_sysfs_text(folder, "rate", text, sizeof text);
    double rate_bps = lh_sysfs_number(folder, "rate") * 1e9;
    for (size_t i = 0; protocol == LH_PROTOCOL_INFINIBAND && i < LH_COUNT_OF(codings); i++)
        if (strstr(text, codings[i].ending))
            rate_bps *= codings[i].coding;
    if (protocol != LH_PROTOCOL_INFINIBAND && strstr(text, "(1X SDR)")) /* how the kernel shows an unknown speed */
        return LH_UNKNOWN;
    return rate_bps > 0 && rate_bps < 1e15 ? rate_bps : LH_UNKNOWN;
}

static enum lh_protocol read_protocol(const char *device_folder, const char *folder)
{
    char layer[32];
    lh_sysfs_text(folder, "link_layer", layer, sizeof layer);
    if (lh_sysfs_number(device_folder, "node_type") == NODE_RNIC)
        return LH_PROTOCOL_IWARP;
    if (strcmp(layer, "Ethernet") == 0)
        return LH_PROTOCOL_ROCE;
    return strcmp(layer, "InfiniBand") == 0 ? LH_PROTOCOL_INFINIBAND : LH_PROTOCOL_UNKNOWN;
}

static bool read_gid(const char *folder, const char *index, enum lh_protocol protocol, struct lh_gid *gid)
{
    char text[64];
    *gid = (struct lh_gid){.index = (uint32_t)strtoul(index, NULL, 10)};
    lh_sysfs_text(folder, lh_file_path("gids/%s", index).text, text, sizeof text);
    if (inet_pton(AF_INET6, text, &gid->address) != 1)
        return false;
    /* An unused entry is all zeros, or a bare fe80:: prefix. */
    static const struct in6_addr bare = {.s6_addr = {0xfe, 0x80}};
    if (IN6_IS_ADDR_UNSPECIFIED(&gid->address) || IN6_ARE_ADDR_EQUAL(&gid->address, &bare))
        return false;
    lh_sysfs_text(folder, lh_file_path("gid_attrs/ndevs/%s", index).text, gid->netdev, sizeof gid->netdev);
    lh_sysfs_text(folder, lh_file_path("gid_attrs/types/%s", index).text, text, sizeof text);
    if (strcmp(text, "RoCE v2") == 0)
        gid->type = LH_GID_ROCE2;
    else if (protocol == LH_PROTOCOL_ROCE && strcmp(text, "IB/RoCE v1") == 0)
        gid->type = LH_GID_ROCE1;
    return true;
}

/* Soft-RoCE has 1,024 entries, each a file to read. The kernel fills the lowest free one, so a long gap is the end. */
static bool read_gids(const char *folder, bool software, struct lh_device_port *port)
{
    size_t longest_gap = software ? 32 : SIZE_MAX;
    struct lh_listing listing = lh_listing_read(lh_file_path("%s/gids", folder).text);
    port->gids = calloc(listing.count + 1, sizeof *port->gids);
    for (size_t i = 0, gap = 0; port->gids && i < listing.count && gap <= longest_gap; i++) {
        bool used = read_gid(folder, listing.entries[i]->d_name, port->protocol, &port->gids[port->gid_count]);
        port->gid_count += used;
        gap = used ? 0 : gap + 1;
    }
    lh_listing_free(&listing);
    return port->gids != NULL;
}

/* The kernel names the netdev best, then the first GID, then the PCI function's list of netdevs. */
static void name_netdev(const char *sysfs, const char *device_folder, const char *name, struct lh_device_port *port)
{
    if (!sysfs)
        lh_rdma_netdev(name, port->number, port->netdev);
    if (!port->netdev[0] && port->gid_count > 0)
        memcpy(port->netdev, port->gids[0].netdev, sizeof port->netdev);
    struct lh_file_path folder = lh_file_path("%s/device/net", device_folder);
    struct lh_listing listing = lh_listing_read(folder.text);
    for (size_t i = 0; !port->netdev[0] && i < listing.count; i++) {
        const char *netdev = listing.entries[i]->d_name;
        if (lh_sysfs_number(folder.text, lh_file_path("%s/dev_port", netdev).text) + 1 == port->number)
            snprintf(port->netdev, sizeof port->netdev, "%s", netdev);
    }
    lh_listing_free(&listing);
}

static void read_netdev(const char *sysfs, const char *device_folder, const struct lh_device *device,
                        struct lh_device_port *port)
{
    struct lh_file_path class = lh_file_path("%s/class/net", sysfs ? sysfs : LH_SYSFS);
    struct lh_file_path folder = lh_file_path("%s/%s", class.text, port->netdev);
    if (access(folder.text, F_OK) != 0) /* a copy of sysfs may have it only under the PCI function */
        folder = lh_file_path("%s/device/net/%s", device_folder, port->netdev);
    port->netdev_mtu = lh_to_u32(lh_sysfs_number(folder.text, "mtu"));
    if (!device->software && port->state != LH_PORT_DOWN && port->protocol != LH_PROTOCOL_INFINIBAND)
        lh_ethernet_speed_read(class.text, folder.text, device->name, port);
}

static bool read_port(const char *device_folder, const char *number, bool software, struct lh_device_port *port)
{
    struct lh_file_path folder = lh_file_path("%s/ports/%s", device_folder, number);
    port->number = (uint32_t)strtoul(number, NULL, 10);
    port->protocol = read_protocol(device_folder, folder.text);
    uint32_t state = lh_to_u32(lh_sysfs_number(folder.text, "state"));
    port->state = state == PORT_ACTIVE_DEFER ? LH_PORT_ACTIVE : state < PORT_ACTIVE_DEFER ? state : LH_PORT_UNKNOWN;

    char text[64];
    lh_sysfs_text(folder.text, "phys_state", text, sizeof text);
    const char *colon = strstr(text, ": ");
    snprintf(port->physical_state, sizeof port->physical_state, "%s", colon ? colon + 2 : "");

    /* A port with no link shows a default. */
    port->rate_bps = software || port->state == LH_PORT_DOWN ? LH_UNKNOWN : read_rate_bps(folder.text, port->protocol);
    return read_gids(folder.text, software, port);
}

static void read_identity(const char *folder, struct lh_device *device)
{
    char description[64];
    lh_sysfs_text(folder, "node_desc", description, sizeof description);
    lh_sysfs_text(folder, "fw_ver", device->firmware, sizeof device->firmware);
    lh_sysfs_text(folder, "board_id", device->board, sizeof device->board);
    const char *software = strcmp(description, "rxe") == 0                    ? "rxe"
                           : strcmp(description, "Software iWARP stack") == 0 ? "siw"
                                                                              : NULL;
    device->software = software != NULL;
    device->numa_node = -1;
    /* Some kernels give a software device its netdev's PCI function, which says nothing of RDMA. */
    if (software) {
        snprintf(device->driver, sizeof device->driver, "%s", software);
        return;
    }
    struct lh_file_path function = lh_file_path("%s/device", folder);
    lh_sysfs_link_name(function.text, "driver", device->driver, sizeof device->driver);
    lh_sysfs_text(function.text, "local_cpulist", device->cpus, sizeof device->cpus);
    device->pci_vendor = lh_to_u32(lh_sysfs_number(function.text, "vendor"));
    double node = lh_sysfs_number(function.text, "numa_node");
    if (node >= 0 && node <= INT_MAX)
        device->numa_node = (int)node;
    device->pcie = lh_pcie_read(function.text);
}

static bool read_device(const char *sysfs, const char *folder, struct lh_device *device)
{
    read_identity(folder, device);
    struct lh_listing listing = lh_listing_read(lh_file_path("%s/ports", folder).text);
    device->ports = calloc(listing.count + 1, sizeof *device->ports);
    bool done = device->ports != NULL;
    for (size_t i = 0; done && i < listing.count; i++) {
        const char *number = listing.entries[i]->d_name;
        if (number[strspn(number, "0123456789")] != '\0')
            continue;
        struct lh_device_port *port = &device->ports[device->port_count++];
        done = read_port(folder, number, device->software, port);
        name_netdev(sysfs, folder, device->name, port);
        if (port->netdev[0])
            read_netdev(sysfs, folder, device, port);
    }
    lh_listing_free(&listing);
    return done;
}

bool lh_devices_read(const char *sysfs, const char *name, struct lh_devices *devices, struct lh_error *err)
{
    struct lh_file_path class = lh_file_path("%s/class/infiniband", sysfs ? sysfs : LH_SYSFS);
    struct lh_listing listing = lh_listing_read(class.text);
    *devices = (struct lh_devices){.items = calloc(listing.count + 1, sizeof *devices->items)};
    bool done = devices->items != NULL;
    for (size_t i = 0; done && i < listing.count; i++) {
        const struct dirent *entry = listing.entries[i];
        if (entry->d_type == DT_REG || (name && strcmp(name, entry->d_name) != 0))
            continue;
        struct lh_device *device = &devices->items[devices->count++];
        snprintf(device->name, sizeof device->name, "%s", entry->d_name);
        done = read_device(sysfs, lh_file_path("%s/%s", class.text, entry->d_name).text, device);
    }
    lh_listing_free(&listing);
    return done || lh_fail_memory(err);
}

void lh_devices_free(struct lh_devices *devices)
{
    for (size_t i = 0; i < devices->count; i++) {
        for (size_t port = 0; port < devices->items[i].port_count; port++)
            free(devices->items[i].ports[port].gids);
        free(devices->items[i].ports);
    }
    free(devices->items);
    *devices = (struct lh_devices){0};
}

const struct lh_device *lh_devices_find(const struct lh_devices *devices, const char *name)
{
    for (size_t i = 0; i < devices->count; i++)
        if (strcmp(devices->items[i].name, name) == 0)
            return &devices->items[i];
    return NULL;
}

const struct lh_device_port *lh_device_port(const struct lh_device *device, uint32_t number)
{
    for (size_t i = 0; i < device->port_count; i++)
        if (device->ports[i].number == number)
            return &device->ports[i];
    return NULL;
}

bool lh_gid_is_routable(const struct lh_gid *gid)
{
    return gid->type == LH_GID_ROCE2 && !IN6_IS_ADDR_LINKLOCAL(&gid->address);
}

uint32_t lh_roce_mtu(uint32_t netdev_mtu)
{
    for (uint32_t mtu = 4096; mtu >= 256; mtu /= 2)
        if (lh_roce_netdev_mtu(mtu) <= netdev_mtu)
            return mtu;
    return 0;
}

uint32_t lh_roce_netdev_mtu(uint32_t mtu)
{
    return mtu + ROCE_HEADROOM_BYTES;
}
