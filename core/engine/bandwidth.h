/* A run in steps that never wait, so that one thread can drive many in virtual time. lh_session_run() drives one. */
#pragma once

#include "core/engine/session.h"

struct lh_active_run;

/* Connects the QPs and starts. It borrows `result`, which is to be freed even if this gives NULL. */
struct lh_active_run *lh_run_begin(struct lh_session *session, const struct lh_run_settings *settings,
                                   struct lh_run_result *result, struct lh_error *err);

/* Does all that is due. `*due_ns` is when there is more to do but for completions, by the port's clock. */
bool lh_run_step(struct lh_active_run *run, int64_t *due_ns, struct lh_error *err);

bool lh_run_is_over(const struct lh_active_run *run);

/* Fills in the result, and frees the run. If it was not `going` well, `err` stays as it is and this gives false. */
bool lh_run_end(struct lh_active_run *run, bool going, struct lh_error *err);
