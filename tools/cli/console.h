/* Standard error: the status line, notes and errors. Control characters in the text never reach the terminal. */
#pragma once

#include "core/base/error.h"
#include "core/base/progress.h"

/* A line that stays. --quiet hides it. */
LH_PRINTF(1, 2) void lh_console_note(const char *format, ...);

/* An error with no cause prints nothing. */
void lh_console_error(const struct lh_error *err);

/* Takes the status line away; call it before writing to standard output. */
void lh_console_clear(void);

void lh_console_set_quiet(bool quiet);

/* Shows a status line, on a terminal only, once the work has taken half a second. */
const struct lh_progress *lh_console_progress(void);

/* From now on the first SIGINT, SIGTERM or SIGHUP breaks a blocking call with EINTR, and a second ends the program. */
void lh_catch_interrupts(void);

/* Any thread may ask. */
bool lh_interrupted(void);
