/* Watches one end of a run: pings on the spare QP, cuts the intervals, and decides when the run is over. */
#pragma once

#include "core/base/histogram.h"
#include "core/base/random.h"
#include "core/engine/workers.h"

/* Times are since the start of the run. */
struct lh_monitor {
    struct lh_workers *workers; /* borrowed */
    bool done;                  /* this end has posted all that it will; at once, if it only receives */
    bool unreachable;           /* no request and no ping completes any more */
    bool retries_exceeded;      /* a QP gave up, though others or the pings got through */
    bool needs_longer_timeout;  /* it ended the run, because the ACK timer was about to resend what is only queued */
    bool saw_loss;
    bool has_interval; /* `interval` is new; the caller clears this */
    struct lh_interval interval;

    int64_t review_ns; /* when next to look at the workers */
    int64_t began_ns;  /* when something was first seen to have completed, or 0 */
    int64_t halted_ns; /* or 0 */
    int64_t judge_ns;  /* when next to work out whether the rate is steady */
    int64_t start_cpu_ns, cpu_ns;
    const struct lh_counters *start_counters; /* borrowed */
    int64_t interval_start_ns;
    uint64_t interval_start_messages;

    struct lh_pings {
        bool out;
        int64_t sent_ns, returned_ns, next_ns;
        int64_t latest_ns;
        uint64_t sent_at_messages; /* how many messages had completed when it was sent */
        double interval_sum_ns, interval_count;
        struct lh_random random;
        struct lh_histogram rtt_ns;
    } pings;
};

/* Starts the workers too. */
bool lh_monitor_start(struct lh_monitor *monitor, struct lh_workers *workers, const struct lh_counters *start_counters,
                      struct lh_error *err);

/* A step of worker 0, and whatever is due. It never waits. */
bool lh_monitor_step(struct lh_monitor *monitor, struct lh_error *err);

/* When a step next has something to do but for completions, by the port's clock. It is never more than 10 ms off. */
int64_t lh_monitor_due_ns(const struct lh_monitor *monitor);

/* From 0 to 1. */
double lh_monitor_fraction(const struct lh_monitor *monitor);

/* Ends the run now, if it has not ended, and joins the workers' threads. */
void lh_monitor_stop(struct lh_monitor *monitor);
