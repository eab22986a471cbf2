#include "core/transport/sim/ring.h"

#include <stdlib.h>
#include <string.h>

enum { FIRST_CAPACITY = 4 };

bool lh_ring_grow(struct lh_ring *ring, size_t item_bytes)
{
    size_t capacity = ring->capacity ? ring->capacity * 2 : FIRST_CAPACITY;
    char *items = capacity <= LH_RING_MAX_BYTES / item_bytes ? reallocarray(ring->items, capacity, item_bytes) : NULL;
    if (!items)
        return false;
    /* The ring is full, so all that lies before the head is its wrapped end. */
    memcpy(items + ring->capacity * item_bytes, items, ring->head * item_bytes);
    ring->items = items;
    ring->capacity = capacity;
    return true;
}

void lh_ring_promote(struct lh_ring *ring, size_t item_bytes)
{
    const void *back = lh_ring_at(ring, ring->count - 1, item_bytes);
    ring->head = (ring->head - 1) & (ring->capacity - 1);
    memmove(lh_ring_at(ring, 0, item_bytes), back, item_bytes);
}

void lh_ring_free(struct lh_ring *ring)
{
    free(ring->items);
    *ring = (struct lh_ring){0};
}
