/* lh_session_run(): the client's loop, around the same monitor that the server has. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/numbers.h"
#include "core/base/units.h"
#include "core/engine/client.h"
#include "core/engine/intervals.h"
#include "core/wire/timers.h"

struct run {
    struct lh_session *session;
    struct lh_run_observer observer;
    struct lh_monitor monitor;
    bool far_end_done;
    int64_t far_news_ns; /* since the start: when it last told how its requests fare */
    int64_t report_ns;
    char status[64];
    struct lh_intervals intervals[LH_END_COUNT];
    struct lh_end_result end_results[LH_END_COUNT];
};

static void note_interval(struct run *run, enum lh_end poster, const struct lh_interval *interval)
{
    lh_intervals_add(&run->intervals[poster], interval);
    snprintf(run->status, sizeof(run->status), "measuring: %s", lh_format_rate(interval->goodput_bps).text);
    if (run->observer.interval)
        run->observer.interval(run->observer.context, poster, interval);
}

static bool take_news(struct run *run, const json_t *news, struct lh_error *err)
{
    if (run->far_end_done)
        return lh_fail_unexpected(err, news);
    run->far_end_done = lh_message_is(news, "done");
    if (run->far_end_done)
        return true;
    struct lh_interval interval;
    if (!lh_interval_read(news, &interval, err))
        return false;
    note_interval(run, LH_END_SERVER, &interval);
    return true;
}

/* Heartbeats alone must not keep us waiting for a server that posts: it owes us its intervals, and an end. */
static bool check_far_progress(const struct run *run, int64_t now_ns, struct lh_error *err)
{
    const struct lh_run_plan *plan = &run->session->workers->plan;
    int64_t due_ns = LH_MIN(run->far_news_ns + plan->settings.interval_ns, plan->most_ns);
    return now_ns <= due_ns + lh_run_plan_patience_ns(plan) + LH_SILENCE_NS ||
           lh_fail_late(err, &run->session->far.channel, "has been overdue with its figures", now_ns - due_ns);
}

static bool tend_far_end(struct run *run, const struct lh_worker *worker, bool *busy, struct lh_error *err)
{
    json_t *news;
    if (!lh_far_end_tend(&run->session->far, worker->start_ns + worker->now_ns, &news, busy, err))
        return false;
    if (news) {
        run->far_news_ns = worker->now_ns;
        bool taken = take_news(run, news, err);
        json_decref(news);
        if (!taken)
            return false;
    }
    return run->far_end_done || check_far_progress(run, worker->now_ns, err);
}

static bool is_wanted(struct run *run)
{
    if (run->report_ns == run->monitor.review_ns)
        return true;
    run->report_ns = run->monitor.review_ns;
    return lh_progress_report(run->observer.progress, lh_monitor_fraction(&run->monitor), run->status);
}

static bool drive(struct run *run, struct lh_run_result *result, struct lh_error *err)
{
    struct lh_monitor *monitor = &run->monitor;
    struct lh_worker *worker = lh_worker_at(run->session->workers, 0);
    while (!monitor->done || !run->far_end_done) {
        if (!lh_monitor_step(monitor, err))
            return false;
        if (monitor->has_interval)
            note_interval(run, LH_END_CLIENT, &monitor->interval);
        monitor->has_interval = false;

        bool busy = worker->was_busy;
        if (!tend_far_end(run, worker, &busy, err))
            return false;
        result->interrupted = !is_wanted(run);
        if (result->interrupted || monitor->needs_longer_timeout)
            break;
        if (busy || (monitor->done && run->far_end_done))
            continue;
        int64_t own_ns = lh_monitor_due_ns(monitor), far_ns = lh_far_end_due_ns(&run->session->far);
        if (!lh_worker_wait(worker, LH_MIN(own_ns, far_ns), -1, err))
            return false;
    }
    return true;
}

/* A server that was lost has told no more than its intervals. */
static void salvage(struct lh_transfer *transfer)
{
    if (lh_known(transfer->elapsed_ns) || transfer->interval_count == 0)
        return;
    double bits = 0;
    for (size_t i = 0; i < transfer->interval_count; i++)
        bits += transfer->intervals[i].goodput_bps * (transfer->intervals[i].end_ns - transfer->intervals[i].start_ns);
    transfer->elapsed_ns = transfer->intervals[transfer->interval_count - 1].end_ns;
    transfer->goodput_bps = bits / (transfer->elapsed_ns - transfer->intervals[0].start_ns);
}

static bool measure(struct run *run, const struct lh_run_plan *plan, struct lh_run_result *result, struct lh_error *err)
{
    struct lh_session *session = run->session;
    struct lh_error later;
    int64_t began_ns = lh_port_now_ns(session->port);
    bool going = lh_client_prepare(session, plan, err);
    result->setup_ns = session->facts.virtual_time ? LH_UNKNOWN : (double)(lh_port_now_ns(session->port) - began_ns);
    result->started = going && lh_client_start(session, &run->observer, err);
    if (!result->started)
        return lh_client_finish(session, false, NULL, err);

    going = lh_monitor_start(&run->monitor, session->workers, &session->counters, err) && drive(run, result, err);
    going &= lh_end_result_take(&run->monitor, &run->end_results[LH_END_CLIENT], going ? err : &later);
    going = lh_client_finish(session, going, &run->end_results[LH_END_SERVER], err);
    lh_end_results_combine(run->end_results, result);
    for (enum lh_end end = 0; end < LH_END_COUNT; end++) {
        going &= lh_intervals_copy(&run->intervals[end], &result->transfers[end], going ? err : &later);
        if (plan->settings.uc) /* its intervals tell what was sent, and not what arrived */
            result->transfers[end].worst = lh_interval_blank();
        else
            salvage(&result->transfers[end]);
    }
    return going;
}

static void reset(struct run *run, struct lh_session *session, const struct lh_run_plan *plan,
                  const struct lh_run_observer *observer)
{
    memset(run, 0, sizeof(*run));
    run->session = session;
    if (observer)
        run->observer = *observer;
    run->far_end_done = !lh_run_posts_at(&plan->settings, LH_END_SERVER);
    snprintf(run->status, sizeof(run->status), "measuring");
}

/* Raises the plan's ACK timeout fourfold, if an end has stopped the run for that. */
static bool lengthen_timeout(const struct run *run, struct lh_run_plan *plan)
{
    if (!plan->ack_timeout_was_chosen || plan->settings.ack_timeout + 2 > LH_ACK_TIMEOUT_MAX ||
        !(run->end_results[LH_END_CLIENT].needs_longer_timeout || run->end_results[LH_END_SERVER].needs_longer_timeout))
        return false;
    plan->settings.ack_timeout += 2;
    return true;
}

bool lh_session_run(struct lh_session *session, const struct lh_run_settings *settings,
                    const struct lh_run_observer *observer, struct lh_run_result *result, struct lh_error *err)
{
    *result = (struct lh_run_result){
        .settings = *settings, .setup_ns = LH_UNKNOWN, .transfers = {lh_transfer_blank(), lh_transfer_blank()}};
    struct lh_run_plan plan;
    if (!lh_run_plan_make(&session->facts, settings, &plan, &result->adjustments, err))
        return false;

    struct run *run = calloc(1, sizeof(*run));
    if (!run)
        return lh_fail_memory(err);
    bool measured;
    do {
        lh_run_result_free(result);
        result->settings = plan.settings;
        reset(run, session, &plan, observer);
        measured = measure(run, &plan, result, err);
    } while (measured && !result->interrupted && lengthen_timeout(run, &plan));
    free(run);
    return measured;
}
