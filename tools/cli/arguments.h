/* Turns a command line into a call. */
#pragma once

#include "tools/cli/command.h"

/* Whether -h or --help stands among the options. `words[0]` is the command's name, here and below. */
bool lh_arguments_ask_for_help(int count, char **words);

/* Fills the settings and the operands, which borrow from `words`. Close the call after a failure too. */
bool lh_call_open(struct lh_call *call, const struct lh_command *command, int count, char **words,
                  struct lh_error *err);

void lh_call_close(struct lh_call *call);
