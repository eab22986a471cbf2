/* All the workers of one end of a run, and their threads. The caller's own thread drives worker 0. */
#pragma once

#include <pthread.h>

#include "core/engine/worker.h"

struct lh_workers {
    struct lh_run_plan plan;
    enum lh_end end;
    atomic_bool stopping;
    uint32_t count;
    struct lh_worker_thread {
        struct lh_workers *workers;
        struct lh_worker *worker;
        pthread_t id;
        bool running;
        atomic_bool failed;
        struct lh_error failure;
    } threads[];
};

/* Release with lh_workers_close(), which accepts NULL. */
struct lh_workers *lh_workers_open(struct lh_port *port, const struct lh_run_plan *plan, enum lh_end end,
                                   struct lh_error *err);
void lh_workers_close(struct lh_workers *workers);

static inline struct lh_worker *lh_worker_at(const struct lh_workers *workers, uint32_t index)
{
    return workers->threads[index].worker;
}

/* As the transport's call of the same name, for every worker. */
bool lh_workers_establish(struct lh_workers *workers, int cancel_fd, struct lh_error *err);

/* Starts the workers' clocks, and the other threads. */
bool lh_workers_start(struct lh_workers *workers, struct lh_error *err);

/* False if another thread's worker has failed. */
bool lh_workers_check(const struct lh_workers *workers, struct lh_error *err);

/* No worker posts or counts any more. */
void lh_workers_halt(struct lh_workers *workers);

/* Ends the other threads, so that all of every worker may be read. It may be called again. */
void lh_workers_join(struct lh_workers *workers);
