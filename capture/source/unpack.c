#include "capture/source/unpack.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>
#include <zstd_errors.h>

#include "capture/source/ahead.h"
#include "core/base/numbers.h"

enum { PACKED_BYTES = 128 << 10, CHUNK_BYTES = 256 << 10, CHUNKS_AHEAD = 16 };

struct chunk {
    size_t count;
    uint64_t position;
    struct lh_ending ending; /* of the last one */
    uint8_t bytes[CHUNK_BYTES];
};

struct lh_unpacker {
    struct lh_ahead *ahead;
    struct lh_cursor unread; /* of the latest chunk, which the next two are from */
    uint64_t position;
    struct lh_ending ending;

    /* The rest belongs to the thread that decompresses. */
    struct lh_input *input;
    ZSTD_DCtx *zstd; /* NULL for gzip */
    z_stream gzip;
    bool inside_frame;
    struct lh_cursor packed;
    uint8_t packed_bytes[PACKED_BYTES];
};

static bool is_gzip(struct lh_cursor start)
{
    return start.left >= 2 && lh_be16(start.at) == 0x1f8b;
}

bool lh_is_compressed(struct lh_cursor start)
{
    uint32_t magic = start.left >= LH_UNPACK_MAGIC_BYTES ? lh_le32(start.at) : 0;
    return is_gzip(start) || magic == ZSTD_MAGICNUMBER ||
           (magic & ZSTD_MAGIC_SKIPPABLE_MASK) == ZSTD_MAGIC_SKIPPABLE_START; /* pzstd starts with such a frame */
}

static void step_gzip(struct lh_unpacker *unpacker, struct chunk *chunk)
{
    if (!unpacker->inside_frame) {
        while (unpacker->packed.left > 0 && unpacker->packed.at[0] == 0)
            lh_cursor_take(&unpacker->packed, 1); /* as gzip does, allow padding after a member */
        if (unpacker->packed.left == 0)
            return;
    }
    z_stream *gzip = &unpacker->gzip;
    gzip->next_in = unpacker->packed.at;
    gzip->avail_in = (uInt)unpacker->packed.left;
    gzip->next_out = chunk->bytes + chunk->count;
    gzip->avail_out = (uInt)(CHUNK_BYTES - chunk->count);
    int status = inflate(gzip, Z_NO_FLUSH);
    unpacker->packed = (struct lh_cursor){gzip->next_in, gzip->avail_in};
    chunk->count = CHUNK_BYTES - gzip->avail_out;
    unpacker->inside_frame = status != Z_STREAM_END;
    if (status == Z_STREAM_END)
        inflateReset(gzip);
    else if (status == Z_MEM_ERROR)
        chunk->ending = (struct lh_ending){LH_ENDING_FAILED, .code = ENOMEM};
    else if (status != Z_OK && status != Z_BUF_ERROR)
        chunk->ending = (struct lh_ending){LH_ENDING_CUT, "has damaged gzip data"};
}

static void step_zstd(struct lh_unpacker *unpacker, struct chunk *chunk)
{
    if (!unpacker->inside_frame && unpacker->packed.left == 0)
        return;
    ZSTD_inBuffer in = {unpacker->packed.at, unpacker->packed.left, 0};
    ZSTD_outBuffer out = {chunk->bytes, CHUNK_BYTES, chunk->count};
    size_t status = ZSTD_decompressStream(unpacker->zstd, &out, &in);
    lh_cursor_take(&unpacker->packed, in.pos);
    chunk->count = out.pos;
    unpacker->inside_frame = status != 0;
    if (ZSTD_getErrorCode(status) == ZSTD_error_memory_allocation)
        chunk->ending = (struct lh_ending){LH_ENDING_FAILED, .code = ENOMEM};
    else if (ZSTD_getErrorCode(status) == ZSTD_error_frameParameter_windowTooLarge)
        chunk->ending = (struct lh_ending){LH_ENDING_CUT, "needs a zstd window of over 128 MiB (zstd -d --long=31)"};
    else if (ZSTD_isError(status))
        chunk->ending = (struct lh_ending){LH_ENDING_CUT, "has damaged zstd data"};
}

static struct lh_ending ending_of(const struct lh_unpacker *unpacker)
{
    if (unpacker->input->ending.kind != LH_ENDING_WHOLE || !unpacker->inside_frame)
        return unpacker->input->ending;
    return (struct lh_ending){LH_ENDING_CUT,
                              unpacker->zstd ? "ends inside its zstd data" : "ends inside its gzip data"};
}

static bool fill_chunk(void *context, void *slot)
{
    struct lh_unpacker *unpacker = context;
    struct chunk *chunk = slot;
    chunk->count = 0;
    while (chunk->count < CHUNK_BYTES && chunk->ending.kind == LH_ENDING_NONE) {
        /* Step before reading: the library may hold output back, and a pipe may have no more for a long time. */
        (unpacker->zstd ? step_zstd : step_gzip)(unpacker, chunk);
        if (unpacker->packed.left > 0 || chunk->count == CHUNK_BYTES || chunk->ending.kind != LH_ENDING_NONE)
            continue;
        if (chunk->count > 0 && unpacker->input->may_block)
            break;
        unpacker->packed.at = unpacker->packed_bytes;
        unpacker->packed.left = lh_input_read(unpacker->input, unpacker->packed_bytes, PACKED_BYTES);
        if (unpacker->packed.left == 0)
            chunk->ending = ending_of(unpacker);
    }
    chunk->position = unpacker->input->read_bytes;
    return chunk->ending.kind == LH_ENDING_NONE;
}

static bool start_library(struct lh_unpacker *unpacker)
{
    enum { GZIP_WRAPPER = 16 };
    if (is_gzip(unpacker->packed))
        return inflateInit2(&unpacker->gzip, GZIP_WRAPPER + MAX_WBITS) == Z_OK;
    unpacker->zstd = ZSTD_createDCtx();
    return unpacker->zstd != NULL;
}

struct lh_unpacker *lh_unpacker_open(struct lh_input *input, struct lh_cursor start, bool threaded,
                                     struct lh_error *err)
{
    struct lh_unpacker *unpacker = calloc(1, sizeof *unpacker);
    if (unpacker) {
        unpacker->input = input;
        unpacker->packed = (struct lh_cursor){memcpy(unpacker->packed_bytes, start.at, start.left), start.left};
        if (start_library(unpacker))
            unpacker->ahead =
                lh_ahead_open(fill_chunk, unpacker, sizeof(struct chunk), threaded ? CHUNKS_AHEAD : 1, err);
        if (unpacker->ahead)
            return unpacker;
    }
    lh_unpacker_close(unpacker);
    (void)lh_fail_memory(err);
    return NULL;
}

size_t lh_unpacker_read(struct lh_unpacker *unpacker, uint8_t *into, size_t room_bytes, struct lh_ending *ending)
{
    while (unpacker->unread.left == 0) {
        if (unpacker->ending.kind != LH_ENDING_NONE) {
            *ending = unpacker->ending;
            return 0;
        }
        const struct chunk *chunk = lh_ahead_next(unpacker->ahead);
        if (chunk) {
            unpacker->unread = (struct lh_cursor){chunk->bytes, chunk->count};
            unpacker->position = chunk->position;
            unpacker->ending = chunk->ending;
        }
    }
    size_t count = LH_MIN(room_bytes, unpacker->unread.left);
    memcpy(into, lh_cursor_take(&unpacker->unread, count), count);
    return count;
}

uint64_t lh_unpacker_position(const struct lh_unpacker *unpacker)
{
    return unpacker->position;
}

void lh_unpacker_close(struct lh_unpacker *unpacker)
{
    if (!unpacker)
        return;
    lh_ahead_close(unpacker->ahead);
    ZSTD_freeDCtx(unpacker->zstd);
    inflateEnd(&unpacker->gzip);
    free(unpacker);
}
