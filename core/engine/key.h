/* The secret that a client and a server share. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "core/base/error.h"

enum { LH_KEY_BYTES = 32, LH_KEY_TEXT_MIN = 16 };

struct lh_key {
    uint8_t bytes[LH_KEY_BYTES];
};

/* The hash of the text, without the blanks and line ends around it. */
bool lh_key_from_text(const char *text, struct lh_key *key, struct lh_error *err);

/* "-" is standard input. */
bool lh_key_read(const char *path, struct lh_key *key, struct lh_error *err);

/* Bytes that nobody can guess. */
bool lh_secret_fill(void *bytes, size_t size, struct lh_error *err);
