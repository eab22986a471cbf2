/* A paste that is being read, line by line: the state that the parts of the reader share. */
#pragma once

#include "advisors/perftest/reader.h"
#include "advisors/perftest/table.h"

/* The row of nccl-tests that is being read. */
struct lh_nccl_row {
    struct lh_number last[3]; /* the latest words, oldest first; unknown for one that is no number */
    double size_bytes;        /* 0 before the first row */
    uint32_t line;
    uint32_t halves; /* how many of its two sets of results have come */
};

/* What holds for the run that is being read. */
struct lh_paste_run {
    struct lh_perftest_run run;
    bool in_command; /* the last line with words was a command line, which may go on */
    bool titled;
    bool op_disputed;        /* several programs were named, and no title has said which this is */
    bool keyed;              /* its rows came as "key: number", so its title and settings may follow them */
    bool titled_late;        /* and its title did */
    struct lh_layout layout; /* by the heading; empty without one, and of no kind under another program's */
    char label_start[16];    /* what ended the heading's line and was no whole label */
    size_t headings;
    size_t margin; /* numbers in front of every line, such as the line's own */
    struct lh_nccl_row nccl;
    char first_host[64]; /* of nccl-tests' ranks */
    bool in_progress;    /* the last row of ucx_perftest was not its final one */
    bool closed;         /* a rule has followed its rows */
};

struct lh_paste {
    struct lh_perftest_output *output;
    const struct lh_perftest_hints *hints;
    size_t run_room, row_room;
    bool out_of_memory;
    bool recognised;
    uint32_t line;
    bool unended; /* the text stops within this line */
    bool remote;
    struct lh_paste_run now;

    /* The start of a row that was wrapped, or else cut. */
    size_t held_count;
    uint32_t held_line;
    struct lh_number held[LH_LAYOUT_MAX];
    char ucx_held[256];

    /* The results so far of a row that comes as "key: number". */
    uint32_t keyed_columns;
    enum lh_perftest_kind keyed_kind;
    struct lh_perftest_row keyed_row;
};

/* Notes a row of nccl-tests whose results never came. */
void lh_paste_release_nccl_row(struct lh_paste *paste);

/* Adds the current run to the output, even if it has no rows. */
void lh_paste_store_run(struct lh_paste *paste);

/* If the current run has rows, stores it, so that what comes now belongs to the next. */
void lh_paste_end_run(struct lh_paste *paste);

/* Makes the current run one of this kind. A command of the other kind was only mentioned, and is forgotten. */
void lh_paste_settle_kind(struct lh_paste *paste, enum lh_perftest_kind kind);

/* Makes the current run one of this program's, and ends or forgets that of another. */
void lh_paste_settle_program(struct lh_paste *paste, enum lh_program program);

/* Leaves out the server's copy of the last row, where both ends wrote to one stream. */
void lh_paste_add_row(struct lh_paste *paste, const struct lh_perftest_row *row);
