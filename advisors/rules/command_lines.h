/* Ready command lines that run a workload. */
#pragma once

#include "advisors/findings/finding.h"
#include "bdp/recommend.h"

/* `host` may be NULL. Each adds one line to `remedy`. */
void lh_remedy_longhaul_line(struct lh_remedy *remedy, const struct lh_plan *plan, const char *host, bool by_cm);
void lh_remedy_perftest_line(struct lh_remedy *remedy, const struct lh_plan *plan, const char *host, bool by_cm);

/* Only longhaul can run against such a host. */
bool lh_is_simulated_host(const char *host);
