/*
 * The one thread of `boost` in a process. It listens for peers, finds them, opens lanes, and moves fragments along
 * whatever the program is doing. It sleeps while there is nothing to do, and takes no signal.
 */
#pragma once

#include <poll.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct lh_boost_qp;

/* Starts it, unless it runs. Without a free port it still runs, but no peer finds this process. */
bool lh_service_start(void);

void lh_service_wake(void);

/* Has it look for the peer of a locked QP, unless it is at that already. */
void lh_service_seek(struct lh_boost_qp *qp);

enum { LH_WAIT_FDS = 512 };

/* What the thread will sleep on. */
struct lh_wait {
    int64_t until_ns;
    size_t count;
    struct pollfd fds[LH_WAIT_FDS];
    bool *ready[LH_WAIT_FDS];
};

/* `ready`, which may be NULL, is set if the descriptor woke the thread. */
void lh_wait_for(struct lh_wait *wait, int fd, short events, bool *ready);
void lh_wait_until(struct lh_wait *wait, int64_t time_ns);
