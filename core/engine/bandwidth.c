/* lh_session_run(): the client's loop, around the same monitor that the server has. */
#include "core/engine/bandwidth.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/numbers.h"
#include "core/base/units.h"
#include "core/engine/client.h"
#include "core/engine/intervals.h"
#include "core/wire/timers.h"

struct lh_active_run {
    struct lh_session *session;
    struct lh_run_observer observer;
    struct lh_run_result *result;
    struct lh_monitor monitor;
    bool far_end_done;
    int64_t far_news_ns; /* since the start: when it last told how its requests fare */
    int64_t report_ns;
    char status[64];
    struct lh_intervals intervals[LH_END_COUNT];
    struct lh_end_result end_results[LH_END_COUNT];
};

static void note_interval(struct lh_active_run *run, enum lh_end poster, const struct lh_interval *interval)
{
    struct lh_run_span counted = run->result->settings.counted;
    if (!counted.to_ns || (interval->start_ns >= (double)counted.from_ns && interval->end_ns <= (double)counted.to_ns))
        lh_intervals_add(&run->intervals[poster], interval);
    snprintf(run->status, sizeof(run->status), "measuring: %s", lh_format_rate(interval->goodput_bps).text);
    if (run->observer.interval)
        run->observer.interval(run->observer.context, poster, interval);
}

static bool take_news(struct lh_active_run *run, const json_t *news, struct lh_error *err)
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
static bool check_far_progress(const struct lh_active_run *run, int64_t now_ns, struct lh_error *err)
{
    const struct lh_run_plan *plan = &run->session->workers->plan;
    int64_t due_ns = LH_MIN(run->far_news_ns + plan->settings.interval_ns, plan->most_ns);
    return now_ns <= due_ns + lh_run_plan_patience_ns(plan) + LH_SILENCE_NS ||
           lh_fail_late(err, &run->session->far.channel, "has been overdue with its figures", now_ns - due_ns);
}

static bool tend_far_end(struct lh_active_run *run, const struct lh_worker *worker, bool *busy, struct lh_error *err)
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

static bool is_wanted(struct lh_active_run *run)
{
    if (run->report_ns == run->monitor.review_ns)
        return true;
    run->report_ns = run->monitor.review_ns;
    return lh_progress_report(run->observer.progress, lh_monitor_fraction(&run->monitor), run->status);
}

bool lh_run_is_over(const struct lh_active_run *run)
{
    return (run->monitor.done && run->far_end_done) || run->result->interrupted || run->monitor.needs_longer_timeout;
}

bool lh_run_step(struct lh_active_run *run, int64_t *due_ns, struct lh_error *err)
{
    struct lh_monitor *monitor = &run->monitor;
    struct lh_worker *worker = lh_worker_at(run->session->workers, 0);
    for (bool busy = true; busy && !lh_run_is_over(run);) {
        if (!lh_monitor_step(monitor, err))
            return false;
        if (monitor->has_interval)
            note_interval(run, LH_END_CLIENT, &monitor->interval);
        monitor->has_interval = false;

        busy = worker->was_busy;
        if (!tend_far_end(run, worker, &busy, err))
            return false;
        run->result->interrupted = !is_wanted(run);
    }
    int64_t own_ns = lh_monitor_due_ns(monitor), far_ns = lh_far_end_due_ns(&run->session->far);
    *due_ns = LH_MIN(own_ns, far_ns);
    return true;
}

static bool drive(struct lh_active_run *run, struct lh_error *err)
{
    for (int64_t due_ns; lh_run_step(run, &due_ns, err);) {
        if (lh_run_is_over(run))
            return true;
        if (!lh_worker_wait(lh_worker_at(run->session->workers, 0), due_ns, -1, err))
            break;
    }
    return false;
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

bool lh_run_end(struct lh_active_run *run, bool going, struct lh_error *err)
{
    struct lh_run_result *result = run->result;
    struct lh_error later;
    going &= lh_end_result_take(&run->monitor, &run->end_results[LH_END_CLIENT], going ? err : &later);
    going = lh_client_finish(run->session, going, &run->end_results[LH_END_SERVER], err);
    lh_end_results_combine(run->end_results, result);
    for (enum lh_end end = 0; end < LH_END_COUNT; end++) {
        going &= lh_intervals_copy(&run->intervals[end], &result->transfers[end], going ? err : &later);
        if (result->settings.uc) /* its intervals tell what was sent, and not what arrived */
            result->transfers[end].worst = lh_interval_blank();
        else
            salvage(&result->transfers[end]);
    }
    free(run);
    return going;
}

static struct lh_active_run *begin(struct lh_session *session, const struct lh_run_plan *plan,
                                   const struct lh_run_observer *observer, struct lh_run_result *result,
                                   struct lh_error *err)
{
    struct lh_active_run *run = calloc(1, sizeof(*run));
    if (!run) {
        lh_fail_memory(err);
        return NULL;
    }
    run->session = session;
    run->result = result;
    if (observer)
        run->observer = *observer;
    run->far_end_done = !lh_run_posts_at(&plan->settings, LH_END_SERVER);
    snprintf(run->status, sizeof(run->status), "measuring");
    result->settings = plan->settings;
    result->needs_longer_timeout = false;

    int64_t began_ns = lh_port_now_ns(session->port);
    bool going = lh_client_prepare(session, plan, err);
    result->setup_ns = session->facts.virtual_time ? LH_UNKNOWN : (double)(lh_port_now_ns(session->port) - began_ns);
    result->started = going && lh_client_start(session, &run->observer, err);
    if (!result->started) {
        lh_client_finish(session, false, NULL, err);
        free(run);
        return NULL;
    }
    if (lh_monitor_start(&run->monitor, session->workers, &session->counters, err))
        return run;
    lh_run_end(run, false, err);
    return NULL;
}

static bool make_plan(const struct lh_session *session, const struct lh_run_settings *settings,
                      struct lh_run_plan *plan, struct lh_run_result *result, struct lh_error *err)
{
    *result = (struct lh_run_result){
        .settings = *settings, .setup_ns = LH_UNKNOWN, .transfers = {lh_transfer_blank(), lh_transfer_blank()}};
    return lh_run_plan_make(&session->facts, settings, plan, &result->adjustments, err);
}

struct lh_active_run *lh_run_begin(struct lh_session *session, const struct lh_run_settings *settings,
                                   struct lh_run_result *result, struct lh_error *err)
{
    struct lh_run_plan plan;
    return make_plan(session, settings, &plan, result, err) ? begin(session, &plan, NULL, result, err) : NULL;
}

/* Raises the plan's ACK timeout fourfold, if an end has stopped the run for that. */
static bool lengthen_timeout(const struct lh_run_result *result, struct lh_run_plan *plan)
{
    if (!result->needs_longer_timeout || !plan->ack_timeout_was_chosen || plan->settings.counted.to_ns != 0 ||
        plan->settings.ack_timeout + 2 > LH_ACK_TIMEOUT_MAX)
        return false;
    plan->settings.ack_timeout += 2;
    return true;
}

bool lh_session_run(struct lh_session *session, const struct lh_run_settings *settings,
                    const struct lh_run_observer *observer, struct lh_run_result *result, struct lh_error *err)
{
    struct lh_run_plan plan;
    if (!make_plan(session, settings, &plan, result, err))
        return false;
    bool measured;
    do {
        lh_run_result_free(result);
        struct lh_active_run *run = begin(session, &plan, observer, result, err);
        measured = run && lh_run_end(run, drive(run, err), err);
    } while (measured && !result->interrupted && lengthen_timeout(result, &plan));
    return measured;
}
