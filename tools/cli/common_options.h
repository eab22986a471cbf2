/* The option groups that several commands share. */
#pragma once

#include <stdbool.h>

#include "tools/cli/option.h"

/* Fills a struct lh_workload: --op, --size, --depth, --qps, --read-depth. */
extern const struct lh_option lh_workload_options[];

/* Fills an enum lh_app: --for. */
extern const struct lh_option lh_app_options[];

/* Every command that has a view takes these, and main() acts on them. */
struct lh_output_settings {
    bool json;
    bool quiet;
    const char *save;
    const char *html;
    bool csv;
    const char *table;
    bool prometheus;
    const char *output;
    struct lh_words fail_on;
    double min_rate_bps;
};
extern const struct lh_option lh_output_options[];

/* Fills the same struct, for a command whose view names a rate: --min-rate. */
extern const struct lh_option lh_min_rate_options[];

/* False, with the values that would do, unless `mtu` is one that RDMA has. */
bool lh_check_mtu(double mtu, struct lh_error *err);
