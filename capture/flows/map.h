/* A hash table from 64-bit keys to pointers. The seed keeps a crafted capture from making its keys collide. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "core/base/random.h"

struct lh_map_slot {
    uint64_t key;
    void *value; /* NULL if the slot is free */
};

/* Starts as zeros but for the seed. Release with lh_map_clear(). */
struct lh_map {
    struct lh_map_slot *slots;
    size_t capacity, count;
    uint64_t seed;
};

/* The slot that holds `key`, or the free one where it belongs. */
static inline struct lh_map_slot *lh_map_slot(const struct lh_map *map, uint64_t key)
{
    size_t mask = map->capacity - 1;
    size_t at = lh_mix64(key ^ map->seed) & mask;
    while (map->slots[at].value && map->slots[at].key != key)
        at = (at + 1) & mask;
    return &map->slots[at];
}

static inline void *lh_map_get(const struct lh_map *map, uint64_t key)
{
    return map->count ? lh_map_slot(map, key)->value : NULL;
}

/* Adds or replaces. `value` is not NULL. False if memory ran out. */
bool lh_map_put(struct lh_map *map, uint64_t key, void *value);

void lh_map_clear(struct lh_map *map);
