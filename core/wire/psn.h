/* Packet sequence numbers: 24 bits that wrap, every 1.5 s at 100 Gb/s and MTU 1024. */
#pragma once

#include <stdint.h>

enum { LH_PSN_MAX = 0xffffff };

static inline uint32_t lh_psn_add(uint32_t psn, int64_t count)
{
    return (uint32_t)(psn + (uint64_t)count) & LH_PSN_MAX;
}

/* How far `psn` is ahead of `base`, the short way round; negative if it is behind. */
static inline int32_t lh_psn_diff(uint32_t psn, uint32_t base)
{
    return (int32_t)((psn - base + 0x800000) & LH_PSN_MAX) - 0x800000;
}
