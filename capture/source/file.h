/* One capture file as runs of records, with times that never run backwards. */
#pragma once

#include "capture/source/feed.h"
#include "capture/source/input.h"

struct lh_file;

struct lh_file_options {
    uint16_t number;
    uint16_t lane, lanes; /* of more than one lane, it gives the interfaces whose number modulo `lanes` is `lane` */
    bool threaded;
    bool may_be_empty; /* as the newest of a rotated set is; it then counts as cut short */
    const atomic_bool *stop;
};

/* NULL if it cannot be read or is no capture. Release with lh_file_close(). */
struct lh_file *lh_file_open(const char *path, const struct lh_file_options *options, struct lh_error *err);

/* As a feed's read. Adds to `totals` once, when it ends. */
enum lh_feed_state lh_file_read(struct lh_file *file, struct lh_run *run, struct lh_source_totals *totals,
                                struct lh_error *err);

/* Adds the faults met so far to `totals`, for a file that will not be read to its end. */
void lh_file_add_faults(const struct lh_file *file, struct lh_source_totals *totals);

/* Those that it has named so far. 0 if its format names none. */
size_t lh_file_interfaces(const struct lh_file *file);

/* As stored. 0 for a pipe or the like, which has no size and cannot be opened a second time. */
uint64_t lh_file_size(const struct lh_file *file);

uint64_t lh_file_position(const struct lh_file *file);

/* `file` may be NULL. */
void lh_file_close(struct lh_file *file);
