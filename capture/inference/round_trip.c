#include "capture/inference/round_trip.h"

#include "capture/inference/waits.h"
#include "core/base/numbers.h"

const char *const lh_tap_names[] = {"unknown", "sender", "path", "receiver"};

bool lh_infer_for_route(struct lh_trace *trace, const struct lh_flow *flow)
{
    if (!lh_trace_load(trace, flow))
        return false;
    struct lh_pace pace = lh_pace_measure(trace);
    struct lh_loop loop = lh_loop_find(trace, LH_MAX(pace.downstream_ns, 0), -1);
    struct lh_route *route = flow->route;
    /* With one message at a time, no other ACK can be mistaken for the one that released it. */
    if (loop.by_stops && loop.usual.messages == 1 && !loop.usual.mid_message && !loop.queue_upstream &&
        (!route->upstream_ns || loop.upstream_ns < route->upstream_ns)) {
        route->upstream_ns = loop.upstream_ns + 1;
        route->upstream_sure =
            !lh_was_routed(flow->ttl) && loop.upstream_ns <= LH_MIN(pace.downstream_ns, route->loop_ns) / 16;
    }
    return true;
}

/* Another flow of the route may have timed the path while it was empty. */
void lh_account_note_downstream(struct lh_account *account, const struct lh_trace *trace, int64_t downstream_ns)
{
    const struct lh_flow *flow = trace->flow;
    if (downstream_ns < 0)
        return;
    if (flow->route->loop_ns && (trace->opening || !flow->resent_packets))
        downstream_ns = LH_MIN(downstream_ns, flow->route->loop_ns);
    account->downstream_ns = account->downstream_known ? LH_MIN(account->downstream_ns, downstream_ns) : downstream_ns;
    account->downstream_known = true;
}

/* Whether the route's packets passed the tap with hardly a break, so that a released one had to wait for its turn. */
static bool is_crowded(const struct lh_trace *trace, const struct lh_pace *pace)
{
    if (trace->ack_count < 3)
        return false;
    const struct lh_step *first = trace->acks[1].step, *last = trace->acks[trace->ack_count - 1].step;
    double rate =
        (double)(last->route_bytes - first->route_bytes) / (double)LH_MAX(last->start_ns - first->start_ns, 1);
    return rate > 0.9 * lh_unless_zero(pace->burst_rate > 0 ? pace->burst_rate : pace->delivery_rate);
}

/* A window opens while a message is still being answered, and a queue only after it, so where either may be the
 * ceiling, long messages blur the half-loop. At a READ's responder the data may yet have a slower link ahead. */
static bool is_blurred(const struct lh_trace *trace, const struct lh_loop *loop, const struct lh_pace *pace)
{
    const struct lh_flow *flow = trace->flow;
    double message_ns = (double)flow->size_bytes / lh_unless_zero(pace->delivery_rate);
    double share = message_ns / (double)(pace->downstream_ns + loop->upstream_ns);
    if (lh_flow_op(flow) == LH_OP_READ)
        return share > (pace->downstream_ns < loop->upstream_ns / 10 ? 0.025 : 0.05);
    return share > 0.05 && flow->ack_every && !loop->usual.mid_message && lh_looks_like_a_window(loop->usual.packets);
}

void lh_account_note_upstream(struct lh_account *account, const struct lh_trace *trace, const struct lh_loop *loop,
                              const struct lh_pace *pace)
{
    account->unprompted |= loop->unprompted;
    account->crowded = is_crowded(trace, pace);
    if (trace->ack_count < 2)
        return;
    /* Among other QPs, bursts that are cut into pieces overstate the wire's rate. */
    bool shared = trace->flow->route->packets > 2 * (trace->flow->packets + trace->flow->resent_packets);
    account->crowded |= shared && lh_pace_use(pace, trace->acks + 1, trace->acks + trace->ack_count - 1) > 0.85;
    bool disturbed = lh_flow_data_route(trace->flow)->cnps || trace->flow->rnr_naks || trace->flow->paused ||
                     ((shared || lh_flow_op(trace->flow) == LH_OP_READ) && trace->flow->resent_packets) ||
                     (!loop->queue_upstream && (account->crowded || is_blurred(trace, loop, pace)));
    if (!loop->known || (account->upstream_known && loop->upstream_ns >= account->upstream_ns))
        return;
    account->upstream_known = true;
    account->upstream_ns = loop->upstream_ns;
    /* Where ACKs never stop, one always comes just before a burst, wherever the tap is. */
    bool near =
        loop->upstream_ns <= account->downstream_ns / 32 && !(account->crowded && lh_was_routed(trace->flow->ttl));
    account->upstream_loaded = disturbed && !near && (loop->by_stops || trace->flow->resent_packets);
}

enum lh_tap lh_account_tap(const struct lh_account *account, const struct lh_flow *flow)
{
    int64_t rtt_ns = account->downstream_ns + account->upstream_ns;
    bool reads = lh_flow_op(flow) == LH_OP_READ && flow->transport != LH_OVER_IWARP;
    enum lh_tap requester = reads ? LH_TAP_RECEIVER : LH_TAP_SENDER,
                responder = reads ? LH_TAP_SENDER : LH_TAP_RECEIVER;
    if (!account->downstream_known)
        return LH_TAP_UNKNOWN;
    if (!account->upstream_known)
        return lh_was_routed(flow->ttl) && !lh_was_routed(flow->answer_ttl) ? responder : LH_TAP_UNKNOWN;
    return account->upstream_ns <= rtt_ns / 10     ? requester
           : account->downstream_ns <= rtt_ns / 10 ? responder
                                                   : LH_TAP_PATH;
}

/* Whether the tap can be taken to be at the requester, though the flow's own stops do not show it. */
static bool is_at_requester(const struct lh_account *account, const struct lh_flow *flow)
{
    if (flow->route->upstream_sure || lh_seems_at_requester(flow))
        return true;
    bool over_ip = flow->framing <= LH_FRAMING_ROCE2_IPV6 || flow->framing == LH_FRAMING_IWARP;
    /* With no router in sight that is the likely place, unless another flow says no or answers come from next door. */
    return !account->upstream_known && !flow->route->upstream_ns && over_ip && !lh_was_routed(flow->ttl) &&
           account->downstream_ns >= 10 * LH_NS_PER_US;
}

double lh_account_rtt_ns(const struct lh_account *account, const struct lh_flow *flow)
{
    double downstream_ns = (double)lh_account_bare_downstream_ns(account);
    if (!account->downstream_known)
        return LH_UNKNOWN;
    bool measured = account->upstream_known && !account->upstream_loaded;
    bool plainly_far = measured && account->upstream_ns > account->downstream_ns / 4 && !flow->route->upstream_sure;
    if (is_at_requester(account, flow) && !plainly_far)
        return lh_unless_zero(downstream_ns);
    return measured ? lh_unless_zero(downstream_ns + (double)account->upstream_ns) : LH_UNKNOWN;
}
