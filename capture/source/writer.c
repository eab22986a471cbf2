/* libpcap's own writer reports neither a failed write nor a failed close, and the format is two small headers. */
#include "capture/source/writer.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/clock.h"
#include "core/base/numbers.h"

struct lh_writer {
    FILE *file;
    uint32_t snap_bytes;
    int code; /* of the first failure */
    char buffer[256 << 10];
    char path[];
};

static bool fail_to_write(const char *path, int code, struct lh_error *err)
{
    bool full = code == ENOSPC || code == EDQUOT || code == EFBIG;
    return lh_fail(err, full ? "free some space, or write to another disk" : "check the path and its permissions",
                   "cannot write %s: %s", path, strerror(code));
}

static void put(struct lh_writer *writer, const void *bytes, size_t count)
{
    if (writer->code == 0 && fwrite_unlocked(bytes, 1, count, writer->file) != count)
        writer->code = errno;
}

struct lh_writer *lh_writer_open(const char *path, enum lh_link_type link_type, uint32_t snap_bytes,
                                 struct lh_error *err)
{
    size_t path_bytes = strlen(path) + 1;
    struct lh_writer *writer = calloc(1, sizeof *writer + path_bytes);
    if (!writer) {
        (void)lh_fail_memory(err);
        return NULL;
    }
    writer->file = fopen(path, "we");
    if (!writer->file) {
        fail_to_write(path, errno, err);
        free(writer);
        return NULL;
    }
    setvbuf(writer->file, writer->buffer, _IOFBF, sizeof writer->buffer);
    memcpy(writer->path, path, path_bytes);
    writer->snap_bytes = snap_bytes;

    const struct {
        uint32_t magic;
        uint16_t major, minor;
        uint32_t unused[2], snap_bytes, link_type;
    } header = {0xa1b23c4d, 2, 4, {0}, snap_bytes, link_type};
    put(writer, &header, sizeof header);
    if (fflush(writer->file) == 0) /* so that a disk that is full already is known before a long run */
        return writer;
    writer->code = errno;
    lh_writer_close(writer, err);
    return NULL;
}

bool lh_writer_add(struct lh_writer *writer, const struct lh_record *record, struct lh_error *err)
{
    uint32_t kept_bytes = LH_MIN(record->kept_bytes, writer->snap_bytes);
    const uint32_t header[] = {(uint32_t)(record->time_ns / LH_NS_PER_S), (uint32_t)(record->time_ns % LH_NS_PER_S),
                               kept_bytes, record->wire_bytes};
    put(writer, header, sizeof header);
    put(writer, record->bytes, kept_bytes);
    return writer->code == 0 || fail_to_write(writer->path, writer->code, err);
}

bool lh_writer_close(struct lh_writer *writer, struct lh_error *err)
{
    if (!writer)
        return true;
    if (fclose(writer->file) != 0 && writer->code == 0)
        writer->code = errno;
    bool whole = writer->code == 0 || fail_to_write(writer->path, writer->code, err);
    free(writer);
    return whole;
}
