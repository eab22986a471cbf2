/* The round trip of one message at a time: from posting it until the far end's answer has completed it. */
#pragma once

#include "core/engine/quantiles.h"
#include "core/engine/session.h"

enum { LH_SPIKES_MAX = 32 };

struct lh_sample {
    int64_t at_ns; /* when it was posted, since the start */
    int64_t rtt_ns;
};

struct lh_latency {
    struct lh_run_settings settings; /* in effect */
    struct lh_adjustments adjustments;
    bool interrupted;
    double elapsed_ns;
    double unanswered_ns;       /* how long the last message had waited when the run was cut short, or unknown */
    struct lh_histogram rtt_ns; /* of every sample */
    struct lh_quantiles quantiles_ns;
    size_t spike_count;
    struct lh_sample spikes[LH_SPIKES_MAX]; /* the longest of those well above the median, in order of time */
    struct lh_counters counters[LH_END_COUNT];
    struct lh_ece ece[LH_END_COUNT];
};

/*
 * As lh_session_run(), with one QP and a depth of 1. With neither a duration nor a count it takes 1,000 samples, or
 * as many as fit in `budget_ns` but at least 5.
 */
bool lh_session_latency(struct lh_session *session, const struct lh_run_settings *settings, int64_t budget_ns,
                        const struct lh_run_observer *observer, struct lh_latency *latency, struct lh_error *err);

/* Unknown if no message completed. */
double lh_latency_quantile_ns(const struct lh_latency *latency, double fraction);
