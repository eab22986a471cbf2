/* Records an interface to a file in the background, while the caller does something else. */
#pragma once

#include "capture/live/live.h"

struct lh_recorder;

/* Frames are being saved for `live->write_path` by the time that this returns. End with lh_recorder_finish(). */
struct lh_recorder *lh_recorder_start(const struct lh_live_options *live, struct lh_error *err);

/* Releases `recorder`. Only with `keep` does what was captured take the file's name. `totals` is filled either way: the
 * kernel's drop count is there, and not in the file. False if capturing or writing failed on the way. */
bool lh_recorder_finish(struct lh_recorder *recorder, bool keep, struct lh_source_totals *totals, struct lh_error *err);
