/* The client's line to the far end: a server across a socket, or a responder in this process. */
#pragma once

#include "core/engine/channel.h"
#include "core/engine/responder.h"

/* Either `responder` is set, or `channel` is open. Release with lh_far_end_close(). */
struct lh_far_end {
    struct lh_channel channel;
    struct lh_responder *responder;
    json_t *inbox;   /* what the responder has said */
    int64_t next_ns; /* when next to look at the socket */
    bool lost;       /* nothing more can be said to it */
};

/* Takes over `port`, even if it fails. Do not move `far` afterwards. */
bool lh_far_end_open_local(struct lh_far_end *far, struct lh_port *port, const struct lh_port_address *client,
                           struct lh_error *err);
void lh_far_end_close(struct lh_far_end *far);

/* Takes over `message`, which is NULL if memory ran out. */
bool lh_far_end_tell(struct lh_far_end *far, json_t *message, struct lh_error *err);

/*
 * Waits for a message of `type`, and gives a new reference to it, or NULL. It passes over what is left of a run, and
 * fails at an "error"; at a "failed" too, unless it waits for a "result". `progress` may be NULL.
 */
json_t *lh_far_end_await(struct lh_far_end *far, const char *type, int64_t patience_ns,
                         const struct lh_progress *progress, struct lh_error *err);

/*
 * Call this at every step of a run, with the port's time. It keeps the far end going, and never waits. `*message` is a
 * new reference to an "interval" or a "done", or NULL; `*busy` is set if it should be called again at once.
 */
bool lh_far_end_tend(struct lh_far_end *far, int64_t now_ns, json_t **message, bool *busy, struct lh_error *err);

/* The time by which it must next be tended, by the port's clock. */
int64_t lh_far_end_due_ns(const struct lh_far_end *far);
