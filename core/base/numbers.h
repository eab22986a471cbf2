/* Small arithmetic that every layer needs. */
#pragma once

#include <math.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define LH_COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* These evaluate an argument twice. */
#define LH_MIN(a, b) ((a) < (b) ? (a) : (b))
#define LH_MAX(a, b) ((a) > (b) ? (a) : (b))

/* A figure that was not measured. It spreads through arithmetic, fails every comparison, and is null in JSON. */
#define LH_UNKNOWN ((double)NAN)

static inline bool lh_known(double value)
{
    return isfinite(value);
}

/* For a setting whose zero means "not known" or "none". */
static inline double lh_unless_zero(double value)
{
    return value == 0 ? LH_UNKNOWN : value;
}

static inline uint64_t lh_divide_up(uint64_t value, uint64_t divisor)
{
    return value / divisor + (value % divisor != 0);
}

static inline bool lh_is_power_of_two(uint64_t value)
{
    return value != 0 && (value & (value - 1)) == 0;
}

/* The least n for which 2^n >= value. */
static inline uint32_t lh_log2_up(uint64_t value)
{
    return value <= 1 ? 0 : 64 - (uint32_t)__builtin_clzll(value - 1);
}

/* Converts without overflow. What is unknown or negative gives 0. */
static inline uint32_t lh_to_u32(double value)
{
    return value >= UINT32_MAX ? UINT32_MAX : value > 0 ? (uint32_t)value : 0;
}
