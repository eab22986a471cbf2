/* libpcap's own writer reports neither a failed write nor a failed close, and the format is two small headers. */
#include "capture/source/writer.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/clock.h"
#include "core/base/numbers.h"
#include "core/base/output_file.h"

struct lh_writer {
    struct lh_output_file file;
    uint32_t snap_bytes;
    int code; /* of the first failure */
    char buffer[256 << 10];
    char path[];
};

/* A closed pipe is a fault here, since the capture is not all that the user asked for. */
static bool check(const struct lh_writer *writer, struct lh_error *err)
{
    if (writer->code == EPIPE)
        return lh_fail(err, "keep it reading until the capture ends", "the reader of %s has left", writer->path);
    return writer->code == 0 || lh_fail_to_write(err, writer->path, writer->code);
}

static void put(struct lh_writer *writer, const void *bytes, size_t count)
{
    if (writer->code == 0 && fwrite_unlocked(bytes, 1, count, writer->file.stream) != count)
        writer->code = errno;
}

static bool flush(struct lh_writer *writer, struct lh_error *err)
{
    if (writer->code == 0 && fflush(writer->file.stream) != 0)
        writer->code = errno;
    return check(writer, err);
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
    if (!lh_output_file_open(&writer->file, memcpy(writer->path, path, path_bytes), err)) {
        free(writer);
        return NULL;
    }
    if (writer->file.stream != stdout) /* which would outlast the buffer */
        setvbuf(writer->file.stream, writer->buffer, _IOFBF, sizeof writer->buffer);
    writer->snap_bytes = snap_bytes;

    const struct {
        uint32_t magic;
        uint16_t major, minor;
        uint32_t unused[2], snap_bytes, link_type;
    } header = {0xa1b23c4d, 2, 4, {0}, snap_bytes, link_type};
    put(writer, &header, sizeof header);
    if (flush(writer, err)) /* so that a disk that is full already is known before a long run */
        return writer;
    lh_writer_discard(writer);
    return NULL;
}

void lh_writer_show_early(struct lh_writer *writer)
{
    lh_output_file_show_early(&writer->file);
}

bool lh_writer_add(struct lh_writer *writer, const struct lh_record *record, struct lh_error *err)
{
    uint32_t kept_bytes = LH_MIN(record->kept_bytes, writer->snap_bytes);
    const uint32_t header[] = {(uint32_t)(record->time_ns / LH_NS_PER_S), (uint32_t)(record->time_ns % LH_NS_PER_S),
                               kept_bytes, record->wire_bytes};
    put(writer, header, sizeof header);
    put(writer, record->bytes, kept_bytes);
    return check(writer, err);
}

bool lh_writer_close(struct lh_writer *writer, struct lh_error *err)
{
    if (!writer)
        return true;
    if (!flush(writer, err)) {
        lh_writer_discard(writer);
        return false;
    }
    bool whole = lh_output_file_commit(&writer->file, err);
    free(writer);
    return whole;
}

void lh_writer_discard(struct lh_writer *writer)
{
    if (writer)
        lh_output_file_discard(&writer->file);
    free(writer);
}
