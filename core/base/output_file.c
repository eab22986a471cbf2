#include "core/base/output_file.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* It does not grow from the file's own name, which may be as long as a name can be. */
#define TEMPORARY_SUFFIX ".part"
#define TEMPORARY_NAME "longhaul-XXXXXX" TEMPORARY_SUFFIX

enum { LINKS_MAX = 40 }; /* as in the kernel */

bool lh_fail_to_write(struct lh_error *err, const char *name, int cause)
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

static const char *leaf_of(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

/* The path of `name` as seen from the folder that holds `path`. Sets errno on failure, as do the next two. */
static bool path_beside(const char *path, const char *name, char joined[PATH_MAX])
{
    int folder_length = name[0] == '/' ? 0 : (int)(leaf_of(path) - path);
    errno = ENAMETOOLONG;
    return snprintf(joined, PATH_MAX, "%.*s%s", folder_length, path, name) < PATH_MAX;
}

static bool resolve_folder(const char *path, char target[PATH_MAX])
{
    char folder[PATH_MAX];
    if (!path_beside(path, ".", folder) || !realpath(folder, target))
        return false;
    size_t length = strlen(target);
    errno = ENAMETOOLONG;
    return (size_t)snprintf(target + length, PATH_MAX - length, "/%s", leaf_of(path)) < PATH_MAX - length;
}

/* The descriptor of ours that a resolved path names, or -1. */
static int descriptor_of(const char *target)
{
    char folder[32];
    size_t length = (size_t)snprintf(folder, sizeof folder, "/proc/%d/fd/", getpid());
    if (strncmp(target, folder, length) != 0)
        return -1;
    char *end;
    long number = strtol(target + length, &end, 10);
    return end > target + length && *end == '\0' && number <= INT_MAX ? (int)number : -1;
}

/* Unlike realpath(), follows a link to a file that does not exist yet, and stops at a descriptor. */
static bool resolve(const char *path, char target[PATH_MAX])
{
    char next[PATH_MAX];
    for (int links = 0; links < LINKS_MAX; links++, path = next) {
        char link[PATH_MAX] = "";
        if (!resolve_folder(path, target))
            return false;
        if (descriptor_of(target) >= 0 || readlink(target, link, sizeof link - 1) < 0)
            return true;
        if (!path_beside(target, link, next))
            return false;
    }
    errno = ELOOP;
    return false;
}

bool lh_names_descriptor(const char *path)
{
    char target[PATH_MAX];
    return resolve(path, target) && descriptor_of(target) >= 0;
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
    char target[PATH_MAX];
    if (!resolve(path, target))
        return lh_fail_to_write(err, path, errno);
    if (descriptor_of(target) >= 0) {
        int flags = fcntl(descriptor_of(target), F_GETFL);
        return (flags >= 0 && (flags & O_ACCMODE) != O_RDONLY) || lh_fail_to_write(err, path, EBADF);
    }
    struct stat old;
    bool exists = stat(path, &old) == 0;
    if (exists && S_ISDIR(old.st_mode))
        return lh_fail_to_write(err, path, EISDIR);
    if (exists ? access(path, W_OK) != 0 : errno != ENOENT)
        return lh_fail_to_write(err, path, errno);
    return (exists && !S_ISREG(old.st_mode)) || access(dirname(target), W_OK) == 0 ||
           lh_fail_to_write(err, path, errno);
}

/* Failure is no fault here: some file systems have no modes, and only root can give a file away. */
static void take_over_permissions(int descriptor, const struct stat *old)
{
    bool same_group =
        fchown(descriptor, old->st_uid, old->st_gid) == 0 || fchown(descriptor, (uid_t)-1, old->st_gid) == 0;
    fchmod(descriptor, old->st_mode & (S_IRWXU | (same_group ? S_IRWXG : 0) | S_IRWXO));
}

static void give_usual_permissions(int descriptor)
{
    mode_t mask = umask(S_IRWXG | S_IRWXO);
    umask(mask);
    fchmod(descriptor, 0666 & ~mask);
}

/* Gives -1 and sets errno on failure. */
static int open_descriptor(struct lh_output_file *file)
{
    if (!resolve(file->name, file->target))
        return -1;
    if (descriptor_of(file->target) >= 0) /* opened anew, its file would be written from the start */
        return fcntl(descriptor_of(file->target), F_DUPFD_CLOEXEC, 0);
    struct stat old;
    bool exists = stat(file->name, &old) == 0;
    if (exists && !S_ISREG(old.st_mode))
        return open(file->name, O_WRONLY | O_CLOEXEC | O_NOCTTY);

    int descriptor = path_beside(file->target, TEMPORARY_NAME, file->temporary)
                         ? mkostemps(file->temporary, sizeof TEMPORARY_SUFFIX - 1, O_CLOEXEC)
                         : -1;
    if (descriptor < 0)
        file->temporary[0] = '\0';
    else if (exists)
        take_over_permissions(descriptor, &old);
    else
        give_usual_permissions(descriptor);
    return descriptor;
}

bool lh_output_file_open(struct lh_output_file *file, const char *path, struct lh_error *err)
{
    if (path && strcmp(path, "/dev/stderr") == 0) {
        *file = (struct lh_output_file){.stream = stderr, .name = "to standard error"};
        return true;
    }
    if (!path || strcmp(path, "-") == 0 || strcmp(path, "/dev/stdout") == 0) {
        *file = (struct lh_output_file){.stream = stdout, .name = "to standard output"};
        return true;
    }
    *file = (struct lh_output_file){.name = path};
    int descriptor = open_descriptor(file);
    file->stream = descriptor >= 0 ? fdopen(descriptor, "w") : NULL;
    if (file->stream)
        return true;
    int cause = errno;
    if (descriptor >= 0)
        close(descriptor);
    lh_output_file_discard(file);
    return lh_fail_to_write(err, path, cause);
}

static bool put_in_place(struct lh_output_file *file)
{
    if (rename(file->temporary, file->target) != 0)
        return false;
    file->temporary[0] = '\0';
    return true;
}

void lh_output_file_show_early(struct lh_output_file *file)
{
    struct stat old;
    if (file->temporary[0] && (stat(file->target, &old) == 0 ? old.st_size == 0 : errno == ENOENT))
        put_in_place(file);
}

static bool is_standard(const FILE *stream)
{
    return stream == stdout || stream == stderr;
}

void lh_output_file_discard(struct lh_output_file *file)
{
    if (file->stream && !is_standard(file->stream))
        fclose(file->stream);
    if (file->temporary[0])
        unlink(file->temporary);
}

bool lh_output_file_commit(struct lh_output_file *file, struct lh_error *err)
{
    bool written = fflush(file->stream) == 0 && !ferror(file->stream);
    if (written && !is_standard(file->stream)) {
        written = !file->temporary[0] || fsync(fileno(file->stream)) == 0;
        written &= fclose(file->stream) == 0; /* NFS reports a full disk only here */
        file->stream = NULL;
    }
    written = written && (!file->temporary[0] || put_in_place(file));
    int cause = errno;
    lh_output_file_discard(file);
    return written || lh_fail_to_write(err, file->name, cause);
}
