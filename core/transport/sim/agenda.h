/* The events that are not in any first-in, first-out order: timers, late packets and what the tap will see. */
#pragma once

#include <stddef.h>

#include "core/transport/sim/packet.h"

enum lh_sim_event_kind {
    LH_SIM_ACK_TIMER,
    LH_SIM_RESUME,
    LH_SIM_PAUSE_TIMER,
    LH_SIM_LATE_ARRIVAL,
    LH_SIM_TAP,
};

struct lh_sim_event {
    int64_t at_ps;
    uint64_t order; /* events at one time come in the order in which they were added */
    enum lh_sim_event_kind kind;
    struct lh_sim_sighting about; /* a timer names only a QP or an end */
};

/* A binary heap. Zero it to start. */
struct lh_sim_agenda {
    struct lh_sim_event *events;
    size_t count, capacity;
    uint64_t added;
};

/* False if memory ran out. */
bool lh_sim_agenda_add(struct lh_sim_agenda *agenda, int64_t at_ps, enum lh_sim_event_kind kind,
                       const struct lh_sim_sighting *about);

/* Removes the earliest event, of at least one. */
struct lh_sim_event lh_sim_agenda_take(struct lh_sim_agenda *agenda);

void lh_sim_agenda_free(struct lh_sim_agenda *agenda);

static inline int64_t lh_sim_agenda_next_ps(const struct lh_sim_agenda *agenda)
{
    return agenda->count ? agenda->events[0].at_ps : LH_SIM_NEVER;
}
