/* The few facts about one end of a run that the other end needs, so that a slow host is never blamed on the path. */
#pragma once

#include "core/host/device.h"

/* A number that is not known is LH_UNKNOWN; so is a memlock limit that does not bind. */
struct lh_host_facts {
    char device[LH_DEVICE_NAME_BYTES];
    double protocol; /* an enum lh_protocol */
    double pci_vendor;
    double software; /* 1 or 0 */
    double port_rate_bps;
    double bond_members, member_rate_bps; /* as in struct lh_device_port; unknown if the port is in no bond */
    double netdev_mtu;
    double netem; /* 1 if the netdev has a netem qdisc */
    double memlock_bytes;
    double numa_node;
    double numa_remote; /* 1 if the process may run on none of the device's CPUs */
    double tcp_rmem_max_bytes, tcp_wmem_max_bytes;

    /* Of the slowest PCIe link above the device. */
    double pcie_goodput_bps;
    double pcie_hops; /* 0 is the card's own link */
    double pcie_generation, pcie_width;
    double pcie_max_generation, pcie_max_width;
    double pcie_slot_generation, pcie_slot_width;
};

/* Every number of the struct, with its key in a message. Ends with an empty row. */
struct lh_host_fact {
    const char *key;
    size_t offset;
};
extern const struct lh_host_fact lh_host_fact_table[];

struct lh_host_facts lh_host_facts_blank(void);

/* Whether the driver drops the ACK timeout and the RNR timer that a QP is given, so that changing them is no cure. */
bool lh_host_ignores_qp_timers(const struct lh_host_facts *facts);

/* The part that sysfs alone tells, with no I/O. `port` may be NULL. */
struct lh_host_facts lh_host_facts_of(const struct lh_device *device, const struct lh_device_port *port);

/* Adds the part that only this host can tell: its limits, qdiscs and TCP settings. */
void lh_host_facts_complete(const struct lh_device *device, const struct lh_device_port *port,
                            struct lh_host_facts *facts);
