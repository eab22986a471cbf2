/* Builds a short text in a fixed buffer. */
#pragma once

#include <stddef.h>

#include "core/base/error.h"

/* Adds to the string in `text`, as much as fits. */
LH_PRINTF(3, 4) void lh_append(char *text, size_t size_bytes, const char *format, ...);

/* What goes before item `index` of `count` in a sentence: "", ", " or " and ". */
const char *lh_list_separator(size_t index, size_t count);
