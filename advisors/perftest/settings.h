/* Reads what the text says of a run before its table: the command line, the title and the settings. */
#pragma once

#include "advisors/perftest/output.h"

struct lh_perftest_title {
    enum lh_perftest_kind kind;
    enum lh_op op;
    bool both_ways;
};

/* True if the line holds a title, such as "RDMA_Write BW Test". */
bool lh_settings_read_title(const char *line, struct lh_perftest_title *title);

/* True if the line names one of perftest's programs. `run` is then that program's, with the options that follow. */
bool lh_settings_read_command(const char *line, struct lh_perftest_run *run);

/* True if the line starts with an option, as the rest of a long command does. Its options are taken into `run`. */
bool lh_settings_read_more_options(const char *line, struct lh_perftest_run *run);

/* Takes each "key : value" of the line, or of perftest's JSON, into `run`. True if there was one. */
bool lh_settings_read_pairs(const char *line, struct lh_perftest_run *run);

/* Takes an address or a GID into `run`. `*remote` carries, from line to line, whose address came last. */
void lh_settings_read_address(const char *line, bool *remote, struct lh_perftest_run *run);
