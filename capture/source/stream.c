/* Content comes in chunks. The window lies in the latest chunk, and what was left of the one before is copied to just
 * in front of it. Only a record that is larger than that room is put together in the buffer. */
#include "capture/source/stream.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/numbers.h"

/* A chunk is small enough to be still in the core's own cache when it is decoded. */
enum { CHUNK_BYTES = 128 << 10, FRONT_BYTES = 16 << 10, CHUNKS_AHEAD = 32 };

struct chunk {
    uint8_t bytes[FRONT_BYTES + CHUNK_BYTES];
    size_t count; /* after the front */
    uint64_t position;
    struct lh_ending ending;
};

/* May run on another thread, and so uses only the input and the unpacker. */
static bool fill_chunk(void *context, void *slot)
{
    struct lh_stream *stream = context;
    struct chunk *chunk = slot;
    if (stream->unpacker) {
        chunk->count = lh_unpacker_read(stream->unpacker, chunk->bytes + FRONT_BYTES, CHUNK_BYTES, &chunk->ending);
    } else {
        /* Some processors copy several times slower unless the file's offset is aligned as the memory is. */
        size_t room_bytes = CHUNK_BYTES - stream->input.read_bytes % LH_SLOT_ALIGNMENT;
        chunk->count = lh_input_read(&stream->input, chunk->bytes + FRONT_BYTES, room_bytes);
        chunk->ending = stream->input.ending;
    }
    chunk->position = stream->input.read_bytes;
    return chunk->ending.kind == LH_ENDING_NONE;
}

/* Puts the window at the start of the buffer, with room for `more_bytes` after it. */
static bool move_to_buffer(struct lh_stream *stream, size_t more_bytes)
{
    size_t needed_bytes = stream->window.left + more_bytes;
    uint8_t *buffer = needed_bytes > stream->buffer_bytes ? malloc(2 * needed_bytes) : stream->buffer;
    if (!buffer) {
        stream->ending = (struct lh_ending){LH_ENDING_FAILED, .code = ENOMEM};
        return false;
    }
    if (buffer != stream->window.at)
        stream->window.at = memmove(buffer, stream->window.at, stream->window.left);
    if (buffer != stream->buffer) {
        free(stream->buffer);
        stream->buffer = buffer;
        stream->buffer_bytes = 2 * needed_bytes;
    }
    return true;
}

static void add_chunk(struct lh_stream *stream)
{
    size_t left = stream->window.left;
    if (!move_to_buffer(stream, left > FRONT_BYTES ? CHUNK_BYTES : 0))
        return;
    struct chunk *chunk = lh_ahead_next(stream->ahead);
    if (!chunk)
        return;
    if (left > FRONT_BYTES)
        memcpy(stream->buffer + left, chunk->bytes + FRONT_BYTES, chunk->count);
    else
        stream->window.at = memcpy(chunk->bytes + FRONT_BYTES - left, stream->buffer, left);
    stream->window.left += chunk->count;
    stream->position = chunk->position;
    stream->ending = chunk->ending;
}

bool lh_stream_open(struct lh_stream *stream, const char *path, bool threaded, const atomic_bool *stop,
                    struct lh_error *err)
{
    *stream = (struct lh_stream){.buffer_bytes = FRONT_BYTES};
    struct lh_input *input = &stream->input;
    if (!lh_input_open(input, path, stop, err))
        return false;
    stream->size_bytes = input->size_bytes;
    stream->window.at = stream->buffer = malloc(FRONT_BYTES);
    if (!stream->buffer)
        return lh_fail_memory(err);

    struct lh_cursor *magic = &stream->window;
    while (magic->left < LH_UNPACK_MAGIC_BYTES && input->ending.kind == LH_ENDING_NONE)
        magic->left += lh_input_read(input, stream->buffer + magic->left, LH_UNPACK_MAGIC_BYTES - magic->left);
    if (lh_is_compressed(*magic)) {
        stream->unpacker = lh_unpacker_open(input, *magic, err);
        if (!stream->unpacker)
            return false;
        magic->left = 0;
    }

    /* Plain content is best decoded by the core that has just copied it. A thread that waits for a pipe could not be
     * joined until the whole source stops. */
    size_t chunks = threaded && stream->unpacker && !input->may_block ? CHUNKS_AHEAD : 1;
    stream->ahead = lh_ahead_open(fill_chunk, stream, sizeof(struct chunk), chunks, err);
    return stream->ahead != NULL;
}

const uint8_t *lh_stream_need(struct lh_stream *stream, size_t count)
{
    while (stream->window.left < count && stream->ending.kind == LH_ENDING_NONE)
        add_chunk(stream);
    return stream->window.left >= count ? stream->window.at : NULL;
}

bool lh_stream_skip(struct lh_stream *stream, size_t count)
{
    while (count > 0 && lh_stream_need(stream, 1)) {
        size_t step = LH_MIN(count, stream->window.left);
        lh_cursor_take(&stream->window, step);
        count -= step;
    }
    return count == 0;
}

void lh_stream_close(struct lh_stream *stream)
{
    lh_ahead_close(stream->ahead);
    lh_unpacker_close(stream->unpacker);
    free(stream->buffer);
    lh_input_close(&stream->input);
}
