#include "core/engine/monitor.h"

#include <string.h>

#include "core/base/numbers.h"
#include "core/base/units.h"
#include "core/engine/rate.h"
#include "core/wire/timers.h"

#define REVIEW_NS (10 * LH_NS_PER_MS)
#define PING_GAP_NS LH_NS_PER_MS

/* In virtual time there is no noise to average out, and every packet costs real time. */
enum { VIRTUAL_ROUND_TRIPS = 12, VIRTUAL_PACKETS = 200000 };

/* A run whose length the engine chose goes on until its rate is known this well, but only for so long. */
#define STEADY_MARGIN 0.05
#define LONGEST_NS (20 * LH_NS_PER_S)
#define LONGEST_VIRTUAL_NS (60 * LH_NS_PER_S)
enum { MOST_VIRTUAL_PACKETS = 2000000 };

/* It also lasts so many round trips under load. */
enum { LOADED_ROUND_TRIPS = 5 };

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

static struct lh_port *port_of(const struct lh_monitor *monitor)
{
    return lh_worker_at(monitor->workers, 0)->group->port;
}

bool lh_monitor_start(struct lh_monitor *monitor, struct lh_workers *workers, const struct lh_counters *start_counters,
                      struct lh_error *err)
{
    memset(monitor, 0, sizeof(*monitor));
    monitor->workers = workers;
    monitor->done = !lh_run_posts_at(&workers->plan.settings, workers->end);
    monitor->start_counters = start_counters;
    monitor->start_cpu_ns = lh_clock_cpu_ns();
    monitor->interval_start_ns = workers->plan.settings.uc ? 0 : workers->plan.rtt_ns; /* no ACK can come sooner */
    monitor->pings.next_ns = workers->plan.rtt_ns; /* until then the path is not yet loaded */
    monitor->pings.latest_ns = workers->plan.rtt_ns;
    return lh_workers_start(workers, err);
}

/* A READ, since on iWARP nothing else waits for the far end. The gaps are random, so as not to fall in with bursts. */
static bool ping(struct lh_monitor *monitor, struct lh_worker *worker, struct lh_error *err)
{
    struct lh_pings *pings = &monitor->pings;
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
    pings->sent_at_messages = totals_of(monitor->workers).completed;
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

static uint64_t packets_of(const struct lh_run_plan *plan, const struct totals *totals)
{
    return totals->completed * lh_message_packets(plan->settings.workload.size_bytes, plan->settings.mtu);
}

static bool has_run_its_time(const struct lh_monitor *monitor, const struct totals *totals, int64_t now_ns)
{
    const struct lh_run_plan *plan = &monitor->workers->plan;
    const struct lh_run_settings *settings = &plan->settings;
    if (now_ns >= settings->duration_ns)
        return true;
    return plan->duration_was_chosen && port_of(monitor)->transport->virtual_time &&
           now_ns >= VIRTUAL_ROUND_TRIPS * monitor->pings.latest_ns && packets_of(plan, totals) >= VIRTUAL_PACKETS &&
           totals->unsettled_qps == 0;
}

/* Reading a NIC's counters takes milliseconds, in which worker 0 posts nothing: ask seldom. */
static double count_losses(const struct lh_monitor *monitor)
{
    struct lh_counters rises;
    lh_port_counter_rises(port_of(monitor), monitor->start_counters, &rises);
    return lh_losses_counted(&rises, monitor->workers->plan.settings.workload.op);
}

static bool has_lost_packets(const struct lh_monitor *monitor)
{
    struct lh_counters rises;
    lh_port_counter_rises(port_of(monitor), monitor->start_counters, &rises);
    return lh_counters_show_loss(&rises, monitor->workers->plan.settings.workload.op);
}

static bool is_steady(struct lh_monitor *monitor, int64_t now_ns)
{
    if (now_ns < monitor->judge_ns)
        return false;
    monitor->judge_ns = now_ns + now_ns / 4;
    if (!((double)now_ns >= LOADED_ROUND_TRIPS * lh_histogram_quantile(&monitor->pings.rtt_ns, 0.5)))
        return false;
    struct lh_qp_totals totals = lh_qp_totals_of(monitor->workers, 1, now_ns);
    totals.losses = count_losses(monitor) / monitor->workers->count;
    struct lh_rate rate = lh_steady_rate(monitor->workers, &totals, false);
    return rate.margin_bps < STEADY_MARGIN * rate.goodput_bps;
}

/* Two ends that post must stop together, and only the far end knows what UC delivers: those runs keep their time. */
static bool may_run_longer(const struct lh_monitor *monitor, const struct totals *totals, int64_t now_ns)
{
    const struct lh_run_plan *plan = &monitor->workers->plan;
    if (!plan->duration_was_chosen || plan->settings.direction == LH_RUN_BOTH || plan->settings.uc)
        return false;
    if (port_of(monitor)->transport->virtual_time)
        return now_ns < LONGEST_VIRTUAL_NS && packets_of(plan, totals) < MOST_VIRTUAL_PACKETS;
    return now_ns < LH_MAX(LONGEST_NS, 2 * plan->settings.duration_ns);
}

/*
 * How long a queue the run builds depends on the slowest link, its buffer and the NIC's window, and none of them is
 * known in advance. A timeout for the worst case would make every lossy path look far worse than it is. So the run
 * starts with a short one, and ends just before that would fire for a ping that shows every sign of being queued:
 * nothing was lost, data still completes, and no more of it than can have been ahead of the ping.
 */
static bool queue_outlasts_timeout(struct lh_monitor *monitor, const struct totals *totals, int64_t now_ns)
{
    const struct lh_run_plan *plan = &monitor->workers->plan;
    const struct lh_pings *pings = &monitor->pings;
    if (!plan->ack_timeout_was_chosen || monitor->saw_loss || plan->settings.uc ||
        port_of(monitor)->facts.framing == LH_FRAMING_IWARP)
        return false;
    int64_t timeout_ns = lh_ack_timeout_ns(plan->settings.ack_timeout), waited_ns = now_ns - pings->sent_ns;
    bool looks_queued = pings->out && waited_ns >= timeout_ns / 4 * 3 && waited_ns < timeout_ns &&
                        (totals->completed == 0 || now_ns - totals->completed_ns < waited_ns / 2) &&
                        totals->completed - pings->sent_at_messages <= lh_run_plan_most_in_flight(plan);
    monitor->saw_loss = looks_queued && has_lost_packets(monitor);
    return looks_queued && !monitor->saw_loss;
}

static bool is_over(struct lh_monitor *monitor, const struct totals *totals, int64_t now_ns)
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
    if (totals->unsettled_qps > 0 && now_ns < LH_MAX(grace_ns, 3 * monitor->began_ns))
        return false;
    return !may_run_longer(monitor, totals, now_ns) || is_steady(monitor, now_ns);
}

static bool check_alive(struct lh_monitor *monitor, const struct totals *totals, int64_t now_ns, struct lh_error *err)
{
    double patience_ns = (double)lh_run_plan_patience_ns(&monitor->workers->plan);
    double data_idle_ns = (double)(now_ns - totals->completed_ns);
    double ping_idle_ns = (double)(now_ns - monitor->pings.returned_ns);
    /* On UC a request completes whether or not it arrives. */
    double idle_ns = monitor->workers->plan.settings.uc ? ping_idle_ns : fmin(data_idle_ns, ping_idle_ns);
    monitor->unreachable = idle_ns > patience_ns;
    if (monitor->unreachable)
        return lh_fail_dead_path(err, port_of(monitor), idle_ns);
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
    monitor->needs_longer_timeout = queue_outlasts_timeout(monitor, &totals, now_ns);
    if (!monitor->needs_longer_timeout && !is_over(monitor, &totals, now_ns))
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

/* A QP gives up after eight timeouts in a row. The path is alive if anything came back in the latter half of those. */
static void explain_giving_up(struct lh_monitor *monitor, struct lh_error *err)
{
    const struct lh_run_plan *plan = &monitor->workers->plan;
    bool gave_up = false;
    for (uint32_t i = 0; i < monitor->workers->count; i++)
        gave_up |= lh_worker_at(monitor->workers, i)->gave_up;
    if (!gave_up)
        return;
    int64_t heard_ns = LH_MAX(totals_of(monitor->workers).completed_ns, monitor->pings.returned_ns);
    int64_t silence_ns = lh_worker_at(monitor->workers, 0)->now_ns - heard_ns - 2 * plan->rtt_ns;
    monitor->unreachable = silence_ns / 4 > lh_ack_timeout_ns(plan->settings.ack_timeout);
    monitor->retries_exceeded = !monitor->unreachable;
    if (monitor->retries_exceeded && heard_ns > 0)
        lh_error_set(err,
                     "keep less in flight, with a lower --depth or --qps or a --rate-limit; or raise --ack-timeout",
                     "a QP ran out of retries (%s), though the path still carried other packets",
                     lh_status_of(LH_STATUS_RETRY_EXCEEDED)->name);
}

static bool step(struct lh_monitor *monitor, struct lh_error *err)
{
    struct lh_worker *worker = lh_worker_at(monitor->workers, 0);
    if (!lh_worker_step(worker, err) || (!monitor->done && !ping(monitor, worker, err)))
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

bool lh_monitor_step(struct lh_monitor *monitor, struct lh_error *err)
{
    if (step(monitor, err))
        return true;
    lh_monitor_stop(monitor);
    explain_giving_up(monitor, err);
    return false;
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
}
