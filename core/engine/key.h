/* The secret that a client and a server share. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "core/base/error.h"

enum { LH_KEY_BYTES = 32, LH_KEY_ID_BYTES = 8, LH_KEY_TEXT_MIN = 16, LH_KEY_TEXT_BYTES = 2 * LH_KEY_BYTES + 2 };

struct lh_key_id {
    uint8_t bytes[LH_KEY_ID_BYTES];
};

struct lh_key {
    uint8_t bytes[LH_KEY_BYTES];
    /* What a server tells any caller. Zeros for a key that a person chose, since guesses can be tested against it. */
    struct lh_key_id id;
};

/* A new random key, as one line of hexadecimal digits. */
bool lh_key_make_text(char text[LH_KEY_TEXT_BYTES], struct lh_error *err);

/* Whether the text has the form that lh_key_make_text() gives. */
bool lh_key_text_is_ours(const char *text);

bool lh_key_id_is_set(const struct lh_key_id *id);

/* The hash of the text, without the blanks and line ends around it. */
bool lh_key_from_text(const char *text, struct lh_key *key, struct lh_error *err);

/* "-" is standard input. */
bool lh_key_read(const char *path, struct lh_key *key, struct lh_error *err);

/* Bytes that nobody can guess. */
bool lh_secret_fill(void *bytes, size_t size, struct lh_error *err);
