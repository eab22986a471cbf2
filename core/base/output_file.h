/* A file that takes the place of an old one only once it is whole. */
#pragma once

#include <limits.h>
#include <stdio.h>

#include "core/base/error.h"

struct lh_output_file {
    FILE *stream;
    const char *name;         /* for messages */
    char target[PATH_MAX];    /* where symbolic links lead */
    char temporary[PATH_MAX]; /* empty for a pipe, a device or an open descriptor, which is written in place */
};

/* NULL or "-" is standard output. It borrows `path`. After a failure there is nothing to close. */
bool lh_output_file_open(struct lh_output_file *file, const char *path, struct lh_error *err);

/*
 * For what is written over a long time. If there is no old file to lose, gives the new one its name at once, so that it
 * can be read as it grows and outlasts a crash. It then stays, whatever happens.
 */
void lh_output_file_show_early(struct lh_output_file *file);

/* Closes the file, and puts it in place if every write succeeded. */
bool lh_output_file_commit(struct lh_output_file *file, struct lh_error *err);

/* Closes the file, and leaves whatever was there before. */
void lh_output_file_discard(struct lh_output_file *file);

/* Fills `err` for a write that failed with this errno. If a reader closed its pipe, the cause is empty. */
bool lh_fail_to_write(struct lh_error *err, const char *name, int cause);

/* Whether `path` could be written, as far as can be told without touching it. */
bool lh_output_file_check(const char *path, struct lh_error *err);

/* Whether `path` names one of this process's open descriptors, as /dev/stderr and /dev/fd/3 do. */
bool lh_names_descriptor(const char *path);

/* Whether two names, which need not exist yet, lead to one ordinary file. */
bool lh_same_file(const char *a, const char *b);
