#include "advisors/doctor/checks.h"

#include <string.h>

#include "core/base/numbers.h"
#include "core/base/shell.h"

static void describe_way(const char *peer, const struct lh_egress *egress, struct lh_findings *findings)
{
    bool roce = egress->protocol == LH_PROTOCOL_ROCE;
    bool astray = !egress->on_route && !egress->route.local && egress->protocol != LH_PROTOCOL_INFINIBAND;
    struct lh_finding *finding = NULL;
    if (astray) {
        finding = lh_findings_add(findings, "gid", LH_SEVERITY_WARNING,
                                  "The route to %s leaves by %s, which is not the netdev of %s.", peer,
                                  egress->route.netdev, egress->device);
        lh_finding_remedy(finding, LH_STANDING_PRACTICE, LH_UNKNOWN,
                          "Use the peer's address on the RDMA network, or add a route to it through the RDMA port.");
    } else if (roce && egress->route.by_gateway && egress->gid.type == LH_GID_ROCE1) {
        finding = lh_findings_add(findings, "gid", LH_SEVERITY_ERROR,
                                  "%s is behind a router, and GID %u of %s is RoCE v1, which no router forwards.", peer,
                                  egress->gid.index, egress->device);
        lh_finding_remedy(finding, LH_STANDING_PRACTICE, LH_UNKNOWN, "Use a NIC and a driver that offer RoCE v2.");
    } else {
        finding = lh_findings_add(findings, "peer", LH_SEVERITY_INFO, "To reach %s, use %s port %u with GID index %u.",
                                  peer, egress->device, egress->port, egress->gid.index);
        struct lh_remedy *remedy = lh_finding_remedy(finding, LH_STANDING_PRACTICE, LH_UNKNOWN,
                                                     "longhaul chooses these by itself; perftest has to be told.");
        if (roce)
            lh_remedy_line(remedy, "ib_write_bw -d %s -i %u -x %u %s", lh_shell_word(egress->device, "DEVICE").text,
                           egress->port, egress->gid.index, lh_shell_word(peer, "HOST").text);
        else
            lh_remedy_line(remedy, "ib_write_bw -d %s -i %u %s%s", lh_shell_word(egress->device, "DEVICE").text,
                           egress->port, egress->protocol == LH_PROTOCOL_IWARP ? "-R " : "",
                           lh_shell_word(peer, "HOST").text);
    }
    lh_finding_text(finding, "netdev", egress->route.netdev);
    lh_finding_text(finding, "source", lh_address_text(&egress->route.source).text);
}

/* The NIC takes its MTU from the port, and never looks at the route's or a VLAN's. */
static void check_route_mtu(const struct lh_surveyed_port *port, const char *peer, const struct lh_ip_route *route,
                            struct lh_findings *findings)
{
    uint32_t fits = lh_roce_mtu(route->mtu);
    if (fits == 0 || fits >= lh_surveyed_mtu(port))
        return;
    struct lh_finding *finding =
        lh_findings_add(findings, "path-mtu", LH_SEVERITY_WARNING,
                        "The route to %s has an MTU of %u, too small for the RDMA MTU %u of %s.", peer, route->mtu,
                        lh_surveyed_mtu(port), port->name);
    lh_finding_detail(finding, "Connections and small messages get through, and full packets may be dropped.");
    lh_finding_number(finding, "route_mtu", route->mtu);
    lh_finding_remedy(finding, LH_STANDING_PRACTICE, LH_UNKNOWN,
                      "Use RDMA MTU %u (-m %u), or raise every hop's MTU to %u.", fits, fits,
                      lh_roce_netdev_mtu(lh_surveyed_mtu(port)));
}

void lh_doctor_check_peer(const struct lh_survey *survey, const char *peer, const struct lh_egress *egress,
                          const struct lh_error *why_not, struct lh_findings *findings)
{
    if (!egress) {
        if (survey->devices.count == 0)
            return;
        struct lh_finding *finding =
            lh_findings_add(findings, "gid", LH_SEVERITY_ERROR, "No GID was found for %s: %s.", peer, why_not->cause);
        lh_finding_next_step(finding, why_not);
        return;
    }
    describe_way(peer, egress, findings);
    for (size_t i = 0; egress->on_route && egress->protocol == LH_PROTOCOL_ROCE && i < survey->port_count; i++) {
        const struct lh_surveyed_port *port = &survey->ports[i];
        if (strcmp(port->device->name, egress->device) == 0 && port->port->number == egress->port)
            check_route_mtu(port, peer, &egress->route, findings);
    }
}
