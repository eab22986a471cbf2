#include "capture/source/ahead.h"

#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <time.h>

#include "capture/source/thread.h"
#include "core/base/clock.h"
#include "core/base/numbers.h"

#define PATIENCE_NS (100 * LH_NS_PER_MS)

struct lh_ahead {
    lh_ahead_fill *fill;
    void *context;
    uint8_t *memory, *first_slot;
    size_t slot_bytes, slots;
    bool threaded;
    pthread_t thread;
    uint64_t taken; /* the consumer's own */

    pthread_mutex_t lock; /* over the rest */
    pthread_cond_t was_filled, was_returned;
    uint64_t filled, returned;
    bool closing;
};

static void *slot_at(const struct lh_ahead *ahead, uint64_t number)
{
    return ahead->first_slot + number % ahead->slots * ahead->slot_bytes;
}

/* Waking a thread costs as much as filling a small slot, so whichever side sleeps is left to sleep until half of the
 * ring is there for it. A consumer of a slow stream is served by its timeout instead. */
static bool is_half_full(const struct lh_ahead *ahead)
{
    return ahead->filled - ahead->returned == ahead->slots / 2;
}

static void *produce(void *context)
{
    struct lh_ahead *ahead = context;
    bool more = true;
    for (uint64_t number = 0; more; number++) {
        more = ahead->fill(ahead->context, slot_at(ahead, number));
        pthread_mutex_lock(&ahead->lock);
        ahead->filled++;
        if (!more || is_half_full(ahead))
            pthread_cond_signal(&ahead->was_filled);
        while (more && !ahead->closing && ahead->filled - ahead->returned == ahead->slots)
            pthread_cond_wait(&ahead->was_returned, &ahead->lock);
        more = more && !ahead->closing;
        pthread_mutex_unlock(&ahead->lock);
    }
    return NULL;
}

struct lh_ahead *lh_ahead_open(lh_ahead_fill *fill, void *context, size_t slot_bytes, size_t slots,
                               struct lh_error *err)
{
    struct lh_ahead *ahead = malloc(sizeof *ahead);
    slot_bytes = lh_divide_up(slot_bytes, LH_SLOT_ALIGNMENT) * LH_SLOT_ALIGNMENT;
    uint8_t *memory = calloc(1, slots * slot_bytes + LH_SLOT_ALIGNMENT); /* unlike memset(), it touches no page */
    if (!ahead || !memory) {
        free(memory);
        free(ahead);
        (void)lh_fail_memory(err);
        return NULL;
    }
    *ahead = (struct lh_ahead){
        .fill = fill,
        .context = context,
        .memory = memory,
        .first_slot = memory + LH_SLOT_ALIGNMENT - (uintptr_t)memory % LH_SLOT_ALIGNMENT,
        .slot_bytes = slot_bytes,
        .slots = slots,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .was_filled = PTHREAD_COND_INITIALIZER,
        .was_returned = PTHREAD_COND_INITIALIZER,
    };
    ahead->threaded = slots > 1 && lh_thread_start(&ahead->thread, produce, ahead) == 0;
    return ahead;
}

static void wait_for_fill(struct lh_ahead *ahead)
{
    int64_t deadline_ns = lh_clock_wall_ns() + PATIENCE_NS;
    const struct timespec deadline = {.tv_sec = deadline_ns / LH_NS_PER_S, .tv_nsec = deadline_ns % LH_NS_PER_S};
    int timed_out = 0;
    while (ahead->filled == ahead->taken && !timed_out)
        timed_out = pthread_cond_timedwait(&ahead->was_filled, &ahead->lock, &deadline);
}

void *lh_ahead_next(struct lh_ahead *ahead)
{
    if (!ahead->threaded) {
        ahead->fill(ahead->context, ahead->first_slot);
        return ahead->first_slot;
    }
    pthread_mutex_lock(&ahead->lock);
    ahead->returned = ahead->taken;
    if (is_half_full(ahead))
        pthread_cond_signal(&ahead->was_returned);
    if (ahead->filled == ahead->taken)
        wait_for_fill(ahead);
    bool ready = ahead->filled > ahead->taken;
    pthread_mutex_unlock(&ahead->lock);
    return ready ? slot_at(ahead, ahead->taken++) : NULL;
}

void lh_ahead_close(struct lh_ahead *ahead)
{
    if (!ahead)
        return;
    if (ahead->threaded) {
        pthread_mutex_lock(&ahead->lock);
        ahead->closing = true;
        pthread_cond_signal(&ahead->was_returned);
        pthread_mutex_unlock(&ahead->lock);
        pthread_join(ahead->thread, NULL);
    }
    free(ahead->memory);
    free(ahead);
}
