#include "preload/boost/answer.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/base/clock.h"
#include "core/base/numbers.h"
#include "core/wire/psn.h"
#include "preload/boost/link.h"
#include "preload/boost/qp.h"
#include "preload/boost/real.h"

/* A caller has so long to prove the key. A QP that the caller names has a second to get connected. */
#define CALLER_PATIENCE_NS (10 * LH_NS_PER_S)
#define QP_PATIENCE_NS LH_NS_PER_S
#define LOOK_AGAIN_NS LH_NS_PER_MS

enum { RETRY_FOR_EVER = 7, LENGTH_SLOTS_MAX = 1 << 18 };

struct lh_answer {
    struct lh_link link;
    enum { GREETING, LOOKING, WELCOMED, PROVED, REFUSED } phase;
    int64_t deadline_ns;
    struct lh_message hello;

    struct lh_boost_qp *qp;
    uint64_t generation;
    bool opens_lanes, fell_short;
    uint64_t regions_ended; /* that the caller has been told of */
};

struct lh_answer *lh_answer_new(int fd, int64_t now_ns)
{
    struct lh_answer *answer = calloc(1, sizeof *answer);
    if (!answer) {
        close(fd);
        return NULL;
    }
    answer->deadline_ns = now_ns + CALLER_PATIENCE_NS;
    answer->regions_ended = lh_regions_ended_count();
    if (lh_link_open(&answer->link, fd, false))
        return answer;
    lh_link_close(&answer->link);
    free(answer);
    return NULL;
}

/* ---- Whose QP it is ---- */

static bool is_peer_of(const struct lh_boost_qp *qp, const struct lh_message *hello)
{
    struct lh_qp_name own, peer;
    if (!qp->was_connected || !lh_boost_qp_names(qp, &own, &peer))
        return false;
    uint32_t own_address[4], peer_address[4];
    lh_link_put_address(own_address, &own.address);
    lh_link_put_address(peer_address, &peer.address);
    return peer.qp == hello->hello.from_qp && ((qp->attr.rq_psn ^ hello->hello.psn) & LH_PSN_MAX) == 0 &&
           memcmp(own_address, hello->hello.to_address, sizeof own_address) == 0 &&
           memcmp(peer_address, hello->hello.from_address, sizeof peer_address) == 0;
}

static bool takes_lanes(const struct lh_boost_qp *qp)
{
    return qp->tracking && (qp->attr.qp_state == IBV_QPS_RTR || qp->attr.qp_state == IBV_QPS_RTS);
}

/* For a locked QP with the number that the caller named. Gives the reply's type, or 0 if it is too soon to say. */
static uint32_t reply_for(struct lh_answer *answer, struct lh_boost_qp *qp, bool may_wait, struct lh_message *reply)
{
    if (!is_peer_of(qp, &answer->hello))
        return may_wait && !qp->was_connected ? 0 : LH_MESSAGE_NOT_MINE;
    struct ibv_device_attr device;
    if (!takes_lanes(qp) || qp->answering || answer->hello.hello.version != LH_LINK_VERSION ||
        lh_real()->query_device(qp->qp->context, &device) != 0)
        return LH_MESSAGE_DECLINED;
    if (may_wait && answer->hello.hello.waits_for_rts && qp->attr.qp_state == IBV_QPS_RTR)
        return 0;
    reply->welcome.access = lh_boost_qp_access(qp);
    reply->welcome.read_depth = (uint32_t)device.max_qp_rd_atom;
    reply->welcome.retries_rnr_for_ever = qp->attr.rnr_retry == RETRY_FOR_EVER;
    answer->qp = qp;
    answer->generation = qp->generation;
    return LH_MESSAGE_WELCOME;
}

/* QPs of several devices may have the number. */
static void look_for_qp(struct lh_answer *answer, struct lh_wait *wait, int64_t now_ns)
{
    struct lh_message reply = {.type = LH_MESSAGE_NOT_MINE};
    bool too_soon = false;
    for (struct lh_boost_qp *qp = lh_boost_qp_list(); qp && reply.type == LH_MESSAGE_NOT_MINE; qp = qp->next) {
        if (qp->number != answer->hello.hello.to_qp || qp->pid != getpid())
            continue;
        pthread_mutex_lock(&qp->lock);
        uint32_t type = LH_MESSAGE_NOT_MINE;
        if (qp->number == answer->hello.hello.to_qp && qp->number != 0)
            type = reply_for(answer, qp, now_ns < answer->deadline_ns, &reply);
        pthread_mutex_unlock(&qp->lock);
        too_soon |= type == 0;
        reply.type = type ? type : LH_MESSAGE_NOT_MINE;
    }
    if (too_soon && reply.type == LH_MESSAGE_NOT_MINE) {
        lh_wait_until(wait, now_ns + LOOK_AGAIN_NS);
        return;
    }
    lh_link_send(&answer->link, &reply);
    answer->phase = reply.type == LH_MESSAGE_WELCOME ? WELCOMED : REFUSED;
    answer->deadline_ns = now_ns + CALLER_PATIENCE_NS;
}

/* ---- What the peer asks for ---- */

/* A length stays in the ring from before its tail is sent until its completion is polled. */
static void open_lengths(struct lh_boost_qp *qp, uint32_t peer_send_queue)
{
    uint64_t unpolled = (uint64_t)qp->qp->recv_cq->cqe;
    if (!qp->qp->srq && unpolled > LENGTH_SLOTS_MAX / 4)
        unpolled = LH_MIN(unpolled, qp->cap.max_recv_wr);
    uint64_t slots = UINT64_C(1) << lh_log2_up(2 * unpolled + peer_send_queue + 256);
    if (slots <= LENGTH_SLOTS_MAX && (lh_boost_qp_access(qp) & IBV_ACCESS_REMOTE_WRITE))
        lh_buffer_open(&qp->lengths, qp->qp->pd, slots * sizeof(uint64_t),
                       IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE);
}

static void open_lanes(struct lh_answer *answer, const struct lh_message *open)
{
    struct lh_boost_qp *qp = answer->qp;
    struct lh_lanes *lanes = &qp->peer_lanes;
    if (!qp->answering && takes_lanes(qp)) {
        qp->answering = answer->opens_lanes = true;
        open_lengths(qp, open->open.send_queue);
    }
    struct lh_message reply = {.type = LH_MESSAGE_OPENED};
    if (answer->opens_lanes && !answer->fell_short && takes_lanes(qp)) {
        struct ibv_qp_attr attr = lh_boost_qp_lane_attr(qp, open->open.psn);
        attr.qp_access_flags = lh_boost_qp_access(qp);
        attr.max_dest_rd_atomic = (uint8_t)LH_MIN(open->open.read_depth, LH_LANE_DEPTH);
        lh_lanes_add(lanes, qp->qp->pd, open->count, false);
        for (; reply.count < open->count && lh_lanes_connect_next(lanes, &attr, open->list[reply.count]); reply.count++)
            reply.list[reply.count] = lanes->qps[lanes->connected - 1]->qp_num;
        lh_lanes_drop_unconnected(lanes);
        qp->record->peer_lanes = lanes->connected;
    }
    const struct ibv_mr *ring = qp->lengths.mr;
    if (ring && answer->opens_lanes) {
        reply.opened.address_high = (uint32_t)((uint64_t)(uintptr_t)ring->addr >> 32);
        reply.opened.address_low = (uint32_t)(uintptr_t)ring->addr;
        reply.opened.rkey = ring->rkey;
        reply.opened.slots = (uint32_t)(ring->length / sizeof(uint64_t));
    }
    reply.opened.fell_short = answer->fell_short = reply.count < open->count;
    lh_link_send(&answer->link, &reply);
}

static void tell_of_ended_regions(struct lh_answer *answer)
{
    for (uint64_t count = lh_regions_ended_count(); answer->regions_ended < count;) {
        struct lh_message message = {.type = LH_MESSAGE_FORGET};
        message.count = lh_regions_ended(answer->regions_ended, &message.list[0]);
        answer->regions_ended = message.count ? answer->regions_ended + 1 : count;
        lh_link_send(&answer->link, &message);
    }
}

static void tell_of_keys(struct lh_answer *answer, const struct lh_message *ask)
{
    struct lh_message reply = {.type = LH_MESSAGE_ANSWER, .count = ask->count};
    for (uint32_t i = 0; i < ask->count; i++) {
        reply.list[i] = ask->list[i];
        reply.answer.kinds[i / 16] |= (uint32_t)lh_regions_tell(answer->qp->qp->context, ask->list[i]) << 2 * (i % 16);
    }
    lh_link_send(&answer->link, &reply);
}

/* Without a message, it only looks whether the QP is still there. False if it is not. */
static bool serve(struct lh_answer *answer, const struct lh_message *message)
{
    pthread_mutex_lock(&answer->qp->lock);
    bool alive = answer->qp->generation == answer->generation;
    if (alive && message && message->type == LH_MESSAGE_OPEN)
        open_lanes(answer, message);
    else if (alive && message && message->type == LH_MESSAGE_ASK)
        tell_of_keys(answer, message);
    pthread_mutex_unlock(&answer->qp->lock);
    return alive;
}

/* A caller with another key gets a message that it cannot check either, and so learns what is wrong. */
static bool hear(struct lh_answer *answer, int64_t now_ns)
{
    struct lh_message message;
    enum lh_link_result result = lh_link_receive(&answer->link, &message);
    if (result == LH_LINK_NOTHING)
        return true;
    if (answer->phase == GREETING && result == LH_LINK_WRONG_KEY) {
        lh_link_send(&answer->link, &(struct lh_message){.type = LH_MESSAGE_NOT_MINE});
        answer->phase = REFUSED;
        return true;
    }
    if (result != LH_LINK_MESSAGE)
        return false;
    if (answer->phase == GREETING && message.type == LH_MESSAGE_HELLO) {
        answer->hello = message;
        answer->phase = LOOKING;
        answer->deadline_ns = now_ns + QP_PATIENCE_NS;
        return true;
    }
    if (answer->phase != WELCOMED && answer->phase != PROVED)
        return false;
    answer->phase = PROVED;
    return serve(answer, &message);
}

/* It takes one message at a time, since a batch of lanes is slow and other QPs' fragments are waiting. */
static bool run(struct lh_answer *answer, struct lh_wait *wait)
{
    int64_t now_ns = lh_clock_now_ns();
    if (answer->phase == PROVED)
        tell_of_ended_regions(answer);
    if (!hear(answer, now_ns) || (answer->qp && !serve(answer, NULL)))
        return false;
    if (answer->phase == LOOKING)
        look_for_qp(answer, wait, now_ns);
    else if (answer->phase != PROVED && now_ns >= answer->deadline_ns)
        return false;
    if (answer->phase != PROVED)
        lh_wait_until(wait, answer->deadline_ns);
    lh_link_wait(&answer->link, wait);
    return true;
}

bool lh_answer_run(struct lh_answer *answer, struct lh_wait *wait)
{
    if (run(answer, wait))
        return true;
    lh_link_close(&answer->link);
    free(answer);
    return false;
}
