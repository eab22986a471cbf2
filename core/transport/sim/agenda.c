#include "core/transport/sim/agenda.h"

#include <stdlib.h>

#include "core/transport/sim/ring.h"

enum { FIRST_CAPACITY = 64 };

static bool precedes(const struct lh_sim_event *event, const struct lh_sim_event *other)
{
    return event->at_ps != other->at_ps ? event->at_ps < other->at_ps : event->order < other->order;
}

bool lh_sim_agenda_add(struct lh_sim_agenda *agenda, int64_t at_ps, enum lh_sim_event_kind kind,
                       const struct lh_sim_sighting *about)
{
    if (agenda->count == agenda->capacity) {
        size_t capacity = agenda->capacity ? agenda->capacity * 2 : FIRST_CAPACITY;
        if (capacity > LH_RING_MAX_BYTES / sizeof *agenda->events)
            return false;
        struct lh_sim_event *events = reallocarray(agenda->events, capacity, sizeof *events);
        if (!events)
            return false;
        agenda->events = events;
        agenda->capacity = capacity;
    }
    struct lh_sim_event event = {.at_ps = at_ps, .order = agenda->added++, .kind = kind, .about = *about};
    size_t at = agenda->count++;
    for (; at > 0 && precedes(&event, &agenda->events[(at - 1) / 2]); at = (at - 1) / 2)
        agenda->events[at] = agenda->events[(at - 1) / 2];
    agenda->events[at] = event;
    return true;
}

struct lh_sim_event lh_sim_agenda_take(struct lh_sim_agenda *agenda)
{
    struct lh_sim_event *events = agenda->events;
    struct lh_sim_event first = events[0];
    struct lh_sim_event last = events[--agenda->count];
    size_t at = 0;
    for (size_t child = 1; child < agenda->count; at = child, child = 2 * at + 1) {
        if (child + 1 < agenda->count && precedes(&events[child + 1], &events[child]))
            child++;
        if (precedes(&last, &events[child]))
            break;
        events[at] = events[child];
    }
    events[at] = last;
    return first;
}

void lh_sim_agenda_free(struct lh_sim_agenda *agenda)
{
    free(agenda->events);
    *agenda = (struct lh_sim_agenda){0};
}
