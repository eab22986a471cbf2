/* Gives bytes a path, for code that reads only files. */
#pragma once

#include <stddef.h>

/* The name is fixed so that a test can expect it in a message. */
#define MEMORY_FILE "/proc/self/fd/200"

/* Replaces what that file holds, and returns its name. It aborts on failure. */
const char *memory_file(const void *bytes, size_t size_bytes);
