#include "advisors/doctor/quick.h"

#include <stdio.h>

#include "advisors/doctor/pcie.h"
#include "core/base/clock.h"
#include "core/base/numbers.h"
#include "core/base/units.h"

/* The kernel's default limit, which is too small for most RDMA programs. */
#define MEMLOCK_DEFAULT_BYTES (8 << 20)

/* Half of a TCP buffer may go to the kernel's bookkeeping. */
enum { TCP_BUFFER_PER_BYTE = 2 };

enum lh_nic lh_doctor_nic(const struct lh_host_facts *facts)
{
    if (facts->protocol == LH_PROTOCOL_IWARP)
        return LH_NIC_IWARP;
    if (facts->software == 1)
        return LH_NIC_SOFT_ROCE;
    if (facts->pci_vendor == LH_PCI_VENDOR_NVIDIA)
        return LH_NIC_NVIDIA;
    if (lh_host_ignores_qp_timers(facts))
        return LH_NIC_IRDMA;
    return lh_known(facts->pci_vendor) ? LH_NIC_OTHER : LH_NIC_UNKNOWN;
}

double lh_doctor_in_flight_bytes(const struct lh_host_facts *facts, const struct lh_host_need *need)
{
    double rate_bps = need->rate_bps > 0 ? need->rate_bps : facts->port_rate_bps;
    return rate_bps / 8 * lh_unless_zero(need->rtt_ns) / LH_NS_PER_S;
}

void lh_doctor_memlock(double memlock_bytes, double needed_bytes, const char *host, struct lh_findings *findings)
{
    const char *whose = host ? host : "this process";
    struct lh_finding *finding = NULL;
    if (memlock_bytes < needed_bytes)
        finding = lh_findings_add(findings, "memlock", LH_SEVERITY_WARNING,
                                  "The memlock limit of %s is %s, and filling the path takes %s in flight.", whose,
                                  lh_format_size(memlock_bytes).text, lh_format_size(needed_bytes).text);
    else if (!lh_known(needed_bytes) && memlock_bytes <= MEMLOCK_DEFAULT_BYTES)
        finding = lh_findings_add(findings, "memlock", LH_SEVERITY_INFO,
                                  "The memlock limit of %s is only %s, which a long link soon outgrows.", whose,
                                  lh_format_size(memlock_bytes).text);
    else
        return;
    lh_finding_detail(finding, "An application registers all that it has in flight, and that memory is locked.");
    lh_finding_number(finding, "memlock_bytes", memlock_bytes);
    lh_finding_number(finding, "needed_bytes", needed_bytes);
    struct lh_remedy *remedy =
        lh_finding_remedy(finding, LH_STANDING_PRACTICE, LH_UNKNOWN,
                          "Lift the limit and log in again; a systemd service takes LimitMEMLOCK=infinity.");
    lh_remedy_line(remedy, "echo '* - memlock unlimited' | sudo tee /etc/security/limits.d/rdma.conf");
}

void lh_doctor_advise_node(struct lh_finding *finding, uint32_t node)
{
    lh_finding_number(finding, "numa_node", node);
    struct lh_remedy *remedy =
        lh_finding_remedy(finding, LH_STANDING_PRACTICE, LH_UNKNOWN, "Run the program on the device's node.");
    lh_remedy_line(remedy, "numactl --cpunodebind=%u --membind=%u PROGRAM", node, node);
}

static void check_numa(const struct lh_host_facts *facts, const char *subject, struct lh_findings *findings)
{
    if (facts->numa_remote != 1)
        return;
    uint32_t node = lh_to_u32(facts->numa_node);
    struct lh_finding *finding =
        lh_findings_add(findings, "numa", LH_SEVERITY_WARNING,
                        "The process may run on no CPU of NUMA node %u, where %s is.", node, subject);
    lh_finding_detail(finding, "Its data crosses the link between the sockets, which can lower the rate.");
    lh_doctor_advise_node(finding, node);
}

static void check_netem(const struct lh_host_facts *facts, const char *subject, struct lh_findings *findings)
{
    if (facts->netem != 1)
        return;
    if (facts->software == 0) {
        struct lh_finding *finding =
            lh_findings_add(findings, "netem", LH_SEVERITY_WARNING,
                            "The netdev of %s has a netem qdisc, which does not delay or drop RDMA at all.", subject);
        lh_finding_detail(finding,
                          "The NIC sends RDMA past the kernel: ping and TCP see a long link, and RDMA does not.");
        lh_finding_remedy(finding, LH_STANDING_PRACTICE, LH_UNKNOWN,
                          "Run netem on a third host that routes or bridges between the two, or use longhaul lab.");
    } else if (facts->protocol == LH_PROTOCOL_ROCE) {
        struct lh_finding *finding = lh_findings_add(
            findings, "netem", LH_SEVERITY_INFO,
            "The netdev of %s has a netem qdisc, which can make Soft-RoCE's window look smaller.", subject);
        lh_finding_detail(finding, "A QP pauses while more than 64 of its packets wait in its own host.");
        lh_finding_remedy(finding, LH_STANDING_PRACTICE, LH_UNKNOWN,
                          "Add the delay on a router between the two ends, as longhaul lab does.");
    }
}

static void check_tcp(const struct lh_host_facts *facts, const char *subject, double in_flight,
                      struct lh_findings *findings)
{
    double buffer_bytes = fmin(facts->tcp_rmem_max_bytes, facts->tcp_wmem_max_bytes);
    double needed_bytes = TCP_BUFFER_PER_BYTE * in_flight;
    if (!(buffer_bytes < needed_bytes))
        return;
    struct lh_finding *finding =
        lh_findings_add(findings, "tcp-buffers", LH_SEVERITY_WARNING,
                        "TCP's buffers grow to %s, and one QP of %s needs %s to fill the path.",
                        lh_format_size(buffer_bytes).text, subject, lh_format_size(needed_bytes).text);
    lh_finding_detail(finding, "Software iWARP runs on a kernel socket, whose buffers must hold twice rate x RTT.");
    lh_finding_number(finding, "tcp_rmem_max_bytes", facts->tcp_rmem_max_bytes);
    lh_finding_number(finding, "tcp_wmem_max_bytes", facts->tcp_wmem_max_bytes);
    lh_finding_number(finding, "needed_bytes", needed_bytes);
    struct lh_remedy *remedy = lh_finding_remedy(finding, LH_STANDING_DOCUMENTED, LH_UNKNOWN,
                                                 "Raise both limits on both hosts, or use more QPs.");
    lh_remedy_line(remedy, "sudo sysctl net.ipv4.tcp_rmem='4096 131072 %.0f'",
                   fmin(ceil(fmax(needed_bytes, facts->tcp_rmem_max_bytes)), INT32_MAX));
    lh_remedy_line(remedy, "sudo sysctl net.ipv4.tcp_wmem='4096 16384 %.0f'",
                   fmin(ceil(fmax(needed_bytes, facts->tcp_wmem_max_bytes)), INT32_MAX));
}

void lh_doctor_port_settings(const struct lh_host_facts *facts, const char *subject, const struct lh_host_need *need,
                             struct lh_findings *findings)
{
    check_numa(facts, subject, findings);
    check_netem(facts, subject, findings);
    check_tcp(facts, subject, lh_doctor_in_flight_bytes(facts, need), findings);
}

void lh_doctor_quick(const struct lh_host_facts *facts, const char *host, const struct lh_host_need *need,
                     struct lh_findings *findings)
{
    char subject[2 * LH_DEVICE_NAME_BYTES];
    snprintf(subject, sizeof subject, "%.*s on %s", LH_DEVICE_NAME_BYTES - 1, facts->device, host);
    struct lh_pcie_link link = {
        .generation = lh_to_u32(facts->pcie_generation),
        .width = lh_to_u32(facts->pcie_width),
        .max_generation = lh_to_u32(facts->pcie_max_generation),
        .max_width = lh_to_u32(facts->pcie_max_width),
        .slot_generation = lh_to_u32(facts->pcie_slot_generation),
        .slot_width = lh_to_u32(facts->pcie_slot_width),
    };
    lh_doctor_pcie(subject, &link, facts->pcie_hops > 0, facts->port_rate_bps, findings);
    /* A run that has begun has its memory, so only a path that is known to need more is worth a word. */
    if (need->rate_bps > 0 && need->rtt_ns > 0)
        lh_doctor_memlock(facts->memlock_bytes, lh_doctor_in_flight_bytes(facts, need), host, findings);
    lh_doctor_port_settings(facts, subject, need, findings);
}
