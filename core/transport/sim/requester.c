#include "core/transport/sim/requester.h"

#include "core/base/numbers.h"
#include "core/transport/sim/nic.h"
#include "core/wire/timers.h"

enum { RETRIES = 7 };

struct message {
    uint64_t psn; /* its first */
    uint32_t packets;
    uint32_t size_bytes;
    uint32_t id;
    uint8_t op; /* enum lh_op */
    bool with_immediate;
    bool signalled;
};

static struct message *message_at(const struct lh_sim_requester *requester, size_t index)
{
    return LH_RING_AT(struct message, &requester->queue, index);
}

static uint64_t end_of(const struct message *message)
{
    return message->psn + message->packets;
}

/* The index of the message that holds `psn`; one past the last if none does. */
static size_t find_message(const struct lh_sim_requester *requester, uint64_t psn)
{
    size_t low = 0;
    for (size_t high = requester->queue.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (end_of(message_at(requester, middle)) <= psn)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static uint32_t or_no_cap(uint32_t cap)
{
    return cap ? cap : LH_WINDOW_MAX;
}

static int64_t first_wait_ps(const struct lh_sim_qp *qp)
{
    int64_t adaptive_ps = qp->nic->network->path.adaptive_ns * LH_SIM_PS_PER_NS;
    return adaptive_ps ? LH_MIN(adaptive_ps, qp->requester.timeout_ps) : qp->requester.timeout_ps;
}

void lh_sim_requester_init(struct lh_sim_qp *qp, uint32_t first_psn)
{
    const struct lh_sim_path *path = &qp->nic->network->path;
    const struct lh_group_settings *settings = &qp->group->group.settings;
    uint32_t window = or_no_cap(settings->by_cm && path->cm_window ? path->cm_window : path->path.window_packets);
    int64_t timeout_ns = lh_ack_timeout_ns(settings->ack_timeout);
    qp->requester = (struct lh_sim_requester){
        .acked.expected = first_psn,
        .next = first_psn,
        .asked = first_psn,
        .posted = first_psn,
        .window = window,
        .ack_every = LH_MIN(or_no_cap(path->path.ack_every), window),
        .max_requests = or_no_cap(path->path.max_requests),
        .max_reads = LH_MIN(or_no_cap(path->path.max_requests), settings->read_depth),
        .timeout_ps = LH_MIN(timeout_ns, LH_SIM_END_PS / LH_SIM_PS_PER_NS) * LH_SIM_PS_PER_NS,
        .deadline_ps = LH_SIM_NEVER,
        .wake_ps = LH_SIM_NEVER,
    };
    qp->requester.wait_ps = first_wait_ps(qp);
}

void lh_sim_requester_free(struct lh_sim_requester *requester)
{
    lh_ring_free(&requester->queue);
    lh_ring_free(&requester->acked.held);
    lh_ring_free(&requester->resends);
}

/* Completes every message that is left: the first with `status`, and the others as flushed. */
static void fail(struct lh_sim_qp *qp, uint32_t status)
{
    struct lh_sim_requester *requester = &qp->requester;
    for (; requester->queue.count > 0; lh_ring_pop(&requester->queue), status = LH_STATUS_FLUSHED)
        lh_sim_complete(qp, message_at(requester, 0)->id, status, false);
    requester->sending = 0;
    requester->resends.count = 0;
    requester->failed = true;
}

void lh_sim_requester_post(struct lh_sim_qp *qp, const struct lh_request *request)
{
    struct lh_sim_requester *requester = &qp->requester;
    struct message message = {
        .packets = (uint32_t)lh_message_packets(request->size_bytes, qp->mtu),
        .size_bytes = request->size_bytes,
        .id = request->id,
        .op = (uint8_t)request->op,
        .with_immediate = request->with_immediate,
    };
    for (uint32_t left = request->count; left > 0; left--) {
        message.psn = requester->posted;
        message.signalled = left == 1;
        requester->posted += message.packets;
        LH_SIM_PUSH(qp->nic->network, struct message, &requester->queue, message);
    }
    if (requester->failed)
        fail(qp, LH_STATUS_FLUSHED);
    else
        lh_sim_nic_wake(qp);
}

/* The agenda keeps an entry at or before the deadline, so that moving the deadline later costs nothing. */
static void set_deadline(struct lh_sim_qp *qp, int64_t deadline_ps)
{
    qp->requester.deadline_ps = deadline_ps;
    if (deadline_ps < qp->requester.wake_ps) {
        qp->requester.wake_ps = deadline_ps;
        lh_sim_schedule(qp->nic->network, deadline_ps, LH_SIM_ACK_TIMER,
                        &(struct lh_sim_sighting){.source_qpn = qp->qpn});
    }
}

static void restart_timer(struct lh_sim_qp *qp)
{
    const struct lh_sim_requester *requester = &qp->requester;
    bool awaits = requester->asked > requester->acked.expected;
    /* Soft-RoCE never stops its timer, so it can run out on a later packet. */
    if (!awaits && qp->nic->network->path.path.recovery == LH_RECOVERY_SOFT_ROCE)
        return;
    set_deadline(qp, awaits ? qp->nic->network->now_ps + requester->wait_ps : LH_SIM_NEVER);
}

/* Completes the messages that are acknowledged, and opens the window. */
static void make_progress(struct lh_sim_qp *qp)
{
    struct lh_sim_requester *requester = &qp->requester;
    uint64_t acked = requester->acked.expected;
    for (; requester->queue.count > 0 && end_of(message_at(requester, 0)) <= acked; lh_ring_pop(&requester->queue)) {
        if (message_at(requester, 0)->signalled)
            lh_sim_complete(qp, message_at(requester, 0)->id, 0, false);
        requester->sending -= requester->sending > 0;
        requester->ignores_naks = false;
    }
    requester->next = LH_MAX(requester->next, acked); /* an ACK can overtake a needless resend */
    requester->timeouts = 0;
    requester->wait_ps = first_wait_ps(qp);
    restart_timer(qp);
    if (!qp->scheduled && lh_sim_requester_has_work(qp))
        lh_sim_nic_resume(qp);
}

static void go_back(struct lh_sim_qp *qp, uint64_t psn)
{
    struct lh_sim_requester *requester = &qp->requester;
    requester->next = psn;
    requester->asked = LH_MIN(requester->asked, psn);
    requester->sending = find_message(requester, psn);
    requester->unasked = 0;
    requester->resends.count = 0;
    requester->ignores_naks = qp->nic->network->path.path.recovery == LH_RECOVERY_SOFT_ROCE;
    restart_timer(qp);
    lh_sim_nic_wake(qp);
}

/* A READ may begin while any of the window is free, and then takes all the PSNs that it needs. */
static bool may_send(const struct lh_sim_requester *requester)
{
    if (requester->sending == requester->queue.count ||
        requester->next - requester->acked.expected >= requester->window)
        return false;
    bool read = message_at(requester, requester->sending)->op == LH_OP_READ;
    /* READs and other messages never overlap, so that an ACK cannot pass a response. */
    return requester->sending < (read ? requester->max_reads : requester->max_requests) &&
           read == (message_at(requester, 0)->op == LH_OP_READ);
}

bool lh_sim_requester_has_work(const struct lh_sim_qp *qp)
{
    return qp->requester.resends.count > 0 || may_send(&qp->requester);
}

static uint8_t data_opcode(const struct message *message, bool first, bool last)
{
    uint8_t opcode = message->op == LH_OP_WRITE ? LH_WRITE_FIRST : LH_SEND_FIRST;
    if (!last)
        return first ? opcode : opcode + LH_SEND_MIDDLE;
    return (uint8_t)(opcode + (first ? LH_SEND_ONLY : LH_SEND_LAST) + message->with_immediate);
}

/* Makes the packet of `message` at `psn`; a READ request asks for up to `end`. Returns the PSN after it. */
static uint64_t make_packet(const struct lh_sim_qp *qp, const struct message *message, uint64_t psn, uint64_t end,
                            struct lh_sim_packet *packet)
{
    uint64_t left_bytes = message->size_bytes - (psn - message->psn) * qp->mtu;
    *packet = (struct lh_sim_packet){.psn = psn, .qpn = qp->peer_qpn, .length = message->size_bytes};
    if (message->op == LH_OP_READ) {
        packet->opcode = LH_READ_REQUEST;
        packet->flags = LH_SIM_ASKS;
        packet->length = (uint32_t)LH_MIN(left_bytes, (end - psn) * qp->mtu);
        return end;
    }
    packet->opcode = data_opcode(message, psn == message->psn, left_bytes <= qp->mtu);
    packet->payload_bytes = (uint16_t)LH_MIN(left_bytes, qp->mtu);
    return psn + 1;
}

static bool next_resend(struct lh_sim_qp *qp, struct lh_sim_packet *packet)
{
    struct lh_sim_requester *requester = &qp->requester;
    for (; requester->resends.count > 0; lh_ring_pop(&requester->resends)) {
        struct lh_sim_gap *gap = LH_RING_AT(struct lh_sim_gap, &requester->resends, 0);
        uint64_t psn = LH_MAX(gap->psn, requester->acked.expected);
        uint64_t end = LH_MIN(gap->psn + gap->packets, requester->next);
        if (psn >= end)
            continue;
        const struct message *message = message_at(requester, find_message(requester, psn));
        gap->psn = make_packet(qp, message, psn, LH_MIN(end, end_of(message)), packet);
        gap->packets = (uint32_t)(end - gap->psn);
        packet->flags = LH_SIM_ASKS | LH_SIM_SELECTIVE;
        return true;
    }
    return false;
}

/* A train ends at the latest with the message, the window, or the packet that asks for an ACK. */
static uint32_t count_leaders(const struct lh_sim_requester *requester, const struct message *message, uint32_t most)
{
    if (most == 0 || message->op == LH_OP_READ || requester->next == message->psn)
        return 0;
    uint64_t end = LH_MIN(end_of(message), requester->acked.expected + requester->window);
    uint64_t packets = LH_MIN(end - requester->next, requester->ack_every - requester->unasked);
    return (uint32_t)LH_MIN(packets - 1, most);
}

bool lh_sim_requester_next(struct lh_sim_qp *qp, uint32_t most_leaders, struct lh_sim_packet *packet)
{
    struct lh_sim_requester *requester = &qp->requester;
    if (requester->resends.count > 0 && next_resend(qp, packet))
        return true;
    if (!may_send(requester))
        return false;
    const struct message *message = message_at(requester, requester->sending);
    uint32_t leaders = count_leaders(requester, message, most_leaders);
    requester->unasked += leaders;
    requester->next = make_packet(qp, message, requester->next + leaders, end_of(message), packet);
    lh_sim_set_leaders(packet, leaders);
    bool ends = requester->next == end_of(message);
    requester->sending += ends;
    if (qp->uc) {
        packet->opcode |= LH_SERVICE_UC;
        requester->acked.expected = requester->next;
        make_progress(qp);
    } else if (ends || ++requester->unasked >= requester->ack_every) {
        packet->flags |= LH_SIM_ASKS;
        requester->unasked = 0;
        requester->asked = requester->next;
        if (requester->deadline_ps == LH_SIM_NEVER)
            restart_timer(qp);
    }
    return true;
}

static void resend_gap(struct lh_sim_qp *qp, struct lh_sim_gap gap)
{
    LH_SIM_PUSH(qp->nic->network, struct lh_sim_gap, &qp->requester.resends, gap);
    lh_sim_nic_wake(qp);
}

static void receive_acknowledge(struct lh_sim_qp *qp, const struct lh_sim_packet *packet)
{
    struct lh_sim_requester *requester = &qp->requester;
    uint32_t kind = packet->syndrome & LH_SYNDROME_KIND_MASK;
    uint64_t acked = packet->psn + (kind == LH_SYNDROME_ACK);
    if (kind != LH_SYNDROME_ACK)
        qp->nic->counters[kind == LH_SYNDROME_NAK ? LH_SIM_NAKS_RECEIVED : LH_SIM_RNR_NAKS_RECEIVED]++;
    if (requester->queue.count == 0 || acked < requester->acked.expected)
        return;
    if (acked > requester->acked.expected && message_at(requester, 0)->op != LH_OP_READ) {
        requester->acked.expected = acked;
        make_progress(qp);
    }
    requester->ignores_naks &= kind == LH_SYNDROME_NAK;
    if (kind == LH_SYNDROME_RNR_NAK)
        qp->held_until_ps =
            qp->nic->network->now_ps + lh_rnr_timer_ns(packet->syndrome & LH_SYNDROME_VALUE_MASK) * LH_SIM_PS_PER_NS;
    if (packet->flags & LH_SIM_SELECTIVE)
        resend_gap(qp, (struct lh_sim_gap){packet->psn + packet->skip, packet->length});
    else if (kind != LH_SYNDROME_ACK && acked < requester->next && !requester->ignores_naks)
        go_back(qp, acked);
}

/* Lost READ data draws no NAK: the requester sees the gap itself, and asks again. */
static void receive_past_gap(struct lh_sim_qp *qp, const struct lh_sim_packet *packet)
{
    struct lh_sim_network *network = qp->nic->network;
    struct lh_sim_sequence *acked = &qp->requester.acked;
    struct lh_sim_gap gap;
    if (network->path.path.recovery != LH_RECOVERY_SELECTIVE) {
        if (acked->complained)
            return;
        acked->complained = true;
        qp->nic->counters[LH_SIM_READ_GAPS]++;
        go_back(qp, acked->expected);
    } else if (!lh_sim_sequence_hold(acked, packet, &gap)) {
        network->out_of_memory = true;
    } else if (gap.packets > 0) {
        qp->nic->counters[LH_SIM_READ_GAPS]++;
        resend_gap(qp, gap);
    }
}

void lh_sim_requester_receive(struct lh_sim_qp *qp, const struct lh_sim_packet *packet)
{
    struct lh_sim_sequence *acked = &qp->requester.acked;
    if (packet->opcode == LH_ACKNOWLEDGE) {
        receive_acknowledge(qp, packet);
    } else if (packet->psn > acked->expected) {
        receive_past_gap(qp, packet);
    } else if (packet->psn == acked->expected) {
        while (lh_sim_sequence_advance(acked))
            continue;
        make_progress(qp);
    }
}

/*
 * Whether a READ is only waiting behind the whole messages of other QPs. A real NIC would have let some of its
 * packets through by now, and so kept its timer from running out.
 */
static bool waits_its_turn(const struct lh_sim_qp *qp)
{
    const struct lh_sim_network *network = qp->nic->network;
    const struct lh_sim_qp *peer = lh_sim_find_qp(network, qp->peer_qpn);
    return peer && qp->requester.wait_ps > 2 * network->delay_ps &&
           (peer->responder.reads.count > 0 || network->now_ps <= peer->responder.answering_ps);
}

void lh_sim_requester_on_timer(struct lh_sim_qp *qp)
{
    struct lh_sim_requester *requester = &qp->requester;
    int64_t now_ps = qp->nic->network->now_ps;
    if (now_ps != requester->wake_ps || requester->failed)
        return;
    requester->wake_ps = LH_SIM_NEVER;
    if (requester->deadline_ps > now_ps) {
        set_deadline(qp, requester->deadline_ps);
        return;
    }
    requester->deadline_ps = LH_SIM_NEVER;
    if (requester->asked <= requester->acked.expected)
        return;
    if (waits_its_turn(qp)) {
        restart_timer(qp);
        return;
    }
    bool adaptive = requester->wait_ps < requester->timeout_ps;
    qp->nic->counters[adaptive ? LH_SIM_ADAPTIVE_RESENDS : LH_SIM_TIMEOUTS]++;
    if (adaptive)
        requester->wait_ps = LH_MIN(requester->wait_ps * 2, requester->timeout_ps);
    if (adaptive || requester->timeouts++ < RETRIES)
        go_back(qp, requester->acked.expected);
    else
        fail(qp, LH_STATUS_RETRY_EXCEEDED);
}
