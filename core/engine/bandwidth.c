/* lh_session_run(): the client's loop, around the same monitor that the server has. */
#include <stdio.h>
#include <stdlib.h>

#include "core/base/numbers.h"
#include "core/base/units.h"
#include "core/engine/client.h"
#include "core/engine/intervals.h"

struct run {
    struct lh_session *session;
    struct lh_run_observer observer;
    struct lh_monitor monitor;
    bool far_end_done;
    int64_t report_ns;
    char status[64];
    struct lh_intervals intervals[LH_END_COUNT];
    struct lh_tally tallies[LH_END_COUNT];
};

static void note_interval(struct run *run, enum lh_end poster, const struct lh_interval *interval)
{
    lh_intervals_add(&run->intervals[poster], interval);
    snprintf(run->status, sizeof(run->status), "measuring: %s", lh_format_rate(interval->goodput_bps).text);
    if (run->observer.interval)
        run->observer.interval(run->observer.context, poster, interval);
}

static bool tend_far_end(struct run *run, int64_t now_ns, bool *busy, struct lh_error *err)
{
    json_t *news;
    if (!lh_far_end_tend(&run->session->far, now_ns, &news, busy, err))
        return false;
    if (!news)
        return true;
    struct lh_interval interval = {LH_UNKNOWN, LH_UNKNOWN, LH_UNKNOWN, LH_UNKNOWN};
    bool done = lh_message_is(news, "done"), read = done || lh_record_read(lh_interval_members, news, &interval, err);
    json_decref(news);
    run->far_end_done |= done;
    if (read && !done)
        note_interval(run, LH_END_SERVER, &interval);
    return read;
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
    struct lh_lane *lane = lh_crew_lane(run->session->crew, 0);
    while (!monitor->done || !run->far_end_done) {
        if (!lh_monitor_step(monitor, err))
            return false;
        if (monitor->has_interval)
            note_interval(run, LH_END_CLIENT, &monitor->interval);
        monitor->has_interval = false;

        bool busy = lane->was_busy;
        if (!tend_far_end(run, lane->start_ns + lane->now_ns, &busy, err))
            return false;
        result->interrupted = !is_wanted(run);
        if (result->interrupted)
            break;
        if (busy || (monitor->done && run->far_end_done))
            continue;
        int64_t own_ns = lh_monitor_due_ns(monitor), far_ns = lh_far_end_due_ns(&run->session->far);
        if (!lh_lane_wait(lane, LH_MIN(own_ns, far_ns), -1, err))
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

    going = lh_monitor_start(&run->monitor, session->crew, err) && drive(run, result, err);
    going &= lh_tally_take(&run->monitor, &session->counters, &run->tallies[LH_END_CLIENT], going ? err : &later);
    going = lh_client_finish(session, going, &run->tallies[LH_END_SERVER], err);
    lh_tally_combine(run->tallies, result);
    for (enum lh_end end = 0; end < LH_END_COUNT; end++) {
        going &= lh_intervals_copy(&run->intervals[end], &result->transfers[end], going ? err : &later);
        if (plan->settings.uc) /* its intervals tell what was sent, and not what arrived */
            result->transfers[end].worst = lh_transfer_blank().worst;
        else
            salvage(&result->transfers[end]);
    }
    return going;
}

bool lh_session_run(struct lh_session *session, const struct lh_run_settings *settings,
                    const struct lh_run_observer *observer, struct lh_run_result *result, struct lh_error *err)
{
    *result = (struct lh_run_result){
        .settings = *settings, .setup_ns = LH_UNKNOWN, .transfers = {lh_transfer_blank(), lh_transfer_blank()}};
    struct lh_run_plan plan;
    if (!lh_run_plan_make(&session->facts, settings, &plan, &result->adjustments, err))
        return false;
    result->settings = plan.settings;

    struct run *run = calloc(1, sizeof(*run));
    if (!run)
        return lh_fail_memory(err);
    run->session = session;
    run->observer = observer ? *observer : run->observer;
    run->far_end_done = !lh_run_posts_at(settings, LH_END_SERVER);
    snprintf(run->status, sizeof(run->status), "measuring");
    bool measured = measure(run, &plan, result, err);
    free(run);
    return measured;
}
