#include "core/engine/probe.h"

#include "core/base/numbers.h"
#include "core/base/units.h"
#include "core/wire/timers.h"

enum { LEAST_PINGS = 3, LOSSY_PINGS = 10, MOST_PINGS = 200, TRIES_PER_MTU = 3 };
#define PINGING_NS (20 * LH_NS_PER_MS)

static bool begin_probe(struct lh_session *session, const struct lh_workload *workload, struct lh_error *err)
{
    struct lh_run_settings settings = {.workload = *workload, .by_cm = session->by_cm};
    struct lh_session_facts facts = session->facts;
    facts.max_qps = LH_MAX(facts.max_qps, workload->qps); /* a cap does not bind the probes */
    struct lh_run_plan plan;
    if (!lh_run_plan_make(&facts, &settings, &plan, &(struct lh_adjustments){0}, err))
        return false;
    plan.is_probe = plan.probes_path = true;
    return lh_client_prepare(session, &plan, err) && lh_client_start(session, NULL, err);
}

/* As lh_client_await(), and it fails if the caller wants to stop. */
static int await(struct lh_session *session, int64_t until_ns, const struct lh_progress *progress, const char *status,
                 struct lh_completion *completion, struct lh_error *err)
{
    for (int64_t now_ns; (now_ns = lh_port_now_ns(session->port)) < until_ns;) {
        int count = lh_client_await(session, LH_MIN(until_ns, now_ns + LH_GLANCE_NS), completion, err);
        if (count != 0)
            return count;
        if (!lh_progress_report(progress, LH_UNKNOWN, status)) {
            lh_fail_interrupted(err);
            return -1;
        }
    }
    return 0;
}

static bool fail_unreachable(const struct lh_session *session, int64_t waited_ns, struct lh_error *err)
{
    if (session->facts.simulated)
        return lh_fail_dead_path(err, session->port, (double)waited_ns);
    return lh_fail(err, lh_unreachable_advice(session->port->facts.framing),
                   "the server answers over TCP, but no RDMA packet from %s got an answer in %s",
                   session->port->facts.device, lh_format_time((double)waited_ns).text);
}

static bool wants_another_ping(const struct lh_worker *worker, int pings, int64_t least_ns)
{
    bool all_were_resent = least_ns >= lh_ack_timeout_ns(worker->plan->settings.ack_timeout);
    return pings < (all_were_resent ? LOSSY_PINGS : LEAST_PINGS) || (pings < MOST_PINGS && worker->now_ns < PINGING_NS);
}

static bool ping(struct lh_session *session, const struct lh_progress *progress, struct lh_error *err)
{
    struct lh_run_plan *plan = &session->workers->plan;
    const struct lh_worker *worker = lh_worker_at(session->workers, 0);
    int64_t patience_ns = 2 * lh_run_plan_patience_ns(plan), least_ns = INT64_MAX;
    for (int pings = 0; wants_another_ping(worker, pings, least_ns); pings++) {
        int64_t sent_ns = lh_port_now_ns(session->port);
        struct lh_completion completion;
        if (!lh_client_post(session, 0, LH_OP_READ, LH_PING_BYTES, err))
            return false;
        int count = await(session, sent_ns + patience_ns, progress, "measuring the round trip", &completion, err);
        int64_t taken_ns = worker->start_ns + worker->now_ns - sent_ns;
        if (count < 0)
            return false;
        if (count == 0 || completion.status == LH_STATUS_RETRY_EXCEEDED)
            return fail_unreachable(session, taken_ns, err);
        if (completion.status != 0)
            return lh_fail_completion(err, session->port, &completion);
        least_ns = LH_MIN(least_ns, taken_ns);
        plan->rtt_ns = LH_MIN(plan->rtt_ns, least_ns); /* on a short path, the next pings then spin */
    }
    session->facts.rtt_ns = LH_MAX(least_ns, 1);
    return true;
}

bool lh_probe_rtt(struct lh_session *session, const struct lh_progress *progress, struct lh_error *err)
{
    struct lh_workload workload = {.op = LH_OP_READ, .size_bytes = LH_PING_BYTES, .depth = 1, .qps = 1};
    return lh_client_finish(session, begin_probe(session, &workload, err) && ping(session, progress, err), NULL, err);
}

static uint32_t mtu_tried_by(const struct lh_session *session, uint32_t qp)
{
    return session->facts.mtu >> qp / TRIES_PER_MTU;
}

static uint32_t tries_up_to(uint32_t mtu)
{
    return (lh_log2_up(mtu / LH_MTU_MIN) + 1) * TRIES_PER_MTU;
}

/*
 * A message no longer than the QP's MTU is one packet of its own size, so one set of QPs tries every size at once. A
 * packet that is too large blocks its QP, so each try has its own. The READ completes only if the WRITE before it did.
 */
static bool try_mtus(struct lh_session *session, const struct lh_progress *progress, struct lh_error *err)
{
    const struct lh_run_plan *plan = &session->workers->plan;
    for (uint32_t qp = 0; qp < plan->settings.workload.qps; qp++)
        if (!lh_client_post(session, qp, LH_OP_WRITE, mtu_tried_by(session, qp), err) ||
            !lh_client_post(session, qp, LH_OP_READ, mtu_tried_by(session, qp), err))
            return false;

    uint8_t completions[LH_PROBE_QPS] = {0};
    uint32_t passed = 0, passes = 0;
    int64_t patience_ns = lh_run_plan_patience_ns(plan);
    while (passed < session->facts.mtu) {
        struct lh_completion completion;
        int count = await(session, lh_port_now_ns(session->port) + patience_ns, progress, "finding the path's MTU",
                          &completion, err);
        if (count < 0)
            return false;
        if (count == 0)
            break;
        if (completion.status != 0 || ++completions[completion.qp] < 2)
            continue;
        passed = LH_MAX(passed, mtu_tried_by(session, completion.qp));
        /* If a try of a size that passes was lost, the larger ones may be lost by chance too: wait for resends. */
        bool lossy = ++passes < tries_up_to(passed);
        patience_ns = 2 * plan->rtt_ns + LH_GLANCE_NS + (lossy ? lh_ack_timeout_ns(plan->settings.ack_timeout) : 0);
        patience_ns += lh_worker_at(session->workers, 0)->now_ns; /* on a slow link they may still be in its queue */
    }
    session->facts.mtu = passed;
    return passed > 0 ||
           lh_fail(err,
                   lh_port_advice(session->port,
                                  "check the MTU of every hop and tunnel, and that the link carries 200 kb/s"),
                   "small packets get through, but none with a payload of %d bytes", LH_MTU_MIN);
}

bool lh_probe_mtu(struct lh_session *session, const struct lh_progress *progress, struct lh_error *err)
{
    if (session->facts.needs_cm) /* TCP finds iWARP's segment size by itself */
        return true;
    struct lh_workload workload = {
        .op = LH_OP_WRITE, .size_bytes = session->facts.mtu, .depth = 2, .qps = tries_up_to(session->facts.mtu)};
    bool going = begin_probe(session, &workload, err) && try_mtus(session, progress, err);
    return lh_client_finish(session, going, NULL, err);
}
