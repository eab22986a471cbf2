/* A window that slides over the content of a capture file, which is decompressed if need be. */
#pragma once

#include "capture/source/ahead.h"
#include "capture/source/unpack.h"

struct lh_stream {
    struct lh_cursor window; /* read and not yet consumed; parsers take from it */
    struct lh_ending ending; /* what follows the window, once that is known */
    uint64_t position;       /* how far into the stored bytes the window ends */
    uint64_t size_bytes;     /* as stored; 0 for a pipe or the like */

    /* The rest is the stream's own. */
    struct lh_input input;
    struct lh_unpacker *unpacker; /* NULL if the content is not compressed */
    struct lh_ahead *ahead;
    uint8_t *buffer; /* holds the window whenever the latest chunk does not */
    size_t buffer_bytes;
};

/* With `threaded`, a thread of its own decompresses ahead. The stream must stay where it is. Release with
 * lh_stream_close(), also after a failure. */
bool lh_stream_open(struct lh_stream *stream, const char *path, bool threaded, const atomic_bool *stop,
                    struct lh_error *err);

/* Makes the window hold at least `count` bytes, and returns its start; NULL if the content ends first. If it has to
 * read, it moves the window, and what was taken from it before is gone. */
const uint8_t *lh_stream_need(struct lh_stream *stream, size_t count);

/* Consumes any number of bytes. False if the content ends first. */
bool lh_stream_skip(struct lh_stream *stream, size_t count);

void lh_stream_close(struct lh_stream *stream);
