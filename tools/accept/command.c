#include "core/base/numbers.h"
#include "tools/accept/accept.h"
#include "tools/cli/console.h"
#include "tools/cli/document.h"
#include "tools/tune/runner.h"

struct settings {
    struct lh_accept_criteria criteria;
    struct lh_run_settings run;
    struct lh_connection_settings connection;
    struct lh_site_settings site;
};

#define AT(member) .offset = offsetof(struct settings, member)

static const struct lh_option criteria_options[] = {
    {"rate", .type = LH_OPTION_DOUBLE, AT(criteria.link_bps), .unit = LH_UNIT_BPS, .min = 1e3, .max = LH_RATE_MAX_BPS,
     .help = "the rate that the link should have; otherwise the one that it is found to have"},
    {"min-rate", .type = LH_OPTION_DOUBLE, AT(criteria.min_rate_bps), .unit = LH_UNIT_BPS, .min = 1,
     .max = LH_RATE_MAX_BPS, .help = "the least goodput in each direction; otherwise 90% of what --rate has room for"},
    {"max-rtt", .type = LH_OPTION_I64, AT(criteria.max_rtt_ns), .unit = LH_UNIT_NS, .min = 1, .max = LH_RTT_MAX_NS,
     .help = "the longest median round trip of the idle path"},
    {"max-tail", .type = LH_OPTION_I64, AT(criteria.max_tail_ns), .unit = LH_UNIT_NS, .min = 1, .max = LH_RTT_MAX_NS,
     .help = "the longest 99th percentile; otherwise the median plus half, or plus 100 us"},
    {"max-loss", .type = LH_OPTION_DOUBLE, AT(criteria.max_loss), .unit = LH_UNIT_FRACTION, .max = 1,
     .fallback = "0.0001%", .help = "the most losses for each data packet"},
    {"min-mtu", .type = LH_OPTION_U32, AT(criteria.min_mtu), .unit = LH_UNIT_BYTES, .min = 1,
     .help = "the least RDMA MTU of the path; otherwise that of the ports"},
    {"soak", .type = LH_OPTION_I64, AT(criteria.soak_ns), .unit = LH_UNIT_SECONDS, .min = LH_NS_PER_MS,
     .max = LH_RUN_MAX_NS / 2.0, .help = "how long to run both ways at the end; otherwise 60 s"},
    {"max-stall", .type = LH_OPTION_I64, AT(criteria.max_stall_ns), .unit = LH_UNIT_NS, .min = 1, .max = LH_RUN_MAX_NS,
     .help = "the longest that a QP may wait during the soak; otherwise 100 ms, or 5 times the usual wait"},
    {0},
};

static const struct lh_option run_options[] = {
    {"size", 's', .type = LH_OPTION_U64, AT(run.workload.size_bytes), .unit = LH_UNIT_BYTES, .min = 1,
     .max = LH_SIZE_MAX_BYTES, .fallback = "64K", .help = "keep messages at this size; otherwise it is tuned too"},
    {0},
};

static bool check_usage(const struct lh_call *call, const struct settings *settings, struct lh_error *err)
{
    static const char *const for_one_pair[] = {"ssh", "key-file", "ib-port", "pkey-index", "flow-label"};
    for (size_t i = 0; i < LH_COUNT_OF(for_one_pair); i++)
        if (lh_call_given(call, for_one_pair[i]) && lh_site_named(call, &settings->site))
            return lh_fail(err, "drop it", "--%s is for one pair, and this is a mesh", for_one_pair[i]);
    const struct lh_accept_criteria *criteria = &settings->criteria;
    if (criteria->min_mtu && !lh_check_mtu(criteria->min_mtu, err)) {
        struct lh_error plain = *err;
        return lh_fail(err, plain.remedy, "--min-mtu: %u is not an RDMA MTU", criteria->min_mtu);
    }
    return !(criteria->link_bps > 0 && criteria->min_rate_bps > criteria->link_bps) ||
           lh_fail(err, "lower --min-rate", "--min-rate is above --rate, so no link could pass");
}

static enum lh_exit judge(struct lh_call *call, struct lh_accept_link *link, struct lh_error *err)
{
    struct settings *settings = call->settings;
    if (!lh_accept_measure(link, &settings->run, &settings->criteria, err))
        return LH_EXIT_FAILED;
    if (link->out_of_memory) {
        lh_fail_memory(err);
        return LH_EXIT_FAILED;
    }
    bool interrupted = lh_interrupted();
    json_t *result = link->ops->finish(link);
    struct lh_checks checks;
    lh_accept_check(&settings->criteria, &link->measured, &checks);
    result = lh_json_merge(result, lh_json_accept(&settings->criteria, &link->measured, &checks, interrupted));
    if (lh_call_finish(call, result, err) != LH_EXIT_DONE)
        return LH_EXIT_FAILED;
    if (interrupted) {
        lh_error_set(err, NULL, "interrupted before the test was over");
        return LH_EXIT_FAILED;
    }
    for (const struct lh_check *check = checks.items; check < checks.items + checks.count; check++)
        if (check->result == LH_CHECK_FAILED) {
            lh_error_set(err, NULL, "the link fails %zu of %zu checks, the first being %s", checks.failed, checks.count,
                         check->id);
            return LH_EXIT_THRESHOLD;
        }
    return LH_EXIT_DONE;
}

static enum lh_exit run_accept(struct lh_call *call, struct lh_error *err)
{
    struct settings *settings = call->settings;
    if (!check_usage(call, settings, err))
        return LH_EXIT_USAGE;
    settings->criteria.loss_must_be_known = lh_call_given(call, "max-loss");
    settings->run.workload.depth = 128;
    settings->run.workload.qps = 1;
    settings->run.by_cm = settings->connection.by_cm;

    struct lh_accept_link *link;
    enum lh_exit status =
        lh_site_named(call, &settings->site)
            ? lh_accept_open_mesh(&link, call, &settings->site, &settings->connection, settings->criteria.link_bps, err)
            : lh_accept_open_pair(&link, call, &settings->connection, err);
    if (status == LH_EXIT_DONE)
        status = judge(call, link, err);
    if (link)
        link->ops->close(link);
    return status;
}

static const struct lh_example examples[] = {
    {"longhaul accept far.example.org --rate 100G --max-rtt 12ms --html link.html", "test a new link, with a report"},
    {"longhaul accept --from 'a[01-16]' --to 'b[01-16]' --rate 400G", "test it with many hosts at once"},
    {"longhaul accept sim:rate=40G,rtt=5ms,window=512 --min-rate 35G", "try it on a simulated link"},
    {0},
};

static const struct lh_option_group groups[] = {
    {"Criteria", criteria_options, 0},
    {"Hosts of a mesh", lh_site_options, offsetof(struct settings, site)},
    {"Run", run_options, 0},
    {"Run", lh_pacing_options, offsetof(struct settings, run)},
    {"Run", lh_engine_options, offsetof(struct settings, run)},
    {"Connection", lh_connection_options, offsetof(struct settings, connection)},
    {0},
};

const struct lh_command lh_command_accept = {
    .name = "accept",
    .summary = "pass or fail a link, with a report to hand over",
    .operands = "[HOST]",
    .max_operands = 1,
    .interruptible = true,
    .description =
        "Checks both hosts, the path's MTU, the round trip and its tail. It then tunes WRITEs, and measures each "
        "direction, both at once, and a soak. It fills the link while it does, unless --rate-limit says otherwise.\n\n"
        "It exits with 3 if a check fails. --html gives the verdict, the checks and the settings for hosts and "
        "switches "
        "on one printed page, with the detail behind it.",
    .examples = examples,
    .groups = groups,
    .settings_bytes = sizeof(struct settings),
    .view = &lh_accept_view,
    .run = run_accept,
};
