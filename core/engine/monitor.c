#include "core/engine/monitor.h"

#include <string.h>

#include "core/base/numbers.h"
#include "core/base/units.h"

#define REVIEW_NS (10 * LH_NS_PER_MS)
#define PING_GAP_NS LH_NS_PER_MS

/* In virtual time there is no noise to average out, and every packet costs real time. */
enum { VIRTUAL_ROUND_TRIPS = 12, VIRTUAL_PACKETS = 200000 };

/* Over all workers. */
struct totals {
    uint64_t completed;
    uint32_t unsettled_qps;
    int64_t completed_ns;
};

static struct totals totals_of(const struct lh_workers *workers)
{
    struct totals totals = {0};
    for (uint32_t i = 0; i < workers->count; i++) {
        const struct lh_worker *worker = lh_worker_at(workers, i);
        int64_t completed_ns = worker->completed_ns;
        totals.completed += worker->completed_messages;
        totals.unsettled_qps += worker->unsettled_qps;
        totals.completed_ns = LH_MAX(totals.completed_ns, completed_ns);
    }
    return totals;
}

bool lh_monitor_start(struct lh_monitor *monitor, struct lh_workers *workers, struct lh_error *err)
{
    memset(monitor, 0, sizeof(*monitor));
    monitor->workers = workers;
    monitor->done = !lh_run_posts_at(&workers->plan.settings, workers->end);
    monitor->start_cpu_ns = lh_clock_cpu_ns();
    monitor->interval_start_ns = workers->plan.settings.uc ? 0 : workers->plan.rtt_ns; /* no ACK can come sooner */
    monitor->pings.next_ns = workers->plan.rtt_ns; /* until then the path is not yet loaded */
    monitor->pings.latest_ns = workers->plan.rtt_ns;
    return lh_workers_start(workers, err);
}

/* A READ, since on iWARP nothing else waits for the far end. The gaps are random, so as not to fall in with bursts. */
static bool ping(struct lh_pings *pings, struct lh_worker *worker, struct lh_error *err)
{
    if (worker->ping_returned) {
        worker->ping_returned = pings->out = false;
        pings->returned_ns = worker->now_ns;
        pings->latest_ns = worker->now_ns - pings->sent_ns;
        pings->interval_sum_ns += (double)pings->latest_ns;
        pings->interval_count++;
        lh_histogram_add(&pings->rtt_ns, pings->latest_ns);
        double gap_ns = (double)LH_MAX(worker->plan->rtt_ns / 2, 2 * PING_GAP_NS) * lh_random_fraction(&pings->random);
        pings->next_ns = worker->now_ns + (int64_t)gap_ns;
    }
    if (pings->out || worker->now_ns < pings->next_ns)
        return true;
    struct lh_port *port = worker->group->port;
    struct lh_request read = {.count = 1,
                              .op = LH_OP_READ,
                              .size_bytes = LH_PING_BYTES,
                              .local_offset = worker->layout.ping_at,
                              .remote_offset = worker->layout.ping_at};
    pings->out = true;
    pings->sent_ns = lh_port_now_ns(port) - worker->start_ns; /* the step before this may have taken a while */
    return port->transport->post(worker->group, worker->layout.qps, &read, 1, err);
}

static int64_t interval_end_ns(const struct lh_monitor *monitor)
{
    return monitor->interval_start_ns + monitor->workers->plan.settings.interval_ns;
}

static void cut_interval(struct lh_monitor *monitor, const struct totals *totals, int64_t now_ns)
{
    const struct lh_run_plan *plan = &monitor->workers->plan;
    int64_t start_ns = monitor->interval_start_ns;
    double bits =
        (double)(totals->completed - monitor->interval_start_messages) * 8 * (double)plan->settings.workload.size_bytes;
    struct lh_pings *pings = &monitor->pings;
    monitor->interval = (struct lh_interval){
        .start_ns = (double)start_ns,
        .end_ns = (double)now_ns,
        .goodput_bps = bits / (double)(now_ns - start_ns) * (double)LH_NS_PER_S,
        .rtt_ns = pings->interval_sum_ns / lh_unless_zero(pings->interval_count),
    };
    monitor->has_interval = true;
    monitor->interval_start_ns = now_ns;
    monitor->interval_start_messages = totals->completed;
    pings->interval_sum_ns = pings->interval_count = 0;
}

static bool has_run_its_time(const struct lh_monitor *monitor, const struct totals *totals, int64_t now_ns)
{
    const struct lh_run_plan *plan = &monitor->workers->plan;
    const struct lh_run_settings *settings = &plan->settings;
    if (now_ns >= settings->duration_ns)
        return true;
    uint64_t packets = totals->completed * lh_message_packets(settings->workload.size_bytes, settings->mtu);
    return plan->duration_was_chosen && lh_worker_at(monitor->workers, 0)->group->port->transport->virtual_time &&
           now_ns >= VIRTUAL_ROUND_TRIPS * monitor->pings.latest_ns && packets >= VIRTUAL_PACKETS &&
           totals->unsettled_qps == 0;
}

static bool is_over(const struct lh_monitor *monitor, const struct totals *totals, int64_t now_ns)
{
    const struct lh_run_plan *plan = &monitor->workers->plan;
    const struct lh_run_settings *settings = &plan->settings;
    if (now_ns >= plan->most_ns)
        return true;
    if (settings->iterations)
        return totals->completed / settings->workload.qps >= settings->iterations;
    if (!has_run_its_time(monitor, totals, now_ns) || monitor->began_ns == 0)
        return false;
    /* Wait until every QP has a rate; but not for one that starves. */
    int64_t grace_ns = (plan->duration_was_chosen ? 4 : 2) * settings->duration_ns;
    return totals->unsettled_qps == 0 || now_ns >= LH_MAX(grace_ns, 3 * monitor->began_ns);
}

static bool check_alive(struct lh_monitor *monitor, const struct totals *totals, int64_t now_ns, struct lh_error *err)
{
    const struct lh_port *port = lh_worker_at(monitor->workers, 0)->group->port;
    double patience_ns = (double)lh_run_plan_patience_ns(&monitor->workers->plan);
    double data_idle_ns = (double)(now_ns - totals->completed_ns);
    double ping_idle_ns = (double)(now_ns - monitor->pings.returned_ns);
    /* On UC a request completes whether or not it arrives. */
    double idle_ns = monitor->workers->plan.settings.uc ? ping_idle_ns : fmin(data_idle_ns, ping_idle_ns);
    monitor->unreachable = idle_ns > patience_ns;
    if (monitor->unreachable)
        return lh_fail_dead_path(err, port, idle_ns);
    if (data_idle_ns > patience_ns + lh_run_plan_slowest_batch_ns(&monitor->workers->plan, monitor->pings.latest_ns))
        return lh_fail(err, "try a smaller --mtu or --depth, and look at the run with --capture",
                       "no message has completed for %s, though small pings get through",
                       lh_format_time(data_idle_ns).text);
    return true;
}

static void halt(struct lh_monitor *monitor, int64_t now_ns)
{
    lh_workers_halt(monitor->workers);
    monitor->halted_ns = LH_MAX(now_ns, 1);
    monitor->cpu_ns = lh_clock_cpu_ns() - monitor->start_cpu_ns;
}

static bool review(struct lh_monitor *monitor, int64_t now_ns, struct lh_error *err)
{
    const struct lh_run_plan *plan = &monitor->workers->plan;
    struct totals totals = totals_of(monitor->workers);
    if (monitor->began_ns == 0 && totals.completed > 0)
        monitor->began_ns = now_ns;
    if (now_ns >= interval_end_ns(monitor))
        cut_interval(monitor, &totals, now_ns);

    monitor->review_ns =
        LH_MIN(now_ns + LH_MIN(REVIEW_NS, LH_MAX(now_ns / 16, plan->rtt_ns / 4) + 1), interval_end_ns(monitor));
    if (now_ns < plan->settings.duration_ns)
        monitor->review_ns = LH_MIN(monitor->review_ns, plan->settings.duration_ns);
    if (!is_over(monitor, &totals, now_ns))
        return check_alive(monitor, &totals, now_ns, err);
    halt(monitor, now_ns);
    return true;
}

/* What UC has sent must have time to arrive before the far end counts it. */
static bool has_drained(const struct lh_monitor *monitor, int64_t now_ns)
{
    const struct lh_pings *pings = &monitor->pings;
    return !monitor->workers->plan.settings.uc || (!pings->out && pings->sent_ns >= monitor->halted_ns) ||
           now_ns - monitor->halted_ns > lh_run_plan_patience_ns(&monitor->workers->plan);
}

bool lh_monitor_step(struct lh_monitor *monitor, struct lh_error *err)
{
    struct lh_worker *worker = lh_worker_at(monitor->workers, 0);
    if (!lh_worker_step(worker, err) || (!monitor->done && !ping(&monitor->pings, worker, err)))
        return false;
    if (worker->now_ns >= monitor->review_ns) {
        monitor->review_ns = worker->now_ns + REVIEW_NS;
        if (!lh_workers_check(monitor->workers, err) ||
            (worker->posts && !monitor->halted_ns && !review(monitor, worker->now_ns, err)))
            return false;
    }
    if (monitor->halted_ns && !monitor->done)
        monitor->done = has_drained(monitor, worker->now_ns);
    return true;
}

int64_t lh_monitor_due_ns(const struct lh_monitor *monitor)
{
    const struct lh_worker *worker = lh_worker_at(monitor->workers, 0);
    int64_t until_ns = monitor->review_ns;
    if (!monitor->done && !monitor->pings.out)
        until_ns = LH_MIN(until_ns, monitor->pings.next_ns);
    return LH_MIN(worker->start_ns + until_ns, lh_worker_due_ns(worker));
}

double lh_monitor_fraction(const struct lh_monitor *monitor)
{
    const struct lh_run_settings *settings = &monitor->workers->plan.settings;
    const struct lh_worker *worker = lh_worker_at(monitor->workers, 0);
    if (!settings->iterations)
        return fmin((double)worker->now_ns / (double)settings->duration_ns, 1);
    if (!worker->posts)
        return LH_UNKNOWN;
    return (double)totals_of(monitor->workers).completed / settings->workload.qps / (double)settings->iterations;
}

void lh_monitor_stop(struct lh_monitor *monitor)
{
    if (!monitor->halted_ns)
        halt(monitor, lh_worker_at(monitor->workers, 0)->now_ns);
    monitor->done = true;
    lh_workers_join(monitor->workers);
    for (uint32_t i = 0; i < monitor->workers->count; i++)
        monitor->unreachable |= lh_worker_at(monitor->workers, i)->unanswered;
}
