/* The findings that stand beside a run's verdict. */
#pragma once

#include "advisors/findings/finding.h"
#include "core/engine/session.h"

/* What opening the session showed: a path MTU below the ports', and the quick checks of both hosts. */
void lh_session_findings(const struct lh_session_facts *facts, struct lh_findings *findings);

/* Settings that were lowered, an unsteady rate, QPs that starved, corrupt data and counters of faults. */
void lh_run_findings(const struct lh_session_facts *facts, const struct lh_run_result *result,
                     struct lh_findings *findings);

/* The part of that which any kind of run has. */
void lh_adjustment_findings(const struct lh_adjustments *adjustments, struct lh_findings *findings);

/* `run-failed`, with the error's cause and remedy. */
void lh_failure_finding(const struct lh_error *failure, struct lh_findings *findings);
