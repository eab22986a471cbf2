/* A window that slides over the content of a capture file, which is decompressed if need be. */
#pragma once

#include "capture/source/unpack.h"

struct lh_stream {
    struct lh_cursor window; /* read and not yet consumed; parsers take from it */
    struct lh_ending ending; /* set once lh_stream_need() has failed */
    struct lh_input input;
    struct lh_unpacker *unpacker;
    uint8_t *buffer;
    size_t buffer_bytes;
};

/* The stream must stay where it is. Release with lh_stream_close(), also after a failure. */
bool lh_stream_open(struct lh_stream *stream, const struct lh_origin *origin, bool threaded, const atomic_bool *stop,
                    struct lh_error *err);

/* Makes the window hold at least `count` bytes, and returns its start; NULL if the content ends first. If it has to
 * read, it moves the window, and what was taken from it before is gone. */
const uint8_t *lh_stream_need(struct lh_stream *stream, size_t count);

/* Consumes any number of bytes. False if the content ends first. */
bool lh_stream_skip(struct lh_stream *stream, size_t count);

/* How far into the stored bytes it is. */
uint64_t lh_stream_position(const struct lh_stream *stream);

void lh_stream_close(struct lh_stream *stream);
