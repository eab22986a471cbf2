#include "capture/inference/inference.h"

#include "capture/inference/holes.h"
#include "capture/inference/resends.h"
#include "capture/inference/round_trip.h"
#include "capture/inference/walk.h"

/* CNPs set the rate if they keep coming and it is not the most that the path was seen to take. A QP starts at
 * its link's rate, so the peak is the link's if the capture has that start. */
static bool is_throttled(const struct lh_trace *trace, const struct lh_pace *pace)
{
    enum { CNPS_LEAST = 3 };
    double rate = lh_pace_mean_rate(trace);
    if (lh_flow_data_route(trace->flow)->cnps < CNPS_LEAST || !lh_known(rate))
        return false;
    bool peak_is_link = pace->peak_rate > 0 && (trace->opening || lh_is_link_rate(pace->peak_rate * 8e9));
    return !lh_is_link_rate(rate * 8e9) && !(peak_is_link && rate > LH_FULL * pace->peak_rate);
}

/* Measures the log as a whole, and keeps in `account` what outlasts it. */
static struct lh_trace_reading take_reading(struct lh_trace *trace, struct lh_account *account)
{
    const struct lh_flow *flow = trace->flow;
    struct lh_pace pace = lh_pace_measure(trace);
    lh_account_note_downstream(account, trace, &pace);
    struct lh_loop loop =
        lh_loop_find(trace, account->downstream_ns, account->upstream_known ? account->upstream_ns : -1);
    lh_pace_measure_delivery(&pace, trace, loop.upstream_ns);
    lh_account_note_upstream(account, trace, &loop, &pace);
    if (flow->route->upstream_sure && account->upstream_loaded)
        loop.upstream_ns = LH_MIN(loop.upstream_ns, flow->route->upstream_ns);
    if (trace->opening && !pace.downstream.first_misleads)
        account->bare_downstream_ns = lh_pace_bare_downstream_ns(&pace, trace);
    double peak_rate = lh_flow_op(flow) == LH_OP_READ ? pace.delivery_rate : pace.peak_rate;
    account->peak_rate_bps = fmax(account->peak_rate_bps, peak_rate * 8e9);
    return (struct lh_trace_reading){
        .trace = trace,
        .pace = pace,
        .loop = loop,
        .downstream_ns = account->downstream_ns,
        .rtt_ns = account->downstream_ns + loop.upstream_ns,
        .throttled = is_throttled(trace, &pace),
    };
}

bool lh_infer(struct lh_trace *trace, const struct lh_flow *flow, int64_t until_ns, struct lh_account *account,
              const struct lh_listeners *listeners)
{
    if (!flow->step_count)
        return true;
    if (!lh_trace_load(trace, flow))
        return false;
    struct lh_trace_reading reading = take_reading(trace, account);
    lh_resends_judge(trace, &reading, until_ns, account);
    account->missed += lh_holes_count_missed(trace, reading.rtt_ns, account->settled_ns, until_ns);
    lh_walk(&reading, until_ns, account, listeners);
    account->settled_ns = until_ns;
    return true;
}
