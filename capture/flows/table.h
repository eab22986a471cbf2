/* The tracker's inside: its routes and flows. */
#pragma once

#include "capture/flows/map.h"
#include "capture/flows/tracker.h"

/* What a number in a route's key is. */
enum lh_key_kind { LH_KEY_REQUESTS, LH_KEY_ANSWERS, LH_KEY_UNRELIABLE, LH_KEY_CM, LH_KEY_TCP, LH_KEY_STREAM };

struct lh_pause_state {
    int64_t since_ns, latest_ns; /* the first and the last frame of the latest spell; 0 if there was none */
    int64_t spell_ns;            /* of the latest that a frame ended */
    uint32_t quanta;             /* of the last */
};

struct lh_tracker {
    struct lh_map routes, keys;
    struct lh_route *route; /* the latest that was looked up */
    uint32_t route_count;
    int64_t era_end_ns;
    struct lh_flow **flows;
    size_t flow_count, flow_capacity;
    struct lh_pool *pool;
    size_t memos; /* handshakes that are remembered */
    size_t log_bytes;
    uint32_t overhead_bytes[LH_FRAMING_IWARP + 1];
    struct lh_pause_state pause;
    struct lh_notes notes;
    struct lh_log_reader reader;
    enum { LH_TRACKING, LH_OUT_OF_MEMORY, LH_TOO_MANY_FLOWS } state;
};

static inline uint64_t lh_key(const struct lh_route *route, enum lh_key_kind kind, uint32_t number)
{
    return (uint64_t)route->id << 35 | (uint64_t)kind << 32 | number;
}

/* Each that can fail gives NULL or false, and sets the tracker's state. */

/* Zeroed memory that lasts as long as the tracker. */
void *lh_table_allocate(struct lh_tracker *tracker, size_t size_bytes);

/* The same for a handshake. Past a bound it gives NULL, which is no failure: the flows are paired without it. */
void *lh_table_memo(struct lh_tracker *tracker, uint64_t key, size_t size_bytes);

/* Without `create`, NULL if there is none. */
struct lh_route *lh_table_route(struct lh_tracker *tracker, const struct lh_address *source,
                                const struct lh_address *destination, bool create);

bool lh_table_put(struct lh_tracker *tracker, uint64_t key, void *value);

/* Retires the flow that `key` led to. */
struct lh_flow *lh_table_add_flow(struct lh_tracker *tracker, struct lh_route *route, uint64_t key,
                                  enum lh_transport_kind transport);

/* Nothing that comes later can find the routes and flows so far. */
void lh_table_forget(struct lh_tracker *tracker);

void lh_table_free(struct lh_tracker *tracker);

/* As lh_table_route(), for the packet's hosts. They are nearly always those of the packet before. */
static inline struct lh_route *lh_route_of(struct lh_tracker *tracker, const struct lh_packet *packet, bool create)
{
    struct lh_route *route = tracker->route;
    for (int turn = 0; route && turn < 2; turn++, route = route->reverse)
        if (lh_address_equal(&route->source, &packet->source) &&
            lh_address_equal(&route->destination, &packet->destination))
            return route;
    return lh_table_route(tracker, &packet->source, &packet->destination, create);
}
