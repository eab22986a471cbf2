/* Diagnoses a bandwidth run, and puts it into a document. */
#pragma once

#include "advisors/apps/apps.h"
#include "advisors/diagnosis/diagnosis.h"
#include "tools/measure/connection.h"

struct lh_bw_result {
    struct lh_run_result run;
    struct lh_observation observations[LH_END_COUNT]; /* by the end that posted */
    struct lh_diagnosis diagnoses[LH_END_COUNT];
    uint32_t extra_trials;
    struct lh_error trial_failure; /* its cause is empty if none failed */
};

/* Observes and diagnoses `result->run`. `path_rate_bps` is what the user said, or 0. */
void lh_bw_diagnose(const struct lh_connection *connection, double path_rate_bps, struct lh_bw_result *result);

/* Diagnoses the observations again, with extra trials on the connection where they leave a tie. */
void lh_bw_break_ties(const struct lh_connection *connection, const struct lh_progress *progress,
                      struct lh_bw_result *result);

/* The verdict of each direction, and then all that stands beside it. */
void lh_bw_findings(const struct lh_connection *connection, const struct lh_bw_result *result, enum lh_app app,
                    struct lh_findings *findings);

/* These give a new reference, or NULL. The findings are for the summary. */
json_t *lh_json_bw(const struct lh_connection *connection, const struct lh_bw_result *result,
                   const struct lh_findings *findings);
json_t *lh_json_bw_point(const struct lh_bw_result *result);
json_t *lh_json_interval(enum lh_end poster, const struct lh_interval *interval);

/* What was on its way, by Little's law. */
double lh_in_flight_bytes(double goodput_bps, double rtt_ns);
