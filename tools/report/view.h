/*
 * A view says, as constant tables, how a command's JSON document is shown. Text, HTML, CSV and Prometheus are
 * renderings of a document through its view, so a saved result shows exactly as a fresh one does.
 *
 * Every rendering leads with the document's summary and findings; the blocks follow. A path is dotted, from the
 * document's root for `at` and from a row for a field: "given.goodput_bps", "flows.0.rtt_ns". A key's ending gives its
 * unit: _bps, _ns, _bytes, _packets, _messages, _fraction. A block, a column or a series with no data is left out.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* A table of these ends with an empty row. */
struct lh_field {
    const char *key;
    const char *label;
    bool detail;  /* too much for 80 columns: only in HTML and CSV */
    bool command; /* of facts: a line to paste into a shell */
};

enum lh_trace {
    LH_TRACE_LINE,
    LH_TRACE_POINTS,
    LH_TRACE_BAND,  /* from `y_low` up to `y`: the extremes of what was thinned */
    LH_TRACE_BARS,  /* up from zero */
    LH_TRACE_MODEL, /* a dashed line: a prediction */
    LH_TRACE_LEVEL, /* a horizontal line, at the number that the path `y` leads to from the root */
    LH_TRACE_SPANS, /* shades from `x` to `x_end`, top to bottom */
    LH_TRACE_MARKS, /* points that stand out: resends, a knee */
};

/* A table of these ends with an empty row. */
struct lh_series {
    const char *label;
    enum lh_trace trace;
    const char *at; /* an array of rows */
    const char *x, *y, *y_low, *x_end;
    const char *only;  /* draws only the rows in which this key is true or above zero */
    const char *split; /* draws one trace for each value of this key */
    const char *note;  /* a key whose value is shown on hovering */
    bool steps;        /* of a line: each value holds until the next point, so that a wait shows flat */
};

enum lh_block_kind {
    LH_BLOCK_END,
    LH_BLOCK_FACTS,  /* `fields` of the object `at` (NULL is the root), one to a line */
    LH_BLOCK_TABLE,  /* `fields` of each row of the array `at` */
    LH_BLOCK_SHARES, /* the object `at` of name: fraction, as one bar that is split among the names */
    LH_BLOCK_PLOT,   /* `series` */
    LH_BLOCK_MATRIX, /* of the array `at`: three `fields`, for the row, the column and the figure of each cell */
};

struct lh_block {
    enum lh_block_kind kind;
    const char *title;
    const char *at;
    const struct lh_field *fields;
    bool detail;       /* not in the terminal */
    bool log_x, log_y; /* of a plot */
    bool dates;        /* of a plot: x is a time, written as the document's own is */

    unsigned terminal_rows; /* of a table: the terminal shows so many, and says how many more there are; 0 is all */
    const char *terminal_rows_at; /* a key of the root whose number, if there is one, stands for `terminal_rows` */
    const char *bar;              /* of a table: a key to draw as a bar in each row */
    const char *mark;      /* of a table: a key whose text, where it is not null, stands out at the end of the row */
    const char *passed;    /* of a table: a key whose truth colours each row's first cell */
    const char *unit_from; /* of a table whose rows differ in unit: a key whose text ends in the row's unit */

    const struct lh_series *series;
    const char *x_label, *y_label;
};

/* A gauge for Prometheus. A table of these ends with an empty row. */
struct lh_metric {
    const char *name; /* without "longhaul_", or the unit, which comes from the key */
    const char *help;
    const char *key;
    const char *at;            /* if set, one sample for each row of this array, and `key` is within the row */
    const char *const *labels; /* keys beside `key` whose values tell samples apart; ends with NULL */
};

struct lh_view {
    const struct lh_block *blocks; /* ends with an empty row; the first table that has rows is what --csv gives */
    const struct lh_metric *metrics;
    const char *rate_key; /* the headline goodput, which --min-rate tests; or NULL */
    bool no_verdict;      /* the findings are news beside the summary, and the first takes no more room */

    /* For a test: the key of its outcome. The report leads with PASS or FAIL, and so many blocks precede the findings.
     */
    const char *passed_key;
    size_t leading_blocks;
};
