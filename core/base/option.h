/* An option is one row, which drives parsing, the range check, the default, --help, the man page and completion. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "core/base/units.h"

/* Each names the type of the member that it fills. A number is read in the row's `unit`. */
enum lh_option_type {
    LH_OPTION_FLAG,    /* bool */
    LH_OPTION_U32,     /* uint32_t */
    LH_OPTION_U64,     /* uint64_t */
    LH_OPTION_I64,     /* int64_t */
    LH_OPTION_DOUBLE,  /* double */
    LH_OPTION_CHOICE,  /* an enum: the index in `choices` */
    LH_OPTION_TEXT,    /* const char * */
    LH_OPTION_INPUT,   /* const char *: a file or folder to read */
    LH_OPTION_OUTPUT,  /* const char *: a file to write, refused if it is an input or another output */
    LH_OPTION_LIST,    /* struct lh_list: "1,4,16" or the doublings "1..64"; of `choices`, if the row has them */
    LH_OPTION_WORDS,   /* struct lh_words: repeatable, and split at commas */
    LH_OPTION_IGNORED, /* none: one of perftest's harmless flags */
};

enum { LH_LIST_MAX = 10000, LH_WORDS_MAX = 256 };

struct lh_list {
    size_t count;
    double *values;
};

struct lh_words {
    size_t count;
    char **words;
};

/* A table of these ends with an empty row. A member whose option has no default and is not given stays zero. */
struct lh_option {
    const char *name; /* without the dashes */
    char letter;
    const char *alias;
    enum lh_option_type type;
    size_t offset; /* of the member, within its group's struct */
    enum lh_unit unit;
    double min, max;            /* of a number; a max of 0 is whatever the type holds */
    const char *const *choices; /* ends with NULL */
    size_t choice_count;        /* if set, only so many of the choices are offered */
    const char *value;          /* what --help calls the value; the unit or the choices give one otherwise */
    const char *fallback;       /* the default, as a user would write it */
    const char *help;           /* lower case, no full stop */
};

/* A table of these ends with an empty row. Commands share a group by embedding its struct in their settings. */
struct lh_option_group {
    const char *title;
    const struct lh_option *options;
    size_t offset; /* of the group's struct, within the command's settings */
};

/* Reads `text` into the option's member of `group_settings`. `text` is NULL for a flag, and must outlast the member. */
bool lh_option_set(const struct lh_option *option, void *group_settings, const char *text, struct lh_error *err);

/* Frees what lh_option_set() allocated, and zeroes the member. */
void lh_option_release(const struct lh_option *option, void *group_settings);

bool lh_option_takes_value(const struct lh_option *option);

/* How many of its `choices` the option offers. */
size_t lh_option_choice_count(const struct lh_option *option);

struct lh_option_value_name {
    char text[128];
};

/* What help calls the value: "RATE", "write|read|send". Empty for a flag. */
struct lh_option_value_name lh_option_value_name(const struct lh_option *option);
