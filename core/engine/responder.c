#include "core/engine/responder.h"

#include <sodium.h>
#include <string.h>

#include "core/base/numbers.h"

static bool tell(const struct lh_responder *responder, json_t *message, struct lh_error *err)
{
    return responder->output.send(responder->output.context, message, err);
}

static struct lh_sharing end_run(struct lh_responder *responder)
{
    lh_workers_close(responder->workers);
    responder->workers = NULL;
    responder->started = responder->told_done = false;
    responder->state = LH_RESPONDER_IDLE;
    return lh_reservations_remove(responder->reservations, &responder->reservation);
}

void lh_responder_close(struct lh_responder *responder)
{
    end_run(responder);
}

static bool fail_run(struct lh_responder *responder, const struct lh_error *failure, struct lh_error *err)
{
    if (responder->started)
        lh_monitor_stop(&responder->monitor);
    responder->state = LH_RESPONDER_FAILED;
    return tell(responder, lh_message_new("failed", lh_error_members, failure), err);
}

/*
 * A client could give a third party's address, and have us WRITE to it or answer forged READs. So at first it gets one
 * QP that only answers, with a buffer too small to amplify anything, and must tell us what that buffer holds.
 */
static bool is_harmless(const struct lh_run_plan *plan)
{
    const struct lh_workload *workload = &plan->settings.workload;
    return plan->is_probe && workload->op == LH_OP_READ && workload->qps == 1 &&
           workload->size_bytes <= LH_PING_BYTES && !plan->settings.verify;
}

static bool open_workers(struct lh_responder *responder, const json_t *message, struct lh_error *err)
{
    struct lh_run_plan plan = {0};
    if (!lh_record_read(lh_plan_members, message, &plan, err) ||
        !lh_run_plan_check(&plan, &responder->port->facts, &responder->caps, err))
        return false;
    if (!responder->proved && !is_harmless(&plan))
        return lh_fail(err, NULL, "the client has not proved over RDMA that it is at the address that it gave");
    responder->reservation = lh_reservation_of(&plan, &responder->port->facts, &responder->peer);
    if (responder->reservations &&
        !lh_reservations_add(responder->reservations, &responder->reservation, &responder->caps, err))
        return false;
    responder->workers = lh_workers_open(responder->port, &plan, LH_END_SERVER, err);
    if (!responder->workers || !lh_secret_fill(&responder->secret, sizeof(responder->secret), err))
        return false;
    const struct lh_worker *worker = lh_worker_at(responder->workers, 0);
    if (worker->group->buffer)
        memcpy(worker->group->buffer + worker->layout.ping_at, &responder->secret, sizeof(responder->secret));
    return lh_groups_connect(message, responder->workers, &responder->peer, err);
}

static bool prepare(struct lh_responder *responder, const json_t *message, struct lh_error *err)
{
    struct lh_error failure;
    if (!open_workers(responder, message, &failure))
        return fail_run(responder, &failure, err);
    responder->state = LH_RESPONDER_PREPARED;
    responder->port->transport->read_counters(responder->port, &responder->counters);
    json_t *prepared =
        lh_message_set(lh_message_new("prepared", NULL, NULL), "groups", lh_groups_write(responder->workers));
    return tell(responder, prepared, err) &&
           (lh_workers_establish(responder->workers, responder->cancel_fd, &failure) ||
            fail_run(responder, &failure, err));
}

static bool start(struct lh_responder *responder, const json_t *message, struct lh_error *err)
{
    (void)message;
    if (responder->state == LH_RESPONDER_FAILED)
        return true;
    struct lh_error failure;
    responder->state = LH_RESPONDER_RUNNING;
    responder->started = true;
    responder->runs += !responder->workers->plan.is_probe;
    return lh_monitor_start(&responder->monitor, responder->workers, &responder->counters, &failure) ||
           fail_run(responder, &failure, err);
}

static bool finish(struct lh_responder *responder, const json_t *message, struct lh_error *err)
{
    struct lh_proof given = {0};
    if (!lh_record_read(lh_proof_members, message, &given, err))
        return false;
    responder->proved |= responder->started && sodium_memcmp(&given, &responder->secret, sizeof(given)) == 0;

    struct lh_end_result end_result;
    lh_end_result_clear(&end_result);
    bool taken = !responder->started || lh_end_result_take(&responder->monitor, &end_result, err);
    lh_end_result_share(&end_result, end_run(responder));
    bool told = taken && tell(responder, lh_result_write(&end_result), err);
    lh_transfer_free(&end_result.transfer);
    return told;
}

static bool ignore(struct lh_responder *responder, const json_t *message, struct lh_error *err)
{
    (void)responder, (void)message, (void)err;
    return true;
}

static const struct {
    const char *type;
    bool (*handle)(struct lh_responder *responder, const json_t *message, struct lh_error *err);
    bool allowed[LH_RESPONDER_FAILED + 1];
} handlers[] = {
    {"prepare", prepare, {[LH_RESPONDER_IDLE] = true}},
    {"start", start, {[LH_RESPONDER_PREPARED] = true, [LH_RESPONDER_FAILED] = true}},
    {"alive", ignore, {[LH_RESPONDER_PREPARED] = true, [LH_RESPONDER_RUNNING] = true, [LH_RESPONDER_FAILED] = true}},
    {"finish", finish, {[LH_RESPONDER_PREPARED] = true, [LH_RESPONDER_RUNNING] = true, [LH_RESPONDER_FAILED] = true}},
};

bool lh_responder_hear(struct lh_responder *responder, const json_t *message, struct lh_error *err)
{
    for (size_t i = 0; i < LH_COUNT_OF(handlers); i++)
        if (lh_message_is(message, handlers[i].type) && handlers[i].allowed[responder->state])
            return handlers[i].handle(responder, message, err);
    return lh_fail_unexpected(err, message);
}

bool lh_responder_has_work(const struct lh_responder *responder)
{
    if (responder->state != LH_RESPONDER_RUNNING)
        return false;
    const struct lh_worker *worker = lh_worker_at(responder->workers, 0);
    return worker->posts || worker->layout.group.receive_depth > 0;
}

bool lh_responder_step(struct lh_responder *responder, bool *busy, struct lh_error *err)
{
    struct lh_monitor *monitor = &responder->monitor;
    const struct lh_worker *worker = lh_worker_at(responder->workers, 0);
    struct lh_error failure;
    if (!lh_monitor_step(monitor, &failure))
        return fail_run(responder, &failure, err);
    *busy |= worker->was_busy;
    if (monitor->has_interval) {
        monitor->has_interval = false;
        if (!tell(responder, lh_message_new("interval", lh_interval_members, &monitor->interval), err))
            return false;
    }
    if (!worker->posts || !monitor->done || responder->told_done)
        return true;
    responder->told_done = true;
    return tell(responder, lh_message_new("done", NULL, NULL), err);
}

bool lh_responder_wait(struct lh_responder *responder, struct lh_error *err)
{
    struct lh_error failure;
    int64_t until_ns = lh_monitor_due_ns(&responder->monitor);
    return lh_worker_wait(lh_worker_at(responder->workers, 0), until_ns, responder->cancel_fd, &failure) ||
           fail_run(responder, &failure, err);
}
