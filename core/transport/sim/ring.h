/* A first-in, first-out queue that grows. The item's type is given at each use, so that its size is a constant. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Linux grants more than it has, and kills the process later. An error is kinder. */
#define LH_RING_MAX_BYTES (1ULL << 31)

/* Zero it to start. */
struct lh_ring {
    char *items;
    size_t capacity; /* a power of two, or 0 */
    size_t head;
    size_t count;
};

/* The item at `index` from the front. It stays in place until the next push. */
#define LH_RING_AT(type, ring, index) ((type *)lh_ring_at(ring, index, sizeof(type)))

/* Room for an item at the back; NULL if memory ran out. */
#define LH_RING_PUSH(type, ring) ((type *)lh_ring_push(ring, sizeof(type)))

bool lh_ring_grow(struct lh_ring *ring, size_t item_bytes);
void lh_ring_free(struct lh_ring *ring);

static inline void *lh_ring_at(const struct lh_ring *ring, size_t index, size_t item_bytes)
{
    return ring->items + ((ring->head + index) & (ring->capacity - 1)) * item_bytes;
}

static inline void *lh_ring_push(struct lh_ring *ring, size_t item_bytes)
{
    if (ring->count == ring->capacity && !lh_ring_grow(ring, item_bytes))
        return NULL;
    return lh_ring_at(ring, ring->count++, item_bytes);
}

/* Moves the item at the back to the front. */
void lh_ring_promote(struct lh_ring *ring, size_t item_bytes);

static inline void lh_ring_pop(struct lh_ring *ring)
{
    ring->head = (ring->head + 1) & (ring->capacity - 1);
    ring->count--;
}
