#include "advisors/runs/sharpen.h"

#include "core/base/numbers.h"

/* These show in a capture only as a sender that stops, and the run knows why it did. */
static bool is_cap(enum lh_limit limit)
{
    return limit == LH_LIMIT_NIC_WINDOW || limit == LH_LIMIT_SEND_QUEUE || limit == LH_LIMIT_READ_DEPTH ||
           limit == LH_LIMIT_TCP_WINDOW || limit == LH_LIMIT_SENDER || limit == LH_LIMIT_PCIE;
}

static bool is_trouble(enum lh_limit limit)
{
    return limit != LH_LIMIT_UNKNOWN && limit != LH_LIMIT_LINK && !is_cap(limit);
}

static void adopt(const struct lh_evidence *captured, struct lh_evidence *evidence)
{
    const struct lh_evidence run = *evidence;
    *evidence = *captured;
    evidence->nic = run.nic;
    evidence->device = run.device;
    evidence->ib_port = run.ib_port;
    evidence->gid_index = run.gid_index;
    evidence->far_end_posts = run.far_end_posts;
    evidence->host = run.host;
    evidence->by_cm = run.by_cm;
    evidence->workload = run.workload;
    evidence->path.rtt_ns = run.path.rtt_ns;
    evidence->path.mtu = run.path.mtu;
    evidence->path.rate_bps = run.path.rate_bps > 0 ? run.path.rate_bps : captured->path.rate_bps;
    evidence->path.window_packets =
        captured->path.window_packets ? captured->path.window_packets : run.path.window_packets;
    evidence->port_rate_bps = run.port_rate_bps;
    evidence->pcie_goodput_bps = run.pcie_goodput_bps;
    evidence->rate_limit_bps = run.rate_limit_bps;
    evidence->goodput_bps = run.goodput_bps;
    evidence->ack_timeout_ns = run.ack_timeout_ns;
    /* A tap at one end misses some of what the counters saw. */
    evidence->events.adaptive_resends = run.events.adaptive_resends;
    evidence->events.ecn_marks = fmax(run.events.ecn_marks, captured->events.ecn_marks);
    evidence->events.pause_frames = fmax(run.events.pause_frames, captured->events.pause_frames);
}

/* At the sender a late packet looks like a lost one; the receiver's counters tell them apart. */
static void call_it_reordering(struct lh_evidence *evidence, struct lh_verdict *verdict)
{
    evidence->events.reorderings = evidence->events.losses;
    evidence->time_share[LH_LIMIT_REORDERING] = evidence->time_share[LH_LIMIT_LOSS];
    evidence->events.losses = evidence->time_share[LH_LIMIT_LOSS] = evidence->path.loss = 0;
    if (verdict->limit == LH_LIMIT_LOSS)
        verdict->limit = LH_LIMIT_REORDERING;
}

void lh_run_sharpen(const struct lh_traffic *captured, struct lh_evidence *evidence, struct lh_verdict *verdict)
{
    enum lh_limit seen = captured->verdict.limit, measured = verdict->limit;
    if (seen == LH_LIMIT_UNKNOWN || measured == LH_LIMIT_UNREACHABLE)
        return;
    bool fits = measured == LH_LIMIT_UNKNOWN && (verdict->candidates & lh_limit_bit(seen));
    if (seen == measured || fits || is_trouble(seen)) {
        bool only_late = evidence->events.reorderings > 0 && captured->evidence.events.losses > 0;
        adopt(&captured->evidence, evidence);
        enum lh_confidence own = seen == measured ? verdict->confidence : LH_CONFIDENCE_LOW;
        *verdict = (struct lh_verdict){.limit = seen, .confidence = LH_MAX(own, captured->verdict.confidence)};
        if (only_late)
            call_it_reordering(evidence, verdict);
    } else if (measured != LH_LIMIT_UNKNOWN && !(is_cap(measured) && is_cap(seen))) {
        *verdict = (struct lh_verdict){.candidates = lh_limit_bit(measured) | lh_limit_bit(seen),
                                       .doubt = "The run's own figures and its capture disagree."};
        evidence->path.window_packets = 0;
    }
}
