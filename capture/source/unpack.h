/* Decompresses an input: gzip or zstd, of any number of members or frames. */
#pragma once

#include "capture/source/input.h"

struct lh_unpacker;

enum { LH_UNPACK_MAGIC_BYTES = 4 };

bool lh_is_compressed(struct lh_cursor start);

/* `start` is the magic, and all that has been read from `input` so far. Release with lh_unpacker_close(). */
struct lh_unpacker *lh_unpacker_open(struct lh_input *input, struct lh_cursor start, struct lh_error *err);

/* Reads at least one byte, or sets `ending`, or both. Not to be called after that. */
size_t lh_unpacker_read(struct lh_unpacker *unpacker, uint8_t *into, size_t room_bytes, struct lh_ending *ending);

/* `unpacker` may be NULL. */
void lh_unpacker_close(struct lh_unpacker *unpacker);
