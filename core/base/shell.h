/* Keeps text from outside one plain word in a command line that we suggest. */
#pragma once

struct lh_shell_word {
    char text[1024];
};

/*
 * Quotes `word` for a POSIX shell if it needs it. One that is too long, or that holds a control character and so
 * cannot be pasted, gives `placeholder`, as NULL does.
 */
struct lh_shell_word lh_shell_word(const char *word, const char *placeholder);
