/* Reads the output of ucx_perftest. */
#pragma once

#include "advisors/perftest/paste.h"

/* Takes the settings or the row of this line. True if the line is of ucx_perftest, and so not to be read as perftest's.
 */
bool lh_ucx_perftest_read_line(struct lh_paste *paste, const char *line);

/* Says that no more is coming for a row that was wrapped. */
void lh_ucx_perftest_release_held(struct lh_paste *paste);
