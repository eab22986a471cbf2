/* Checked reading of bytes that may be cut short, and integers in either byte order. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct lh_cursor {
    const uint8_t *at;
    size_t left;
};

/* Consumes `count` bytes and returns the first. NULL, with nothing consumed, if fewer remain. */
static inline const uint8_t *lh_cursor_take(struct lh_cursor *in, size_t count)
{
    if (count > in->left)
        return NULL;
    const uint8_t *taken = in->at;
    in->at += count;
    in->left -= count;
    return taken;
}

/* As lh_cursor_take(), but consumes nothing. */
static inline const uint8_t *lh_cursor_peek(const struct lh_cursor *in, size_t count)
{
    return count > in->left ? NULL : in->at;
}

static inline uint16_t lh_be16(const uint8_t *p)
{
    return (uint16_t)(p[0] << 8 | p[1]);
}

static inline uint32_t lh_be24(const uint8_t *p)
{
    return (uint32_t)p[0] << 16 | lh_be16(p + 1);
}

static inline uint32_t lh_be32(const uint8_t *p)
{
    return (uint32_t)p[0] << 24 | (uint32_t)p[1] << 16 | (uint32_t)p[2] << 8 | p[3];
}

static inline uint64_t lh_be64(const uint8_t *p)
{
    return (uint64_t)lh_be32(p) << 32 | lh_be32(p + 4);
}

static inline uint16_t lh_le16(const uint8_t *p)
{
    return (uint16_t)(p[1] << 8 | p[0]);
}

static inline uint32_t lh_le32(const uint8_t *p)
{
    return (uint32_t)p[3] << 24 | (uint32_t)p[2] << 16 | (uint32_t)p[1] << 8 | p[0];
}

static inline uint64_t lh_le64(const uint8_t *p)
{
    return (uint64_t)lh_le32(p + 4) << 32 | lh_le32(p);
}

/* Stores the low `count` bytes of `value`, most significant first. */
static inline void lh_put_be(uint8_t *p, uint64_t value, size_t count)
{
    for (size_t i = 0; i < count; i++)
        p[i] = (uint8_t)(value >> 8 * (count - 1 - i));
}
