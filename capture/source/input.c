#include "capture/source/input.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/base/text_file.h"

enum { PIPE_BYTES = 1 << 20, STOP_CHECK_MS = 100 };

static const char *remedy_for(int code)
{
    if (code == EMFILE)
        return "raise ulimit -n: files that overlap in time are all open at once";
    return code == EACCES ? "make it readable; tcpdump often leaves its files to root" : "check the path";
}

bool lh_input_open(struct lh_input *input, const char *path, const atomic_bool *stop, struct lh_error *err)
{
    *input = (struct lh_input){.stop = stop};
    const char *name = lh_text_file_name(path);
    bool standard_input = strcmp(path, "-") == 0;
    input->fd = standard_input ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0) : open(path, O_RDONLY | O_CLOEXEC);
    struct stat status;
    if (input->fd < 0 || fstat(input->fd, &status) != 0)
        return lh_fail(err, remedy_for(errno), "cannot open %s: %s", name, strerror(errno));
    if (S_ISDIR(status.st_mode))
        return lh_fail(err, "name the capture files in it", "%s is a folder", name);
    if (isatty(input->fd))
        return lh_fail(err, "name a file, or pipe a capture in: tcpdump -w - | longhaul analyze -", "%s is a terminal",
                       name);

    /* Standard input may be a file, but it cannot be opened again, and may not be at its start. */
    input->may_block = !S_ISREG(status.st_mode) || standard_input;
    input->size_bytes = input->may_block ? 0 : (uint64_t)status.st_size;
    if (S_ISFIFO(status.st_mode))
        fcntl(input->fd, F_SETPIPE_SZ, PIPE_BYTES); /* these two only add speed, so they may fail */
    else
        posix_fadvise(input->fd, 0, 0, POSIX_FADV_SEQUENTIAL);
    return true;
}

/* False if told to stop first. */
static bool wait_until_readable(const struct lh_input *input)
{
    struct pollfd wanted = {.fd = input->fd, .events = POLLIN};
    while (!atomic_load(input->stop)) {
        int ready = poll(&wanted, 1, STOP_CHECK_MS);
        if (ready > 0 || (ready < 0 && errno != EINTR))
            return true;
    }
    return false;
}

static size_t read_descriptor(struct lh_input *input, uint8_t *into, size_t room_bytes)
{
    while (!input->may_block || wait_until_readable(input)) {
        ssize_t count = read(input->fd, into, room_bytes);
        if (count >= 0)
            return (size_t)count;
        if (errno != EINTR && errno != EAGAIN) {
            input->ending = (struct lh_ending){LH_ENDING_FAILED, .code = errno};
            return 0;
        }
    }
    input->ending.kind = LH_ENDING_STOPPED;
    return 0;
}

size_t lh_input_read(struct lh_input *input, uint8_t *into, size_t room_bytes)
{
    if (input->ending.kind != LH_ENDING_NONE)
        return 0;
    size_t count = read_descriptor(input, into, room_bytes);
    input->read_bytes += count;
    if (count == 0 && input->ending.kind == LH_ENDING_NONE) {
        bool shrank = input->read_bytes < input->size_bytes;
        input->ending = (struct lh_ending){shrank ? LH_ENDING_CUT : LH_ENDING_WHOLE, "shrank while it was read"};
    }
    return count;
}

void lh_input_close(struct lh_input *input)
{
    if (input->fd >= 0)
        close(input->fd);
}
