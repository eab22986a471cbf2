/* Makes the trials of one search on a connection, for tune and for accept. */
#pragma once

#include "advisors/apps/apps.h"
#include "advisors/tune/conclusion.h"
#include "tools/tune/runner.h"

/* A shorter run has no steady state to measure. */
enum { LH_TRIAL_LEAST_ROUND_TRIPS = 8 };

struct lh_tuning_settings {
    struct lh_run_settings run; /* of the first trial, forward or in reverse */
    bool hold_size, hold_depth, hold_read_depth;
    uint32_t max_qps; /* 0 is what both ends allow */
    uint32_t max_trials;
    bool no_cm;
    enum lh_app app;
};

/* It is large. Fill in the settings and the runner, and open the runner's connection. */
struct lh_tuning {
    const struct lh_tuning_settings *settings;
    struct lh_runner runner;

    struct lh_tune tune;
    struct lh_error failures[LH_TRIALS_MAX];
    struct lh_conclusion conclusion;
};

/* Replaces any earlier search. If it made a trial it adds findings, even if it fails. */
bool lh_tuning_run(struct lh_tuning *tuning, struct lh_findings *findings, struct lh_error *err);

/* What to give the engine for a trial. */
struct lh_run_settings lh_tuning_run_settings(const struct lh_tuning *tuning, const struct lh_trial *trial);
