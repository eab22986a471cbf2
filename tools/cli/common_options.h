/* The option groups that several commands share. */
#pragma once

#include <stdbool.h>

#include "core/base/option.h"
#include "core/wire/path.h"

/* How the row of each workload option starts, for a command that stores it in another way, such as a list. */
#define LH_OP_OPTION                                                                                                   \
    "op", .choices = lh_op_names, .choice_count = LH_OP_ATOMIC, .fallback = "write", .help = "the operation"
#define LH_SIZE_OPTION                                                                                                 \
    "size", 's', .unit = LH_UNIT_BYTES, .min = 1, .max = LH_SIZE_MAX_BYTES, .help = "bytes in a message"
#define LH_DEPTH_OPTION                                                                                                \
    "depth", 't', "tx-depth", .min = 1, .max = LH_DEPTH_MAX, .help = "messages outstanding on each QP"
#define LH_QPS_OPTION "qps", 'q', "qp", .min = 1, .max = LH_QPS_MAX, .help = "queue pairs"
#define LH_READ_DEPTH_OPTION                                                                                           \
    "read-depth", 'o', "outs", .min = 1, .max = UINT8_MAX, .fallback = "16", .help = "READs outstanding on each QP"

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
