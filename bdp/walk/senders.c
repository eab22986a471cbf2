#include "bdp/walk/walker.h"

#include "core/base/numbers.h"

/* A QP fails at its eighth timeout in a row. A walk is short, so one that sees half of that has seen the danger. */
enum { DANGEROUS_TIMEOUTS = 4 };

/* The end of the messages that the QP's depth allows. */
static uint64_t depth_end(const struct lh_qp_shape *shape, const struct lh_walk_qp *qp)
{
    return (qp->acked / shape->message_packets + shape->depth) * shape->message_packets;
}

uint64_t lh_walker_sendable_packets(const struct lh_walker *w, const struct lh_walk_qp *qp)
{
    const struct lh_qp_shape *shape = &w->load.qp;
    uint64_t end = w->load.paced_ns > 0 ? qp->posted : depth_end(shape, qp);
    if (shape->window_packets) {
        uint64_t unit = shape->read ? shape->message_packets : 1;
        end = LH_MIN(end, lh_divide_up(qp->acked + shape->window_packets, unit) * unit);
    }
    return end > qp->next ? end - qp->next : 0;
}

void lh_walker_schedule(struct lh_walker *w, const struct lh_walk_qp *qp)
{
    uint32_t index = (uint32_t)(qp - w->qps), node = w->load.qps + index;
    w->tree[node] = (struct lh_walk_due){lh_walker_sendable_packets(w, qp) ? qp->ready_ns : qp->deadline_ns, index};
    for (; node > 1; node /= 2)
        w->tree[node / 2] = w->tree[w->tree[node | 1].ns < w->tree[node & ~1U].ns ? node | 1 : node & ~1U];
}

/* Call it before a change that may give the QP something to send. */
static void wake(struct lh_walker *w, struct lh_walk_qp *qp)
{
    if (!lh_walker_sendable_packets(w, qp))
        qp->ready_ns = fmax(qp->ready_ns, w->now_ns);
}

static void restart_timer(const struct lh_walker *w, struct lh_walk_qp *qp)
{
    qp->deadline_ns = qp->asked > qp->acked ? w->now_ns + w->load.timeout_ns : INFINITY;
}

static void go_back(struct lh_walker *w, struct lh_walk_qp *qp)
{
    qp->next = qp->asked = qp->acked;
    qp->deadline_ns = INFINITY;
    qp->ignores_naks = w->path->recovery == LH_RECOVERY_SOFT_ROCE && !w->load.qp.read;
    w->mishap_ns = w->now_ns;
}

static void time_out(struct lh_walker *w, struct lh_walk_qp *qp)
{
    if (qp->answers > 0)
        w->early_at_ns = lh_walker_elapsed_ns(w);
    if (++qp->timeouts >= DANGEROUS_TIMEOUTS)
        w->danger_at_ns = lh_walker_elapsed_ns(w);
    w->most_timeouts = LH_MAX(w->most_timeouts, qp->timeouts);
    go_back(w, qp);
}

static void take_answer(struct lh_walker *w)
{
    const struct lh_walk_answer taken = w->answers[w->first_answer], *answer = &taken;
    w->first_answer = (w->first_answer + 1) % LH_WALK_ANSWERS_MAX;
    w->answer_count--;
    struct lh_walk_qp *qp = &w->qps[answer->qp];
    qp->answers--;
    wake(w, qp);
    for (uint32_t left = answer->cnps; left > 0; left--) {
        double at_ns = w->now_ns - (left - 1) * (double)answer->cnp_gap_ns;
        lh_dcqcn_advance(&qp->dcqcn, w->nic, at_ns);
        lh_dcqcn_on_cnp(&qp->dcqcn, w->nic, at_ns);
        w->slowed_at_ns = lh_walker_elapsed_ns(w);
    }
    if ((answer->kind == LH_WALK_ACK || answer->kind == LH_WALK_NAK) && answer->position > qp->acked) {
        w->delivered_packets += (double)(answer->position - qp->acked);
        qp->acked = answer->position;
        qp->next = LH_MAX(qp->next, qp->acked);
        qp->timeouts = 0;
        restart_timer(w, qp);
    }
    qp->ignores_naks &= answer->kind != LH_WALK_ACK;
    if (answer->kind == LH_WALK_NAK && !qp->ignores_naks)
        go_back(w, qp);
    if (answer->kind == LH_WALK_GAP)
        lh_walker_fill_gap(w, qp, answer);
    lh_walker_schedule(w, qp);
}

/* A paced sender gives its next messages to the next QP that has room. */
static void post(struct lh_walker *w)
{
    const struct lh_qp_shape *shape = &w->load.qp;
    uint64_t packets = lh_divide_up(w->step, shape->message_packets) * shape->message_packets;
    for (uint32_t tried = 0; tried < w->load.qps; tried++) {
        struct lh_walk_qp *qp = &w->qps[w->posting++ % w->load.qps];
        if (qp->posted < depth_end(shape, qp)) {
            wake(w, qp);
            packets = LH_MIN(packets, depth_end(shape, qp) - qp->posted);
            qp->posted += packets;
            lh_walker_schedule(w, qp);
            w->next_post_ns += (double)packets * w->load.paced_ns;
            return;
        }
    }
    double room_ns = w->answer_count ? w->answers[w->first_answer].at_ns : fmax(w->tree[1].ns, w->port_free_ns);
    w->next_post_ns = fmax(room_ns, w->now_ns + (double)packets * w->load.paced_ns);
}

/* When a slowed QP has paid for the bytes that it sent, at a rate that rises meanwhile. */
static double paid_ns(const struct lh_walker *w, struct lh_dcqcn dcqcn, double bytes)
{
    double at_ns = w->now_ns, owed_bits = 8 * bytes;
    while (dcqcn.rate_bps > 0) {
        double wait_ns = owed_bits / dcqcn.rate_bps * LH_NS_PER_S;
        if (at_ns + wait_ns <= dcqcn.raise_due_ns)
            return at_ns + wait_ns;
        owed_bits *= 1 - (dcqcn.raise_due_ns - at_ns) / wait_ns;
        at_ns = dcqcn.raise_due_ns;
        lh_dcqcn_advance(&dcqcn, w->nic, at_ns);
    }
    return at_ns;
}

/* Up to the next packet that asks for an ACK. A READ is answered whole. */
static uint64_t packets_to_request(const struct lh_qp_shape *shape, const struct lh_walk_qp *qp)
{
    uint64_t within = qp->next % shape->message_packets;
    uint64_t unasked = LH_MIN(qp->next - LH_MIN(qp->asked, qp->next), within);
    uint64_t spacing = lh_ack_spacing_packets(shape);
    return LH_MIN(shape->message_packets - within, spacing - LH_MIN(unasked, spacing - 1));
}

/* A slowed QP spaces its packets, so its bursts are what it sends in half of the time from one raise to the next. */
static uint64_t burst_packets(const struct lh_walker *w, const struct lh_walk_qp *qp, uint64_t to_request)
{
    uint64_t message = w->load.qp.message_packets, to_end = message - qp->next % message;
    uint64_t packets =
        w->step <= to_end ? LH_MAX(w->step, to_request) : to_end + (w->step - to_end) / message * message;
    if (qp->ignores_naks)
        packets = to_request;
    if (qp->dcqcn.rate_bps > 0) {
        double half_ns = fmin(w->nic.settings->rpg_time_reset * 1e3, w->load.qp.rtt_ns / 4) / 2;
        packets = LH_MIN(packets, 1 + (uint64_t)(qp->dcqcn.rate_bps * half_ns / 8e9 / w->load.wire_bytes));
    }
    return LH_MIN(packets, lh_walker_sendable_packets(w, qp));
}

/* A QP keeps its place at the head of the line to the end of a message. */
static void take_turn(struct lh_walker *w, struct lh_walk_qp *qp)
{
    if (w->now_ns >= qp->deadline_ns) {
        wake(w, qp);
        time_out(w, qp);
        return;
    }
    if (w->now_ns > w->port_free_ns)
        w->port_idle_ns = w->now_ns;
    lh_dcqcn_advance(&qp->dcqcn, w->nic, w->now_ns);
    uint64_t to_request = packets_to_request(&w->load.qp, qp), packets = burst_packets(w, qp, to_request);
    lh_walker_carry(w, qp, packets, packets >= to_request);
    qp->next += packets;
    if (packets >= to_request) {
        qp->asked = qp->next;
        if (isinf(qp->deadline_ns))
            restart_timer(w, qp);
    }
    if (qp->dcqcn.rate_bps > 0) {
        lh_dcqcn_on_sent(&qp->dcqcn, w->nic, (double)packets * w->load.wire_bytes);
        qp->ready_ns = paid_ns(w, qp->dcqcn, (double)packets * w->load.wire_bytes);
        w->mishap_ns = w->now_ns;
    } else if (qp->next % w->load.qp.message_packets == 0) {
        qp->ready_ns = w->port_free_ns;
    }
}

void lh_walker_step(struct lh_walker *w)
{
    double answer_ns = w->answer_count ? w->answers[w->first_answer].at_ns : INFINITY;
    double turn_ns = w->answer_count < LH_WALK_ANSWERS_MAX ? fmax(w->tree[1].ns, w->port_free_ns) : INFINITY;
    w->now_ns = fmax(w->now_ns, fmin(fmin(answer_ns, turn_ns), w->next_post_ns));
    if (answer_ns <= w->now_ns) {
        take_answer(w);
    } else if (turn_ns <= w->now_ns) {
        struct lh_walk_qp *qp = &w->qps[w->tree[1].qp];
        take_turn(w, qp);
        lh_walker_schedule(w, qp);
    } else {
        post(w);
    }
}
