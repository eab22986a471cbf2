/* Finds perftest's words in text that mail, Markdown, logs and spreadsheets have handled. */
#pragma once

#include <stdbool.h>

/* Ends a line that the text had escaped, and so does not count as one of its lines. */
#define LH_INNER_BREAK '\v'

/* Stands for a rule of dashes. It too ends a line, which parts the tables of a text that has lost its line breaks. */
#define LH_RULE '\f'

/* Takes markup out of `text`, in place. Tabs and the separators of cells become blanks. */
void lh_words_strip_markup(char *text);

/*
 * If `text` starts with `phrase`, gives what follows it; otherwise NULL. `phrase` is in lower case and has no blanks.
 * Case is ignored in the text, as are blanks and "_-#'" before and within the phrase: "txdepth" matches "TX_depth".
 * A '*' stands for any digits.
 */
const char *lh_words_match(const char *text, const char *phrase);

/* The start of the first word in `text`, or NULL. A word is a run of ASCII letters and digits. */
const char *lh_words_first(const char *text);

/* The start of the word after the one at `word`, or NULL. */
const char *lh_words_next(const char *word);

/* What follows the first `phrase` that starts at a word of `text`, or NULL. */
const char *lh_words_find(const char *text, const char *phrase);

/* The whole number, decimal or 0x, after any blanks, ':' or '='. Unknown if there is none or `text` is NULL. */
double lh_words_count(const char *text);
