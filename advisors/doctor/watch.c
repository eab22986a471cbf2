#include "advisors/doctor/watch.h"

#include "core/base/numbers.h"
#include "core/base/units.h"

enum { SIGNS_MAX = 4 };

static const char capture[] = "Capture a transfer and run longhaul analyze, which tells these causes apart.";

static const struct sign {
    const char *id;
    enum lh_severity severity;
    enum lh_counted counted[SIGNS_MAX]; /* their sum; LH_COUNTED_OTHER ends the list */
    bool unless_gaps;                   /* gaps or RNR NAKs explain it */
    const char *event;                  /* follows "counted" */
    const char *detail;
    const char *remedy;
} signs[] = {
    {"loss",
     LH_SEVERITY_WARNING,
     {LH_COUNTED_SEQUENCE_NAK, LH_COUNTED_READ_GAP, LH_COUNTED_PSN_GAP},
     .event = "gaps in a packet sequence",
     .detail = "Packets were lost or reordered on the way; counters cannot tell which.",
     .remedy = capture},
    {"resends",
     LH_SEVERITY_WARNING,
     {LH_COUNTED_ACK_TIMEOUT, LH_COUNTED_GO_BACK, LH_COUNTED_DUPLICATE},
     .unless_gaps = true,
     .event = "resends or duplicates with no sequence gap",
     .detail = "The ACK timeout is shorter than the path, or ACKs or the last packets of a burst were lost.",
     .remedy = capture},
    {"resends",
     LH_SEVERITY_WARNING,
     {LH_COUNTED_ADAPTIVE_RESEND},
     .event = "resends by the NIC's adaptive timer",
     .detail = "That timer ignores the QP's ACK timeout, and on a long path it can fire before any ACK could come.",
     .remedy = capture},
    {"resends",
     LH_SEVERITY_WARNING,
     {LH_COUNTED_TCP_RESEND},
     .event = "TCP segments resent",
     .detail = "TCP lowers its window after each loss, and on a long path it recovers slowly.",
     .remedy = capture},
    {"run-failed",
     LH_SEVERITY_ERROR,
     {LH_COUNTED_GAVE_UP},
     .event = "QPs that ran out of retries",
     .detail = "The peer is gone or posts no receives, or the path drops full packets.",
     .remedy = "Run longhaul bw to the peer, which probes the path's MTU first."},
    {"receiver-not-ready",
     LH_SEVERITY_WARNING,
     {LH_COUNTED_RNR_NAK, LH_COUNTED_NO_RECEIVE},
     .event = "messages that found no receive posted",
     .detail = "Each costs the RNR wait, a round trip, and all that was in flight.",
     .remedy = "Post a receive for every message that can be in flight."},
    {"congestion",
     LH_SEVERITY_WARNING,
     {LH_COUNTED_CNP_RECEIVED},
     .event = "CNPs that slowed it down",
     .detail = "On a long path they keep coming for a round trip after the sender has slowed.",
     .remedy = "Pace the sender below the path's rate, or raise the ECN thresholds of the switch before the long hop."},
    {"ecn",
     LH_SEVERITY_INFO,
     {LH_COUNTED_ECN_MARK},
     .event = "packets marked by ECN",
     .detail = "A queue on the way here passed its threshold.",
     .remedy = "Watch the sender's counters for CNPs."},
    {"pause",
     LH_SEVERITY_WARNING,
     {LH_COUNTED_PAUSE},
     .event = "pause frames from the next hop",
     .detail = "The switch has more for some link than that link takes.",
     .remedy = "Find the port whose queue fills on that switch."},
    {"credit-wait",
     LH_SEVERITY_INFO,
     {LH_COUNTED_CREDIT_WAIT},
     .event = "ticks of waiting for link credits",
     .detail = "Some waiting is normal. Much of it means congestion, or a link too long for its receive buffer.",
     .remedy = "If the long hop is InfiniBand, give it more credits; more QPs do not help."},
    {"port-errors",
     LH_SEVERITY_WARNING,
     {LH_COUNTED_LINK_ERROR, LH_COUNTED_DISCARD},
     .event = "link errors or discarded packets",
     .detail = "These arise at this port or on its cable, not along the path.",
     .remedy = "Check the cable, the transceivers, FEC, and that both ends of the link have one MTU."},
};

static double total(const struct sign *sign, const struct lh_counters *before, const struct lh_counters *after)
{
    double sum = 0;
    for (size_t i = 0; i < SIGNS_MAX && sign->counted[i] != LH_COUNTED_OTHER; i++)
        sum += fmax(lh_counters_rise(before, after, sign->counted[i]), 0);
    return sum;
}

static void add_evidence(struct lh_finding *finding, const struct sign *sign, const struct lh_counters *before,
                         const struct lh_counters *after)
{
    for (size_t c = 0; c < after->count; c++) {
        const struct lh_counter_meaning *meaning = lh_counter_meaning(after->items[c].name);
        double rise = lh_counter_rise(before, after, after->items[c].name);
        for (size_t i = 0; rise > 0 && i < SIGNS_MAX && sign->counted[i] != LH_COUNTED_OTHER; i++)
            if (meaning->counted == sign->counted[i])
                lh_finding_number(finding, meaning->name, rise);
    }
}

void lh_doctor_counters(const char *port_name, const struct lh_counters *before, const struct lh_counters *after,
                        struct lh_findings *findings)
{
    /* An RNR NAK makes the receiver drop what follows, and so leaves gaps and resends where nothing was lost. */
    bool refused = lh_counters_rise(before, after, LH_COUNTED_RNR_NAK) > 0 ||
                   lh_counters_rise(before, after, LH_COUNTED_NO_RECEIVE) > 0;
    const struct sign *gaps = &signs[0];
    bool explained = refused || total(gaps, before, after) > 0;
    for (const struct sign *sign = signs; sign < signs + LH_COUNT_OF(signs); sign++) {
        double count = total(sign, before, after);
        if (count == 0 || (sign->unless_gaps && explained) || (sign == gaps && refused))
            continue;
        struct lh_finding *finding = lh_findings_add(findings, sign->id, sign->severity, "%s counted %s: %s.",
                                                     port_name, sign->event, lh_format_count(count).text);
        lh_finding_detail(finding, "%s", sign->detail);
        add_evidence(finding, sign, before, after);
        lh_finding_remedy(finding, LH_STANDING_PRACTICE, LH_UNKNOWN, "%s", sign->remedy);
    }
}
