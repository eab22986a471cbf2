#include "capture/flows/table.h"

#include <stdlib.h>

#include "core/base/numbers.h"

enum { POOL_BYTES = 256 << 10, MEMOS_MAX = 1 << 18, ROUTES_MAX = 4 * LH_FLOWS_MAX };

struct lh_pool {
    struct lh_pool *older;
    size_t used_bytes;
    _Alignas(max_align_t) uint8_t bytes[POOL_BYTES];
};

static void *out_of_memory(struct lh_tracker *tracker)
{
    tracker->state = LH_OUT_OF_MEMORY;
    return NULL;
}

void *lh_table_allocate(struct lh_tracker *tracker, size_t size_bytes)
{
    size_t taken = lh_divide_up(size_bytes, _Alignof(max_align_t)) * _Alignof(max_align_t);
    if (!tracker->pool || tracker->pool->used_bytes + taken > POOL_BYTES) {
        struct lh_pool *pool = calloc(1, sizeof *pool);
        if (!pool)
            return out_of_memory(tracker);
        pool->older = tracker->pool;
        tracker->pool = pool;
    }
    tracker->pool->used_bytes += taken;
    return tracker->pool->bytes + tracker->pool->used_bytes - taken;
}

bool lh_table_put(struct lh_tracker *tracker, uint64_t key, void *value)
{
    return lh_map_put(&tracker->keys, key, value) || out_of_memory(tracker);
}

void *lh_table_memo(struct lh_tracker *tracker, uint64_t key, size_t size_bytes)
{
    void *memo = lh_map_get(&tracker->keys, key);
    if (memo || tracker->memos == MEMOS_MAX)
        return memo;
    tracker->memos++;
    memo = lh_table_allocate(tracker, size_bytes);
    return memo && lh_table_put(tracker, key, memo) ? memo : NULL;
}

/* Gives the route, or NULL; and the key that leads to it, or that is free for it. */
static struct lh_route *find_route(const struct lh_map *routes, const struct lh_address *source,
                                   const struct lh_address *destination, uint64_t *key)
{
    *key = routes->seed;
    for (size_t i = 0; i < 2; i++)
        *key = lh_mix64(lh_mix64(*key ^ source->words[i]) ^ destination->words[i]);
    for (;; ++*key) {
        struct lh_route *route = lh_map_get(routes, *key);
        if (!route || (lh_address_equal(&route->source, source) && lh_address_equal(&route->destination, destination)))
            return route;
    }
}

static struct lh_route *add_route(struct lh_tracker *tracker, const struct lh_address *source,
                                  const struct lh_address *destination)
{
    uint64_t key;
    struct lh_route *route = find_route(&tracker->routes, source, destination, &key);
    if (route)
        return route; /* a host that talks to itself is its own reverse */
    route = lh_table_allocate(tracker, sizeof *route);
    if (!route || !lh_map_put(&tracker->routes, key, route))
        return out_of_memory(tracker);
    *route = (struct lh_route){.source = *source, .destination = *destination, .id = ++tracker->route_count};
    route->reverse = route;
    return route;
}

struct lh_route *lh_table_route(struct lh_tracker *tracker, const struct lh_address *source,
                                const struct lh_address *destination, bool create)
{
    uint64_t key;
    struct lh_route *route = find_route(&tracker->routes, source, destination, &key);
    if (!route && create && tracker->route_count >= ROUTES_MAX) {
        tracker->state = LH_TOO_MANY_FLOWS;
    } else if (!route && create) {
        route = add_route(tracker, source, destination);
        struct lh_route *reverse = add_route(tracker, destination, source);
        if (!route || !reverse)
            return NULL;
        route->reverse = reverse;
        reverse->reverse = route;
    }
    if (route)
        tracker->route = route;
    return route;
}

static bool make_room_for_flow(struct lh_tracker *tracker)
{
    if (tracker->flow_count == LH_FLOWS_MAX) {
        tracker->state = LH_TOO_MANY_FLOWS;
        return false;
    }
    if (tracker->flow_count < tracker->flow_capacity)
        return true;
    size_t capacity = LH_MAX(64, 2 * tracker->flow_capacity);
    struct lh_flow **flows = reallocarray(tracker->flows, capacity, sizeof *flows);
    if (!flows)
        return out_of_memory(tracker);
    tracker->flows = flows;
    tracker->flow_capacity = capacity;
    return true;
}

struct lh_flow *lh_table_add_flow(struct lh_tracker *tracker, struct lh_route *route, uint64_t key,
                                  enum lh_transport_kind transport)
{
    struct lh_flow *before = lh_map_get(&tracker->keys, key);
    struct lh_flow *flow = make_room_for_flow(tracker) ? lh_table_allocate(tracker, sizeof *flow) : NULL;
    if (!flow || !lh_table_put(tracker, key, flow))
        return NULL;
    if (before)
        before->retired = true;
    flow->id = (uint32_t)tracker->flow_count;
    flow->qpn = (uint32_t)key;
    flow->route = route;
    flow->transport = (uint8_t)transport;
    tracker->flows[tracker->flow_count++] = flow;
    return flow;
}

void lh_table_forget(struct lh_tracker *tracker)
{
    lh_map_clear(&tracker->keys);
    lh_map_clear(&tracker->routes);
    tracker->route = NULL;
}

void lh_table_free(struct lh_tracker *tracker)
{
    for (size_t i = 0; i < tracker->flow_count; i++) {
        free(tracker->flows[i]->steps);
    }
    while (tracker->pool) {
        struct lh_pool *older = tracker->pool->older;
        free(tracker->pool);
        tracker->pool = older;
    }
    free(tracker->flows);
    lh_table_forget(tracker);
}
