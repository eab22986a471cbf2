#include "capture/inference/round_trip.h"

#include "capture/inference/signs.h"
#include "core/wire/overhead.h"
#include "core/wire/usual.h"

const char *const lh_tap_names[] = {"unknown", "sender", "path", "receiver"};

bool lh_infer_for_route(struct lh_trace *trace, const struct lh_flow *flow)
{
    if (!lh_trace_load(trace, flow))
        return false;
    struct lh_pace pace = lh_pace_measure(trace);
    struct lh_loop loop = lh_loop_find(trace, LH_MAX(pace.downstream.least_ns, 0), -1);
    struct lh_route *route = flow->route;
    /* With one message at a time, no other ACK can be mistaken for the one that released it. */
    if (loop.clocking != LH_CLOCKED_NOT && loop.usual.messages == 1 && !loop.usual.mid_message &&
        !loop.queue_upstream && (!route->upstream_ns || loop.upstream_ns < route->upstream_ns)) {
        route->upstream_ns = loop.upstream_ns + 1;
        route->upstream_sure =
            !lh_was_routed(flow->ttl) && loop.upstream_ns <= LH_MIN(pace.downstream.least_ns, route->loop_ns) / 16;
    }
    return true;
}

/* Another flow of the route may have timed the path while it was empty. */
void lh_account_note_downstream(struct lh_account *account, const struct lh_trace *trace, const struct lh_pace *pace)
{
    const struct lh_flow *flow = trace->flow;
    int64_t downstream_ns = pace->downstream.least_ns;
    if (downstream_ns < 0)
        return;
    if (flow->route->loop_ns && (trace->opening || !flow->resent_packets) && !pace->downstream.first_misleads)
        downstream_ns = LH_MIN(downstream_ns, flow->route->loop_ns);
    bool trusted = account->downstream_known && !account->downstream_unsure;
    if (trusted && pace->downstream.unsure)
        return;
    account->downstream_ns = trusted ? LH_MIN(account->downstream_ns, downstream_ns) : downstream_ns;
    account->downstream_unsure = pace->downstream.unsure;
    account->downstream_known = true;
}

/* Whether most of the route's packets are other flows'. */
static bool is_shared(const struct lh_flow *flow)
{
    return flow->route->packets > 2 * (flow->packets + flow->resent_packets);
}

/* Whether the route's packets passed the tap with hardly a break, so that a released one had to wait for its turn. */
static bool is_crowded(const struct lh_trace *trace, const struct lh_pace *pace)
{
    double rate = lh_pace_mean_rate(trace);
    if (rate > 0.9 * lh_unless_zero(pace->burst_rate > 0 ? pace->burst_rate : pace->delivery_rate))
        return true;
    /* Among other QPs, bursts that are cut into pieces overstate the wire's rate, though not many times over. */
    return is_shared(trace->flow) && rate > pace->burst_rate / 4 && rate > 0.85 * lh_unless_zero(pace->delivery_rate);
}

static double message_wire_bytes(const struct lh_flow *flow)
{
    uint32_t mtu = flow->mtu ? flow->mtu : LH_MTU_MAX;
    return (double)lh_message_wire_bytes((enum lh_framing)flow->framing, mtu, lh_flow_op(flow), flow->size_bytes);
}

/* A window opens while a message is still being answered, and a queue only after it, so where either may be the
 * ceiling, long messages blur the half-loop. At a READ's responder the data may yet have a slower link ahead. */
static bool is_blurred(const struct lh_trace *trace, const struct lh_loop *loop, const struct lh_pace *pace)
{
    const struct lh_flow *flow = trace->flow;
    double message_ns = message_wire_bytes(flow) / lh_unless_zero(pace->delivery_rate);
    double share = message_ns / (double)(pace->downstream.least_ns + loop->upstream_ns);
    if (lh_flow_op(flow) == LH_OP_READ)
        return share > (pace->downstream.least_ns < loop->upstream_ns / 10 ? 0.025 : 0.05);
    return share > 0.05 && flow->ack_every && !loop->usual.mid_message && lh_is_usual_window(loop->usual.packets);
}

/* With a queue ahead, the route's mean rate is the bottleneck's. There a message takes longer than at the tap. */
static int64_t time_ahead_ns(const struct lh_trace *trace, const struct lh_pace *pace)
{
    double ns_per_byte = 1 / lh_pace_mean_rate(trace) - 1 / lh_unless_zero(pace->delivery_rate);
    return lh_to_u32(message_wire_bytes(trace->flow) * ns_per_byte);
}

/* Whether something other than the path can have held back the packets that an ACK released. */
static bool is_disturbed(const struct lh_flow *flow)
{
    bool behind_resends = flow->resent_packets && (is_shared(flow) || lh_flow_op(flow) == LH_OP_READ);
    return lh_flow_data_route(flow)->cnps || flow->rnr_naks || flow->paused || behind_resends;
}

/* Delays only add to a half-loop, so a longer one says nothing. But of a long capture's many parts some will show a
 * shorter one by chance, so that wins only once more parts have shown one than have agreed with the account. */
static bool outvotes(struct lh_account *account, int64_t upstream_ns)
{
    int64_t slack_ns = (account->downstream_ns + account->upstream_ns) / 32;
    if (upstream_ns < account->upstream_ns - slack_ns)
        return --account->upstream_lead < 0;
    account->upstream_lead += upstream_ns <= account->upstream_ns + slack_ns;
    return false;
}

void lh_account_note_upstream(struct lh_account *account, const struct lh_trace *trace, const struct lh_loop *loop,
                              const struct lh_pace *pace)
{
    const struct lh_flow *flow = trace->flow;
    account->unprompted |= loop->unprompted;
    account->crowded = is_crowded(trace, pace);
    if (!loop->known || (account->upstream_known && !outvotes(account, loop->upstream_ns)))
        return;
    account->upstream_known = true;
    account->upstream_lead = 1;
    account->upstream_ns = loop->upstream_ns;
    account->own_message_ns = loop->queue_upstream ? time_ahead_ns(trace, pace) : 0;

    /* Behind a queue upstream, the half-loop is that of the first stop, when the path was still empty. */
    bool delayed = is_disturbed(flow) || (!loop->queue_upstream && (account->crowded || is_blurred(trace, loop, pace)));
    /* Where ACKs never stop, one always comes just before a burst, wherever the tap is. */
    bool near = loop->upstream_ns <= account->downstream_ns / 32 && !(account->crowded && lh_was_routed(flow->ttl));
    bool by_own_packets = loop->clocking != LH_CLOCKED_NOT || flow->resent_packets;
    account->upstream_loaded = delayed && !near && by_own_packets;
}

enum lh_tap lh_account_tap(const struct lh_account *account, const struct lh_flow *flow)
{
    int64_t rtt_ns = account->downstream_ns + account->upstream_ns;
    bool reads = lh_flow_op(flow) == LH_OP_READ && flow->transport != LH_OVER_IWARP;
    enum lh_tap requester = reads ? LH_TAP_RECEIVER : LH_TAP_SENDER;
    enum lh_tap responder = reads ? LH_TAP_SENDER : LH_TAP_RECEIVER;
    if (!account->downstream_known)
        return LH_TAP_UNKNOWN;
    if (!account->upstream_known)
        return lh_seems_at_responder(flow) ? responder : LH_TAP_UNKNOWN;
    if (account->upstream_ns <= rtt_ns / 10)
        return requester;
    return account->downstream_ns <= rtt_ns / 10 ? responder : LH_TAP_PATH;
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
    if (!account->downstream_known || account->downstream_unsure)
        return LH_UNKNOWN;
    bool measured = account->upstream_known && !account->upstream_loaded;
    bool plainly_far = measured && account->upstream_ns > account->downstream_ns / 4 && !flow->route->upstream_sure;
    if (is_at_requester(account, flow) && !plainly_far)
        return lh_unless_zero(downstream_ns);
    return measured ? lh_unless_zero(downstream_ns + (double)LH_MAX(account->upstream_ns - account->own_message_ns, 0))
                    : LH_UNKNOWN;
}
