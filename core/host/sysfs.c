#include "core/host/sysfs.h"

#include <ctype.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/base/numbers.h"

struct lh_file_path lh_file_path(const char *format, ...)
{
    struct lh_file_path path;
    va_list arguments;
    va_start(arguments, format);
    if (vsnprintf(path.text, sizeof path.text, format, arguments) >= (int)sizeof path.text)
        path.text[0] = '\0';
    va_end(arguments);
    return path;
}

bool lh_sysfs_text(const char *folder, const char *name, char *text, size_t size_bytes)
{
    text[0] = '\0';
    /* A copy of sysfs may hold anything, such as a pipe that would never answer. */
    int fd = open(lh_file_path("%s/%s", folder, name).text, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return false;
    struct stat status;
    ssize_t got = fstat(fd, &status) == 0 && S_ISREG(status.st_mode) ? read(fd, text, size_bytes - 1) : 0;
    close(fd);
    text[got > 0 ? got : 0] = '\0';
    size_t length = strcspn(text, "\n");
    while (length > 0 && isspace((unsigned char)text[length - 1]))
        length--;
    text[length] = '\0';
    return length > 0;
}

double lh_sysfs_number(const char *folder, const char *name)
{
    char text[64];
    char *end = NULL;
    lh_sysfs_text(folder, name, text, sizeof text);
    double value = strtod(text, &end);
    return end != text && lh_known(value) ? value : LH_UNKNOWN;
}

bool lh_sysfs_link_name(const char *folder, const char *name, char *text, size_t size_bytes)
{
    char target[PATH_MAX];
    ssize_t length = readlink(lh_file_path("%s/%s", folder, name).text, target, sizeof target - 1);
    target[length > 0 ? length : 0] = '\0';
    snprintf(text, size_bytes, "%s", basename(target));
    return text[0] != '\0';
}

static int is_visible(const struct dirent *entry)
{
    return entry->d_name[0] != '.';
}

struct lh_listing lh_listing_read(const char *folder)
{
    struct lh_listing listing = {0};
    int count = scandir(folder, &listing.entries, is_visible, versionsort);
    listing.count = count > 0 ? (size_t)count : 0;
    return listing;
}

void lh_listing_free(struct lh_listing *listing)
{
    for (size_t i = 0; i < listing->count; i++)
        free(listing->entries[i]);
    free((void *)listing->entries);
    *listing = (struct lh_listing){0};
}
