#include "advisors/analysis/inquiry.h"

#include "capture/inference/pace.h"
#include "core/base/numbers.h"
#include "core/wire/overhead.h"

static uint32_t caps_that_fit(const struct lh_inquiry *inquiry)
{
    enum { WINDOW_LEAST_PACKETS = 16 };
    const struct lh_evidence *evidence = inquiry->evidence;
    uint32_t caps = lh_limit_bit(inquiry->queue);
    if (inquiry->reads && evidence->workload.read_depth == evidence->in_flight.messages)
        return caps;
    bool cuts_messages = evidence->in_flight.bytes < (double)evidence->workload.size_bytes;
    if (cuts_messages || !(evidence->in_flight.packets < WINDOW_LEAST_PACKETS))
        caps |= lh_limit_bit(evidence->nic == LH_NIC_IWARP ? LH_LIMIT_TCP_WINDOW : LH_LIMIT_NIC_WINDOW);
    return caps | lh_limit_bit(LH_LIMIT_SEND_QUEUE);
}

/* A switch either lifts each pause with another frame, or asks for just as long as it needs. */
static double paused_fraction(const struct lh_tally *tally, const struct lh_notes *notes)
{
    uint64_t quanta = LH_MAX(notes->pause_quanta[0], notes->pause_quanta[1]);
    double asked_ns = 1e9 * LH_PAUSE_QUANTUM_BITS * (double)quanta / tally->peak_rate_bps;
    double fraction =
        (notes->paused_ns ? (double)notes->paused_ns : asked_ns) / (double)(tally->last_ns - tally->first_ns);
    return fraction > 0 && fraction < 1 ? fraction : LH_UNKNOWN;
}

struct lh_inquiry lh_inquiry_of(const struct lh_tally *tally, const struct lh_evidence *evidence,
                                const struct lh_notes *notes)
{
    const struct lh_workload *workload = &evidence->workload;
    struct lh_path wire = evidence->path;
    wire.rate_bps = tally->peak_rate_bps;
    wire.mtu = wire.mtu ? wire.mtu : LH_MTU_MAX;
    struct lh_inquiry inquiry = {
        .tally = tally,
        .evidence = evidence,
        .paused = paused_fraction(tally, notes),
        .link_bps = lh_samples_quantile(&tally->link_bps, 0.5),
        .wire_use = evidence->goodput_bps / lh_line_goodput_bps(&wire, workload->op, workload->size_bytes),
        .small_messages = workload->size_bytes <= 2 * (uint64_t)wire.mtu,
        .reads = workload->op == LH_OP_READ,
        .queue = workload->op == LH_OP_READ ? LH_LIMIT_READ_DEPTH : LH_LIMIT_SEND_QUEUE,
    };
    inquiry.wire_full = inquiry.wire_use >= LH_FULL && !inquiry.small_messages;
    inquiry.caps = caps_that_fit(&inquiry);
    for (size_t cause = 0; cause < LH_CAUSE_COUNT; cause++)
        inquiry.shares[cause] = tally->held[cause] / tally->weight;
    return inquiry;
}

uint32_t lh_inquiry_limits_of(const struct lh_inquiry *inquiry, unsigned cause)
{
    if (cause == LH_CAUSE_WINDOW_OR_QUEUE)
        return inquiry->caps | lh_limit_bit(LH_LIMIT_NIC_WINDOW);
    if (cause == LH_CAUSE_QUEUE_OR_SENDER)
        return inquiry->caps | lh_limit_bit(LH_LIMIT_SENDER);
    if (cause == LH_LIMIT_SEND_QUEUE || cause == LH_LIMIT_READ_DEPTH)
        return inquiry->caps | lh_limit_bit((enum lh_limit)cause);
    if (cause == LH_LIMIT_LOSS && inquiry->reads) /* no NAK tells of READ data that came late */
        return lh_limit_bit(LH_LIMIT_LOSS) | lh_limit_bit(LH_LIMIT_REORDERING);
    return cause == LH_LIMIT_UNKNOWN || cause >= LH_LIMIT_COUNT ? 0 : lh_limit_bit((enum lh_limit)cause);
}

uint32_t lh_inquiry_limits_above(const struct lh_inquiry *inquiry, double least)
{
    double explained[LH_LIMIT_COUNT] = {0};
    uint32_t above = 0;
    for (unsigned cause = 0; cause < LH_CAUSE_COUNT; cause++) {
        uint32_t limits = inquiry->shares[cause] > 0 ? lh_inquiry_limits_of(inquiry, cause) : 0;
        for (enum lh_limit limit = 0; limits >> limit; limit++) {
            explained[limit] += limits & lh_limit_bit(limit) ? inquiry->shares[cause] : 0;
            above |= explained[limit] >= least ? lh_limit_bit(limit) : 0;
        }
    }
    return above;
}
