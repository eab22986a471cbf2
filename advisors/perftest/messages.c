#include "advisors/perftest/messages.h"

#include <assert.h>
#include <string.h>

#include "advisors/perftest/words.h"
#include "core/base/numbers.h"

/* Any program may fail to connect; perftest names HOST:PORT. */
static bool ends_in_port(const char *line, const char *after_phrase)
{
    (void)line;
    return lh_known(lh_words_count(strrchr(after_phrase, ':')));
}

/* NCCL reports an attempt that it will repeat in the same words, as information. */
static bool is_warning(const char *line, const char *after_phrase)
{
    (void)after_phrase;
    return !strstr(line, "NCCL INFO");
}

static bool is_from_nccl(const char *line, const char *after_phrase)
{
    (void)after_phrase;
    return strcasestr(line, "nccl");
}

static bool counts_some(const char *line, const char *after_phrase)
{
    (void)line;
    return lh_words_count(after_phrase) > 0;
}

#define REGISTRATION "couldntallocatemr", "failedtocreatemr", "couldntregistermr", "calltoibvregmr", "ibvregmr(address"

const struct lh_message lh_messages[] = {
    {{"portnumber*stateis"},
     "The port is not active.",
     "Down means no link; Init, on InfiniBand, means no subnet manager. Without -d, perftest takes the first device.",
     "Find an active port, and name it with -d and -i.",
     "longhaul doctor"},
    {{"didnotdetectdevices", "unabletofindtheinfiniband", "noibdevicesfound"},
     "perftest did not find the RDMA device.",
     "The name after -d is wrong, the driver or its verbs provider is missing, or a container lacks /dev/infiniband.",
     "List the devices that this host has.",
     "longhaul doctor"},
    {{REGISTRATION},
     "Memory could not be registered with the device.",
     "Usually the limit on locked memory is too low. A job has the limit of the daemon or the container that "
     "started it, and not that of your shell.",
     "Check the limit from inside the job, and raise it: LimitMEMLOCK=infinity for a service such as slurmd, or "
     "--ulimit memlock=-1 for Docker.",
     "ulimit -l",
     .memory = LH_MEMORY_HOST},
    {{REGISTRATION, "calltoibvregdmabufmrfailed"},
     "GPU memory could not be registered with the device.",
     "The device reaches a GPU's memory only through a peer-memory module or dma-buf. The limit on locked memory does "
     "not apply to it.",
     "Load the peer-memory module, or use dma-buf (in perftest, --use_cuda_dmabuf). If one of them is in use, check "
     "that the GPU's BAR1 has room.",
     "sudo modprobe nvidia-peermem",
     .memory = LH_MEMORY_GPU},
    {{"dmabufisnotsupportedonthisgpu", "ofedstackdoesnotsupportdmabuf", "dmabufrequestedbutnotsupported"},
     "dma-buf is not available for GPU memory.",
     "The GPU, its driver, the RDMA stack or this build of perftest lacks it.",
     "Leave out --use_cuda_dmabuf, and load the peer-memory module.",
     "sudo modprobe nvidia-peermem"},
    {{"calltoibvcreateqpfailed", "calltoibvcreatecqfailed"},
     "The device refused to create a QP or a CQ for NCCL.",
     "Queues count as locked memory, so usually that limit is too low. Otherwise the job has too many QPs.",
     "Check the limit from inside the job and raise it; then lower NCCL_IB_QPS_PER_CONNECTION.",
     "ulimit -l"},
    {{"calltoibvmodifyqpfailed"},
     "NCCL could not point a QP at its peer.",
     "On RoCE, a timeout means that the next hop's MAC address did not resolve, as when the two NICs have no route to "
     "each other. Other errors mean that the GID index is wrong, or that the GIDs differ in IP family.",
     "Find the device and the GID that reach the peer, and give them in NCCL_IB_HCA and NCCL_IB_GID_INDEX.",
     "longhaul doctor PEER",
     .confirms = is_warning},
    {{"attemptedtoconnectincompatibledevices", "attemptedtomergeincompatibledevices",
      "deviceisincompatiblewiththelocal"},
     "NCCL paired an InfiniBand port with an Ethernet port.",
     "It uses every active port unless it is told which.",
     "List ports of one kind in NCCL_IB_HCA, on all ranks.",
     "longhaul doctor"},
    {{"asyncfatalevent"},
     "The device reported a fatal event to NCCL.",
     "The device or one of its queues failed; a QP fails when the peer's requests break its access rules.",
     "Look for the driver's message, and for the first error in the other ranks' logs.",
     "sudo dmesg"},
    {{"asyncevent:porterror"},
     "A port went down while NCCL was using it.",
     "The job survives that only if the link is back before the QPs run out of retries.",
     "Check the cable and the transceivers, and watch the port's error counters.",
     "longhaul doctor --watch"},
    {{"outofboundsvalues"},
     "nccl-tests received wrong data.",
     "RDMA's checksums cover the wire, so the fault is usually in a host: its PCIe, its GPU or its software.",
     "Run again with NCCL_NET_GDR_LEVEL=LOC, to see whether the fault is in the path between NIC and GPU.",
     .confirms = counts_some},
    {{"mismatch:local"},
     "The two ends of perftest were given different options.",
     "The line with \"mismatch\" names the setting and both values.",
     "Give both ends the same options."},
    {{"unabletocreateqp", "failedtocreateqp", "couldntcreateqp", "couldntcreatecq", "couldntcreaterdmanewqp"},
     "The device refused to create a QP or a CQ.",
     "The depth, the inline size or the connection type is more than it offers, or locked memory ran out.",
     "Run again with -I 0 and a lower -t, and compare with the device's limits.",
     "ibv_devinfo -v"},
    {{"failedtomodifyqp*tortr", "foundincompatibilityissuewithgid"},
     "A QP could not be pointed at its peer.",
     "On RoCE, the GIDs differ in version or IP family, or the next hop's MAC address did not resolve.",
     "Give each end the RoCE v2 GID that routes to the other, with -x, or let -R choose it.",
     "longhaul doctor"},
    {{"rdmacmeventrejected", "unexpectedcmeventblblka8"},
     "The server rejected the rdma_cm connection.",
     "Usually nothing listens there through rdma_cm.",
     "Start the server first, with -R and the same -p."},
    {{"timesaddrerror", "rdmacmeventaddrerror", "rdmacmeventrouteerror", "rdmaresolveaddrfailed"},
     "rdma_cm found no RDMA route to the server.",
     "With -R, the address must belong to the server's RDMA port and be reached through one of this host's.",
     "Name the server by the address of its RDMA interface.",
     "longhaul doctor"},
    {{"rdmacmeventunreachable", "unexpectedcmeventblblka7"},
     "The rdma_cm request was never answered.",
     "On RoCE, something between the hosts drops UDP port 4791.",
     "Check the firewalls and the routes in both directions."},
    {{"rdmacreateeventchannelfailed"},
     "rdma_cm is not available on this host.",
     "The rdma_ucm module is not loaded, or a container lacks /dev/infiniband/rdma_cm.",
     "Load the module.",
     "sudo modprobe rdma_ucm"},
    {{"couldntconnectto"},
     "The client could not open its TCP connection to the server.",
     "No RDMA was tried. The server was not running, has ended (it serves one run), or its port is filtered.",
     "Start the server first, and let TCP port 18515, or that of -p, through.",
     .confirms = ends_in_port},
    {{"couldntlistentoport", "failedtobindsocket", "rdmabindaddrfailed"},
     "The server could not listen on its port.",
     "Usually an earlier server still holds it.",
     "End that server, or give both ends another port with -p."},
    {{"didnotgetmessagefor"},
     "The receiver waited in vain for a message.",
     "The sender has failed, or its packets are dropped on the way.",
     "Read the other end's output."},
    {{"cantproduceareport", "couldntacquirecpufrequency"},
     "perftest could not tell the CPU's frequency, by which it keeps time.",
     "The frequency changed during the run.",
     "Run again with -F."},
    {{"resultisbelowbwlimit", "isbelowmsgratelimit"},
     "The result is below the limit that the command line set.",
     "The run itself finished.",
     "Find what limits it by giving --rtt and --rate."},
    {{"completionwitherrorat", "completionwtherrorat", "failedtocompleterun", "gotcqewitherror"},
     "A request failed, but the text lacks its status.",
     "It is on a line nearby: perftest's starts with \"Failed status\", and NCCL's has \"Got completion\".",
     "Paste the lines around the error too, from both ends.",
     .follows = true},
    {{"couldntpostsend", "couldntpostrecv"},
     "The device refused a request.",
     "The queue was full, the QP had failed, or the message or its inline data is too large for it.",
     "Run again with -I 0 and a smaller -s.",
     .follows = true},
    {{"couldntreadremoteaddress", "failedtoexchangedatabetween", "unabletoreadtosocket", "unabletoreadfromsocket",
      "failedtoexchangenegotiation", "failedtonegotiateparameters"},
     "The other end closed the control connection.",
     "It failed, was stopped, or ran with other options or another release. The cause is in its output, not here.",
     "Read the other end's output, and give both ends the same release and options.",
     .follows = true},
    {{"unabletoinitthesocket", "unabletoconnectthehca", "couldntcreateibresources", "couldntgetcontextforthedevice",
      "unabletoperformrdmaclient", "failedtohandlerdmacmevent"},
     "perftest could not set up the run.",
     "The message before this one names the cause.",
     "Paste all of its output, and check the host.",
     "longhaul doctor",
     .follows = true},
    {{"bootstrap:nosocketinterfacefound", "socketstartconnect:connectto", "socketpollconnect:connectto",
      "socketconnectcheck:connectto"},
     "NCCL could not open its TCP connections between the ranks.",
     "No RDMA was tried on them. NCCL chose an interface on which the ranks cannot reach each other, or a rank has "
     "ended.",
     "Name an interface that all hosts share in NCCL_SOCKET_IFNAME, and let TCP through between them.",
     .confirms = is_warning,
     .follows = true},
    {{"connectionclosedbyremotepeer", "ncclremoteerror", "remoteprocessexitedortherewasanetworkerror"},
     "Another rank closed its connection to this one.",
     "It failed or was killed. The cause is in its log, not here.",
     "Paste the earliest NCCL WARN line of all the ranks.",
     .confirms = is_from_nccl,
     .follows = true},
    {{"ncclsystemerror", "ncclinternalerror", "testncclfailure", "ncclerror",
      "watchdogcaughtcollectiveoperationtimeout"},
     "NCCL failed or timed out, and the text lacks the cause.",
     "NCCL prints the cause only when it is asked to.",
     "Run again with NCCL's warnings on, and paste the earliest NCCL WARN line of all the ranks.",
     "export NCCL_DEBUG=WARN",
     .follows = true},
};
const size_t lh_message_count = LH_COUNT_OF(lh_messages);
static_assert(LH_COUNT_OF(lh_messages) <= 64, "each needs a bit of lh_perftest_errors.messages");
