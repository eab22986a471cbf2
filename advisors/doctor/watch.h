/* What it means that a port's counters moved. */
#pragma once

#include "advisors/findings/finding.h"
#include "core/host/counters.h"

/* Counters are totals for all QPs, so these findings name events, and never what limits a transfer. */
void lh_doctor_counters(const char *port_name, const struct lh_counters *before, const struct lh_counters *after,
                        struct lh_findings *findings);
