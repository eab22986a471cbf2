#include "tools/mesh/line.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/engine/channel.h"

#define MARK "longhaul-mesh "

enum { READ_BYTES = 4096, FULL_PIPE_MS = 1000 };

bool lh_line_fill(struct lh_line_reader *reader)
{
    reader->size_bytes -= reader->taken_bytes;
    if (reader->taken_bytes > 0)
        memmove(reader->bytes, reader->bytes + reader->taken_bytes, reader->size_bytes);
    reader->taken_bytes = 0;
    char *bytes =
        reader->size_bytes < LH_MESSAGE_MAX_BYTES ? realloc(reader->bytes, reader->size_bytes + READ_BYTES) : NULL;
    if (!bytes)
        return false;
    reader->bytes = bytes;
    ssize_t count = read(reader->fd, bytes + reader->size_bytes, READ_BYTES);
    if (count > 0)
        reader->size_bytes += (size_t)count;
    return count > 0 || (count < 0 && (errno == EINTR || errno == EAGAIN));
}

json_t *lh_line_take(struct lh_line_reader *reader)
{
    while (reader->taken_bytes < reader->size_bytes) {
        const char *line = reader->bytes + reader->taken_bytes;
        const char *end = memchr(line, '\n', reader->size_bytes - reader->taken_bytes);
        if (!end)
            break;
        reader->taken_bytes += (size_t)(end + 1 - line);
        const char *mark = memmem(line, (size_t)(end - line), MARK, strlen(MARK));
        json_t *message = mark ? json_loadb(mark + strlen(MARK), (size_t)(end - mark) - strlen(MARK), 0, NULL) : NULL;
        if (json_is_string(json_object_get(message, "type")))
            return message;
        json_decref(message);
    }
    return NULL;
}

json_t *lh_line_await(struct lh_line_reader *reader)
{
    json_t *message = lh_line_take(reader);
    while (!message && lh_line_fill(reader))
        message = lh_line_take(reader);
    return message;
}

void lh_line_close(struct lh_line_reader *reader)
{
    if (reader->fd >= 0)
        close(reader->fd);
    free(reader->bytes);
    *reader = (struct lh_line_reader){.fd = -1};
}

static bool write_all(int fd, const char *bytes, size_t size_bytes)
{
    while (size_bytes > 0) {
        ssize_t count = write(fd, bytes, size_bytes);
        if (count > 0) {
            bytes += count;
            size_bytes -= (size_t)count;
        } else if (errno != EINTR &&
                   (errno != EAGAIN || poll(&(struct pollfd){.fd = fd, .events = POLLOUT}, 1, FULL_PIPE_MS) == 0)) {
            return false;
        }
    }
    return true;
}

bool lh_line_send(int fd, json_t *message)
{
    char *text = message ? json_dumps(message, JSON_COMPACT | JSON_ENSURE_ASCII) : NULL, *line;
    int size_bytes = text ? asprintf(&line, MARK "%s\n", text) : -1;
    free(text);
    json_decref(message);
    if (size_bytes < 0)
        return false;
    bool sent = write_all(fd, line, (size_t)size_bytes);
    free(line);
    return sent;
}
