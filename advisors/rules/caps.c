/* Limits in the sending host: caps on what one QP has in flight, the application, and the bus. */
#include <stdio.h>

#include "advisors/rules/fill.h"
#include "advisors/rules/rule.h"
#include "bdp/needs.h"
#include "core/wire/usual.h"

static struct lh_figure rate(const struct lh_case *c)
{
    return lh_format_rate(c->evidence->goodput_bps);
}

static struct lh_figure rtt(const struct lh_case *c)
{
    struct lh_figure words = {"the round trip"};
    if (c->evidence->path.rtt_ns)
        snprintf(words.text, sizeof words.text, "a round trip of %s",
                 lh_format_time((double)c->evidence->path.rtt_ns).text);
    return words;
}

static double known_or(double setting, double fallback)
{
    return setting > 0 ? setting : fallback;
}

static void add_facts_and_remedies(const struct lh_case *c, struct lh_finding *finding)
{
    const struct lh_evidence *evidence = c->evidence;
    if (evidence->path.mtu && evidence->workload.size_bytes)
        lh_finding_number(finding, "needed_packets", lh_bdp_packets(&evidence->path, &evidence->workload));
    lh_case_add_rates(c, finding);
    lh_finding_number(finding, "qps", lh_unless_zero(evidence->workload.qps));
    lh_finding_number(finding, "mtu", lh_unless_zero(evidence->path.mtu));
    lh_fill_advise(c, finding);
}

/* For a source that sees no messages, or no round trip. */
static struct lh_finding *open_in_bytes(const struct lh_case *c, const char *subject)
{
    double bytes = c->evidence->in_flight.bytes;
    if (!lh_known(bytes))
        return lh_case_open(c, LH_SEVERITY_WARNING, subject, "it holds the rate to %s", rate(c).text);
    return lh_case_open(c, LH_SEVERITY_WARNING, subject, "a QP keeps %s outstanding, so %s holds the rate to %s",
                        lh_format_size(bytes).text, rtt(c).text, rate(c).text);
}

/* The rate shows only the part of a window that is in use, and that depends on how often the receiver acknowledges. */
static struct lh_finding *open_with_window_range(const struct lh_case *c)
{
    struct lh_range packets = c->evidence->window_range_packets;
    bool bounded = lh_known(packets.high);
    struct lh_finding *finding =
        lh_case_open(c, LH_SEVERITY_WARNING, "The NIC's window", "it is %s %s%s%s packets, so %s holds the rate to %s",
                     bounded ? "between" : "at least", lh_format_count(packets.low).text, bounded ? " and " : "",
                     bounded ? lh_format_count(packets.high).text : "", rtt(c).text, rate(c).text);
    lh_finding_number(finding, "least_window_packets", packets.low);
    lh_finding_number(finding, "most_window_packets", bounded ? packets.high : LH_UNKNOWN);
    return finding;
}

struct lh_finding *lh_rule_nic_window(const struct lh_case *c)
{
    const struct lh_evidence *evidence = c->evidence;
    double window_packets = known_or(evidence->path.window_packets, evidence->in_flight.packets);
    struct lh_finding *finding;
    if (evidence->window_range_packets.low > 0) {
        finding = open_with_window_range(c);
    } else if (lh_known(window_packets)) {
        finding = lh_case_open(c, LH_SEVERITY_WARNING, "The NIC's window",
                               "a QP keeps at most %s packets unacknowledged, so %s holds the rate to %s",
                               lh_format_count(window_packets).text, rtt(c).text, rate(c).text);
        lh_finding_number(finding, "window_packets", window_packets);
    } else {
        finding = open_in_bytes(c, "The NIC's window");
    }
    add_facts_and_remedies(c, finding);
    lh_finding_futile(finding, "A deeper send queue, more iterations or a faster link.");
    return finding;
}

struct lh_finding *lh_rule_send_queue(const struct lh_case *c)
{
    const struct lh_evidence *evidence = c->evidence;
    uint32_t max_requests = evidence->path.max_requests;
    bool by_nic = max_requests && (!evidence->workload.depth || max_requests <= evidence->workload.depth);
    double messages = by_nic ? max_requests : known_or(evidence->workload.depth, evidence->in_flight.messages);
    double size_bytes = known_or((double)evidence->workload.size_bytes, evidence->in_flight.bytes / messages);
    const char *subject = by_nic ? "The NIC's cap on requests" : "The send queue";
    struct lh_finding *finding =
        !lh_known(messages * size_bytes)
            ? open_in_bytes(c, subject)
            : lh_case_open(c, LH_SEVERITY_WARNING, subject,
                           "a QP has at most %s message%s of %s outstanding, so %s holds the rate to %s",
                           lh_format_count(messages).text, messages == 1 ? "" : "s", lh_format_size(size_bytes).text,
                           rtt(c).text, rate(c).text);
    lh_finding_number(finding, "in_flight_messages", messages);
    add_facts_and_remedies(c, finding);
    lh_finding_futile(finding, "%s",
                      by_nic ? "A deeper send queue, a larger MTU or a faster link."
                             : "More iterations, a larger MTU or a faster link.");
    if (!by_nic && messages == LH_USUAL_MAX_REQUESTS && evidence->origin == LH_ORIGIN_CAPTURE)
        lh_finding_detail(finding, "Many NICs work on at most 128 requests, however deep the queue. If a deeper one "
                                   "changes nothing, use larger messages or more QPs.");
    return finding;
}

struct lh_finding *lh_rule_read_depth(const struct lh_case *c)
{
    const struct lh_evidence *evidence = c->evidence;
    double reads = known_or(evidence->workload.read_depth, evidence->in_flight.messages);
    struct lh_finding *finding =
        !lh_known(reads) ? open_in_bytes(c, "The read depth")
                         : lh_case_open(c, LH_SEVERITY_WARNING, "The read depth",
                                        "a QP has at most %s READ%s outstanding, so %s holds the rate to %s",
                                        lh_format_count(reads).text, reads == 1 ? "" : "s", rtt(c).text, rate(c).text);
    lh_finding_number(finding, "in_flight_messages", reads);
    if (reads < LH_USUAL_READS)
        lh_fill_advise_read_depth(c, finding);
    add_facts_and_remedies(c, finding);
    lh_finding_remedy(finding, LH_STANDING_PRACTICE, LH_UNKNOWN,
                      "Let the end that has the data WRITE it: no read depth applies to that.");
    lh_finding_futile(finding, "A send queue deeper than the read depth, or a faster link.");
    return finding;
}

struct lh_finding *lh_rule_tcp_window(const struct lh_case *c)
{
    const struct lh_evidence *evidence = c->evidence;
    double window_bytes = known_or(evidence->tcp_window_bytes, evidence->in_flight.bytes);
    struct lh_finding *finding = lh_case_open(c, LH_SEVERITY_WARNING, "The TCP window under iWARP",
                                              "a connection keeps %s in flight, so %s holds the rate to %s",
                                              lh_format_size(window_bytes).text, rtt(c).text, rate(c).text);
    lh_finding_number(finding, "window_bytes", window_bytes);
    lh_case_add_rates(c, finding);

    /* To the model, a TCP window is a window of packets that is acknowledged densely. */
    struct lh_evidence as_packets = *evidence;
    as_packets.path.framing = LH_FRAMING_IWARP;
    as_packets.path.mtu = LH_MTU_MAX;
    as_packets.path.ack_every = 1;
    double packet_bytes = fmin(known_or((double)evidence->workload.size_bytes, LH_MTU_MAX), LH_MTU_MAX);
    as_packets.path.window_packets = LH_MIN(lh_to_u32(ceil(window_bytes / packet_bytes)), LH_WINDOW_MAX);
    struct lh_case packet_case = *c;
    packet_case.evidence = &as_packets;
    lh_fill_advise_more_qps(&packet_case, finding);

    /* Linux keeps about half of a socket's buffer for its own bookkeeping. */
    double buffer_bytes = fmin(fmax(2 * lh_bdp_bytes(&evidence->path), 64 << 20), 1 << 30);
    struct lh_remedy *remedy =
        lh_finding_remedy(finding, LH_STANDING_DOCUMENTED, LH_UNKNOWN,
                          "With software iWARP, raise TCP's buffers at both ends. A hardware NIC sets its own window.");
    lh_remedy_line(remedy, "sysctl -w net.ipv4.tcp_rmem='4096 %.0f %.0f'", buffer_bytes, buffer_bytes);
    lh_remedy_line(remedy, "sysctl -w net.ipv4.tcp_wmem='4096 %.0f %.0f'", buffer_bytes, buffer_bytes);
    lh_finding_futile(finding, "A deeper send queue, larger messages or a faster link.");
    return finding;
}

struct lh_finding *lh_rule_sender(const struct lh_case *c)
{
    const struct lh_evidence *evidence = c->evidence;
    bool paced = evidence->goodput_bps >= 0.9 * evidence->rate_limit_bps;
    bool ours = evidence->origin == LH_ORIGIN_RUN;
    struct lh_finding *finding = lh_case_open(c, LH_SEVERITY_INFO, "The sender",
                                              paced  ? "it keeps to the rate that it was given, %s"
                                              : ours ? "its processor posts no more than %s"
                                                     : "it offers %s, and often has nothing to send",
                                              rate(c).text);
    lh_case_add_rates(c, finding);
    if (paced)
        lh_finding_remedy(finding, LH_STANDING_PRACTICE, LH_UNKNOWN, "Raise --rate-limit to see what else limits it.");
    else if (ours)
        lh_finding_remedy(finding, LH_STANDING_PRACTICE, LH_UNKNOWN,
                          "Use larger messages, or more QPs with --threads.");
    else
        lh_case_suggest_run(c, finding,
                            "If that is too little, see what the application waits for between messages. To see what "
                            "the path could carry, measure it.",
                            "tune");
    lh_finding_futile(finding, "Any setting of the NIC or the network.");
    return finding;
}

struct lh_finding *lh_rule_pcie(const struct lh_case *c)
{
    bool bus_known = lh_known(c->evidence->pcie_goodput_bps);
    struct lh_finding *finding = bus_known
                                     ? lh_case_open(c, LH_SEVERITY_WARNING, "A host's PCIe link",
                                                    "it carries about %s, and the transfer gets %s",
                                                    lh_format_rate(c->evidence->pcie_goodput_bps).text, rate(c).text)
                                     : lh_case_open(c, LH_SEVERITY_WARNING, "A host's PCIe link",
                                                    "%s is just what a common kind of slot carries", rate(c).text);
    lh_finding_number(finding, "pcie_goodput_bps", c->evidence->pcie_goodput_bps);
    lh_finding_number(finding, "port_rate_bps", c->evidence->port_rate_bps);
    lh_case_add_rates(c, finding);
    lh_remedy_line(lh_finding_remedy(finding, LH_STANDING_PRACTICE, LH_UNKNOWN,
                                     "On both hosts, see whether the slot is slow or the link came up badly."),
                   "longhaul doctor");
    if (bus_known)
        lh_finding_futile(finding, "More QPs, a deeper send queue or a larger window.");
    return finding;
}
