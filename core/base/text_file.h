/* Reads a text file as people save and paste it. */
#pragma once

#include <stddef.h>

#include "core/base/error.h"

enum { LH_TEXT_MAX_BYTES = 64 << 20 };

/*
 * Returns the whole of `path` ("-" is standard input) as a string that the caller frees, or NULL.
 * Refuses more than LH_TEXT_MAX_BYTES. See lh_text_clean() for what is changed.
 */
char *lh_text_file_read(const char *path, struct lh_error *err);

/* What a message calls the file. */
const char *lh_text_file_name(const char *path);

/*
 * Returns a copy of `raw` that the caller frees, or NULL. UTF-16 becomes UTF-8 and loses its byte order mark, every
 * line ends in '\n', non-breaking and other Unicode spaces become ' ', and zero-width characters, terminal escape
 * sequences and NUL bytes are dropped.
 */
char *lh_text_clean(const void *raw, size_t size_bytes, struct lh_error *err);
