#include "advisors/apps/limits.h"

#include <stdio.h>

#include "bdp/needs.h"
#include "core/base/numbers.h"
#include "core/base/units.h"
#include "core/wire/overhead.h"

struct lh_app_limits lh_app_limits_of_path(const struct lh_evidence *evidence, struct lh_app_limits limits)
{
    const struct lh_path *path = &evidence->path;
    if (evidence->origin != LH_ORIGIN_MODEL || !lh_path_has_bottleneck(path))
        return limits;
    uint32_t hosts = lh_path_hosts(path);
    double pacing_bps = lh_pacing_bps(path, &(struct lh_workload){.size_bytes = LH_USUAL_SIZE_MAX_BYTES}) * hosts;
    limits.in_flight_bytes = lh_path_holds_unpaced_bytes(path);
    if (8 * limits.in_flight_bytes * hosts * LH_NS_PER_S < pacing_bps * (double)path->rtt_ns) {
        limits.in_flight_bytes = lh_path_holds_bytes(path);
        limits.rate_limit_bps = pacing_bps;
    }
    return limits;
}

struct lh_path lh_app_paced_path(const struct lh_evidence *evidence, const struct lh_app_limits *limits)
{
    struct lh_path path = evidence->path;
    double line_bps = lh_line_goodput_bps(&path, LH_OP_WRITE, LH_USUAL_SIZE_MAX_BYTES);
    if (limits->rate_limit_bps > 0 && limits->rate_limit_bps < line_bps) {
        path.rate_bps *= limits->rate_limit_bps / line_bps;
        path.port_bps = path.rate_bps / lh_path_hosts(&path);
        path.other_bps = path.pause = 0;
    }
    return path;
}

double lh_app_promise_bps(double predicted_bps, const struct lh_app_limits *limits)
{
    return fmin(predicted_bps, fmin(lh_unless_zero(limits->rate_limit_bps), lh_unless_zero(limits->goodput_bps)));
}

struct lh_shortfall lh_shortfall(double goodput_bps, double line_bps, enum lh_limit limit,
                                 const struct lh_app_limits *limits, const char *beyond)
{
    if (limit == LH_LIMIT_LOSS)
        beyond = "cure the loss";
    else if (limits->in_flight_bytes > 0)
        beyond = "give the bottleneck more buffer, so that more may be in flight";
    else if (limit == LH_LIMIT_NIC_WINDOW)
        beyond = limits->max_qps ? "widen the NIC's window or allow more QPs" : "widen the NIC's window or add hosts";
    struct lh_shortfall shortfall;
    snprintf(shortfall.text, sizeof shortfall.text,
             " Safe settings cannot fill this link: they reach %s of %s. To get further, %s.",
             lh_format_rate(goodput_bps).text, lh_format_rate(line_bps).text, beyond);
    return shortfall;
}
