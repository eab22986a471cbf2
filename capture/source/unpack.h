/* Decompresses an input: gzip or zstd, of any number of members or frames. */
#pragma once

#include "capture/source/input.h"

struct lh_unpacker;

enum { LH_UNPACK_MAGIC_BYTES = 4 };

bool lh_is_compressed(struct lh_cursor start);

/* `start` is the magic, and all that has been read from `input` so far. `input` is the unpacker's alone until
 * lh_unpacker_close(). With `threaded`, it decompresses ahead on a thread of its own. */
struct lh_unpacker *lh_unpacker_open(struct lh_input *input, struct lh_cursor start, bool threaded,
                                     struct lh_error *err);

/* Reads at least one byte, or else returns 0 and sets `ending`. */
size_t lh_unpacker_read(struct lh_unpacker *unpacker, uint8_t *into, size_t room_bytes, struct lh_ending *ending);

/* How much of the input went into what has been read. */
uint64_t lh_unpacker_position(const struct lh_unpacker *unpacker);

/* `unpacker` may be NULL. */
void lh_unpacker_close(struct lh_unpacker *unpacker);
