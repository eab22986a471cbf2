/* A file that is written whole or not at all. */
#pragma once

#include <limits.h>
#include <stdio.h>

#include "core/base/error.h"

struct lh_output_file {
    FILE *stream;
    const char *name; /* for messages */
    char target[PATH_MAX];
    char temporary[PATH_MAX + 8]; /* empty for a pipe or a device, which is written in place */
};

/* NULL or "-" is standard output. After a failure there is nothing to close. */
bool lh_output_file_open(struct lh_output_file *file, const char *path, struct lh_error *err);

/* Puts the file in place if every write succeeded. If a reader closed its pipe, the error's cause is empty. */
bool lh_output_file_commit(struct lh_output_file *file, struct lh_error *err);

/* Leaves whatever was there before. */
void lh_output_file_discard(struct lh_output_file *file);

/* Whether `path` could be written, as far as can be told without touching it. */
bool lh_output_file_check(const char *path, struct lh_error *err);

/* Whether two names, which need not exist yet, lead to one ordinary file. */
bool lh_same_file(const char *a, const char *b);
