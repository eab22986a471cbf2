#include "core/host/ethernet_speed.h"

#include <string.h>
#include <unistd.h>

#include "core/base/numbers.h"
#include "core/host/sysfs.h"

/* In Mb/s. One that is unknown reads as -1, on some drivers as 65535 or 4294967295, or not at all. */
static double speed_bps(const char *folder)
{
    double mbps = lh_sysfs_number(folder, "speed");
    return mbps > 0 && mbps != UINT16_MAX && mbps < INT32_MAX ? mbps * 1e6 : LH_UNKNOWN;
}

static bool reads_as(const char *folder, const char *name, const char *value)
{
    char text[32];
    return lh_sysfs_text(folder, name, text, sizeof text) && strcmp(text, value) == 0;
}

/* A NIC that bonds RDMA in hardware has one device for all its ports. Otherwise each member keeps its own. */
static bool belongs_to_another_device(const char *member_folder, const char *device)
{
    struct lh_listing owners = lh_listing_read(lh_file_path("%s/device/infiniband", member_folder).text);
    bool another = owners.count > 0;
    for (size_t i = 0; i < owners.count; i++)
        another &= strcmp(owners.entries[i]->d_name, device) != 0;
    lh_listing_free(&owners);
    return another;
}

static void add_members(const char *class_folder, char *names, const char *device, struct lh_device_port *port)
{
    char *rest;
    for (const char *name = strtok_r(names, " ", &rest); name; name = strtok_r(NULL, " ", &rest)) {
        struct lh_file_path member = lh_file_path("%s/%s", class_folder, name);
        double member_bps = speed_bps(member.text);
        if (!lh_known(member_bps) || reads_as(member.text, "bonding_slave/state", "backup") ||
            reads_as(member.text, "bonding_slave/mii_status", "down") || belongs_to_another_device(member.text, device))
            continue;
        port->rate_bps = (port->bond_members > 0 ? port->rate_bps : 0) + member_bps;
        port->member_rate_bps = fmax(port->member_rate_bps, member_bps);
        port->bond_members++;
    }
}

void lh_ethernet_speed_read(const char *class_folder, const char *netdev_folder, const char *device,
                            struct lh_device_port *port)
{
    if (access(lh_file_path("%s/speed", netdev_folder).text, F_OK) == 0)
        port->rate_bps = speed_bps(netdev_folder);

    /* The kernel names either the bond or one of its members as the port's netdev. */
    char names[1024];
    if (lh_sysfs_text(netdev_folder, "bonding/slaves", names, sizeof names) ||
        lh_sysfs_text(netdev_folder, "master/bonding/slaves", names, sizeof names))
        add_members(class_folder, names, device, port);
}
