/* A seeded, repeatable random sequence (SplitMix64). Not for secrets. */
#pragma once

#include <stdint.h>

struct lh_random {
    uint64_t state; /* the seed, at first; any value will do */
};

/* Spreads every bit of `value` over the result, so it also serves as a hash. */
static inline uint64_t lh_mix64(uint64_t value)
{
    value = (value ^ value >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    value = (value ^ value >> 27) * UINT64_C(0x94d049bb133111eb);
    return value ^ value >> 31;
}

static inline uint64_t lh_random_next(struct lh_random *random)
{
    random->state += UINT64_C(0x9e3779b97f4a7c15);
    return lh_mix64(random->state);
}

/* Uniform in [0, 1). */
static inline double lh_random_fraction(struct lh_random *random)
{
    return (double)(lh_random_next(random) >> 11) * 0x1p-53;
}
