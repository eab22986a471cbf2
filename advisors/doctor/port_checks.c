#include "advisors/doctor/checks.h"

#include <string.h>

#include "bdp/model.h"
#include "core/base/numbers.h"
#include "core/base/shell.h"
#include "core/base/units.h"

/* From here on, about 10 km, a link needs more buffer for flow control than switches set aside unasked. */
#define LONG_RTT_NS (100 * LH_NS_PER_US)

enum { READ_SIZE_BYTES = 64 << 10 };

static void advise_on_state(struct lh_finding *finding, const struct lh_device_port *port)
{
    if (port->state != LH_PORT_DOWN) {
        lh_finding_detail(finding, "The link is up, and no subnet manager has activated the port.");
        struct lh_remedy *remedy = lh_finding_remedy(finding, LH_STANDING_PRACTICE, LH_UNKNOWN,
                                                     "Start a subnet manager on one host or switch of the fabric.");
        lh_remedy_line(remedy, "sudo systemctl start opensm");
        return;
    }
    /* An Ethernet port says Disabled whenever it has no carrier. */
    if (port->protocol == LH_PROTOCOL_INFINIBAND && strcmp(port->physical_state, "Disabled") == 0)
        lh_finding_remedy(finding, LH_STANDING_PRACTICE, LH_UNKNOWN, "Enable the port with ibportstate or mlxlink.");
    lh_finding_remedy(finding, LH_STANDING_PRACTICE, LH_UNKNOWN,
                      "Check the cable, the transceivers and the port at the other end.");
    if (port->protocol == LH_PROTOCOL_INFINIBAND)
        return;
    struct lh_shell_word netdev = lh_shell_word(port->netdev[0] ? port->netdev : NULL, "NETDEV");
    struct lh_remedy *remedy = lh_finding_remedy(finding, LH_STANDING_PRACTICE, LH_UNKNOWN,
                                                 "Bring the netdev up, and check that speed and FEC agree.");
    lh_remedy_line(remedy, "sudo ip link set dev %s up", netdev.text);
    lh_remedy_line(remedy, "ethtool %s", netdev.text);
}

static void report_state(const struct lh_surveyed_port *port, bool spare, struct lh_findings *findings)
{
    /* Many cards have a second port that nobody cables. */
    bool down = port->port->state == LH_PORT_DOWN;
    enum lh_severity severity = !spare ? LH_SEVERITY_ERROR : down ? LH_SEVERITY_INFO : LH_SEVERITY_WARNING;
    struct lh_finding *finding = lh_findings_add(findings, "port-down", severity, "%s is %s, so it carries no RDMA.",
                                                 port->name, down ? "down" : "not active");
    if (severity == LH_SEVERITY_INFO)
        lh_finding_detail(finding, "Another port is active, so this one may simply be unused.");
    lh_finding_text(finding, "state", lh_port_state_names[port->port->state]);
    lh_finding_text(finding, "physical_state", port->port->physical_state[0] ? port->port->physical_state : NULL);
    advise_on_state(finding, port->port);
}

static void check_gids(const struct lh_surveyed_port *port, struct lh_findings *findings)
{
    bool roce2 = false;
    for (size_t i = 0; i < port->port->gid_count; i++) {
        const struct lh_gid *gid = &port->port->gids[i];
        if (lh_gid_is_routable(gid) || gid->type == LH_GID_PLAIN)
            return;
        roce2 |= gid->type == LH_GID_ROCE2;
    }
    if (port->port->gid_count == 0)
        return;
    struct lh_finding *finding =
        lh_findings_add(findings, "gid", LH_SEVERITY_WARNING, "%s has only %s GIDs, which cannot cross a router.",
                        port->name, roce2 ? "link-local and RoCE v1" : "RoCE v1");
    lh_finding_remedy(finding, LH_STANDING_PRACTICE, LH_UNKNOWN, "%s",
                      roce2 ? "Give its netdev an IP address; each address gives a RoCE v2 GID."
                            : "Turn RoCE v2 on in the driver, or keep both ends in one Ethernet segment.");
}

bool lh_doctor_gid_is_advised(const struct lh_surveyed_port *port, const struct lh_gid *gid)
{
    if (!lh_surveyed_is_active(port) || port->port->protocol != LH_PROTOCOL_ROCE || !lh_gid_is_routable(gid))
        return false;
    bool has_ipv4 = false;
    for (size_t i = 0; i < port->port->gid_count; i++)
        has_ipv4 |= lh_gid_is_routable(&port->port->gids[i]) && IN6_IS_ADDR_V4MAPPED(&port->port->gids[i].address);
    return !has_ipv4 || IN6_IS_ADDR_V4MAPPED(&gid->address);
}

static void check_mtu(const struct lh_surveyed_port *port, struct lh_findings *findings)
{
    uint32_t netdev_mtu = port->port->netdev_mtu;
    uint32_t fits = lh_roce_mtu(netdev_mtu);
    if (netdev_mtu == 0 || (fits == LH_MTU_MAX && lh_surveyed_mtu(port) <= fits))
        return;
    struct lh_finding *finding = NULL;
    if (lh_surveyed_mtu(port) > fits) {
        finding = lh_findings_add(findings, "mtu", LH_SEVERITY_WARNING,
                                  "The RDMA MTU of %s is %u, which does not fit its netdev's MTU of %u.", port->name,
                                  lh_surveyed_mtu(port), netdev_mtu);
    } else {
        finding =
            lh_findings_add(findings, "mtu", LH_SEVERITY_INFO, "The netdev's MTU of %u holds %s to an RDMA MTU of %u.",
                            netdev_mtu, port->name, fits);
        lh_finding_detail(finding, "A NIC's window counts packets, so at MTU %u one QP has %u times as much in flight.",
                          LH_MTU_MAX, LH_MTU_MAX / LH_MAX(fits, LH_MTU_MIN));
    }
    lh_finding_number(finding, "netdev_mtu", netdev_mtu);
    lh_finding_number(finding, "mtu", lh_unless_zero(lh_surveyed_mtu(port)));
    struct lh_remedy *remedy = lh_finding_remedy(finding, LH_STANDING_PRACTICE, LH_UNKNOWN,
                                                 "If every hop carries jumbo frames, raise the MTU on both hosts.");
    lh_remedy_line(remedy, "sudo ip link set dev %s mtu %u", lh_shell_word(port->port->netdev, "NETDEV").text,
                   lh_roce_netdev_mtu(LH_MTU_MAX));
}

static void check_rate(const struct lh_surveyed_port *port, const struct lh_host_need *need,
                       struct lh_findings *findings)
{
    if (!(port->port->rate_bps < 0.95 * need->rate_bps))
        return;
    struct lh_finding *finding =
        lh_findings_add(findings, "port-rate", LH_SEVERITY_WARNING, "%s runs at %s, below the path's %s.", port->name,
                        lh_format_rate(port->port->rate_bps).text, lh_format_rate(need->rate_bps).text);
    lh_finding_number(finding, "port_rate_bps", port->port->rate_bps);
    lh_finding_remedy(finding, LH_STANDING_PRACTICE, LH_UNKNOWN,
                      "If it should be faster, check the cable and what the two ends of the link negotiated.");
}

static void check_flow_control(const struct lh_surveyed_port *port, const struct lh_host_need *need,
                               struct lh_findings *findings)
{
    bool pfc = port->flow.pfc_priorities > 0;
    bool pause = port->flow.pause_rx == 1 || port->flow.pause_tx == 1;
    if ((!pfc && !pause) || need->rtt_ns < LONG_RTT_NS)
        return;
    double headroom_bytes = lh_doctor_in_flight_bytes(&port->facts, need);
    struct lh_finding *finding = lh_findings_add(findings, "flow-control", LH_SEVERITY_INFO,
                                                 "%s uses %s, which acts on one hop and not on the path.", port->name,
                                                 pfc ? "PFC" : "global pause");
    if (lh_known(headroom_bytes))
        lh_finding_detail(finding, "A hop of %s is lossless only with %s of headroom at its receiving end.",
                          lh_format_time(need->rtt_ns).text, lh_format_size(headroom_bytes).text);
    if (!pfc)
        lh_finding_detail(finding, "Global pause stops all traffic on the link, not only RDMA.");
    lh_finding_number(finding, "headroom_bytes", headroom_bytes);
    struct lh_remedy *remedy =
        lh_finding_remedy(finding, LH_STANDING_PRACTICE, LH_UNKNOWN,
                          "Check the long hop's buffers, and watch for pauses and loss in a run.");
    lh_remedy_line(remedy, "longhaul doctor --watch");
}

static void check_read_depth(const struct lh_surveyed_port *port, const struct lh_host_need *need,
                             struct lh_findings *findings)
{
    uint32_t depth = port->limits.max_read_depth;
    double needed_bytes = lh_doctor_in_flight_bytes(&port->facts, need);
    if (depth == 0 || !((double)depth * READ_SIZE_BYTES < needed_bytes))
        return;
    struct lh_path path = {.rtt_ns = (int64_t)need->rtt_ns, .mtu = port->limits.mtu};
    struct lh_workload reads = {
        .op = LH_OP_READ, .size_bytes = READ_SIZE_BYTES, .depth = depth, .qps = 1, .read_depth = depth};
    double goodput_bps = lh_model_predict(&path, &reads).goodput_bps;
    struct lh_finding *finding =
        lh_findings_add(findings, "device-limit", LH_SEVERITY_INFO,
                        "%s allows %u outstanding READs, so one QP reads 64 KiB messages at no more than %s.",
                        port->name, depth, lh_format_rate(goodput_bps).text);
    lh_finding_number(finding, "max_read_depth", depth);
    lh_finding_number(finding, "goodput_bps", goodput_bps);
    lh_finding_futile(finding, "A deeper send queue does not help READ.");
    lh_finding_remedy(finding, LH_STANDING_PREDICTED, LH_UNKNOWN,
                      "For READ, use messages of at least %s, or at least %.0f QPs; WRITE has no such limit.",
                      lh_format_size(ceil(needed_bytes / depth)).text, ceil(needed_bytes / depth / READ_SIZE_BYTES));
}

static void check_verbs(const struct lh_surveyed_port *port, struct lh_findings *findings)
{
    if (!port->verbs_error.cause[0])
        return;
    struct lh_finding *finding = lh_findings_add(findings, "verbs", LH_SEVERITY_WARNING, "Programs cannot use %s: %s.",
                                                 port->name, port->verbs_error.cause);
    lh_finding_next_step(finding, &port->verbs_error);
}

void lh_doctor_check_port(const struct lh_surveyed_port *port, bool spare, const struct lh_host_need *need,
                          struct lh_findings *findings)
{
    if (!lh_surveyed_is_active(port) && port->port->state != LH_PORT_UNKNOWN) {
        report_state(port, spare, findings);
        return;
    }
    check_verbs(port, findings);
    if (port->port->protocol == LH_PROTOCOL_ROCE) {
        check_gids(port, findings);
        check_mtu(port, findings);
    }
    check_rate(port, need, findings);
    lh_doctor_port_settings(&port->facts, port->name, need, findings);
    check_flow_control(port, need, findings);
    check_read_depth(port, need, findings);
}
