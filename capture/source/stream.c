#include "capture/source/stream.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/numbers.h"

/* Small enough that what the kernel has just copied is still in the core's own cache when it is decoded. */
enum { BUFFER_BYTES = 128 << 10 };

static size_t read_more(struct lh_stream *stream, size_t room_bytes)
{
    uint8_t *into = stream->buffer + stream->window.left;
    if (stream->unpacker)
        return lh_unpacker_read(stream->unpacker, into, room_bytes, &stream->ending);
    size_t count = lh_input_read(&stream->input, into, room_bytes);
    stream->ending = stream->input.ending;
    return count;
}

/* The window is at the start of the buffer. Reads until it holds `count` bytes, and never beyond `most`. */
static bool fill(struct lh_stream *stream, size_t count, size_t most)
{
    while (stream->window.left < count && stream->ending.kind == LH_ENDING_NONE)
        stream->window.left += read_more(stream, most - stream->window.left);
    return stream->window.left >= count;
}

bool lh_stream_open(struct lh_stream *stream, const struct lh_origin *origin, bool threaded, const atomic_bool *stop,
                    struct lh_error *err)
{
    *stream = (struct lh_stream){.buffer_bytes = BUFFER_BYTES};
    if (!lh_input_open(&stream->input, origin, stop, err))
        return false;
    stream->window.at = stream->buffer = malloc(BUFFER_BYTES);
    if (!stream->buffer)
        return lh_fail_memory(err);
    if (!fill(stream, LH_UNPACK_MAGIC_BYTES, LH_UNPACK_MAGIC_BYTES) || !lh_is_compressed(stream->window))
        return true;

    /* A thread that waits for a pipe could not be joined until the whole source stops. */
    stream->unpacker = lh_unpacker_open(&stream->input, stream->window, threaded && !stream->input.may_block, err);
    stream->window.left = 0;
    return stream->unpacker != NULL;
}

const uint8_t *lh_stream_need(struct lh_stream *stream, size_t count)
{
    if (stream->window.left >= count)
        return stream->window.at;
    stream->window.at = memmove(stream->buffer, stream->window.at, stream->window.left);
    if (count > stream->buffer_bytes) {
        uint8_t *larger = realloc(stream->buffer, 2 * count);
        if (!larger) {
            stream->ending = (struct lh_ending){LH_ENDING_FAILED, .code = ENOMEM};
            return NULL;
        }
        stream->window.at = stream->buffer = larger;
        stream->buffer_bytes = 2 * count;
    }
    return fill(stream, count, stream->buffer_bytes) ? stream->window.at : NULL;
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

uint64_t lh_stream_position(const struct lh_stream *stream)
{
    return stream->unpacker ? lh_unpacker_position(stream->unpacker) : stream->input.read_bytes;
}

void lh_stream_close(struct lh_stream *stream)
{
    lh_unpacker_close(stream->unpacker);
    free(stream->buffer);
    lh_input_close(&stream->input);
}
