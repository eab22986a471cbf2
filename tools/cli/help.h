/* --help, from the tables of commands and options. */
#pragma once

#include <stdio.h>

#include "tools/cli/command.h"

void lh_help_program(FILE *out);
void lh_help_command(FILE *out, const struct lh_command *command);

struct lh_option_help {
    char text[512];
};

/* An option's help, with its values, its other name and its default. */
struct lh_option_help lh_option_help(const struct lh_option *option);

/* What the program is for, and its first examples; the table ends with an empty row. */
extern const char lh_program_summary[];
extern const struct lh_example lh_program_examples[];
