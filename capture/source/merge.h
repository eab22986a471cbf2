/* Any number of capture files as one feed, in order of time. */
#pragma once

#include "capture/source/feed.h"

struct lh_merge;

/* With room for `files` files. Release by closing its feed. */
struct lh_merge *lh_merge_new(size_t files, bool threaded, struct lh_error *err);

/* False if the file cannot be read or is no capture. */
bool lh_merge_add(struct lh_merge *merge, const char *path, struct lh_error *err);

/* No file may be added after this. */
struct lh_feed *lh_merge_feed(struct lh_merge *merge);
