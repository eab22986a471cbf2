/* The columns of perftest's tables: from a heading, from the figures alone, or from the keys of its JSON. */
#pragma once

#include "advisors/perftest/figures.h"
#include "advisors/perftest/output.h"

enum { LH_LAYOUT_MAX = 16 };

struct lh_layout {
    enum lh_perftest_kind kind;
    size_t count;
    enum lh_column columns[LH_LAYOUT_MAX];
    double unit_bps; /* 0 if it is not said */
};

/* Where the heading of a table starts in this line, or NULL. It may yet be another program's. */
const char *lh_table_find_heading(const char *line);

/* Adds the labels at `text` to `layout`, and gives what follows them. Its kind stays unsaid unless it is perftest's. */
const char *lh_table_read_labels(const char *text, struct lh_layout *layout);

/* Fills `row` from the first `count` columns. False if perftest could not have printed these numbers there. */
bool lh_table_fill_row(const struct lh_layout *layout, const struct lh_number *numbers, size_t count,
                       struct lh_perftest_row *row);

/*
 * For a row without a heading: fills `row` and gives the layout, if the numbers prove it or `titled` leaves no other.
 * Otherwise NULL.
 */
const struct lh_layout *lh_table_infer(const struct lh_figures *figures, enum lh_perftest_kind titled,
                                       struct lh_perftest_row *row);

/* One result in the form "key: number". */
struct lh_result {
    enum lh_column column;
    enum lh_perftest_kind kind;
    bool legacy; /* from rdma_bw or rdma_lat, which WRITE and count in MiB */
    struct lh_number number;
};

/* If a result starts at `word`, reads it and gives what follows it; otherwise NULL. */
const char *lh_table_read_result(const char *word, struct lh_result *result);

void lh_table_set(struct lh_perftest_row *row, enum lh_column column, struct lh_number number);
