/* What the runs of all a server's clients hold together, and which of them overlap. Any thread may call these. */
#pragma once

#include <pthread.h>
#include <sys/queue.h>

#include "core/engine/plan.h"

/* How a run overlapped with those of other clients, at any time. */
struct lh_sharing {
    uint32_t other_clients;        /* the most at once */
    bool server_port, client_port; /* one of them used this port too, so its counters are not this run's alone */
};

/* One run's part. It must not move while it is held. */
struct lh_reservation {
    double memory_bytes, qps;
    double inbound_bps, outbound_bps; /* of goodput, as the server sees it */
    const struct lh_port_facts *port;
    const struct lh_port_address *client;
    struct lh_sharing sharing;
    bool held;
    LIST_ENTRY(lh_reservation) link;
};

/* Start with {.lock = PTHREAD_MUTEX_INITIALIZER}. */
struct lh_reservations {
    pthread_mutex_t lock;
    LIST_HEAD(, lh_reservation) held;
};

/* What a sound plan takes at the server. It borrows `port` and `client`. */
struct lh_reservation lh_reservation_of(const struct lh_run_plan *plan, const struct lh_port_facts *port,
                                        const struct lh_port_address *client);

/* Fails if the other runs leave too little of a cap. */
bool lh_reservations_add(struct lh_reservations *all, struct lh_reservation *run, const struct lh_caps *caps,
                         struct lh_error *err);

/* Gives how the run overlapped with others. One that is not held overlapped with none. */
struct lh_sharing lh_reservations_remove(struct lh_reservations *all, struct lh_reservation *run);
