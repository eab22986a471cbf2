/* `watch -- COMMAND`. */
#pragma once

#include "preload/record/records.h"
#include "tools/watch/watch.h"

/* What a command that builds on `watch` adds to it. Either function may be NULL. */
struct lh_watch_additions {
    void (*prepare)(const struct lh_call *call, struct lh_records *records);      /* before the program starts */
    void (*add_findings)(struct lh_call *call, const struct lh_watched *watched); /* after those of `watch` */
};

/*
 * Runs the call's operands with the preloaded library until they end, and leaves the result in `call`. The command must
 * not be `interruptible`, since signals are the program's.
 */
enum lh_exit lh_watch_program(struct lh_call *call, const struct lh_watch_settings *settings,
                              const struct lh_watch_additions *additions, struct lh_error *err);
