/*
 * The queue is a fluid, and the path keeps packets in order, so all that becomes of a burst is known as it leaves:
 * how much of it the queue takes, what the receiver makes of that, and when the answer is back.
 */
#include "bdp/walk/walker.h"

#include "core/base/numbers.h"

/* More CNPs for one burst would cut a rate that is already near its least. */
enum { CNPS_MAX = 32 };

void lh_walker_draw_loss(struct lh_walker *w)
{
    double loss = w->load.loss;
    w->packets_to_loss = loss > 0 ? floor(log1p(-lh_random_fraction(&w->random)) / log1p(-loss)) : INFINITY;
}

/* What the bottleneck and the wire make of a burst. */
struct passage {
    double whole;   /* the packets before the first that is lost */
    double taken;   /* by the queue */
    double arrived; /* of those */
    double marked;  /* the expected number */
    double head_ns; /* the burst's first packet reaches the head of the queue */
};

static struct passage pass(struct lh_walker *w, double packets)
{
    const struct lh_load *load = &w->load;
    double start_ns = fmax(w->now_ns, w->port_free_ns);
    double queued = fmax(w->queue_packets - (start_ns - w->queue_at_ns) / load->link_ns, 0);
    double growth = lh_load_burst_share(load);
    double room = w->path->pfc_bytes || growth == 0 ? INFINITY : load->buffer_packets - queued;
    struct passage passage = {
        .whole = room < 0 ? 0 : fmin(floor(room / growth) + 1, packets),
        .taken = fmin(fmax(floor(room + (packets - 1) * (1 - growth)) + 1, 0), packets),
        .head_ns = start_ns + queued * load->queued_ns,
    };
    if (passage.taken < packets)
        w->overflow_at_ns = lh_walker_elapsed_ns(w) + packets * load->port_ns;
    passage.whole = fmin(passage.whole, floor(w->packets_to_loss));
    passage.arrived = passage.taken - (w->packets_to_loss < passage.taken);
    w->packets_to_loss -= passage.taken;
    if (w->packets_to_loss < 0)
        lh_walker_draw_loss(w);

    double met_bytes = (queued + growth * (passage.taken - 1) / 2) * load->wire_bytes / w->share;
    if (w->path->congestion_control != LH_CONGESTION_NONE)
        passage.marked = passage.taken * fmin(lh_ecn_chance(&w->path->ecn, met_bytes) + w->path->marks, 1);
    if (passage.whole < packets || passage.marked > 0)
        w->mishap_ns = w->now_ns;

    w->queue_packets = queued + passage.taken;
    w->queue_at_ns = start_ns;
    w->port_free_ns = start_ns + packets * load->port_ns;
    if (w->path->pfc_bytes && queued > load->buffer_packets) {
        w->port_free_ns += (queued - load->buffer_packets / 2) * load->link_ns;
        w->port_idle_ns = w->now_ns;
    }
    return passage;
}

/* The answer to the burst that is leaving the queue, or `newest` if there is none. */
static struct lh_walk_answer *head_of_queue(struct lh_walker *w, struct lh_walk_answer *newest)
{
    uint32_t low = 0;
    for (uint32_t high = w->answer_count; low < high;) {
        uint32_t middle = low + (high - low) / 2;
        if (w->answers[(w->first_answer + middle) % LH_WALK_ANSWERS_MAX].at_ns < w->now_ns + w->load.qp.rtt_ns)
            low = middle + 1;
        else
            high = middle;
    }
    return low < w->answer_count ? &w->answers[(w->first_answer + low) % LH_WALK_ANSWERS_MAX] : newest;
}

/* The receivers keep their CNPs some time apart. Taking them as one port fits the test on fibre in docs/model.md. */
static void add_cnps(struct lh_walker *w, const struct passage *passage, struct lh_walk_answer *answer)
{
    double marks = floor(passage->marked + lh_random_fraction(&w->random));
    bool at_head = w->path->ecn.place == LH_ECN_AT_HEAD;
    double marking_ns = at_head ? w->queue_at_ns : passage->head_ns;
    double end_ns = marking_ns + passage->taken * w->load.queued_ns, first_ns = fmax(w->next_cnp_ns, marking_ns);
    if (marks == 0 || first_ns >= end_ns)
        return;
    double least_gap_ns = w->nic.settings->min_time_between_cnps * 1e3 / w->share;
    double cnps = fmin(marks, ceil((end_ns - first_ns) / least_gap_ns));
    w->next_cnp_ns = first_ns + cnps * least_gap_ns;
    if (at_head)
        answer = head_of_queue(w, answer);
    answer->cnps = (uint8_t)fmin(answer->cnps + cnps, CNPS_MAX);
    answer->cnp_gap_ns = (float)fmax((end_ns - first_ns) / cnps, least_gap_ns + 1);
}

static void send_answer(struct lh_walker *w, struct lh_walk_qp *qp, const struct passage *passage,
                        struct lh_walk_answer answer)
{
    if (passage->marked > 0)
        add_cnps(w, passage, &answer);
    if (answer.kind == LH_WALK_CNPS_ONLY && answer.cnps == 0)
        return;
    bool by_gap = answer.kind == LH_WALK_NAK || answer.kind == LH_WALK_GAP;
    double packets = by_gap ? fmin(passage->whole + 1, passage->taken) : passage->taken;
    answer.at_ns = passage->head_ns + packets * fmax(w->load.queued_ns, w->load.port_ns) + w->load.qp.rtt_ns;
    answer.qp = (uint16_t)(qp - w->qps);
    w->answers[(w->first_answer + w->answer_count++) % LH_WALK_ANSWERS_MAX] = answer;
    qp->answers++;
}

/* Go-back-N sends one NAK for a gap, and drops all that follows. */
static struct lh_walk_answer receive_in_order(struct lh_walk_qp *qp, const struct passage *passage, uint64_t packets,
                                              bool asks)
{
    uint64_t reached = qp->next + (uint64_t)passage->whole, end = qp->next + packets;
    bool past_gap = qp->next > qp->expected;
    if (!past_gap && reached > qp->expected) {
        qp->expected = reached;
        qp->nak_sent = false;
    }
    struct lh_walk_answer answer = {.position = qp->expected};
    if (past_gap ? passage->arrived > 0 : passage->arrived > passage->whole && end > qp->expected + 1) {
        answer.kind = qp->nak_sent ? LH_WALK_CNPS_ONLY : LH_WALK_NAK;
        qp->nak_sent = true;
    } else if (asks && !past_gap && reached == end) {
        answer.kind = LH_WALK_ACK;
    }
    return answer;
}

/* Selective repeat reports each gap once. Between `expected` and `holes_end`, any packet is taken to be missing. */
static struct lh_walk_answer receive_selectively(struct lh_walk_qp *qp, const struct passage *passage, uint64_t packets,
                                                 bool asks)
{
    uint64_t reached = qp->next + (uint64_t)passage->whole, held = qp->received;
    uint64_t end = passage->arrived > passage->whole ? qp->next + packets : reached;
    if (qp->next <= qp->expected && reached > qp->expected)
        qp->expected = reached >= qp->holes_end && qp->gaps == 0 ? LH_MAX(reached, held) : reached;
    if (passage->arrived > 0)
        qp->received = LH_MAX(held, end);
    if (passage->arrived > 0 && end > held && qp->next >= held && end - held > (uint64_t)passage->arrived) {
        uint64_t first = qp->next > held ? held : reached;
        qp->gaps++;
        return (struct lh_walk_answer){.kind = LH_WALK_GAP,
                                       .position = first,
                                       .span = (uint32_t)(end - first),
                                       .lost = (uint32_t)(end - held - (uint64_t)passage->arrived)};
    }
    if (end > held && end > reached)
        qp->holes_end = end;
    return (struct lh_walk_answer){.kind = asks && passage->arrived > 0 ? LH_WALK_ACK : LH_WALK_CNPS_ONLY,
                                   .position = qp->expected};
}

void lh_walker_carry(struct lh_walker *w, struct lh_walk_qp *qp, uint64_t packets, bool asks)
{
    struct passage passage = pass(w, (double)packets);
    bool selective = w->path->recovery == LH_RECOVERY_SELECTIVE;
    send_answer(w, qp, &passage, (selective ? receive_selectively : receive_in_order)(qp, &passage, packets, asks));
}

void lh_walker_fill_gap(struct lh_walker *w, struct lh_walk_qp *qp, const struct lh_walk_answer *gap)
{
    struct passage passage = pass(w, gap->lost);
    bool is_first = qp->holes_end <= qp->expected;
    uint64_t filled = gap->position + (uint64_t)(gap->span * passage.whole / gap->lost);
    qp->gaps--;
    if (passage.whole < gap->lost)
        qp->holes_end = LH_MAX(qp->holes_end, gap->lost == 1 ? filled + 1 : gap->position + gap->span);
    else if (qp->gaps == 0)
        filled = qp->received;
    if (is_first)
        qp->expected = LH_MAX(qp->expected, filled);
    uint8_t kind = passage.arrived > 0 ? LH_WALK_ACK : LH_WALK_CNPS_ONLY;
    send_answer(w, qp, &passage, (struct lh_walk_answer){.kind = kind, .position = qp->expected});
}
