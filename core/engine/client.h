/* Inside a session: the steps that every kind of run shares. */
#pragma once

#include "core/engine/far_end.h"

/* How long a probe waits before it asks its caller whether to go on. */
#define LH_GLANCE_NS (100 * LH_NS_PER_MS)

struct lh_session {
    struct lh_port *port;
    struct lh_far_end far;
    struct lh_session_facts facts;
    bool by_cm; /* for the probes */

    struct lh_workers *workers;  /* of the run that is under way */
    bool far_end_is_in_run;      /* it must be told to finish */
    struct lh_counters counters; /* as the run began */
};

/* Connects both ends' QPs. Whether it fails or not, end with lh_client_finish(). */
bool lh_client_prepare(struct lh_session *session, const struct lh_run_plan *plan, struct lh_error *err);

/* Asks the observer, which may be NULL, and then lets the far end begin. */
bool lh_client_start(struct lh_session *session, const struct lh_run_observer *observer, struct lh_error *err);

/*
 * Closes both ends' QPs. `going` is whether the run has gone well so far; if not, `err` stays as it is, the far end
 * gets little time to answer, and this returns false too. `far_result` may be NULL.
 */
bool lh_client_finish(struct lh_session *session, bool going, struct lh_end_result *far_result, struct lh_error *err);

/*
 * For a probe: waits for one completion, but not beyond `until_ns` by the port's clock. Returns 1 if it came, 0 if
 * not, and -1 after a failure. The worker's `now_ns` is then the time since the start.
 */
int lh_client_await(struct lh_session *session, int64_t until_ns, struct lh_completion *completion,
                    struct lh_error *err);

/* For a probe: posts one message on a QP. A READ of a ping's size fetches the server's secret. */
bool lh_client_post(struct lh_session *session, uint32_t qp, enum lh_op op, uint64_t size_bytes, struct lh_error *err);
