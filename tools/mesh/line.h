/*
 * Messages as lines of JSON, on the standard input and output of what ssh or srun has started. Each has a mark in
 * front, since a login script may print anything.
 */
#pragma once

#include <jansson.h>

#include "core/base/error.h"

/* Zero it, and set `fd`. */
struct lh_line_reader {
    int fd;
    char *bytes;
    size_t taken_bytes, size_bytes;
};

/* Reads once, and so waits unless `fd` is readable. False at the end of the input, or if a line is far too long. */
bool lh_line_fill(struct lh_line_reader *reader);

/* A new reference to the next whole message, which has a "type"; or NULL. */
json_t *lh_line_take(struct lh_line_reader *reader);

/* Waits for that. NULL at the end of the input. */
json_t *lh_line_await(struct lh_line_reader *reader);

/* Closes `fd` too, unless it is -1. */
void lh_line_close(struct lh_line_reader *reader);

/* Takes over `message`. False if that is NULL, or if the other side is gone or has stopped reading. */
bool lh_line_send(int fd, json_t *message);
