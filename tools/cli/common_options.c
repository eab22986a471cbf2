#include "tools/cli/common_options.h"

#include "advisors/apps/apps.h"
#include "core/base/numbers.h"

#define WORKLOAD(member) .offset = offsetof(struct lh_workload, member)
#define OUTPUT(member) .offset = offsetof(struct lh_output_settings, member)

const struct lh_option lh_workload_options[] = {
    {LH_OP_OPTION, .type = LH_OPTION_CHOICE, WORKLOAD(op)},
    {LH_SIZE_OPTION, .type = LH_OPTION_U64, WORKLOAD(size_bytes), .fallback = "64K"},
    {LH_DEPTH_OPTION, .type = LH_OPTION_U32, WORKLOAD(depth), .fallback = "128"},
    {LH_QPS_OPTION, .type = LH_OPTION_U32, WORKLOAD(qps), .fallback = "1"},
    {LH_READ_DEPTH_OPTION, .type = LH_OPTION_U32, WORKLOAD(read_depth)},
    {0},
};

const struct lh_option lh_app_options[] = {
    {"for", .type = LH_OPTION_CHOICE, .choices = lh_app_names, .value = "APP",
     .help = "give the remedy in the settings of this program"},
    {0},
};

const struct lh_option lh_output_options[] = {
    {"json", .type = LH_OPTION_FLAG, OUTPUT(json), .help = "give the result as one JSON document"},
    {"csv", .type = LH_OPTION_FLAG, OUTPUT(csv), .help = "give the result's main table as CSV"},
    {"table", .type = LH_OPTION_TEXT, OUTPUT(table), .value = "KEY", .help = "give this array of the JSON as CSV"},
    {"prometheus", .type = LH_OPTION_FLAG, OUTPUT(prometheus), .help = "give the result as Prometheus gauges"},
    {"output", .type = LH_OPTION_OUTPUT, OUTPUT(output), .help = "write the result to this file, whole or not at all"},
    {"html", .type = LH_OPTION_OUTPUT, OUTPUT(html), .help = "also write a page with plots"},
    {"save", .type = LH_OPTION_OUTPUT, OUTPUT(save), .help = "also save the JSON, for report and compare"},
    {"quiet", .type = LH_OPTION_FLAG, OUTPUT(quiet), .help = "show no progress"},
    {"fail-on", .type = LH_OPTION_WORDS, OUTPUT(fail_on), .value = "ID,...",
     .help = "exit 3 on these findings, on any 'warning' or 'error', or on an 'unknown' limit"},
    {0},
};

const struct lh_option lh_min_rate_options[] = {
    {"min-rate", .type = LH_OPTION_DOUBLE, OUTPUT(min_rate_bps), .unit = LH_UNIT_BPS, .min = 1, .max = LH_RATE_MAX_BPS,
     .help = "exit 3 if the goodput is below this"},
    {0},
};

bool lh_check_mtu(double mtu, struct lh_error *err)
{
    if (mtu >= LH_MTU_MIN && mtu <= LH_MTU_MAX && lh_is_power_of_two((uint64_t)mtu))
        return true;
    return lh_fail(err,
                   "give 256, 512, 1024, 2048 or 4096; an Ethernet MTU of 1500 carries 1024, and 9000 carries 4096",
                   "--mtu: %.0f is not an RDMA MTU", mtu);
}
