/* Turns what a run measured into evidence. */
#pragma once

#include "advisors/findings/evidence.h"
#include "core/engine/session.h"

/* Of the requests that `poster` made. It borrows the device's name from `facts`; the caller may set the host. */
struct lh_evidence lh_run_evidence(const struct lh_session_facts *facts, const struct lh_run_result *result,
                                   enum lh_end poster);

/* lh_judge_rates(), after what only a run can know: that nothing got through, or that its own thread was the limit. */
struct lh_verdict lh_run_verdict(const struct lh_run_result *result, enum lh_end poster, struct lh_evidence *evidence);
