/* `watch` with no COMMAND. */
#pragma once

#include "tools/watch/watch.h"

/* Watches the host's QPs, in a live table on a terminal, and leaves the result in `call`. */
enum lh_exit lh_watch_outside(struct lh_call *call, const struct lh_watch_settings *settings, struct lh_error *err);
