/* What the build writes from the tables of commands and options. The caller checks the stream for errors. */
#pragma once

#include <stdio.h>

#include "tools/cli/command.h"

/* Man pages. */
void lh_generate_program_page(FILE *out);
void lh_generate_command_page(FILE *out, const struct lh_command *command);

/* Completion. */
void lh_generate_bash(FILE *out);
void lh_generate_zsh(FILE *out);
