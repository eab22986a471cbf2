/* The link under an acceptance test. One pair and a mesh each implement one table. */
#pragma once

#include "advisors/accept/measured.h"
#include "tools/mesh/site.h"

struct lh_accept_link;

/* Each adds what it learns to the link's `measured`, and to the call's findings. */
struct lh_accept_link_ops {
    /* The round trip and its tail. */
    bool (*ping)(struct lh_accept_link *link, const struct lh_run_settings *start, struct lh_error *err);
    /* Changes `settings`, of one direction, into the least that fill the link. */
    bool (*tune)(struct lh_accept_link *link, struct lh_run_settings *settings, struct lh_error *err);
    /* `run` starts blank. After a failure it holds what was measured until then. */
    bool (*run)(struct lh_accept_link *link, enum lh_accept_step step, const struct lh_run_settings *settings,
                struct lh_accept_run *run, struct lh_error *err);
    /* The last step. It gives the link's own keys of the result as a new reference, or NULL. */
    json_t *(*finish)(struct lh_accept_link *link);
    void (*close)(struct lh_accept_link *link);
};

/* An implementation makes this the first member of its own struct. */
struct lh_accept_link {
    const struct lh_accept_link_ops *ops;
    struct lh_call *call;
    struct lh_accept_measured measured;
    bool connected;     /* at least one pair has been */
    bool lost;          /* no further run can succeed */
    bool out_of_memory; /* a step ran out, which says nothing of the link */
};

/* Unless `*link` is NULL afterwards, release it with its close(), whatever this returns. */
enum lh_exit lh_accept_open_pair(struct lh_accept_link **link, struct lh_call *call,
                                 const struct lh_connection_settings *connection, struct lh_error *err);

/* The same for a mesh. `link_bps` is the rate that the link should have, or 0. */
enum lh_exit lh_accept_open_mesh(struct lh_accept_link **link, struct lh_call *call,
                                 const struct lh_site_settings *site, const struct lh_connection_settings *connection,
                                 double link_bps, struct lh_error *err);
