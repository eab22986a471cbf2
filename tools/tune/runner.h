/* Runs one trial on a connection, for tune and for sweep. */
#pragma once

#include "advisors/diagnosis/diagnosis.h"
#include "advisors/tune/trial.h"
#include "tools/measure/connection.h"

/* Fills a struct lh_run_settings: --rate-limit. */
extern const struct lh_option lh_pacing_options[];

struct lh_runner {
    struct lh_connection connection;
    const struct lh_progress *progress;
    int64_t deadline_ns; /* by lh_clock_now_ns(); 0 is none */
    char status[96];     /* what the status line says during a run */
    double done, share;  /* the fraction of all the work that came before this run, and that it is; or unknown */
    bool stopped;        /* by Ctrl-C or the deadline */
    struct lh_adjustments adjustments; /* the first of each setting that the engine lowered */
};

/*
 * Fills in what the trial showed; `failure` says why, unless it was measured. False if the runner was stopped before
 * the run's end: the trial then counts for nothing.
 */
bool lh_runner_run(struct lh_runner *runner, const struct lh_run_settings *settings, struct lh_trial *trial,
                   struct lh_error *failure);

/* The same for the trial of single messages, whose times go to `tune->bursts`. */
bool lh_runner_time_bursts(struct lh_runner *runner, const struct lh_run_settings *settings, struct lh_tune *tune,
                           struct lh_trial *trial, struct lh_error *failure);

/* Where the trials left the limit of `trial` open, times single messages as bw does. `settings` are the trial's. */
void lh_runner_break_tie(struct lh_runner *runner, const struct lh_run_settings *settings, const struct lh_trial *trial,
                         struct lh_diagnosis *diagnosis);

/* The settings that a run had, and what it got. */
json_t *lh_json_measurement(const struct lh_evidence *seen);
