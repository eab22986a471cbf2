/* The server: it admits clients on one thread, and serves each on a thread of its own. */
#pragma once

#include "core/engine/network.h"
#include "core/engine/session.h"

/* All that it points to is borrowed for as long as the server is open. */
struct lh_server_settings {
    const char *bind; /* an address or a name; NULL for every address */
    uint32_t port;    /* 0 for any that is free */
    struct lh_egress_wish wish;
    struct lh_caps caps;
    uint32_t max_clients; /* at once; 0 for no cap */
    int64_t session_ns;   /* the longest that one client may stay; 0 for no cap */
    const struct lh_key *key;
    size_t allowed_count; /* 0 allows all */
    const struct lh_network *allowed;
    bool once;       /* admit one client, and end when it has left */
    bool for_mesh;   /* its clients are meant to overlap, and the mesh shares out the counters; caps are for each */
    int64_t wait_ns; /* end if none has been admitted by then; 0 for never */

    /* As lh_end_open(), on each client's thread. */
    struct lh_port *(*open_port)(int control_fd, const struct lh_egress_wish *wish, struct lh_end_facts *facts,
                                 struct lh_egress *egress, struct lh_error *err);
    /* One line for each client that comes, goes or is turned away. */
    void (*log)(void *context, const char *client, const char *text);
    /* Asked several times a second; the server ends when it gives true. */
    bool (*should_stop)(void *context);
    void *context;
};

struct lh_server;

/* It listens from here on. Release with lh_server_close(), which accepts NULL. */
struct lh_server *lh_server_open(const struct lh_server_settings *settings, struct lh_error *err);
void lh_server_close(struct lh_server *server);

uint32_t lh_server_port(const struct lh_server *server);

/* Nothing that a client does makes it fail, unless it was to serve only once and that one's session failed. */
bool lh_server_run(struct lh_server *server, struct lh_error *err);
