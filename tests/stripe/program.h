/* A seeded random program for one QP, and what a plain QP makes of it: the memory at both ends after each request. */
#pragma once

#include <stddef.h>

#include "core/base/random.h"
#include "preload/stripe/request.h"

enum {
    REQUESTS = 24,
    MAX_SGES = 4,
    MEMORY_BYTES = 56 << 10,
    WRITABLE_BYTES = 48 << 10, /* of the remote memory. The rest is its receive buffer */
};

/* A barrier is an atomic that adds this. */
#define ATOMIC_ADDEND UINT64_C(0x0101010101010101)

/* All four name the same memory, at either end. The first two have the same addresses. */
enum { KEY_VIRTUAL = 1, KEY_VIRTUAL_TOO, KEY_ZERO_BASED, KEY_WINDOW };

struct step {
    struct lh_stripe_request request;
    struct lh_sge sges[MAX_SGES]; /* a WRITE or a SEND takes from source(), and a READ gives to the local memory */
    size_t sge_count;
};

struct memory {
    uint8_t remote[MEMORY_BYTES], local[MEMORY_BYTES];
};

struct program {
    uint32_t depth;
    struct step steps[REQUESTS];
    struct memory before[REQUESTS + 1]; /* each request */
};

static inline uint32_t below(struct lh_random *random, uint32_t bound)
{
    return (uint32_t)(lh_random_next(random) % bound);
}

void program_make(struct program *program, struct lh_random *random);

enum lh_key_kind kind_of_key(uint32_t key);
size_t offset_in_memory(uint64_t address, uint32_t key);
const uint8_t *source(void);

/* Carries out a request from the byte `from` on, as one QP does. */
void step_apply(const struct step *step, uint32_t from, uint32_t to, struct memory *memory);

/* Makes a range of the memory that is expected whatever it is in fact. */
void excuse(uint8_t *expected, const uint8_t *actual, uint64_t address, uint32_t key, uint32_t bytes);

/* The memory once request `n` has completed. The destinations of the later ones that were posted are not defined. */
void program_expect(const struct program *program, uint32_t n, uint32_t posted, const struct memory *actual,
                    struct memory *expected);
