/* Reads the one-line files of sysfs and procfs. A file that is missing, empty or unreadable is "not known". */
#pragma once

#include <dirent.h>
#include <limits.h>
#include <stddef.h>
#include <stdint.h>

#include "core/base/error.h"

struct lh_file_path {
    char text[PATH_MAX];
};

/* One that is too long is empty, and so names no file. */
LH_PRINTF(1, 2) struct lh_file_path lh_file_path(const char *format, ...);

/* The first line, without blanks at its end. Leaves `text` empty and gives false if there is none. */
bool lh_sysfs_text(const char *folder, const char *name, char *text, size_t size_bytes);

/* The number that the file starts with, as in "16", "0x15b3", "4: ACTIVE" or "8.0 GT/s"; or LH_UNKNOWN. */
double lh_sysfs_number(const char *folder, const char *name);

/* The last part of the path that a symbolic link holds. */
bool lh_sysfs_link_name(const char *folder, const char *name, char *text, size_t size_bytes);

/* A folder's entries in natural order (2 before 10), without hidden ones. */
struct lh_listing {
    size_t count;
    struct dirent **entries;
};

/* A folder that cannot be read is empty. */
struct lh_listing lh_listing_read(const char *folder);
void lh_listing_free(struct lh_listing *listing);
