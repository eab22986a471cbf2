#include "advisors/watch/boosted.h"

#include "bdp/model.h"
#include "core/base/shell.h"
#include "core/base/units.h"
#include "core/wire/overhead.h"
#include "core/wire/timers.h"
#include "preload/stripe/request.h"

/* How well one of the library's probes measures the link. */
#define PROBE_ERROR 0.1

/* The quickest of TCP's handshake and the fragments is a little more than the round trip. */
#define RTT_ERROR 0.02

/* A share of the payload that is worth a word. */
#define LEAST_SHARE 0.05

static const struct outcome {
    const char *name;
    const char *reason; /* reads on from "because" */
    const char *remedy;
    bool is_fault; /* the user expected lanes, and can have them */
} outcomes[LH_BOOST_OUTCOMES] = {
    [LH_BOOST_NOT_NEEDED] = {"not-needed",
                             "no more of large WRITEs or READs was outstanding than one QP carries in two "
                             "round trips"},
    [LH_BOOST_STRIPED] = {"striped"},
    [LH_BOOST_NO_GAIN] = {"no-gain",
                          "the lanes proved slower than the QP alone, which the NIC's window does not limit"},
    [LH_BOOST_NOT_RC] = {"not-rc", "only RC QPs are striped"},
    [LH_BOOST_IWARP] = {"iwarp", "iWARP QPs are not striped"},
    [LH_BOOST_OUT_OF_REACH] = {"out-of-reach", "the program uses verbs that boost cannot follow, such as a vendor's "
                                               "own, a thread domain, SQD or a change of path"},
    [LH_BOOST_REUSED] = {"reused", "a QP that was reset and connected again is not striped"},
    [LH_BOOST_PACED] = {"paced", "the program set a rate limit, which lanes would break"},
    [LH_BOOST_SHORT_LINK] = {"short-link", "the round trip is under 0.5 ms",
                             "To stripe it all the same, give --lanes."},
    [LH_BOOST_NO_ADDRESS] = {"no-address", "the peer's GID or LID is not an IP address that can be reached",
                             "At each end, name the other with --peer.", true},
    [LH_BOOST_NO_PEER] = {"no-peer", "the other end does not run under boost", "Run both ends under boost.", true},
    [LH_BOOST_NO_ANSWER] = {"no-answer", "the peer's host did not answer on boost's TCP ports", NULL, true},
    [LH_BOOST_WRONG_KEY] = {"wrong-key", "boost at the other end has another key", NULL, true},
    [LH_BOOST_PEER_DECLINED] = {"peer-declined", "boost at the other end takes no lanes for that QP",
                                "Read the other end's report, and use the same version at both ends.", true},
    [LH_BOOST_TOO_MANY] = {"too-many", "32 QPs of the process had lanes already"},
    [LH_BOOST_NO_RESOURCES] = {"no-resources",
                               "one of the ends could make no more QPs, or had no memory or descriptors",
                               "Check ulimit -l and ulimit -n, and max_qp in ibv_devinfo -v, at both ends.", true},
};

const char *lh_boosted_outcome_name(enum lh_boost_outcome outcome)
{
    return outcomes[outcome].name;
}

/*
 * While the lanes go at the pace that the library set, they are like so many QPs, and its probes have measured the
 * link. Otherwise the program offered too little: they are like one QP with no window, whose WRITEs take two round
 * trips.
 */
static void describe_lanes(const struct lh_boost_record *record, struct lh_watched_qp *qp)
{
    struct lh_observation *seen = &qp->observation;
    struct lh_evidence *evidence = &seen->evidence;
    double pacing_bps = (double)record->pacing_bps;
    evidence->workload.read_depth = 0;
    seen->link_bps = LH_RANGE_UNKNOWN; /* completions come in bursts that we made */
    seen->in_flight_messages = LH_RANGE_UNKNOWN;
    if (record->is_rate_limited && evidence->goodput_bps > (1 - PROBE_ERROR) * pacing_bps) {
        evidence->workload.qps = record->lanes;
        evidence->rate_limit_bps = pacing_bps;
    } else if (record->full_bps > 0 && evidence->goodput_bps > (1 - 2 * PROBE_ERROR) * pacing_bps) {
        evidence->workload.qps = record->lanes;
        struct lh_path one_bps = {.rate_bps = 1, .mtu = evidence->path.mtu ? evidence->path.mtu : LH_MTU_MAX};
        double efficiency = lh_line_goodput_bps(&one_bps, evidence->workload.op, evidence->workload.size_bytes);
        if (!record->short_of_lanes)
            seen->link_bps = lh_range_around(fmax(pacing_bps, evidence->goodput_bps) / efficiency, PROBE_ERROR);
    } else {
        seen->stops = LH_STOPS_BETWEEN_MESSAGES;
        seen->loaded_rtt_ns = (struct lh_range){(double)record->rtt_ns, qp->completion_ns};
    }
}

void lh_boosted_read(const struct lh_boost_record *record, struct lh_watched_qp *qp)
{
    uint32_t outcome = record->outcome;
    if (outcome == LH_BOOST_OFF || outcome >= LH_BOOST_OUTCOMES)
        return;
    qp->lanes = record->lanes;
    qp->boost = (struct lh_boosted){
        .outcome = outcome,
        .peer_lanes = record->peer_lanes,
        .striped_bytes = (double)record->striped_bytes,
        .raised_timeout = record->raised_timeout,
        .rnr_timer_shortened = record->rnr_timer_shortened,
        .short_of_lanes = record->short_of_lanes,
        .lost_peer = record->lost_peer,
    };
    qp->observation.evidence.boosted = true;
    if (record->rnr_timer_shortened)
        qp->min_rnr_timer = LH_BOOST_RNR_TIMER;
    if (outcome == LH_BOOST_NO_GAIN) {
        qp->observation.obstacle = "The QP was striped for only part of the time. Run it under watch to see its limit.";
    } else if (qp->boost.striped_bytes > qp->payload_bytes / 2) {
        describe_lanes(record, qp);
        qp->observation.rtt_ns = lh_range_around((double)record->rtt_ns, RTT_ERROR);
    }
}

/* ---- Findings ---- */

static const char *plural(double count, const char *one, const char *many)
{
    return count == 1 ? one : many;
}

struct totals {
    const struct lh_watched_qp *busiest;
    double qps, lanes, payload_bytes, striped_bytes;
    bool short_of_lanes, lost_peer;
};

static struct totals add_up(const struct lh_watched *watched, enum lh_boost_outcome outcome)
{
    struct totals totals = {0};
    for (const struct lh_watched_qp *qp = watched->qps; qp < watched->qps + watched->qp_count; qp++) {
        if (qp->boost.outcome != outcome || !qp->start_ns)
            continue;
        totals.busiest = totals.busiest ? totals.busiest : qp;
        totals.qps++;
        totals.lanes += qp->lanes;
        totals.payload_bytes += fmax(qp->payload_bytes, qp->boost.striped_bytes);
        totals.striped_bytes += qp->boost.striped_bytes;
        totals.short_of_lanes |= qp->boost.short_of_lanes;
        totals.lost_peer |= qp->boost.lost_peer;
    }
    return totals;
}

static void report_striped(const struct totals *totals, struct lh_findings *findings)
{
    double share = totals->striped_bytes / fmax(totals->payload_bytes, 1);
    struct lh_finding *finding =
        lh_findings_add(findings, "boosted", totals->short_of_lanes ? LH_SEVERITY_WARNING : LH_SEVERITY_INFO,
                        "boost striped %s %s over %s %s, which carried %.0f%% of the payload.",
                        lh_format_count(totals->qps).text, plural(totals->qps, "QP", "QPs"),
                        lh_format_count(totals->lanes).text, plural(totals->lanes, "lane", "lanes"), 100 * share);
    lh_finding_number(finding, "lanes", totals->lanes);
    lh_finding_number(finding, "striped_bytes", totals->striped_bytes);
    if (totals->qps == 1)
        lh_finding_number(finding, "goodput_bps", totals->busiest->observation.evidence.goodput_bps);
    if (share < 1 - LEAST_SHARE)
        lh_finding_detail(finding,
                          "The rest stayed on the program's QP. SENDs, atomics, requests of up to 4 KiB and those "
                          "through a memory window do, and so does one that must wait for an earlier request whose "
                          "completion the program does not poll.");
    if (totals->lost_peer)
        lh_finding_detail(finding, "The TCP connection to the other end broke, and nothing was striped after that.");
    if (totals->short_of_lanes) {
        lh_finding_detail(finding, "More lanes were wanted than could be made.");
        lh_finding_remedy(finding, LH_STANDING_PRACTICE, LH_UNKNOWN, "%s", outcomes[LH_BOOST_NO_RESOURCES].remedy);
    }
}

static void report_unstriped(const struct totals *totals, enum lh_boost_outcome outcome, const char *key_path,
                             uint32_t port, struct lh_findings *findings)
{
    const struct outcome *row = &outcomes[outcome];
    const struct lh_workload *workload = &totals->busiest->observation.evidence.workload;
    const char *reason = row->reason;
    bool could_gain = workload->op <= LH_OP_READ && !(workload->size_bytes && workload->size_bytes <= LH_SMALL_BYTES);
    if (outcome == LH_BOOST_NOT_NEEDED && workload->op == LH_OP_SEND)
        reason = "a SEND cannot be cut: the receiver's buffer is not known";
    else if (outcome == LH_BOOST_NOT_NEEDED && !could_gain)
        reason = "only WRITEs and READs of more than 4 KiB are cut";
    struct lh_finding *finding =
        lh_findings_add(findings, "not-boosted", row->is_fault && could_gain ? LH_SEVERITY_WARNING : LH_SEVERITY_INFO,
                        "boost left %s %s as %s, because %s.", lh_format_count(totals->qps).text,
                        plural(totals->qps, "QP", "QPs"), plural(totals->qps, "it was", "they were"), reason);
    if (totals->payload_bytes > 0)
        lh_finding_detail(finding, "%s of payload went without lanes.", lh_format_size(totals->payload_bytes).text);
    lh_finding_text(finding, "reason", row->name);
    lh_finding_number(finding, "payload_bytes", totals->payload_bytes);
    if (row->remedy && could_gain)
        lh_finding_remedy(finding, LH_STANDING_PRACTICE, LH_UNKNOWN, "%s", row->remedy);
    if (outcome == LH_BOOST_NO_ANSWER)
        lh_finding_remedy(finding, LH_STANDING_PRACTICE, LH_UNKNOWN,
                          "Let TCP through to ports %u to %u at both ends, or choose others with --port.", port,
                          port + LH_BOOST_PORTS - 1);
    if (outcome == LH_BOOST_WRONG_KEY)
        lh_finding_remedy(finding, LH_STANDING_PRACTICE, LH_UNKNOWN,
                          "Copy %s to the other host, and name the copy there with --key-file.",
                          lh_shell_word(key_path, "the key").text);
}

static void report_timers(const struct lh_watched *watched, struct lh_findings *findings)
{
    double raised[LH_BOOST_ACK_TIMEOUT] = {0}, shortened = 0;
    for (const struct lh_watched_qp *qp = watched->qps; qp < watched->qps + watched->qp_count; qp++) {
        raised[qp->boost.raised_timeout % LH_BOOST_ACK_TIMEOUT]++;
        shortened += qp->boost.rnr_timer_shortened;
    }
    for (uint32_t asked = 1; asked < LH_BOOST_ACK_TIMEOUT; asked++)
        if (raised[asked] > 0)
            lh_findings_add(findings, "timer-changed", LH_SEVERITY_INFO,
                            "boost raised the ACK timeout of %s %s from %u (%s) to %u (%s).",
                            lh_format_count(raised[asked]).text, plural(raised[asked], "QP", "QPs"), asked,
                            lh_format_time((double)lh_ack_timeout_ns(asked)).text, LH_BOOST_ACK_TIMEOUT,
                            lh_format_time((double)lh_ack_timeout_ns(LH_BOOST_ACK_TIMEOUT)).text);
    if (shortened > 0)
        lh_findings_add(findings, "timer-changed", LH_SEVERITY_INFO,
                        "boost shortened the RNR wait of %s %s from %s to %s, since the peer retries for ever.",
                        lh_format_count(shortened).text, plural(shortened, "QP", "QPs"),
                        lh_format_time((double)lh_rnr_timer_ns(0)).text,
                        lh_format_time((double)lh_rnr_timer_ns(LH_BOOST_RNR_TIMER)).text);
}

void lh_boosted_findings(const struct lh_watched *watched, const char *key_path, uint32_t port,
                         struct lh_findings *findings)
{
    double payload_bytes = 0, peer_lanes = 0;
    for (const struct lh_watched_qp *qp = watched->qps; qp < watched->qps + watched->qp_count; qp++) {
        payload_bytes += qp->start_ns ? qp->payload_bytes : 0;
        peer_lanes += qp->boost.peer_lanes;
    }
    struct totals striped = add_up(watched, LH_BOOST_STRIPED);
    if (striped.busiest)
        report_striped(&striped, findings);
    if (peer_lanes > 0)
        lh_finding_number(lh_findings_add(findings, "boosted", LH_SEVERITY_INFO,
                                          "The other end striped its requests to this one over %s %s.",
                                          lh_format_count(peer_lanes).text, plural(peer_lanes, "lane", "lanes")),
                          "peer_lanes", peer_lanes);
    for (enum lh_boost_outcome outcome = 0; outcome < LH_BOOST_OUTCOMES; outcome++) {
        struct totals totals = add_up(watched, outcome);
        if (outcomes[outcome].reason && totals.busiest && totals.payload_bytes >= LEAST_SHARE * payload_bytes)
            report_unstriped(&totals, outcome, key_path, port, findings);
    }
    report_timers(watched, findings);
}
