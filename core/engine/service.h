/* The server's side of one session, from admission until the client leaves. */
#pragma once

#include <stdatomic.h>

#include "core/engine/channel.h"
#include "core/engine/reservations.h"
#include "core/engine/server.h"

struct lh_service {
    const struct lh_server_settings *settings;
    struct lh_reservations *reservations; /* shared with the other sessions */
    struct lh_channel channel;
    int64_t began_ns;
    atomic_bool stopping; /* another thread asks it to end */

    /* Afterwards. */
    uint32_t runs;
    bool failed; /* the client did not just leave between two runs */
    struct lh_error failure;
};

/* It gives back all that it took from the device, and leaves the channel open. */
void lh_service_run(struct lh_service *service);

/* Tells a client why its session ends, if it still listens. */
void lh_service_refuse(struct lh_channel *channel, const struct lh_error *cause);
