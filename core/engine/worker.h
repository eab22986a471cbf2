/* The inner loop: one thread keeps its QPs' queues full, and counts what completes. It never waits or allocates. */
#pragma once

#include <stdatomic.h>

#include "core/engine/meter.h"
#include "core/engine/plan.h"

struct lh_worker_qp {
    uint64_t posted, completed;
    int64_t completed_ns; /* when it last did */
    uint32_t phase;       /* posted, modulo the depth: batches end at the same places in every round of the queue */
    uint8_t completions;  /* counted only up to 2 */
    bool ready;           /* it is in the worker's ring */
};

/* What the other end sent, where each message takes a receive. */
struct lh_arrivals {
    uint64_t messages;
    int64_t first_ns, last_ns;
};

/* Times are since the start of the run. Other threads may touch only the atomic members until its own has ended. */
struct lh_worker {
    struct lh_group *group;
    const struct lh_run_plan *plan;
    struct lh_worker_layout layout;
    bool posts;
    int64_t start_ns; /* by the port's clock */
    int64_t now_ns;   /* at the latest step */

    atomic_bool halted; /* post and count no more, but go on receiving */
    _Atomic uint64_t completed_messages;
    _Atomic int64_t completed_ns;
    _Atomic uint32_t unsettled_qps; /* those without the two completions that a rate needs */

    struct lh_worker_qp *qps;
    uint32_t *ready; /* a ring of the QPs that have room for a batch */
    uint32_t ready_head, ready_count;
    double message_ns; /* the pace, or 0 */
    double next_post_ns;
    int64_t all_began_ns; /* the latest of the QPs' first completions */
    int64_t worked_ns;    /* at the latest step that was busy */
    int64_t busy_ns;
    int64_t longest_wait_ns; /* of any QP, between two completions */
    bool was_busy;
    bool gave_up;       /* a QP has run out of retries */
    bool ping_returned; /* the spare QP's request completed; the caller clears this */

    struct lh_arrivals arrivals;
    uint64_t *qp_arrivals; /* only in a verified run */
    uint64_t checked_messages, corrupt_messages;
    struct lh_meter meter;
};

/* Opens its group and posts its receives. It borrows `plan`. Release with lh_worker_close(), which accepts NULL. */
struct lh_worker *lh_worker_open(struct lh_port *port, const struct lh_run_plan *plan, enum lh_end end, uint32_t index,
                                 struct lh_error *err);
void lh_worker_close(struct lh_worker *worker);

/* Until this is called, a step only receives. */
void lh_worker_start(struct lh_worker *worker, int64_t start_ns, bool posts);

/* Sets worker->was_busy if there was anything to do. */
bool lh_worker_step(struct lh_worker *worker, struct lh_error *err);

/* When its pace lets it post again, by the port's clock; INT64_MAX if it waits only for completions. */
int64_t lh_worker_due_ns(const struct lh_worker *worker);

/* After a step that was not busy: waits for a completion, for `wake_fd`, or until that time by the port's clock. */
bool lh_worker_wait(struct lh_worker *worker, int64_t until_ns, int wake_fd, struct lh_error *err);
