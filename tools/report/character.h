/* The characters of text from outside, and which of them must not be shown. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

/* The length in bytes of the UTF-8 character at `text`, whose number goes to `code`: 0 for a stray byte. */
size_t lh_character_read(const char *text, unsigned *code);

/* How wide lh_character_put() leaves it on a terminal. */
size_t lh_character_columns(unsigned code);

/* A character that would move the cursor, start an escape sequence or reorder the text around it. */
bool lh_character_is_control(unsigned code);

/* Writes the character at `text`, or '?' for a control. Gives its length in bytes. */
size_t lh_character_put(FILE *out, const char *text);
