/* This host's RDMA ports, and how far their counters rise while QPs are watched. */
#pragma once

#include "advisors/watch/watched.h"

/* Zero it to start. */
struct lh_watch_ports {
    size_t count;
    struct lh_watched_port *items;
    struct lh_counters *at_start;
};

/* Takes the first reading. Release with lh_watch_ports_close(), after a failure too. */
bool lh_watch_ports_open(struct lh_watch_ports *ports, struct lh_error *err);

/* Sets each port's `rises`, since the first reading. */
void lh_watch_ports_read(struct lh_watch_ports *ports);

/* Takes the first reading anew. */
void lh_watch_ports_restart(struct lh_watch_ports *ports);

void lh_watch_ports_close(struct lh_watch_ports *ports);
