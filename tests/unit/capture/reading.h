/* Reads a whole capture for a test, and keeps scratch files. */
#pragma once

#include "capture/frames.h"
#include "capture/source/source.h"

#define START_NS (1700000000 * LH_NS_PER_S)

/* Release with reading_free(). What the packets point to is gone. */
struct reading {
    bool opened, finished; /* if either is false, `err` says why */
    struct lh_error err;
    struct lh_packet *packets;
    size_t count;
    struct lh_source_totals totals;
};

/* Reads on from where `source` is, and closes it. */
struct reading read_source(struct lh_source *source);

struct reading read_bytes_alone(struct bytes file); /* on one thread */

/* These two read on one thread and on several, and fail the test unless the results are the same. */
struct reading read_bytes(struct bytes file);
struct reading read_paths(const char *const *paths, size_t count);

void reading_free(struct reading *reading);

/* Saves `file` in a folder that is removed when the program ends. The path lasts as long. */
const char *scratch_file(struct bytes file);
