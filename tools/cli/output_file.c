#include "tools/cli/output_file.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static bool fail_to_write(const char *name, int cause, struct lh_error *err)
{
    if (cause == EPIPE) {
        *err = (struct lh_error){0};
        return false;
    }
    const char *remedy = cause == ENOSPC || cause == EDQUOT || cause == EFBIG
                             ? "free some space, or write to another disk"
                             : "name a file in a folder that exists and that you may write to";
    return lh_fail(err, remedy, "cannot write %s: %s", name, strerror(cause));
}

/* The full name of the file that `path` leads to, or would create. Sets errno on failure. */
static bool resolve(const char *path, char target[PATH_MAX])
{
    if (realpath(path, target))
        return true;
    if (errno != ENOENT)
        return false;
    const char *slash = strrchr(path, '/');
    const char *leaf = slash ? slash + 1 : path;
    char folder[PATH_MAX + 1];
    snprintf(folder, sizeof folder, "%.*s.", (int)(leaf - path), path);
    if (!realpath(folder, target))
        return false;
    size_t length = strlen(target);
    errno = ENAMETOOLONG;
    return (size_t)snprintf(target + length, PATH_MAX - length, "/%s", leaf) < PATH_MAX - length;
}

static bool is_special(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && !S_ISREG(status.st_mode);
}

bool lh_same_file(const char *a, const char *b)
{
    struct stat a_status;
    struct stat b_status;
    if (stat(a, &a_status) == 0 && stat(b, &b_status) == 0)
        return S_ISREG(a_status.st_mode) && a_status.st_dev == b_status.st_dev && a_status.st_ino == b_status.st_ino;
    char a_target[PATH_MAX];
    char b_target[PATH_MAX];
    return resolve(a, a_target) && resolve(b, b_target) && strcmp(a_target, b_target) == 0;
}

bool lh_output_file_check(const char *path, struct lh_error *err)
{
    struct stat status;
    bool exists = stat(path, &status) == 0;
    if (exists && S_ISDIR(status.st_mode))
        return fail_to_write(path, EISDIR, err);
    if (exists && access(path, W_OK) != 0)
        return fail_to_write(path, errno, err);
    char target[PATH_MAX];
    if (!is_special(path) && (!resolve(path, target) || access(dirname(target), W_OK) != 0))
        return fail_to_write(path, errno, err);
    return true;
}

/* The mode that the file has, or that creating it would give. */
static mode_t mode_for(const char *target)
{
    struct stat status;
    if (stat(target, &status) == 0)
        return status.st_mode & 0777;
    mode_t mask = umask(0);
    umask(mask);
    return 0666 & ~mask;
}

static bool open_temporary(struct lh_output_file *file, struct lh_error *err)
{
    if (!resolve(file->name, file->target))
        return fail_to_write(file->name, errno, err);
    snprintf(file->temporary, sizeof file->temporary, "%s.XXXXXX", file->target);
    int descriptor = mkostemp(file->temporary, O_CLOEXEC);
    if (descriptor < 0)
        return fail_to_write(file->name, errno, err);
    fchmod(descriptor, mode_for(file->target)); /* some file systems have no modes */
    file->stream = fdopen(descriptor, "w");
    if (file->stream)
        return true;
    int cause = errno;
    close(descriptor);
    unlink(file->temporary);
    return fail_to_write(file->name, cause, err);
}

bool lh_output_file_open(struct lh_output_file *file, const char *path, struct lh_error *err)
{
    if (!path || strcmp(path, "-") == 0 || strcmp(path, "/dev/stdout") == 0) {
        *file = (struct lh_output_file){.stream = stdout, .name = "to standard output"};
        return true;
    }
    *file = (struct lh_output_file){.name = path};
    if (!is_special(path))
        return open_temporary(file, err);
    file->stream = fopen(path, "we");
    return file->stream || fail_to_write(path, errno, err);
}

void lh_output_file_discard(struct lh_output_file *file)
{
    if (file->stream && file->stream != stdout)
        fclose(file->stream);
    if (file->temporary[0])
        unlink(file->temporary);
}

bool lh_output_file_commit(struct lh_output_file *file, struct lh_error *err)
{
    bool written = fflush(file->stream) == 0 && !ferror(file->stream);
    if (written && file->temporary[0]) {
        written = fsync(fileno(file->stream)) == 0 && rename(file->temporary, file->target) == 0;
        if (written)
            file->temporary[0] = '\0';
    }
    int cause = errno;
    lh_output_file_discard(file);
    return written || fail_to_write(file->name, cause, err);
}
