#include "capture/inference/signs.h"

#include "core/base/numbers.h"

enum { LAGS_MAX = 48 };

struct lags {
    double values_ns[LAGS_MAX];
    size_t count;
};

static void add_lag(struct lags *lags, int64_t lag_ns)
{
    if (lag_ns >= 0 && lags->count < LAGS_MAX)
        lags->values_ns[lags->count++] = (double)lag_ns;
}

/* Whether the next packet was resent too. One that asks for an ACK ends its step, and that ACK may come between. */
static bool starts_run(const struct lh_step *resend, const struct lh_step *end)
{
    const struct lh_step *next = resend + 1;
    while (next < end && next->kind == LH_STEP_ACK)
        next++;
    return resend->count > 1 || (next < end && next->kind == LH_STEP_AGAIN && next->position == lh_step_end(resend));
}

/* The time from the news of a loss to the resend; negative if there was none. A lone packet may be a late first copy
 * rather than a resend, so it counts only where the sender never goes back for more. */
static int64_t nak_to_resend_ns(const struct lh_trace *trace)
{
    const struct lh_flow *flow = trace->flow;
    struct lags runs = {0}, lone = {0};
    const struct lh_step *nak = NULL, *end = flow->steps + flow->step_count;
    for (const struct lh_step *step = flow->steps; step < end; step++) {
        bool echo = nak && step->position == nak->position + 1; /* after a late packet; a resend may heed either */
        if ((step->kind == LH_STEP_NAK && !echo) || step->kind == LH_STEP_GAP)
            nak = step;
        if (step->kind != LH_STEP_AGAIN || step->flags & LH_STEP_LATE)
            continue;
        if (nak && step->position <= nak->position + 1 && nak->position < lh_step_end(step)) {
            bool run = starts_run(step, end);
            add_lag(run ? &runs : &lone, step->start_ns - nak->start_ns);
            nak = run ? NULL : nak;
        } else if (lh_trace_is_mid_read(trace, step)) {
            const struct lh_ack *passed = lh_trace_ack_of(trace, step->position);
            add_lag(&lone, passed ? step->start_ns - passed->time_ns : -1);
        }
    }
    struct lags *lags = runs.count ? &runs : &lone;
    return lags->count && !flow->rnr_naks ? (int64_t)lh_quantile(lags->values_ns, lags->count, 0.3) : -1;
}

int64_t lh_upstream_by_signs_ns(const struct lh_trace *trace)
{
    const struct lh_flow *flow = trace->flow;
    int64_t by_nak_ns = flow->resent_packets ? nak_to_resend_ns(trace) : -1;
    /* The downstream half-loop of traffic that goes the other way is this flow's upstream one. */
    int64_t by_reverse_ns = flow->route->reverse != flow->route ? flow->route->reverse->loop_ns : 0;
    if (!by_reverse_ns && flow->route->upstream_sure)
        by_reverse_ns = flow->route->upstream_ns;
    if (by_reverse_ns)
        return by_nak_ns < 0 ? by_reverse_ns : LH_MIN(by_nak_ns, by_reverse_ns);
    if (by_nak_ns < 0 && lh_seems_at_requester(flow))
        return 0;
    return by_nak_ns;
}
