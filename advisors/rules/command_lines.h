/* Ready command lines that run a workload. */
#pragma once

#include "advisors/findings/evidence.h"
#include "advisors/findings/finding.h"
#include "bdp/recommend.h"

/* Starts a line with `longhaul COMMAND HOST`, and the device of the run that `evidence` is from. */
void lh_remedy_command(struct lh_remedy *remedy, const char *command, const struct lh_evidence *evidence);

/*
 * Add to `remedy` the line for longhaul bw, the one for perftest, or both. `evidence` gives the host, the device and
 * the way of connecting. A `rate_limit_bps` above 0 paces the sender.
 */
void lh_remedy_bw_line(struct lh_remedy *remedy, const struct lh_plan *plan, const struct lh_evidence *evidence,
                       double rate_limit_bps);
void lh_remedy_ib_bw_line(struct lh_remedy *remedy, const struct lh_plan *plan, const struct lh_evidence *evidence,
                          double rate_limit_bps);
void lh_remedy_run_lines(struct lh_remedy *remedy, const struct lh_plan *plan, const struct lh_evidence *evidence,
                         double rate_limit_bps);

/* Only longhaul can run against such a host. */
bool lh_is_simulated_host(const char *host);
