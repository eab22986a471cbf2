/* Runs a producer ahead of its consumer, on a thread of its own, through a ring of equal slots. */
#pragma once

#include <stddef.h>

#include "core/base/error.h"

struct lh_ahead;

enum { LH_SLOT_ALIGNMENT = 64 }; /* a cache line */

/* Fills one slot, which is zeroed before its first use. Returns false if that was the last. */
typedef bool lh_ahead_fill(void *context, void *slot);

/* With one slot, or if no thread can be had, lh_ahead_next() does the filling. Release with lh_ahead_close(). */
struct lh_ahead *lh_ahead_open(lh_ahead_fill *fill, void *context, size_t slot_bytes, size_t slots,
                               struct lh_error *err);

/* Gives back the previous slot and returns the next; NULL if that is not ready within a tenth of a second.
 * Not to be called after the last slot. */
void *lh_ahead_next(struct lh_ahead *ahead);

/* Waits for a fill that is under way. `ahead` may be NULL. */
void lh_ahead_close(struct lh_ahead *ahead);
