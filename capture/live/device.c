#include "capture/live/device.h"

#include <errno.h>
#include <fcntl.h>
#include <pcap/pcap.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "capture/live/live.h"

enum { KERNEL_BUFFER_BYTES = 32 << 20 };

#define OTHER_TAPS "ibdump or a switch's mirror port, or for Soft-RoCE and software iWARP the netdev (rdma link)"

/* libpcap takes NAME and NAME:PORT. */
static bool is_rdma_device(const char *name)
{
    char path[128];
    snprintf(path, sizeof path, "/sys/class/infiniband/%.*s/ports", (int)strcspn(name, ":"), name);
    return access(path, F_OK) == 0;
}

/* Without rdmasniff, libpcap looks for a netdev of that name. With it, every failure is a plain PCAP_ERROR. */
static const char *remedy_for(const char *name, int status)
{
    if (is_rdma_device(name) && status == PCAP_ERROR)
        return "libpcap's rdmasniff needs CAP_NET_RAW and a NIC that can sniff, such as mlx5 on Ethernet; run as root, "
               "or use " OTHER_TAPS;
    if (is_rdma_device(name))
        return "this libpcap was built without rdmasniff; install one that has it, or use " OTHER_TAPS;
    if (status == PCAP_ERROR_PERM_DENIED || status == PCAP_ERROR_PROMISC_PERM_DENIED)
        return "run as root, or with the capability CAP_NET_RAW";
    if (status == PCAP_ERROR_IFACE_NOT_UP)
        return "bring it up with ip link set";
    return "choose an interface that ip link lists, or any";
}

static bool activate(struct lh_device *device, uint32_t snap_bytes, struct lh_error *err)
{
    pcap_t *pcap = device->pcap;
    bool any = strcmp(device->name, "any") == 0;
    pcap_set_snaplen(pcap, (int)snap_bytes);
    pcap_set_promisc(pcap, !any); /* a mirror port's frames are addressed to others */
    pcap_set_timeout(pcap, LH_DEVICE_DELAY_MS);
    pcap_set_buffer_size(pcap, KERNEL_BUFFER_BYTES);
    pcap_set_tstamp_precision(pcap, PCAP_TSTAMP_PRECISION_NANO);
    int status = pcap_activate(pcap);
    if (status < 0)
        return lh_fail(err, remedy_for(device->name, status), "cannot capture on %s: %s", device->name,
                       status == PCAP_ERROR ? pcap_geterr(pcap) : pcap_statustostr(status));
    device->sniffs = pcap_fileno(pcap) < 0;
    if (any)
        pcap_set_datalink(pcap, DLT_LINUX_SLL2); /* it names the interface; if refused, the first version stays */

    /* Of the link types that we read, raw IP alone has another number in libpcap than in files. */
    device->link_type = pcap_datalink(pcap) == DLT_RAW ? LH_LINK_RAW : (enum lh_link_type)pcap_datalink(pcap);
    device->tick_ns = pcap_get_tstamp_precision(pcap) == PCAP_TSTAMP_PRECISION_NANO ? 1 : LH_NS_PER_US;
    return true;
}

/* rdmasniff returns only for a frame that passes its filter or for an empty CQ, so other traffic could hold it for
 * ever. */
static bool set_filter(struct lh_device *device, const char *filter, struct lh_error *err)
{
    device->filter = calloc(1, sizeof *device->filter);
    if (!device->filter)
        return lh_fail_memory(err);
    return (pcap_compile(device->pcap, device->filter, filter, 1, PCAP_NETMASK_UNKNOWN) == 0 &&
            (device->sniffs || pcap_setfilter(device->pcap, device->filter) == 0)) ||
           lh_fail(err, "write it as for tcpdump, such as 'udp port 4791'; see man pcap-filter",
                   "cannot use the filter '%s': %s", filter, pcap_geterr(device->pcap));
}

/* pcap_setnonblock() works on a socket, and rdmasniff has none: it waits on its completion channel. */
static bool never_block(const struct lh_device *device, char cause[PCAP_ERRBUF_SIZE])
{
    if (!device->sniffs)
        return pcap_setnonblock(device->pcap, 1, cause) == 0;
    if (fcntl(pcap_get_selectable_fd(device->pcap), F_SETFL, O_NONBLOCK) == 0)
        return true;
    snprintf(cause, PCAP_ERRBUF_SIZE, "%s", strerror(errno));
    return false;
}

bool lh_device_open(struct lh_device *device, const char *name, const char *filter, uint32_t snap_bytes,
                    struct lh_error *err)
{
    char cause[PCAP_ERRBUF_SIZE] = "";
    *device = (struct lh_device){.pcap = pcap_create(name, cause), .name = name};
    if (!device->pcap)
        return lh_fail(err, remedy_for(name, PCAP_ERROR), "cannot capture on %s: %s", name, cause);
    /* Even an empty filter is worth setting: it is what makes the kernel copy no more than the snap length. */
    if (!activate(device, snap_bytes, err) || !set_filter(device, filter ? filter : "", err))
        return false;
    return never_block(device, cause) ||
           lh_fail(err, "record with tcpdump -w, and analyze its file", "cannot capture on %s: %s", name, cause);
}

enum lh_device_result lh_device_next(struct lh_device *device, struct lh_record *record, struct lh_error *err)
{
    struct pcap_pkthdr *header;
    const u_char *bytes;
    errno = 0;
    int status = pcap_next_ex(device->pcap, &header, &bytes);
    /* rdmasniff takes an empty completion channel for a failure, and gives the cause of any only in errno. */
    if (status == 0 || (device->sniffs && status == PCAP_ERROR && errno == EAGAIN))
        return LH_DEVICE_NOTHING;
    if (status < 0) {
        lh_error_set(err, "check it with ip link", "the capture on %s broke off: %s", device->name,
                     device->sniffs ? strerror(errno) : pcap_geterr(device->pcap));
        return LH_DEVICE_FAILED;
    }
    *record = (struct lh_record){
        .time_ns = header->ts.tv_sec * LH_NS_PER_S + header->ts.tv_usec * device->tick_ns,
        .bytes = bytes,
        .kept_bytes = header->caplen,
        .wire_bytes = header->len,
        .link_type = (uint16_t)device->link_type,
    };
    return device->sniffs && !pcap_offline_filter(device->filter, header, bytes) ? LH_DEVICE_OTHER : LH_DEVICE_FRAME;
}

void lh_device_wait(const struct lh_device *device)
{
    struct pollfd wanted = {.fd = pcap_get_selectable_fd(device->pcap), .events = POLLIN};
    poll(&wanted, 1, LH_DEVICE_DELAY_MS);
}

bool lh_device_drops(const struct lh_device *device, uint64_t *dropped_packets)
{
    struct pcap_stat counts;
    if (device->sniffs || pcap_stats(device->pcap, &counts) != 0) /* rdmasniff always says 0 */
        return false;
    *dropped_packets = counts.ps_drop;
    return true;
}

void lh_device_close(struct lh_device *device)
{
    if (device->filter)
        pcap_freecode(device->filter);
    free(device->filter);
    if (device->pcap)
        pcap_close(device->pcap);
}

const char *lh_live_advice(const char *interface, char *text, size_t size)
{
    if (is_rdma_device(interface)) {
        snprintf(text, size,
                 "The sniffer on %s saw no RDMA. Check that the traffic uses that device and port, and passes the "
                 "filter; or capture with ibdump, or on a switch's mirror port.",
                 interface);
        return text;
    }
    snprintf(text, size,
             "A NIC's RDMA bypasses the kernel and does not show on %s. Capture on the RDMA device's own name (such as "
             "mlx5_0) where libpcap has rdmasniff, or with ibdump, or on a switch's mirror port.",
             interface);
    return text;
}
