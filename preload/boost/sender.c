#include "preload/boost/sender.h"

#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

#include "core/base/clock.h"
#include "core/base/numbers.h"
#include "core/wire/timers.h"
#include "preload/boost/cq.h"
#include "preload/boost/real.h"
#include "preload/boost/send.h"

/* Requests are held for the peer's answers, so one that is silent for so long is given up. */
#define ANSWER_PATIENCE_NS (5 * LH_NS_PER_S)

/* At a high rate, the thread takes completions at this interval and is not woken for each. */
#define TICK_NS (50 * LH_NS_PER_US)

enum { POLL_PATIENCE_RTTS = 4 };

struct lh_sender {
    struct lh_boost_qp *qp;
    uint64_t generation;
    bool for_lanes, found, short_of_lanes;
    struct lh_search search;

    struct lh_link link;
    uint32_t unanswered;
    int64_t heard_ns;

    struct ibv_qp_attr lane_attr;
    int64_t waiting_since_ns, next_look_ns; /* for the program to poll */
};

/* A search that was only to measure may have come before the peer had connected, so it settles nothing else. */
static void end_failed_search(const struct lh_sender *sender)
{
    sender->qp->record->rtt_ns = sender->search.rtt_ns;
    if (sender->for_lanes || sender->search.outcome == LH_BOOST_SHORT_LINK)
        lh_boost_qp_give_up(sender->qp, sender->search.outcome);
}

struct lh_sender *lh_sender_new(struct lh_boost_qp *qp)
{
    struct lh_sender *sender = malloc(sizeof *sender);
    if (!sender) {
        lh_boost_qp_give_up(qp, LH_BOOST_NO_RESOURCES);
        return NULL;
    }
    *sender =
        (struct lh_sender){.qp = qp, .generation = qp->generation, .for_lanes = qp->stripe.wants_lanes, .link.fd = -1};
    if (lh_search_start(&sender->search, qp)) {
        qp->sought_generation = qp->generation;
        return sender;
    }
    end_failed_search(sender);
    free(sender);
    return NULL;
}

bool lh_sender_is_for_lanes(const struct lh_sender *sender)
{
    return sender->for_lanes;
}

/* ---- The peer ---- */

/* With a count of retries, a shorter wait would make the peer give up sooner. Naming the state would make mlx5 unhook
 * us. */
static void shorten_rnr_wait(struct lh_boost_qp *qp)
{
    struct ibv_qp_attr attr = {.min_rnr_timer = LH_BOOST_RNR_TIMER};
    if (qp->attr.min_rnr_timer != 0 || qp->attr.qp_state != IBV_QPS_RTS ||
        lh_real()->modify_qp(qp->qp, &attr, IBV_QP_MIN_RNR_TIMER) != 0)
        return;
    qp->attr.min_rnr_timer = attr.min_rnr_timer;
    qp->record->rnr_timer_shortened = true;
}

static bool prepare_lanes(struct lh_sender *sender, const struct lh_message *welcome)
{
    struct lh_boost_qp *qp = sender->qp;
    struct ibv_device_attr device;
    uint32_t psn;
    if (lh_real()->query_device(qp->qp->context, &device) != 0 || getrandom(&psn, sizeof psn, 0) != sizeof psn ||
        !lh_buffer_open(&qp->lengths_sent, qp->qp->pd, ((size_t)qp->stripe.mask + 1) * sizeof(uint64_t), 0))
        return false;
    struct ibv_qp_attr *attr = &sender->lane_attr;
    *attr = lh_boost_qp_lane_attr(qp, psn);
    if (attr->timeout != 0)
        attr->timeout = (uint8_t)LH_MAX(attr->timeout, lh_ack_timeout_for(2 * (double)sender->search.rtt_ns));
    uint32_t read_depth =
        LH_MIN(LH_MIN(welcome->welcome.read_depth, LH_LANE_DEPTH), (uint32_t)device.max_qp_init_rd_atom);
    struct lh_stripe_rights rights = {
        .write = welcome->welcome.access & IBV_ACCESS_REMOTE_WRITE,
        .read = (welcome->welcome.access & IBV_ACCESS_REMOTE_READ) && qp->attr.max_rd_atomic > 0 && read_depth > 0,
    };
    attr->max_rd_atomic = rights.read ? (uint8_t)read_depth : 0;
    lh_stripe_set_path(&qp->stripe, rights, sender->search.rtt_ns, lh_boost_settings()->most_bps);
    return true;
}

/* False if there is no more to do. */
static bool find_peer(struct lh_sender *sender, struct lh_wait *wait)
{
    struct lh_boost_qp *qp = sender->qp;
    struct lh_message welcome;
    enum lh_search_result result = lh_search_run(&sender->search, wait, &sender->link, &welcome);
    if (result == LH_SEARCH_FAILED)
        end_failed_search(sender);
    if (result != LH_SEARCH_FOUND)
        return result == LH_SEARCH_GOES_ON;
    qp->record->rtt_ns = sender->search.rtt_ns;
    if (welcome.welcome.retries_rnr_for_ever)
        shorten_rnr_wait(qp);
    if (!qp->stripe.wants_lanes || qp->stripe.state != LH_STRIPE_EXPECTING)
        return false;
    sender->for_lanes = true;
    sender->found = prepare_lanes(sender, &welcome);
    if (!sender->found)
        lh_boost_qp_give_up(qp, LH_BOOST_NO_RESOURCES);
    return sender->found;
}

static void ask(struct lh_sender *sender, const struct lh_message *message, int64_t now_ns)
{
    if (sender->unanswered++ == 0)
        sender->heard_ns = now_ns;
    lh_link_send(&sender->link, message);
}

static void ask_about_keys(struct lh_sender *sender, int64_t now_ns)
{
    struct lh_peer_keys *keys = &sender->qp->peer_keys;
    if (keys->question_count == 0)
        return;
    _Static_assert((int)LH_QUESTIONS_MAX <= (int)LH_LINK_LIST, "the questions fit a message");
    struct lh_message message = {.type = LH_MESSAGE_ASK, .count = keys->question_count};
    memcpy(message.list, keys->questions, keys->question_count * sizeof *keys->questions);
    keys->question_count = 0;
    if (sender->link.fd >= 0)
        ask(sender, &message, now_ns);
}

/* ---- Lanes ---- */

static uint32_t lanes_wanted(const struct lh_sender *sender)
{
    uint32_t asked = lh_boost_settings()->lanes;
    const struct lh_stripe *stripe = &sender->qp->stripe;
    return sender->short_of_lanes || stripe->state == LH_STRIPE_PASSING ? 0 : asked ? asked : stripe->throttle.lanes;
}

/* Each change of their number makes a buffer that is in use wait a round trip, so new lanes are taken up together. */
static void take_up_lanes(struct lh_sender *sender)
{
    struct lh_boost_qp *qp = sender->qp;
    uint32_t connected = qp->lanes.connected;
    if (connected < qp->lanes.count || connected < lanes_wanted(sender))
        return;
    if (connected > qp->stripe.lanes && !lh_stripe_set_lanes(&qp->stripe, connected))
        sender->short_of_lanes = true;
    qp->stripe.throttle.lanes_are_final = sender->short_of_lanes || lh_boost_settings()->lanes != 0;
    qp->record->lanes = qp->stripe.lanes;
    qp->record->short_of_lanes = sender->short_of_lanes;
    if (qp->stripe.lanes == 0)
        lh_boost_qp_give_up(qp, LH_BOOST_NO_RESOURCES);
    else
        qp->record->outcome = LH_BOOST_STRIPED;
}

static void ask_for_lanes(struct lh_sender *sender, struct lh_wait *wait, int64_t now_ns)
{
    struct lh_boost_qp *qp = sender->qp;
    uint32_t first = qp->lanes.count;
    if (first >= lanes_wanted(sender))
        return;
    _Static_assert((int)LH_LANES_AT_ONCE <= (int)LH_LINK_LIST, "a batch of lanes fits a message");
    struct lh_message message = {
        .type = LH_MESSAGE_OPEN,
        .open = {sender->lane_attr.sq_psn, sender->lane_attr.max_rd_atomic, qp->cap.max_send_wr},
        .count = lh_lanes_add(&qp->lanes, qp->qp->pd, lanes_wanted(sender) - first, true),
    };
    for (uint32_t i = 0; i < message.count; i++)
        message.list[i] = qp->lanes.qps[first + i]->qp_num;
    if (message.count > 0) {
        ask(sender, &message, now_ns);
    } else {
        sender->short_of_lanes = true;
        take_up_lanes(sender);
    }
    lh_wait_until(wait, 0);
}

/* The peer answers the lanes in order, and once it has fallen short it opens no more. */
static void connect_lanes(struct lh_sender *sender, const struct lh_message *opened)
{
    struct lh_boost_qp *qp = sender->qp;
    struct lh_stripe_rights *rights = &qp->stripe.rights;
    if (qp->lanes.connected == 0) {
        qp->peer_lengths.address = (uint64_t)opened->opened.address_high << 32 | opened->opened.address_low;
        qp->peer_lengths.rkey = opened->opened.rkey;
        qp->peer_lengths.slots = opened->opened.slots;
        rights->immediate = opened->opened.slots != 0;
        rights->read = rights->read && (qp->completes_reads || lh_boost_cq_join(qp));
    }
    uint32_t connected = 0;
    while (connected < opened->count && lh_lanes_connect_next(&qp->lanes, &sender->lane_attr, opened->list[connected]))
        connected++;
    if (connected < opened->count || opened->opened.fell_short) {
        sender->short_of_lanes = true;
        lh_lanes_drop_unconnected(&qp->lanes);
    }
    take_up_lanes(sender);
}

/* We would not hear of a key that has ended, so nothing more is striped. What is on the lanes ends by itself. */
static void lose_peer(struct lh_sender *sender)
{
    struct lh_boost_qp *qp = sender->qp;
    lh_link_close(&sender->link);
    lh_lanes_drop_unconnected(&qp->lanes);
    qp->record->lost_peer = lh_stripe_holds(&qp->stripe) && qp->stripe.lanes > 0;
    lh_boost_qp_give_up(qp, LH_BOOST_NO_ANSWER);
}

static void take_message(struct lh_sender *sender, const struct lh_message *message)
{
    struct lh_boost_qp *qp = sender->qp;
    sender->unanswered -= message->type != LH_MESSAGE_FORGET && sender->unanswered > 0;
    if (message->type == LH_MESSAGE_OPENED && !qp->stripe.stopped)
        connect_lanes(sender, message);
    for (uint32_t i = 0; message->type == LH_MESSAGE_ANSWER && i < message->count; i++)
        lh_peer_keys_answer(&qp->peer_keys, message->list[i], message->answer.kinds[i / 16] >> 2 * (i % 16) & 3);
    if (message->type == LH_MESSAGE_FORGET && message->count == 0)
        lh_peer_keys_clear(&qp->peer_keys);
    else if (message->type == LH_MESSAGE_FORGET)
        lh_peer_keys_forget(&qp->peer_keys, message->list[0]);
}

static void listen_to_peer(struct lh_sender *sender, int64_t now_ns)
{
    struct lh_message message;
    enum lh_link_result result = LH_LINK_NOTHING;
    while (sender->link.fd >= 0 && (result = lh_link_receive(&sender->link, &message)) == LH_LINK_MESSAGE) {
        sender->heard_ns = now_ns;
        take_message(sender, &message);
    }
    bool silent = sender->unanswered > 0 && now_ns >= sender->heard_ns + ANSWER_PATIENCE_NS;
    if (sender->link.fd >= 0 && (result != LH_LINK_NOTHING || silent))
        lose_peer(sender);
}

/* ---- Fragments ---- */

/* Twice what the program's QP should need for what is on it. */
static int64_t time_on_own_qp_ns(const struct lh_stripe *stripe)
{
    double bytes = 0;
    for (uint64_t number = stripe->completed; number < stripe->released; number++)
        bytes += lh_stripe_entry(stripe, number)->request.bytes - lh_stripe_entry(stripe, number)->body_bytes;
    return (int64_t)(2 * bytes / (double)stripe->settings.window_bytes * (double)stripe->throttle.rtt_ns);
}

/* A program that is polling will see the completion. One with a channel may be asleep until it comes. */
static void limit_wait_for_program(struct lh_sender *sender, int64_t now_ns)
{
    struct lh_boost_qp *qp = sender->qp;
    int64_t patience_ns = POLL_PATIENCE_RTTS * qp->stripe.throttle.rtt_ns;
    if (!qp->stripe.waits_for_program) {
        sender->waiting_since_ns = 0;
    } else if (sender->waiting_since_ns == 0 || now_ns >= sender->next_look_ns) {
        if (lh_boost_cq_was_polled(qp->send_cq) || sender->waiting_since_ns == 0)
            sender->waiting_since_ns = now_ns;
        sender->next_look_ns = now_ns + patience_ns;
        if (lh_boost_cq_has_channel(qp->send_cq))
            patience_ns += time_on_own_qp_ns(&qp->stripe);
        if (now_ns - sender->waiting_since_ns >= patience_ns)
            lh_stripe_stop_waiting(&qp->stripe);
    }
}

static void move_fragments(struct lh_sender *sender, struct lh_wait *wait)
{
    struct lh_boost_qp *qp = sender->qp;
    struct lh_stripe *stripe = &qp->stripe;
    lh_lanes_poll(&qp->lanes, stripe, false);
    int64_t now_ns = lh_clock_now_ns(), tick_ns = LH_MIN(TICK_NS, stripe->throttle.rtt_ns / 64);
    limit_wait_for_program(sender, now_ns);
    int64_t due_ns = lh_stripe_advance(stripe, now_ns);
    if (due_ns > now_ns + tick_ns && stripe->issued != stripe->retired) {
        lh_lanes_poll(&qp->lanes, stripe, true);
        due_ns = lh_stripe_advance(stripe, lh_clock_now_ns());
        if (qp->lanes.channel)
            lh_wait_for(wait, qp->lanes.channel->fd, POLLIN, NULL);
    }
    qp->wakes_ns = LH_MAX(due_ns, now_ns + tick_ns);
    qp->sees_fragments = stripe->issued != stripe->retired;
    qp->sees_waiting = stripe->waits_for_program;
    limit_wait_for_program(sender, now_ns);
    lh_wait_until(wait, stripe->waits_for_program ? LH_MIN(qp->wakes_ns, sender->next_look_ns) : qp->wakes_ns);

    qp->record->striped_bytes = stripe->striped_bytes;
    qp->record->pacing_bps = (uint64_t)(8e9 * stripe->throttle.rate);
    qp->record->is_rate_limited = stripe->throttle.probe.rate >= stripe->throttle.most_rate;
    qp->record->full_bps = (uint64_t)(8e9 * stripe->throttle.full_rate);
    if (stripe->throttle.timed)
        qp->record->rtt_ns = LH_MIN(sender->search.rtt_ns, stripe->throttle.rtt_ns);
}

/* The search may have waited behind the program's own data. Requests have been held since, so the queue has drained. */
static bool proves_short(struct lh_sender *sender)
{
    struct lh_boost_qp *qp = sender->qp;
    int64_t rtt_ns = qp->stripe.issued == 0 && sender->link.fd >= 0 ? lh_link_rtt_ns(sender->link.fd) : 0;
    if (rtt_ns == 0 || rtt_ns >= LH_BOOST_LEAST_RTT_NS || lh_boost_settings()->lanes != 0)
        return false;
    lh_lanes_close(&qp->lanes);
    qp->record->lanes = 0;
    qp->record->rtt_ns = rtt_ns;
    qp->record->outcome = LH_BOOST_SHORT_LINK;
    lh_boost_qp_give_up(qp, LH_BOOST_SHORT_LINK);
    return true;
}

/* False if there is no more to do. */
static bool run(struct lh_sender *sender, struct lh_wait *wait)
{
    struct lh_boost_qp *qp = sender->qp;
    if (qp->generation != sender->generation || qp->stripe.stopped)
        return false;
    if (!sender->found && !find_peer(sender, wait))
        return false;
    if (!sender->found)
        return true;
    int64_t now_ns = lh_clock_now_ns();
    listen_to_peer(sender, now_ns);
    if (qp->stripe.fallback.state == LH_FALLBACK_OWN_QP_WON)
        qp->record->outcome = LH_BOOST_NO_GAIN;
    if (proves_short(sender) || (qp->stripe.state == LH_STRIPE_PASSING && !lh_stripe_holds(&qp->stripe)))
        return false;
    move_fragments(sender, wait);
    if (sender->link.fd < 0)
        return true;
    ask_for_lanes(sender, wait, now_ns);
    ask_about_keys(sender, now_ns);
    lh_link_wait(&sender->link, wait);
    if (sender->unanswered > 0)
        lh_wait_until(wait, sender->heard_ns + ANSWER_PATIENCE_NS);
    return true;
}

bool lh_sender_run(struct lh_sender *sender, struct lh_wait *wait)
{
    struct lh_boost_qp *qp = sender->qp;
    pthread_mutex_lock(&qp->lock);
    bool goes_on = run(sender, wait);
    if (!goes_on && qp->sought_generation == sender->generation) {
        qp->sought_generation = 0;
        if (qp->tracking && qp->stripe.wants_lanes)
            lh_service_seek(qp);
    }
    pthread_mutex_unlock(&qp->lock);
    if (!goes_on) {
        lh_search_close(&sender->search);
        lh_link_close(&sender->link);
        free(sender);
    }
    return goes_on;
}
