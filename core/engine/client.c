#include "core/engine/client.h"

#include <string.h>

#include "core/base/numbers.h"

/* A server needs time to pin memory and to create and destroy QPs. */
static int64_t patience_for(const struct lh_run_plan *plan)
{
    int64_t megabytes = lh_to_u32(lh_run_plan_memory_bytes(plan, LH_END_SERVER) / 0x1p20);
    return LH_SILENCE_NS + 5 * LH_NS_PER_MS * (megabytes + plan->settings.workload.qps - 1);
}

bool lh_client_prepare(struct lh_session *session, const struct lh_run_plan *plan, struct lh_error *err)
{
    if (session->far.lost)
        return lh_fail(err, NULL, "the server is gone");
    session->workers = lh_workers_open(session->port, plan, LH_END_CLIENT, err);
    if (!session->workers)
        return false;
    json_t *prepare = lh_message_new("prepare", lh_plan_members, plan);
    session->far_end_is_in_run = true;
    if (!lh_far_end_tell(&session->far, lh_message_set(prepare, "groups", lh_groups_write(session->workers)), err))
        return false;

    json_t *prepared = lh_far_end_await(&session->far, "prepared", patience_for(plan), NULL, err);
    const struct lh_port_address *server = &session->facts.ends[LH_END_SERVER].port.address;
    bool connected = prepared && lh_groups_connect(prepared, session->workers, server, err);
    json_decref(prepared);
    if (!connected || lh_workers_establish(session->workers, session->far.channel.fd, err))
        return connected;

    /* If the server has said why, that is the better cause. */
    json_t *message;
    struct lh_error told;
    if (!lh_far_end_tend(&session->far, session->far.next_ns, &message, &(bool){false}, &told))
        *err = told;
    json_decref(message);
    return false;
}

bool lh_client_start(struct lh_session *session, const struct lh_run_observer *observer, struct lh_error *err)
{
    session->port->transport->read_counters(session->port, &session->counters);
    if (observer && observer->ready && !observer->ready(observer->context, err))
        return false;
    session->far.next_ns = 0;
    if (!lh_far_end_tell(&session->far, lh_message_new("start", NULL, NULL), err))
        return false;
    if (session->workers->plan.is_probe)
        lh_worker_start(lh_worker_at(session->workers, 0), lh_port_now_ns(session->port), false);
    return true;
}

static void close_workers(struct lh_session *session)
{
    lh_workers_close(session->workers);
    session->workers = NULL;
}

static bool finish_far_end(struct lh_session *session, bool going, struct lh_end_result *far_result,
                           struct lh_error *err)
{
    const struct lh_run_plan *plan = &session->workers->plan;
    const struct lh_worker *worker = lh_worker_at(session->workers, 0);
    struct lh_proof proof = {0};
    if (worker->group->buffer)
        memcpy(&proof, worker->group->buffer + worker->layout.ping_at, sizeof(proof));
    int64_t patience_ns = patience_for(plan);
    if (!going)
        patience_ns += 2 * LH_NS_PER_S + 4 * LH_MIN(plan->rtt_ns, LH_NS_PER_S) - LH_SILENCE_NS;

    /* Our backlog would hold up the answer; but while the server posts, it needs our ACKs. */
    uint32_t qps = plan->settings.workload.qps;
    if (!lh_run_posts_at(&plan->settings, LH_END_SERVER))
        close_workers(session);
    if (!lh_far_end_tell(&session->far, lh_message_new("finish", lh_proof_members, &proof), err))
        return false;
    json_t *result = lh_far_end_await(&session->far, "result", patience_ns, NULL, err);
    bool read = result && lh_result_read(result, qps, far_result, err);
    json_decref(result);
    session->facts.other_clients = LH_MAX(session->facts.other_clients, far_result->sharing.other_clients);
    return read;
}

bool lh_client_finish(struct lh_session *session, bool going, struct lh_end_result *far_result, struct lh_error *err)
{
    struct lh_error later;
    struct lh_end_result unwanted;
    lh_end_result_clear(&unwanted);
    far_result = far_result ? far_result : &unwanted;
    lh_end_result_clear(far_result);
    if (session->far_end_is_in_run && !session->far.lost)
        going &= finish_far_end(session, going, far_result, going ? err : &later);
    session->far_end_is_in_run = false;
    close_workers(session);
    lh_transfer_free(&unwanted.transfer);
    return going;
}

int lh_client_await(struct lh_session *session, int64_t until_ns, struct lh_completion *completion,
                    struct lh_error *err)
{
    struct lh_worker *worker = lh_worker_at(session->workers, 0);
    for (;;) {
        int count = session->port->transport->poll(worker->group, completion, 1, err);
        int64_t now_ns = lh_port_now_ns(session->port);
        worker->now_ns = now_ns - worker->start_ns;
        if (count != 0)
            return count;
        json_t *news;
        bool busy = false;
        if (!lh_far_end_tend(&session->far, now_ns, &news, &busy, err))
            return -1;
        json_decref(news);
        if (now_ns >= until_ns)
            return 0;
        if (!busy && !lh_worker_wait(worker, LH_MIN(until_ns, lh_far_end_due_ns(&session->far)), -1, err))
            return -1;
    }
}

bool lh_client_post(struct lh_session *session, uint32_t qp, enum lh_op op, uint64_t size_bytes, struct lh_error *err)
{
    struct lh_worker *worker = lh_worker_at(session->workers, 0);
    uint64_t at = size_bytes <= LH_PING_BYTES ? worker->layout.ping_at : 0;
    struct lh_request request = {
        .count = 1, .op = op, .size_bytes = (uint32_t)size_bytes, .local_offset = at, .remote_offset = at};
    worker->worked_ns = worker->now_ns;
    return session->port->transport->post(worker->group, qp, &request, 1, err);
}
