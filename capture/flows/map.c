#include "capture/flows/map.h"

#include <stdlib.h>

static bool grow(struct lh_map *map)
{
    struct lh_map grown = *map;
    grown.capacity = map->capacity ? map->capacity * 2 : 256;
    grown.slots = calloc(grown.capacity, sizeof *grown.slots);
    if (!grown.slots)
        return false;
    for (size_t i = 0; i < map->capacity; i++)
        if (map->slots[i].value)
            *lh_map_slot(&grown, map->slots[i].key) = map->slots[i];
    free(map->slots);
    *map = grown;
    return true;
}

bool lh_map_put(struct lh_map *map, uint64_t key, void *value)
{
    if (map->count >= map->capacity / 2 && !grow(map))
        return false;
    struct lh_map_slot *slot = lh_map_slot(map, key);
    map->count += slot->value == NULL;
    *slot = (struct lh_map_slot){key, value};
    return true;
}

void lh_map_clear(struct lh_map *map)
{
    free(map->slots);
    *map = (struct lh_map){.seed = map->seed};
}
