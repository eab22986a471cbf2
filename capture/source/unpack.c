#include "capture/source/unpack.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>
#include <zstd_errors.h>

enum { PACKED_BYTES = 128 << 10 };

struct output {
    uint8_t *bytes;
    size_t count, room_bytes;
    struct lh_ending ending;
};

struct lh_unpacker {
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

static void step_gzip(struct lh_unpacker *unpacker, struct output *out)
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
    gzip->next_out = out->bytes + out->count;
    gzip->avail_out = (uInt)(out->room_bytes - out->count);
    int status = inflate(gzip, Z_NO_FLUSH);
    unpacker->packed = (struct lh_cursor){gzip->next_in, gzip->avail_in};
    out->count = out->room_bytes - gzip->avail_out;
    unpacker->inside_frame = status != Z_STREAM_END;
    if (status == Z_STREAM_END)
        inflateReset(gzip);
    else if (status == Z_MEM_ERROR)
        out->ending = (struct lh_ending){LH_ENDING_FAILED, .code = ENOMEM};
    else if (status != Z_OK && status != Z_BUF_ERROR)
        out->ending = (struct lh_ending){LH_ENDING_CUT, "has damaged gzip data"};
}

static void step_zstd(struct lh_unpacker *unpacker, struct output *out)
{
    if (!unpacker->inside_frame && unpacker->packed.left == 0)
        return;
    ZSTD_inBuffer in = {unpacker->packed.at, unpacker->packed.left, 0};
    ZSTD_outBuffer to = {out->bytes, out->room_bytes, out->count};
    size_t status = ZSTD_decompressStream(unpacker->zstd, &to, &in);
    lh_cursor_take(&unpacker->packed, in.pos);
    out->count = to.pos;
    unpacker->inside_frame = status != 0;
    if (ZSTD_getErrorCode(status) == ZSTD_error_memory_allocation)
        out->ending = (struct lh_ending){LH_ENDING_FAILED, .code = ENOMEM};
    else if (ZSTD_getErrorCode(status) == ZSTD_error_frameParameter_windowTooLarge)
        out->ending = (struct lh_ending){LH_ENDING_CUT, "needs a zstd window of over 128 MiB (zstd -d --long=31)"};
    else if (ZSTD_isError(status))
        out->ending = (struct lh_ending){LH_ENDING_CUT, "has damaged zstd data"};
}

static struct lh_ending ending_of(const struct lh_unpacker *unpacker)
{
    if (unpacker->input->ending.kind != LH_ENDING_WHOLE || !unpacker->inside_frame)
        return unpacker->input->ending;
    return (struct lh_ending){LH_ENDING_CUT,
                              unpacker->zstd ? "ends inside its zstd data" : "ends inside its gzip data"};
}

size_t lh_unpacker_read(struct lh_unpacker *unpacker, uint8_t *into, size_t room_bytes, struct lh_ending *ending)
{
    struct output out = {.room_bytes = room_bytes};
    out.bytes = into;
    while (out.count < room_bytes && out.ending.kind == LH_ENDING_NONE) {
        /* Step before reading: the library may hold output back, and a pipe may have no more for a long time. */
        (unpacker->zstd ? step_zstd : step_gzip)(unpacker, &out);
        if (unpacker->packed.left > 0 || out.ending.kind != LH_ENDING_NONE)
            continue;
        if (out.count > 0)
            break;
        unpacker->packed.at = unpacker->packed_bytes;
        unpacker->packed.left = lh_input_read(unpacker->input, unpacker->packed_bytes, PACKED_BYTES);
        if (unpacker->packed.left == 0)
            out.ending = ending_of(unpacker);
    }
    *ending = out.ending;
    return out.count;
}

static bool start_library(struct lh_unpacker *unpacker)
{
    enum { GZIP_WRAPPER = 16 };
    if (is_gzip(unpacker->packed))
        return inflateInit2(&unpacker->gzip, GZIP_WRAPPER + MAX_WBITS) == Z_OK;
    unpacker->zstd = ZSTD_createDCtx();
    return unpacker->zstd != NULL;
}

struct lh_unpacker *lh_unpacker_open(struct lh_input *input, struct lh_cursor start, struct lh_error *err)
{
    struct lh_unpacker *unpacker = calloc(1, sizeof *unpacker);
    if (unpacker) {
        unpacker->input = input;
        unpacker->packed = (struct lh_cursor){memcpy(unpacker->packed_bytes, start.at, start.left), start.left};
        if (start_library(unpacker))
            return unpacker;
    }
    lh_unpacker_close(unpacker);
    (void)lh_fail_memory(err);
    return NULL;
}

void lh_unpacker_close(struct lh_unpacker *unpacker)
{
    if (!unpacker)
        return;
    ZSTD_freeDCtx(unpacker->zstd);
    inflateEnd(&unpacker->gzip);
    free(unpacker);
}
