#include "core/host/traffic.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "core/base/numbers.h"
#include "core/host/sysfs.h"

/* Each of the first three has a file for each direction. */
enum { BYTES = 0, PACKETS = 2, RDMA_PACKETS = 4, RESENDS = 6 };

/* With the BTH and the ICRC. iWARP's are TCP's, with its timestamps. */
enum { INFINIBAND_HEADERS = 24, IPV4_HEADERS = 44, ETHERNET_HEADERS = 58, TCP_HEADERS = 66 };

static const struct layout {
    const char *names[LH_TRAFFIC_FILES];
    uint32_t unit_bytes, header_bytes;
} netdev_layout = {{"tx_bytes", "rx_bytes", "tx_packets", "rx_packets", "hw_counters/sent_pkts",
                    "hw_counters/rcvd_pkts", "hw_counters/completer_retry_err"},
                   1,
                   ETHERNET_HEADERS};

/* The first that the port has is taken: bnxt_re's, irdma's, and the standard ones. */
static const struct layout nic_layouts[] = {
    {{"hw_counters/tx_bytes", "hw_counters/rx_bytes", "hw_counters/tx_pkts",
      "hw_counters/rx_pkts", [RESENDS] = "hw_counters/to_retransmits"},
     1,
     ETHERNET_HEADERS},
    {{"hw_counters/ip4OutOctets", "hw_counters/ip4InOctets", "hw_counters/ip4OutPkts", "hw_counters/ip4InPkts"},
     1,
     IPV4_HEADERS},
    {{"counters/port_xmit_data", "counters/port_rcv_data", "counters/port_xmit_packets",
      "counters/port_rcv_packets", [RESENDS] = "hw_counters/local_ack_timeout_err"},
     4,
     ETHERNET_HEADERS},
};

struct lh_traffic_source lh_traffic_open(const char *sysfs, const struct lh_device *device,
                                         const struct lh_device_port *port)
{
    sysfs = sysfs ? sysfs : LH_SYSFS;
    struct lh_file_path own = lh_file_path("%s/class/infiniband/%s/ports/%u", sysfs, device->name, port->number);
    struct lh_file_path netdev = lh_file_path("%s/class/net/%s/statistics", sysfs, port->netdev);
    const struct layout *layout = nic_layouts;
    while (layout + 1 < nic_layouts + LH_COUNT_OF(nic_layouts) &&
           !lh_known(lh_sysfs_number(own.text, layout->names[BYTES])))
        layout++;
    if (device->software) /* it counts no bytes of its own */
        layout = &netdev_layout;

    struct lh_traffic_source source = {.unit_bytes = layout->unit_bytes,
                                       .header_bytes = layout->header_bytes,
                                       .live = device->software || device->pci_vendor == LH_PCI_VENDOR_NVIDIA};
    if (port->protocol == LH_PROTOCOL_INFINIBAND)
        source.header_bytes = INFINIBAND_HEADERS;
    if (port->protocol == LH_PROTOCOL_IWARP)
        source.header_bytes += TCP_HEADERS - ETHERNET_HEADERS;
    for (size_t i = 0; i < LH_TRAFFIC_FILES; i++) {
        const char *folder = device->software && i < RDMA_PACKETS ? netdev.text : own.text;
        const char *name = layout->names[i];
        source.files[i] = name ? open(lh_file_path("%s/%s", folder, name).text, O_RDONLY | O_CLOEXEC) : -1;
    }
    return source;
}

void lh_traffic_close(struct lh_traffic_source *source)
{
    for (size_t i = 0; i < LH_TRAFFIC_FILES; i++) {
        if (source->files[i] >= 0)
            close(source->files[i]);
        source->files[i] = -1;
    }
}

static double read_count(int file)
{
    char text[32], *end;
    ssize_t length = file >= 0 ? pread(file, text, sizeof text - 1, 0) : 0;
    text[LH_MAX(length, 0)] = '\0';
    double count = (double)strtoull(text, &end, 10);
    return end > text ? count : LH_UNKNOWN;
}

struct lh_traffic lh_traffic_read(const struct lh_traffic_source *source)
{
    struct lh_traffic traffic = {.resends = read_count(source->files[RESENDS])};
    for (size_t direction = 0; direction < LH_DIRECTIONS; direction++) {
        traffic.bytes[direction] = source->unit_bytes * read_count(source->files[BYTES + direction]);
        traffic.packets[direction] = read_count(source->files[PACKETS + direction]);
        traffic.other_packets[direction] =
            traffic.packets[direction] - read_count(source->files[RDMA_PACKETS + direction]);
    }
    return traffic;
}

double lh_traffic_arrivals(const struct lh_traffic_source *source)
{
    return read_count(source->files[PACKETS + LH_RECEIVED]);
}
