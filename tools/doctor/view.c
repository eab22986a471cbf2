#include "tools/doctor/doctor.h"

static const struct lh_field change_fields[] = {
    {"subject", "Of"}, {"what", "What"}, {"before", "Before"}, {"now", "Now"}, {"suspect", "Suspect"}, {0},
};

static const struct lh_field counter_fields[] = {
    {"device", "Device"},
    {"port", "Port", .detail = true},
    {"name", "Counter"},
    {"rise", "Rise"},
    {"per_second", "Per second", .detail = true},
    {"meaning", "Meaning"},
    {0},
};

static const struct lh_field port_fields[] = {
    {"device", "Device"},
    {"port", "Port"},
    {"protocol", "Protocol"},
    {"state", "State"},
    {"physical_state", "Link", .detail = true},
    {"rate_bps", "Rate"},
    {"mtu", "MTU"},
    {"netdev", "Netdev"},
    {"netdev_mtu", "Its MTU"},
    {"netem", "Netem", .detail = true},
    {0},
};

static const struct lh_field device_fields[] = {
    {"name", "Device"},
    {"driver", "Driver"},
    {"firmware", "Firmware"},
    {"board", "Board", .detail = true},
    {"numa_node", "NUMA"},
    {"cpus", "CPUs", .detail = true},
    {"pcie.address", "Address", .detail = true},
    {"pcie.generation", "PCIe gen"},
    {"pcie.max_generation", "of"},
    {"pcie.width", "Lanes"},
    {"pcie.max_width", "of"},
    {"pcie.goodput_bps", "Bus"},
    {0},
};

static const struct lh_field bridge_fields[] = {
    {"device", "Device"}, {"address", "Switch"}, {"generation", "PCIe gen"}, {"max_generation", "of"},
    {"width", "Lanes"},   {"max_width", "of"},   {"goodput_bps", "Carries"}, {0},
};

static const struct lh_field limit_fields[] = {
    {"device", "Device"},
    {"port", "Port"},
    {"max_qps", "QPs"},
    {"max_depth", "Depth"},
    {"max_read_depth", "READs"},
    {"max_size_bytes", "Message"},
    {"pause_rx", "Pause rx"},
    {"pause_tx", "tx"},
    {"pfc_priority_mask", "PFC mask"},
    {0},
};

static const struct lh_field gid_fields[] = {
    {"device", "Device"},
    {"port", "Port"},
    {"index", "Index"},
    {"type", "Type"},
    {"address", "Address"},
    {"netdev", "Netdev"},
    {0},
};

static const struct lh_field advised_gid_fields[] = {
    {"address", "From address"},
    {"netdev", "Netdev", .detail = true},
    {"perftest", "In perftest"},
    {"nccl", "In NCCL"},
    {0},
};

static const struct lh_field peer_fields[] = {
    {"name", "Peer"},
    {"netdev", "Netdev"},
    {"source", "Source address"},
    {"routed", "Through a router"},
    {"route_mtu", "Route's MTU"},
    {"gid.device", "Device"},
    {"gid.index", "GID index"},
    {0},
};

static const struct lh_field firmware_fields[] = {
    {"number", "NIC"},
    {"device", "Device", .detail = true},
    {"type", "Type", .detail = true},
    {"setting", "Setting"},
    {"default", "Default"},
    {"running", "Running"},
    {"next_boot", "Next boot"},
    {0},
};

static const struct lh_field host_fields[] = {
    {"name", "Name"},
    {"kernel", "Kernel"},
    {"sysfs", "Read from"},
    {"memlock_unlimited", "Unlimited memlock"},
    {"memlock_bytes", "Memlock limit"},
    {"numa_nodes", "NUMA nodes"},
    {"governor", "CPU governor"},
    {"tcp_rmem_max_bytes", "Largest tcp_rmem", .detail = true},
    {"tcp_wmem_max_bytes", "Largest tcp_wmem", .detail = true},
    {"tcp_congestion_control", "TCP congestion control", .detail = true},
    {0},
};

static const struct lh_block blocks[] = {
    {LH_BLOCK_TABLE, "Changes", "changes", change_fields},
    {LH_BLOCK_TABLE, "Counters that moved", "watch.counters", counter_fields},
    {LH_BLOCK_FACTS, "Route", "peer", peer_fields},
    {LH_BLOCK_TABLE, "GID to use", "advised_gids", advised_gid_fields, .terminal_rows = 24},
    {LH_BLOCK_TABLE, "Firmware settings", "firmware", firmware_fields},
    {LH_BLOCK_TABLE, "Ports", "ports", port_fields},
    {LH_BLOCK_TABLE, "Devices", "devices", device_fields},
    {LH_BLOCK_TABLE, "PCIe links above them", "bridges", bridge_fields},
    {LH_BLOCK_TABLE, "Limits and flow control", "limits", limit_fields},
    {LH_BLOCK_TABLE, "GIDs", "gids", gid_fields, .terminal_rows = 24},
    {LH_BLOCK_FACTS, "Host", "host", host_fields},
    {0},
};

static const char *const of_device[] = {"name", NULL};
static const char *const of_port[] = {"device", "port", NULL};
static const char *const of_counter[] = {"device", "port", "name", NULL};

static const struct lh_metric metrics[] = {
    {"pcie_generation", "The generation at which the device's PCIe link trained", "pcie.generation", "devices",
     of_device},
    {"pcie_width", "The lanes of the device's PCIe link", "pcie.width", "devices", of_device},
    {"pcie_goodput", "What the slowest PCIe link above the device carries", "pcie.goodput_bps", "devices", of_device},
    {"port_active", "1 if the port is active", "active", "ports", of_port},
    {"port_rate", "The port's rate", "rate_bps", "ports", of_port},
    {"port_mtu", "The port's RDMA MTU", "mtu", "ports", of_port},
    {"counter_rise", "How far a counter rose during --watch", "rise", "watch.counters", of_counter},
    {0},
};

const struct lh_view lh_doctor_view = {.blocks = blocks, .metrics = metrics};
