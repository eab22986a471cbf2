#include "tools/measure/measure.h"

#define RUN(member) .offset = offsetof(struct lh_run_settings, member)

const struct lh_option lh_length_options[] = {
    {"time", 'D', "duration", LH_OPTION_I64, RUN(duration_ns), .unit = LH_UNIT_SECONDS, .min = LH_NS_PER_US,
     .max = LH_RUN_MAX_NS, .help = "how long to measure; otherwise long enough for the round trip"},
    {"iters", 'n', .type = LH_OPTION_U64, RUN(iterations), .min = 1, .max = 1e15,
     .help = "messages for each QP, in place of a time"},
    {"mtu", 'm', .type = LH_OPTION_U32, RUN(mtu), .unit = LH_UNIT_BYTES, .min = 1,
     .help = "256 to 4096; otherwise the largest that passes"},
    {0},
};

bool lh_check_length(const struct lh_call *call, const struct lh_run_settings *settings, struct lh_error *err)
{
    if (settings->duration_ns && settings->iterations)
        return lh_fail(err, "keep one of them", "--time and --iters both set the length of the run");
    if (lh_call_given(call, "all") && lh_call_given(call, "size"))
        return lh_fail(err, "keep one of them", "--all and --size both set the size");
    return settings->mtu == 0 || lh_check_mtu(settings->mtu, err);
}
