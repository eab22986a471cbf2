/* Reads the numbers of a row, with decimal points or decimal commas and with or without groups of thousands. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Enough for all the sizes of a table whose line breaks were lost. */
enum { LH_FIGURES_MAX = 320 };

struct lh_number {
    double value; /* unknown for inf, nan and anything negative */
    double step;  /* the value of its last digit */
};

/* The longest run of numbers in a line. */
struct lh_figures {
    size_t count;
    size_t count_elsewhere; /* the line's other numbers, with any that are too many to hold */
    bool starts_line, ends_line;
    struct lh_number numbers[LH_FIGURES_MAX];
};

void lh_figures_read(const char *line, struct lh_figures *figures);

/* Reads the number that `text` starts with, after any blanks, and gives what follows it; or NULL. */
const char *lh_figures_read_one(const char *text, struct lh_number *number);
