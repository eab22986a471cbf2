/* The findings that only a capture gives: of the network first, then of the capture itself. */
#include "advisors/analysis/analysis.h"
#include "advisors/rules/rules.h"
#include "core/base/numbers.h"
#include "core/base/units.h"

struct name {
    char text[LH_ADDRESS_TEXT_BYTES];
};

static struct name name_of(const struct lh_address *address)
{
    struct name name;
    lh_address_format(address, name.text);
    return name;
}

/* "1 packet", "2,048 packets" */
#define COUNTED "%s %s%s"
#define COUNT(count, noun) lh_format_count((double)(count)).text, noun, (count) == 1 ? "" : "s"

static struct lh_remedy *advise(struct lh_finding *finding, const char *summary)
{
    return lh_finding_remedy(finding, LH_STANDING_PRACTICE, LH_UNKNOWN, "%s", summary);
}

static void note_rejection(const struct lh_analysis *analysis, struct lh_findings *findings)
{
    const struct lh_sighting *rejected = &analysis->notes.rejected;
    if (!rejected->count)
        return;
    const char *reason = lh_cm_reject_text(rejected->code);
    struct lh_finding *finding =
        lh_findings_add(findings, "connection-rejected", LH_SEVERITY_ERROR, "%s refused a connection from %s%s%s.",
                        name_of(&rejected->source).text, name_of(&rejected->destination).text, reason ? ": " : "",
                        reason ? reason : "");
    lh_finding_number(finding, "rejections", (double)rejected->count);
    lh_finding_number(finding, "reason", rejected->code < 0 ? LH_UNKNOWN : (double)rejected->code);
    lh_finding_number(finding, "frame", rejected->frame);
    advise(finding, "Check that the server listens on that address and port, and read its log for why it refused.");
}

static void note_fatal_nak(const struct lh_analysis *analysis, struct lh_findings *findings)
{
    static const char *const reasons[] = {
        [1] = "an invalid request, as from a QP without the access flag, too many READs or path MTUs that differ",
        [2] = "a remote access error, as from a wrong key, range or rights",
        [3] = "a remote operation error, as from a faulty receive request",
    };
    const struct lh_sighting *nak = &analysis->notes.fatal_nak;
    if (!nak->count)
        return;
    size_t code = (size_t)nak->code & LH_SYNDROME_VALUE_MASK;
    const char *reason = code < LH_COUNT_OF(reasons) && reasons[code] ? reasons[code] : "an error";
    struct lh_finding *finding =
        lh_findings_add(findings, "fatal-nak", LH_SEVERITY_ERROR, "%s ended a connection by reporting %s.",
                        name_of(&nak->source).text, reason);
    lh_finding_number(finding, "syndrome", (double)nak->code);
    lh_finding_number(finding, "frame", nak->frame);
    advise(finding,
           "Look at the request that this NAK answers, and at the first failed completion of the application.");
}

static void note_path_mtu(const struct lh_analysis *analysis, struct lh_findings *findings)
{
    enum { HEADERS_MAX_BYTES = 96 }; /* what Linux allows for around a RoCE payload */
    const struct lh_sighting *too_big = &analysis->notes.too_big;
    if (!too_big->count)
        return;
    struct lh_finding *finding =
        lh_findings_add(findings, "path-mtu", LH_SEVERITY_ERROR,
                        "Packets of %s bytes are too big for a hop on the path, and the router %s drops them.",
                        lh_format_count(analysis->notes.too_big_ip_bytes).text, name_of(&too_big->source).text);
    lh_finding_detail(finding,
                      "RoCE neither fragments nor heeds ICMP, so small messages pass and full packets never do.");
    lh_finding_number(finding, "hop_mtu", lh_unless_zero((double)too_big->code));
    lh_finding_number(finding, "frame", too_big->frame);
    uint32_t fits = LH_MTU_MAX;
    while (fits > LH_MTU_MIN && fits + HEADERS_MAX_BYTES > (too_big->code ? too_big->code : 1500))
        fits /= 2;
    lh_finding_remedy(finding, LH_STANDING_PRACTICE, LH_UNKNOWN,
                      "Use an RDMA MTU of %u (-m %u). With rdma_cm, lower the MTU of the client's interface instead.",
                      fits, fits);
    lh_finding_remedy(finding, LH_STANDING_PRACTICE, LH_UNKNOWN, "Or raise the MTU of every hop to %u or more.",
                      analysis->notes.too_big_ip_bytes);
}

static void note_stall(const struct lh_analysis *analysis, struct lh_findings *findings)
{
    static const char *const endings[] = {
        [LH_ENDED_BY_SENDER] = "the sender went on by itself",
        [LH_ENDED_BY_ACK] = "an ACK came",
        [LH_ENDED_BY_NAK] = "a NAK brought a resend",
        [LH_ENDED_BY_TIMEOUT] = "the retransmission timer ran out",
        [LH_ENDED_BY_RNR_TIMER] = "the RNR timer ran out",
        [LH_ENDED_BY_RESUME] = "a pause was lifted",
        [LH_ENDED_BY_NOTHING] = "the capture ended",
    };
    const struct lh_stall *stall = &analysis->stalls[0].stall;
    if (!analysis->stall_count || !stall->alarming)
        return;
    struct lh_finding *finding =
        lh_findings_add(findings, "stall", LH_SEVERITY_WARNING, "A flow stood still for %s, until %s.",
                        lh_format_time((double)stall->length_ns).text, endings[stall->ended_by]);
    lh_finding_number(finding, "stall_ns", (double)stall->length_ns);
    lh_finding_number(finding, "at_ns", (double)(stall->start_ns - analysis->totals.first_ns));
    lh_finding_text(finding, "cause", analysis->stalls[0].cause);
    if (stall->ended_by == LH_ENDED_BY_TIMEOUT)
        advise(finding, "When the last packet of a burst, a NAK or a resend is lost, only the timer recovers. An ACK "
                        "timeout of about three round trips keeps such stalls short.");
    lh_remedy_line(advise(finding, "Look at it in Wireshark, with this display filter."),
                   "frame.number >= %u && frame.number <= %u", stall->first_frame, stall->last_frame);
}

static void note_regime_change(const struct lh_analysis *analysis, struct lh_findings *findings)
{
    const struct lh_phase *phases = analysis->phases;
    if (!analysis->phase_count)
        return;
    const struct lh_traffic *flow = &analysis->flows[0].traffic;
    struct lh_finding *finding =
        lh_findings_add(findings, "regime-change", LH_SEVERITY_INFO,
                        "The busiest flow's limit changes from %s to %s, %s into the capture.",
                        lh_wait_name(phases[0].cause, flow), lh_wait_name(phases[1].cause, flow),
                        lh_format_time((double)(phases[1].start_ns - analysis->totals.first_ns)).text);
    lh_finding_number(finding, "phases", (double)analysis->phase_count);
    advise(finding, "For the remedies of each part, cut the capture there (editcap -A and -B) and analyze each piece.");
}

static void note_no_rdma(const struct lh_analysis *analysis, struct lh_findings *findings)
{
    const struct lh_source_totals *totals = &analysis->totals;
    if (totals->rdma_packets + analysis->notes.iwarp_packets)
        return;
    struct lh_finding *finding =
        lh_findings_add(findings, "no-rdma", LH_SEVERITY_WARNING, "There is no RDMA in this capture of " COUNTED ".",
                        COUNT(totals->packets, "packet"));
    lh_finding_detail(finding,
                      "An RDMA NIC bypasses the kernel, so its traffic does not show on the network interface.");
    if (totals->clipped_packets)
        advise(finding, "The snap length cut packets before their RDMA headers: capture with -s 128 or more.");
    if (totals->unknown_link_packets)
        lh_finding_detail(finding, "The link type %u is not one that longhaul reads.", totals->unknown_link_type);
    lh_remedy_line(advise(finding,
                          "Capture on the RDMA device by its own name, where libpcap has rdmasniff; or use ibdump "
                          "on InfiniBand, or a mirror port on the switch."),
                   "tcpdump -i mlx5_0 -s 128 -w rdma.pcap");
}

/* With flows, the rules word this one. */
static void note_pause_alone(const struct lh_analysis *analysis, struct lh_findings *findings)
{
    uint64_t frames = analysis->notes.pause_frames;
    if (!frames || analysis->listed_groups)
        return;
    struct lh_finding *finding =
        lh_findings_add(findings, "pause", LH_SEVERITY_WARNING,
                        "A port told its neighbour to stop sending, with " COUNTED ".", COUNT(frames, "pause frame"));
    lh_finding_number(finding, "pause_frames", (double)frames);
    lh_finding_priorities(finding, analysis->notes.paused_priorities);
    advise(finding, "Capture the RDMA traffic on the same link, to see how long it is held.");
}

static void note_one_direction(const struct lh_analysis *analysis, struct lh_findings *findings)
{
    const struct lh_notes *notes = &analysis->notes;
    enum lh_limit limit = lh_analysis_verdict(analysis).limit;
    bool only_requests = analysis->unanswered_flows * 2 > analysis->flow_count && limit == LH_LIMIT_UNKNOWN;
    bool only_answers = notes->orphan_answers == notes->answers && notes->answers > analysis->totals.rdma_packets / 2;
    if (!only_requests && !only_answers)
        return;
    struct lh_finding *finding =
        lh_findings_add(findings, "one-direction", LH_SEVERITY_WARNING, "The capture holds one direction only: %s.",
                        only_requests ? "requests without their answers" : "answers without their requests");
    advise(finding, "Capture both directions. If each went to a file of its own, give longhaul both files.");
}

static void note_capture_loss(const struct lh_analysis *analysis, struct lh_findings *findings)
{
    uint64_t dropped = analysis->totals.dropped_packets, missed = LH_MAX(analysis->missed_packets, dropped);
    if (!missed)
        return;
    struct lh_finding *finding =
        lh_findings_add(findings, "capture-loss", LH_SEVERITY_INFO,
                        "The capture missed " COUNTED ", which the network did not lose.", COUNT(missed, "packet"));
    if (analysis->missed_packets)
        lh_finding_detail(finding, "They were acknowledged and never resent. The figures count them as sent.");
    lh_finding_number(finding, "missed_packets", lh_unless_zero((double)analysis->missed_packets));
    lh_finding_number(finding, "dropped_packets", lh_unless_zero((double)dropped));
    advise(finding,
           "Keep only the headers, in a large buffer (tcpdump -s 128 -B 262144). A mirror port needs the rate of "
           "both directions together.");
}

static void note_duplicates(const struct lh_analysis *analysis, struct lh_findings *findings)
{
    uint64_t copies = analysis->notes.duplicate_packets;
    if (copies <= analysis->totals.rdma_packets / 200) /* a stray one may be a packet that came late */
        return;
    struct lh_finding *finding = lh_findings_add(findings, "capture-duplicates", LH_SEVERITY_INFO,
                                                 "The capture holds " COUNTED " twice; the second copies are left out.",
                                                 COUNT(copies, "packet"));
    lh_finding_number(finding, "duplicate_packets", (double)copies);
    advise(finding, "Capture on one interface rather than on \"any\", or mirror one port.");
}

static void note_damage(const struct lh_analysis *analysis, struct lh_findings *findings)
{
    const struct lh_source_totals *totals = &analysis->totals;
    if (totals->truncated_files) {
        struct lh_finding *finding =
            lh_findings_add(findings, "capture-truncated", LH_SEVERITY_INFO,
                            "The capture is cut short, and was read as far as it goes: %s.", totals->truncation);
        lh_finding_number(finding, "truncated_files", totals->truncated_files);
        advise(finding, "Stop the capture before you copy its file, and check that the disk had room.");
    }
    uint64_t skipped =
        totals->damaged_packets + totals->clipped_packets + totals->too_deep_packets + totals->unknown_link_packets;
    bool clock_reset = lh_analysis_times_in_doubt(analysis) || totals->largest_step_back_ns >= 100 * LH_NS_PER_MS;
    if (!skipped && !clock_reset)
        return;
    struct lh_finding *finding =
        skipped ? lh_findings_add(findings, "capture-damaged", LH_SEVERITY_INFO,
                                  COUNTED " could not be read and did not count.", COUNT(skipped, "packet"))
                : lh_findings_add(findings, "capture-damaged", LH_SEVERITY_INFO,
                                  "The capture's clock ran backwards; times were mended.");
    lh_finding_number(finding, "damaged_packets", lh_unless_zero((double)totals->damaged_packets));
    lh_finding_number(finding, "clipped_packets", lh_unless_zero((double)totals->clipped_packets));
    lh_finding_number(finding, "too_deep_packets", lh_unless_zero((double)totals->too_deep_packets));
    lh_finding_number(finding, "unknown_link_packets", lh_unless_zero((double)totals->unknown_link_packets));
    lh_finding_number(finding, "step_back_ns", clock_reset ? (double)totals->largest_step_back_ns : LH_UNKNOWN);
    if (clock_reset)
        advise(finding, "If its packets are only out of order, sort them with reordercap.");
    if (totals->clipped_packets)
        advise(finding, "Capture with a snap length of 128 or more.");
}

void lh_analysis_add_notes(const struct lh_analysis *analysis, struct lh_findings *findings)
{
    static void (*const notes[])(const struct lh_analysis *, struct lh_findings *) = {
        note_path_mtu,    note_rejection,     note_fatal_nak,    note_stall,      note_regime_change, note_no_rdma,
        note_pause_alone, note_one_direction, note_capture_loss, note_duplicates, note_damage,
    };
    for (size_t i = 0; i < LH_COUNT_OF(notes); i++)
        notes[i](analysis, findings);
}
