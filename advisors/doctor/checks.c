#include "advisors/doctor/checks.h"

#include <string.h>

#include "advisors/doctor/pcie.h"
#include "core/base/numbers.h"

static void check_presence(const struct lh_survey *survey, struct lh_findings *findings)
{
    if (survey->devices.count > 0)
        return;
    struct lh_finding *finding = lh_findings_add(findings, "no-device", LH_SEVERITY_ERROR, "%s has no RDMA device.",
                                                 survey->sysfs ? "The copied host" : "This host");
    struct lh_remedy *remedy =
        lh_finding_remedy(finding, LH_STANDING_PRACTICE, LH_UNKNOWN,
                          "If it has an RDMA NIC, load its driver: mlx5_ib, bnxt_re, irdma or the vendor's.");
    lh_remedy_line(remedy, "lspci -k | grep -i -A3 -E 'ethernet|infiniband'");
    remedy = lh_finding_remedy(finding, LH_STANDING_PRACTICE, LH_UNKNOWN,
                               "To try RDMA over a long link with no hardware, use the lab.");
    lh_remedy_line(remedy, "longhaul lab");
}

static double fastest_port_bps(const struct lh_device *device)
{
    double rate_bps = LH_UNKNOWN;
    for (size_t i = 0; i < device->port_count; i++)
        rate_bps = fmax(rate_bps, device->ports[i].rate_bps);
    return rate_bps;
}

/* The functions of one card, and the cards behind one switch, share a link. */
static bool has_link(const struct lh_device *device, const struct lh_pcie_link *link)
{
    for (size_t i = 0; link->address[0] && i < device->pcie.count; i++)
        if (strncmp(device->pcie.links[i].address, link->address, strcspn(link->address, ".")) == 0)
            return true;
    return false;
}

/* A shared link is judged once, for the first of the devices with the fastest port. */
static bool speaks_for(const struct lh_devices *devices, size_t index, const struct lh_pcie_link *link)
{
    double own_bps = fmax(fastest_port_bps(&devices->items[index]), 0);
    for (size_t i = 0; i < devices->count; i++) {
        double other_bps = fmax(fastest_port_bps(&devices->items[i]), 0);
        if (has_link(&devices->items[i], link) && (other_bps > own_bps || (other_bps == own_bps && i < index)))
            return false;
    }
    return true;
}

static void check_buses(const struct lh_devices *devices, struct lh_findings *findings)
{
    for (size_t i = 0; i < devices->count; i++) {
        const struct lh_device *device = &devices->items[i];
        for (size_t hop = 0; hop < device->pcie.count; hop++)
            if (speaks_for(devices, i, &device->pcie.links[hop]))
                lh_doctor_pcie(device->name, &device->pcie.links[hop], hop > 0, fastest_port_bps(device), findings);
    }
}

static void check_placement(const struct lh_survey *survey, const struct lh_surveyed_port *port,
                            struct lh_findings *findings)
{
    const struct lh_device *device = port->device;
    if (survey->processors.numa_nodes < 2 || device->numa_node < 0 || lh_findings_find(findings, "numa"))
        return;
    struct lh_finding *finding =
        lh_findings_add(findings, "numa", LH_SEVERITY_INFO, "%s is on node %d of this host's %u NUMA nodes.",
                        device->name, device->numa_node, survey->processors.numa_nodes);
    lh_finding_detail(finding, "longhaul keeps to a device's node by itself; other programs may not.");
    lh_doctor_advise_node(finding, (uint32_t)device->numa_node);
}

static void check_governor(const struct lh_processors *processors, struct lh_findings *findings)
{
    if (!processors->governor[0] || strcmp(processors->governor, "performance") == 0)
        return;
    struct lh_finding *finding = lh_findings_add(findings, "governor", LH_SEVERITY_INFO,
                                                 "The CPU governor is %s, not performance.", processors->governor);
    lh_finding_detail(finding, "A CPU that changes speed adds microseconds of jitter and slows small messages.");
    lh_finding_futile(finding, "It does not explain a low rate with large messages on a long link.");
    lh_finding_text(finding, "governor", processors->governor);
    struct lh_remedy *remedy =
        lh_finding_remedy(finding, LH_STANDING_PRACTICE, LH_UNKNOWN, "Fix the speed before you measure latency.");
    lh_remedy_line(remedy, "sudo cpupower frequency-set -g performance");
}

void lh_doctor_check(const struct lh_survey *survey, const struct lh_host_need *need, struct lh_findings *findings)
{
    bool any_active = lh_survey_first_active(survey, 0) != NULL;
    double needed_bytes = LH_UNKNOWN;
    for (size_t i = 0; i < survey->port_count; i++)
        needed_bytes = fmax(needed_bytes, lh_doctor_in_flight_bytes(&survey->ports[i].facts, need));
    check_presence(survey, findings);
    check_buses(&survey->devices, findings);
    for (size_t i = 0; i < survey->port_count; i++) {
        lh_doctor_check_port(&survey->ports[i], any_active, need, findings);
        if (lh_surveyed_is_active(&survey->ports[i]))
            check_placement(survey, &survey->ports[i], findings);
    }
    if (survey->port_count == 0)
        return;
    lh_doctor_memlock(survey->memlock_bytes, needed_bytes, NULL, findings);
    check_governor(&survey->processors, findings);
}

void lh_doctor_rank(struct lh_findings *findings)
{
    for (size_t i = 1; i < findings->count; i++) {
        struct lh_finding *moving = findings->items[i];
        size_t at = i;
        for (; at > 0 && findings->items[at - 1]->severity < moving->severity; at--)
            findings->items[at] = findings->items[at - 1];
        findings->items[at] = moving;
    }
}
