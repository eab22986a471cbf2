/* Puts rows together from the numbers of a paste. What cannot be taken as it stands is noted as a flaw. */
#pragma once

#include "advisors/perftest/paste.h"

/* Takes the rows of this line, or holds the start of one whose rest may be on the next. */
void lh_rows_read_figures(struct lh_paste *paste, const char *line);

/* Takes each result of this line that has the form "key: number". True if there was one. */
bool lh_rows_read_results(struct lh_paste *paste, const char *line);

/* Notes a line that looks like a row, where it is in another program's table and that program's reader left it. */
void lh_rows_note_unread(struct lh_paste *paste, const char *line);

/* Each says that no more is coming for the row that the matching function above has begun. */
void lh_rows_release_held(struct lh_paste *paste);
void lh_rows_release_keyed(struct lh_paste *paste);
