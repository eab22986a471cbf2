/* Writes lines for a terminal or a pipe. No control character in the text that it is given gets through. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

enum lh_style {
    LH_STYLE_PLAIN,
    LH_STYLE_STRONG,
    LH_STYLE_FAINT,
    LH_STYLE_GOOD,
    LH_STYLE_WARNING,
    LH_STYLE_BAD,
    LH_STYLE_ACCENT,
    LH_STYLE_BLUE,
    LH_STYLE_MAGENTA,
};

enum { LH_COLUMNS_MIN = 40, LH_COLUMNS_MAX = 120 };

struct lh_terminal {
    FILE *out;
    size_t width;
    bool colour, unicode;
    size_t column;  /* where the next text goes */
    size_t written; /* columns of this line that are out; spaces wait, so that no line ends in them */
    size_t lines;
};

struct lh_terminal lh_terminal_open(FILE *out);

size_t lh_terminal_measure(const char *text);

void lh_terminal_put(struct lh_terminal *terminal, enum lh_style style, const char *text);

/* Puts at most `columns`, with dots for the middle of a text that is longer. */
void lh_terminal_put_within(struct lh_terminal *terminal, enum lh_style style, const char *text, size_t columns);

/* Moves right to `column`, unless it is past it. */
void lh_terminal_tab(struct lh_terminal *terminal, size_t column);

void lh_terminal_end_line(struct lh_terminal *terminal);

/* An empty line, unless nothing has been written, and then the title, if there is one. */
void lh_terminal_heading(struct lh_terminal *terminal, const char *title);

/* Each goes on with the line, after a space, and starts further lines at `indent`. A unit stays with its figure. */
void lh_terminal_wrap(struct lh_terminal *terminal, enum lh_style style, const char *text, size_t indent);
void lh_terminal_keep_together(struct lh_terminal *terminal, enum lh_style style, const char *text, size_t indent);

/* A whole line to paste. It is folded only where it still means the same, and only if it is for a shell. */
void lh_terminal_command(struct lh_terminal *terminal, const char *line, size_t indent);
