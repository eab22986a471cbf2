/* The lanes of one end of a run, and their threads. The caller's own thread drives lane 0. */
#pragma once

#include <pthread.h>

#include "core/engine/lane.h"

struct lh_crew {
    struct lh_run_plan plan;
    enum lh_end end;
    atomic_bool dismissed;
    uint32_t count;
    struct lh_crew_member {
        struct lh_crew *crew;
        struct lh_lane *lane;
        pthread_t thread;
        bool running;
        atomic_bool failed;
        struct lh_error failure;
    } members[];
};

/* Release with lh_crew_close(), which accepts NULL. */
struct lh_crew *lh_crew_open(struct lh_port *port, const struct lh_run_plan *plan, enum lh_end end,
                             struct lh_error *err);
void lh_crew_close(struct lh_crew *crew);

static inline struct lh_lane *lh_crew_lane(const struct lh_crew *crew, uint32_t index)
{
    return crew->members[index].lane;
}

/* As the transport's call of the same name, for every lane. */
bool lh_crew_establish(struct lh_crew *crew, int cancel_fd, struct lh_error *err);

/* Starts the lanes' clocks, and the other threads. */
bool lh_crew_start(struct lh_crew *crew, struct lh_error *err);

/* False if another thread's lane has failed. */
bool lh_crew_check(const struct lh_crew *crew, struct lh_error *err);

/* No lane posts or counts any more. */
void lh_crew_halt(struct lh_crew *crew);

/* Ends the other threads, so that all of every lane may be read. It may be called again. */
void lh_crew_dismiss(struct lh_crew *crew);
