/* Gathers the QPs that were busy, and that the user asked for, to be judged. */
#pragma once

#include "tools/watch/outside_port.h"
#include "tools/watch/watch.h"

/* Whether the half passes --pid and --peer. */
bool lh_outside_shows(const struct lh_watch_settings *settings, const struct lh_followed_qp *qp, enum lh_qp_half half);

/* Fills `watched->qps`, which the caller frees, and each of its ports' hidden volume. False if memory ran out. */
bool lh_outside_gather(const struct lh_outside_port *ports, size_t port_count, const struct lh_watch_settings *settings,
                       bool recent, struct lh_watched *watched);
