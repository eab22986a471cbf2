/* Judges a bandwidth run, and puts it into a document. */
#pragma once

#include "advisors/apps/apps.h"
#include "tools/measure/connection.h"

struct lh_bw_result {
    struct lh_run_result run;
    struct lh_evidence evidence[LH_END_COUNT]; /* by the end that posted */
    struct lh_verdict verdicts[LH_END_COUNT];
};

/* `path_rate_bps` is what the user said, or 0. */
void lh_bw_judge(const struct lh_connection *connection, double path_rate_bps, struct lh_bw_result *result);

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
