/*
 * Single messages of growing size, each timed a few times on the idle path. A message leaves at the port's rate, so
 * the extra time that a larger one takes gives the bottleneck's rate, and the size that no longer passes gives its
 * queue. Neither needs the link to be loaded.
 */
#pragma once

#include <stddef.h>

#include "core/base/range.h"
#include "core/wire/path.h"

enum { LH_BURST_TRIES = 5, LH_BURSTS_MAX = 20 };

struct lh_burst {
    uint64_t size_bytes;
    double quickest_ns, median_ns; /* infinite if it never got through */
    double losses, cnps;           /* over all the tries; 0 if no counter tells */
};

struct lh_bursts {
    uint64_t first_bytes, last_bytes; /* after one packet for reference, the sizes double from the first to the last */
    size_t count;
    struct lh_burst timed[LH_BURSTS_MAX];
};

/* The size to time next, or 0 if there is no more to learn. */
uint64_t lh_bursts_next_bytes(const struct lh_bursts *bursts, const struct lh_path *path);

/* Gives whether it passed whole, with no loss or full window to hold it up. */
bool lh_bursts_add(struct lh_bursts *bursts, const struct lh_burst *burst, const struct lh_path *path);

struct lh_bottleneck {
    double rate_bps; /* on the wire; unknown if noise hid it */
    struct lh_range range_bps;
    double passed_bytes;     /* the largest burst that passed whole, or 0 */
    double overflowed_bytes; /* the burst that lost packets or drew CNPs at every try; infinite if none did */
    double packets, signs;   /* that the bursts which passed sent, and their losses and CNPs */
    bool marks;              /* any burst drew a CNP */
};

struct lh_bottleneck lh_bursts_bottleneck(const struct lh_bursts *bursts, const struct lh_path *path, enum lh_op op);
