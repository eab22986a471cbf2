/* The bytes of a file or a pipe, as they are stored. A file is read and never mapped, so that one
 * that shrinks meanwhile just ends early. */
#pragma once

#include <stdatomic.h>

#include "core/base/bytes.h"
#include "core/base/error.h"

/* Why bytes stopped coming. */
struct lh_ending {
    enum { LH_ENDING_NONE, LH_ENDING_WHOLE, LH_ENDING_CUT, LH_ENDING_STOPPED, LH_ENDING_FAILED } kind;
    const char *how; /* if cut, a constant that follows the file's name: "ends inside its gzip data" */
    int code;        /* if failed, an errno value */
};

struct lh_input {
    int fd;
    bool may_block;      /* a pipe or the like */
    uint64_t size_bytes; /* when it was opened; 0 if it may block */
    uint64_t read_bytes;
    const atomic_bool *stop; /* ends a wait for a pipe */
    struct lh_ending ending;
};

/* "-" is standard input. Release with lh_input_close(), also after a failure. */
bool lh_input_open(struct lh_input *input, const char *path, const atomic_bool *stop, struct lh_error *err);

/* Reads at least one byte, or else returns 0 and sets `ending`. */
size_t lh_input_read(struct lh_input *input, uint8_t *into, size_t room_bytes);

void lh_input_close(struct lh_input *input);
