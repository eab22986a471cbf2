#include "core/host/facts.h"

#include <string.h>

#include "core/base/numbers.h"
#include "core/host/netdev.h"
#include "core/host/system.h"

#define FACT(member) #member, offsetof(struct lh_host_facts, member)

const struct lh_host_fact lh_host_fact_table[] = {
    {FACT(protocol)},           {FACT(pci_vendor)},
    {FACT(software)},           {FACT(port_rate_bps)},
    {FACT(netdev_mtu)},         {FACT(netem)},
    {FACT(memlock_bytes)},      {FACT(numa_node)},
    {FACT(numa_remote)},        {FACT(tcp_rmem_max_bytes)},
    {FACT(tcp_wmem_max_bytes)}, {FACT(pcie_goodput_bps)},
    {FACT(pcie_hops)},          {FACT(pcie_generation)},
    {FACT(pcie_width)},         {FACT(pcie_max_generation)},
    {FACT(pcie_max_width)},     {FACT(pcie_slot_generation)},
    {FACT(pcie_slot_width)},    {FACT(bond_members)},
    {FACT(member_rate_bps)},    {0},
};

struct lh_host_facts lh_host_facts_blank(void)
{
    struct lh_host_facts facts = {0};
    for (const struct lh_host_fact *fact = lh_host_fact_table; fact->key; fact++)
        memcpy((char *)&facts + fact->offset, &(double){LH_UNKNOWN}, sizeof(double));
    return facts;
}

/* Intel's RoCE is irdma, whose irdma_modify_qp_roce() takes only the two retry counts. */
bool lh_host_ignores_qp_timers(const struct lh_host_facts *facts)
{
    return facts->pci_vendor == LH_PCI_VENDOR_INTEL && facts->protocol == LH_PROTOCOL_ROCE;
}

static void take_pcie(const struct lh_pcie *pcie, struct lh_host_facts *facts)
{
    size_t slowest = lh_pcie_slowest(pcie);
    const struct lh_pcie_link *link = &pcie->links[slowest];
    facts->pcie_hops = (double)slowest;
    facts->pcie_goodput_bps = lh_pcie_goodput_bps(link->generation, link->width);
    facts->pcie_generation = lh_unless_zero(link->generation);
    facts->pcie_width = lh_unless_zero(link->width);
    facts->pcie_max_generation = lh_unless_zero(link->max_generation);
    facts->pcie_max_width = lh_unless_zero(link->max_width);
    facts->pcie_slot_generation = lh_unless_zero(link->slot_generation);
    facts->pcie_slot_width = lh_unless_zero(link->slot_width);
}

struct lh_host_facts lh_host_facts_of(const struct lh_device *device, const struct lh_device_port *port)
{
    struct lh_host_facts facts = lh_host_facts_blank();
    memcpy(facts.device, device->name, sizeof facts.device);
    facts.pci_vendor = lh_unless_zero(device->pci_vendor);
    facts.software = device->software;
    facts.numa_node = device->numa_node >= 0 ? device->numa_node : LH_UNKNOWN;
    if (device->pcie.count > 0)
        take_pcie(&device->pcie, &facts);
    if (port) {
        facts.protocol = lh_unless_zero(port->protocol);
        facts.port_rate_bps = port->rate_bps;
        facts.bond_members = lh_unless_zero(port->bond_members);
        facts.member_rate_bps = lh_unless_zero(port->member_rate_bps);
        facts.netdev_mtu = lh_unless_zero(port->netdev_mtu);
    }
    return facts;
}

void lh_host_facts_complete(const struct lh_device *device, const struct lh_device_port *port,
                            struct lh_host_facts *facts)
{
    double memlock_bytes = lh_memlock_bytes();
    facts->memlock_bytes = lh_known(memlock_bytes) ? memlock_bytes : LH_UNKNOWN;
    cpu_set_t cpus;
    if (device->numa_node >= 0 && lh_cpus_parse(device->cpus, &cpus))
        facts->numa_remote = !lh_cpus_keep_allowed(&cpus);
    if (port && port->netdev[0])
        facts->netem = lh_netdev_has_netem(port->netdev);
    if (port && port->protocol == LH_PROTOCOL_IWARP && device->software) {
        struct lh_tcp_settings tcp = lh_tcp_settings_read();
        facts->tcp_rmem_max_bytes = tcp.rmem_max_bytes;
        facts->tcp_wmem_max_bytes = tcp.wmem_max_bytes;
    }
}
