/* A command of the program: its words, its options, what it does, and how its result is shown. */
#pragma once

#include <jansson.h>

#include "advisors/findings/finding.h"
#include "core/base/progress.h"
#include "tools/cli/common_options.h"
#include "tools/report/view.h"

enum lh_exit { LH_EXIT_DONE, LH_EXIT_FAILED, LH_EXIT_USAGE, LH_EXIT_THRESHOLD };

enum { LH_OPTIONS_MAX = 96 };

/* One run of a command. */
struct lh_call {
    const struct lh_command *command;
    void *settings; /* the command's own struct, filled from the options */
    struct lh_output_settings output;
    size_t operand_count;
    char **operands;
    size_t given_count;
    struct lh_given {
        const char *name;
        const char *text;
        const char *next_word; /* on the command line, if the last value given was a word of its own; or NULL */
    } given[LH_OPTIONS_MAX];

    /* A status line on a terminal. It asks for an early end after Ctrl-C, if the command is interruptible. */
    const struct lh_progress *progress;

    /*
     * The command leaves its own keys in `result`, and its findings, verdict first. main() adds the keys that every
     * result has, writes it in the forms that were asked for, and frees both. It does so after a failure too, so that
     * what was measured is not lost. A result that already has a "schema" is whole, and is written as it is.
     */
    json_t *result;
    struct lh_findings findings;
    const struct lh_view *view; /* the command's, unless it sets another */
    bool written;               /* the command has used standard output itself: main() writes only the files */

    /* The command ran the user's program. The result then goes to standard error, and main() ends as that one did. */
    bool ran_program;
    int program_status; /* as from waitpid() */
};

struct lh_example {
    const char *line;
    const char *purpose; /* lower case, no full stop */
};

struct lh_command {
    const char *name;
    const char *summary;  /* one line, lower case, no full stop */
    const char *operands; /* as in the usage line: "FILE..." */
    size_t min_operands, max_operands;
    bool operands_are_files;           /* no output may overwrite them */
    bool interruptible;                /* the first SIGINT or SIGTERM only sets lh_interrupted() */
    const char *description;           /* paragraphs, apart by a blank line, not wrapped */
    const struct lh_example *examples; /* ends with an empty row */
    const struct lh_option_group *groups;
    size_t settings_bytes;
    const struct lh_view *view; /* NULL if the command has no result */

    /* Fills `err` with LH_EXIT_FAILED and LH_EXIT_USAGE. If it leaves the cause empty, nothing is printed. */
    enum lh_exit (*run)(struct lh_call *call, struct lh_error *err);
};

/* The commands that answer one question of the user's. Both lists end with an empty entry. */
struct lh_command_group {
    const char *question;
    const struct lh_command *commands[8];
};

extern const struct lh_command_group lh_command_groups[];

/* Counts through all the groups, in order. NULL after the last command. */
const struct lh_command *lh_command_at(size_t index);

/* NULL if there is none of that name. */
const struct lh_command *lh_command_find(const char *name);

/* An option as one command has it. */
struct lh_command_option {
    const struct lh_option *option;
    const char *title;   /* of its group */
    size_t group_offset; /* within the command's settings */
    bool for_output;     /* it fills struct lh_output_settings instead */
};

/* Lists all of a command's options, the common ones too, in the order of --help. Gives their number. */
size_t lh_command_options(const struct lh_command *command, struct lh_command_option options[LH_OPTIONS_MAX]);

/* The struct of `call` that the option's offset counts from. */
void *lh_call_group_settings(struct lh_call *call, const struct lh_command_option *option);

/* Whether the user gave the option, as opposed to leaving it at its default. */
bool lh_call_given(const struct lh_call *call, const char *option_name);

/* The value as the user first wrote it; empty for a flag, and NULL if the option was not given. */
const char *lh_call_text(const struct lh_call *call, const char *option_name);

/* The far end that the command was given, as its HOST or with --ssh; or NULL. */
const char *lh_call_host(const struct lh_call *call);

/* Takes over `result`, and fails if building it ran out of memory, which leaves it NULL. */
enum lh_exit lh_call_finish(struct lh_call *call, json_t *result, struct lh_error *err);
