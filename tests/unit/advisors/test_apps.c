/* Each application's advice, read back from its lines, against that application's own rules on many paths. */
#include "check.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "advisors/apps/apps.h"
#include "core/base/numbers.h"
#include "core/wire/overhead.h"
#include "core/wire/timers.h"

#define MIB 1048576.0

/* One remedy, with its lines joined. */
struct advice {
    char summary[1024];
    char text[2048];
    double goodput_bps;
};

/* What the settings allow at most, by the application's documentation. */
struct allowance {
    double bytes, qps;
};

static size_t advise_within(enum lh_app app, struct lh_path path, struct lh_app_limits limits, struct advice advice[3])
{
    struct lh_evidence evidence = lh_evidence_blank(LH_ORIGIN_MODEL);
    evidence.path = path;
    evidence.host = "far; away";
    struct lh_findings findings = {0};
    struct lh_finding *finding = lh_findings_add(&findings, "nic-window", LH_SEVERITY_WARNING, "A claim.");
    lh_app_advise_within(app, &evidence, &limits, finding);
    size_t count = finding->remedy_count;
    assert_in_range(count, 1, 3);
    for (size_t i = 0; i < count; i++) {
        const struct lh_remedy *remedy = &finding->remedies[i];
        assert_int_equal(remedy->standing,
                         strstr(remedy->summary, "NIC do the pacing") ? LH_STANDING_DOCUMENTED : LH_STANDING_PREDICTED);
        advice[i] = (struct advice){.goodput_bps = remedy->goodput_bps};
        snprintf(advice[i].summary, sizeof advice[i].summary, "%s", remedy->summary);
        for (size_t line = 0, used = 0; line < remedy->line_count; line++, used = strlen(advice[i].text))
            snprintf(advice[i].text + used, sizeof advice[i].text - used, "%s\n", remedy->lines[line]);
    }
    lh_findings_free(&findings);
    return count;
}

static size_t advise(enum lh_app app, struct lh_path path, struct advice advice[3])
{
    return advise_within(app, path, (struct lh_app_limits){0}, advice);
}

/* The number after `name`, or `fallback` if the advice leaves that setting alone. */
static double value_or(const struct advice *advice, const char *name, double fallback)
{
    const char *at = strstr(advice->text, name);
    char *end = NULL;
    double value = at ? strtod(at + strlen(name), &end) : fallback;
    return !at           ? value
           : *end == 'K' ? value * 1024
           : *end == 'M' ? value * MIB
           : *end == 'G' ? value * 1024 * MIB
                         : value;
}

static double within(const struct advice *advice, const char *name, double least, double most)
{
    double value = value_or(advice, name, LH_UNKNOWN);
    if (!(value >= least && value <= most))
        fail_msg("%s must be within %g and %g in:\n%s", name, least, most, advice->text);
    return value;
}

static void check_timeout(double exponent, const struct lh_path *path)
{
    assert_true(lh_ack_timeout_ns((uint32_t)exponent) >= 3 * path->rtt_ns);
}

static struct allowance check_perftest(const struct advice *advice, const struct lh_path *path)
{
    double qps = within(advice, " -q ", 1, 16384);
    check_timeout(within(advice, " -u ", 16, 31), path);
    assert_contains(advice->text, "'far; away'");
    return (struct allowance){qps * within(advice, " -t ", 1, 15000) * within(advice, " -s ", 1, 1024 * MIB), qps};
}

static struct allowance check_verbs(const struct advice *advice, const struct lh_path *path)
{
    double qps = within(advice, "qp_count = ", 1, 16384);
    double depth = within(advice, "max_send_wr = ", 1, 8192);
    within(advice, "cqe = ", depth, INFINITY);
    within(advice, "IBV_MTU_", path->mtu, path->mtu);
    check_timeout(within(advice, "timeout = ", 16, 31), path);
    return (struct allowance){qps * depth * within(advice, "length = ", 1, 1024 * MIB), qps};
}

static struct allowance check_lustre(const struct advice *advice, const struct lh_path *path)
{
    (void)path;
    double peer_credits = within(advice, " peer_credits=", 8, 255);
    double conns = within(advice, "conns_per_peer=", 1, 64);
    within(advice, "peer_credits_hiw=", peer_credits / 2, peer_credits - 1);
    within(advice, " credits=", peer_credits, INFINITY);
    within(advice, "concurrent_sends=", peer_credits, 2 * peer_credits);
    double rpc_bytes = within(advice, "max_rpcs_in_flight=", 1, 256) * within(advice, "pages_per_rpc=", MIB, 4 * MIB);
    assert_true(rpc_bytes >= peer_credits * MIB);
    within(advice, "max_dirty_mb=", rpc_bytes / MIB, 2047);
    within(advice, "per_file_mb=", rpc_bytes / MIB, within(advice, "max_read_ahead_mb=", 1, INFINITY));
    return (struct allowance){fmin(peer_credits, 42 * conns) * MIB, conns};
}

static struct allowance check_nccl(const struct advice *advice, const struct lh_path *path)
{
    double buffer_bytes = within(advice, "NCCL_BUFFSIZE=", MIB, 1024 * MIB);
    double channels = within(advice, "NCCL_MIN_CTAS=", 1, 32);
    double qps = within(advice, "QPS_PER_CONNECTION=", 1, 128);
    assert_true(lh_is_power_of_two((uint64_t)buffer_bytes));
    within(advice, "CHUNKSIZE=", buffer_bytes / 8, buffer_bytes / 8);
    within(advice, "SPLIT_DATA_ON_QPS=", qps > 4, 1);
    check_timeout(within(advice, "NCCL_IB_TIMEOUT=", 20, 31), path);
    return (struct allowance){channels * buffer_bytes, channels * qps};
}

static struct allowance check_ucx(const struct advice *advice, const struct lh_path *path)
{
    double paths = within(advice, "NUM_PATHS=", 1, 8);
    double queue = within(advice, "TX_QUEUE_LEN=", 256, 8192);
    within(advice, "RNDV_RAILS=", paths, 8);
    within(advice, "TX_CQ_LEN=", paths * queue, INFINITY);
    within(advice, "UCX_RC_TIMEOUT=", fmax(1000, 3 * (double)path->rtt_ns / 1e6), INFINITY);
    within(advice, "FC_WND_SIZE=", queue, value_or(advice, "RX_QUEUE_LEN=", 4095));
    assert_contains(advice->text, "put_zcopy");
    return (struct allowance){within(advice, "must keep ", 1, queue) * MIB, paths};
}

static struct allowance check_nvmeof(const struct advice *advice, const struct lh_path *path)
{
    (void)path;
    double queues = within(advice, "--nr-io-queues=", 1, 64);
    double commands = within(advice, "keep ", 1, within(advice, "--queue-size=", 16, 128) - 1);
    assert_contains(advice->text, "--traddr='far; away'");
    /* A write is fetched by READ, 16 at a time. */
    return (struct allowance){queues * fmin(commands, 16) * MIB, INFINITY};
}

static struct allowance check_nfs(const struct advice *advice, const struct lh_path *path)
{
    (void)path;
    double connections = within(advice, "nconnect=", 1, 16);
    double each = fmin(value_or(advice, "max_requests=", 64), value_or(advice, "slot_table_entries=", 128));
    double requests = connections * fmin(each, 16);
    assert_between(each, 4, 16384);
    if (strstr(advice->text, "vers=4"))
        requests = fmin(requests, within(advice, "echo ", 1, 160));
    within(advice, "rsize=", 4096, MIB);
    return (struct allowance){requests * within(advice, "wsize=", 4096, MIB), connections};
}

static struct allowance (*const checks[])(const struct advice *advice, const struct lh_path *path) = {
    [LH_APP_PERFTEST] = check_perftest, [LH_APP_VERBS] = check_verbs, [LH_APP_LUSTRE] = check_lustre,
    [LH_APP_NCCL] = check_nccl,         [LH_APP_UCX] = check_ucx,     [LH_APP_NVMEOF] = check_nvmeof,
    [LH_APP_NFS] = check_nfs,
};

static void check_on(enum lh_app app, struct lh_path path)
{
    struct advice advice[3];
    for (size_t i = 0, count = advise(app, path, advice); i < count; i++) {
        struct allowance allowance = checks[app](&advice[i], &path);
        double bytes = path.window_packets ? fmin(allowance.bytes, allowance.qps * path.window_packets * path.mtu)
                                           : allowance.bytes;
        double line_bps = lh_line_goodput_bps(&path, LH_OP_WRITE, 1 << 20);
        assert_between(advice[i].goodput_bps, 1, 1.001 * fmin(line_bps, bytes * 8e9 / (double)path.rtt_ns));
        if (strstr(advice[i].summary, "cannot fill"))
            assert_between(advice[i].goodput_bps, 0, 0.995 * line_bps);
        else
            assert_between(advice[i].goodput_bps, 0.97 * line_bps, INFINITY);
    }
}

TEST(advice_keeps_each_programs_rules_and_promises_no_more_than_they_allow)
{
    static const double rates_bps[] = {100e6, 10e9, 100e9, 800e9};
    static const int64_t rtts_us[] = {5, 1000, 20000, 300000, 10000000};
    static const uint32_t windows[] = {0, 128, 512, 65536};
    for (enum lh_app app = LH_APP_PERFTEST; lh_app_names[app]; app++)
        for (size_t r = 0; r < LH_COUNT_OF(rates_bps); r++)
            for (size_t t = 0; t < LH_COUNT_OF(rtts_us); t++)
                for (size_t w = 0; w < LH_COUNT_OF(windows); w++)
                    check_on(app, (struct lh_path){.rate_bps = rates_bps[r],
                                                   .rtt_ns = rtts_us[t] * 1000,
                                                   .mtu = (r + t + w) % 2 ? 1024 : 4096,
                                                   .window_packets = windows[w],
                                                   .ack_every = 16});
}

/* 10 Gb/s for two round trips of 20 ms is 47 MiB, and a connection on mlx5 takes 42 credits. */
TEST(lustre_gets_the_credits_that_the_path_needs_and_no_more)
{
    struct advice advice[3];
    advise(LH_APP_LUSTRE, (struct lh_path){.rate_bps = 10e9, .rtt_ns = 20 * LH_NS_PER_MS, .mtu = 4096}, advice);
    assert_contains(advice->text, "peer_credits=64 ");
    assert_contains(advice->text, "conns_per_peer=2'");
}

/* 255 MiB in two round trips of 100 ms. */
TEST(lustre_says_how_far_it_gets)
{
    struct advice advice[3];
    advise(LH_APP_LUSTRE, (struct lh_path){.rate_bps = 100e9, .rtt_ns = 100 * LH_NS_PER_MS, .mtu = 4096}, advice);
    assert_near(advice->goodput_bps, 10.7e9, 0.01);
    assert_contains(advice->summary, "10.7 Gb/s of 98");
}

TEST(nfs_offers_version_3_only_where_the_session_is_the_limit)
{
    struct advice advice[3];
    struct lh_path path = {.rate_bps = 100e9, .rtt_ns = LH_NS_PER_MS, .mtu = 4096};
    assert_int_equal(advise(LH_APP_NFS, path, advice), 1);
    path.rtt_ns = 50 * LH_NS_PER_MS;
    assert_int_equal(advise(LH_APP_NFS, path, advice), 2);
    assert_contains(advice[0].text, "may ignore nconnect");
    assert_contains(advice[1].text, "-o vers=3");
    assert_true(advice[1].goodput_bps > advice[0].goodput_bps);
}

/* It holds 119 MiB. */
static const struct lh_path long_path = {.rate_bps = 100e9, .rtt_ns = 10 * LH_NS_PER_MS, .mtu = 4096, .ack_every = 16};

TEST(every_application_keeps_a_cap_on_what_is_in_flight_and_uses_most_of_it)
{
    for (enum lh_app app = LH_APP_PERFTEST; lh_app_names[app]; app++) {
        struct advice advice[3];
        advise_within(app, long_path, (struct lh_app_limits){.in_flight_bytes = 100 * MIB}, advice);
        assert_between(checks[app](advice, &long_path).bytes, 1, 100 * MIB);
        /* 100 MiB in two round trips is 42 Gb/s. */
        assert_between(advice->goodput_bps, 37e9, 100 * MIB * 8 / 0.010);
        if (app == LH_APP_NCCL)
            within(advice, "NCCL_MAX_CTAS=", 1, value_or(advice, "NCCL_MIN_CTAS=", 0));
    }
}

TEST(every_application_keeps_to_the_qps_that_the_user_allows)
{
    struct lh_path path = long_path;
    path.window_packets = 512;
    for (enum lh_app app = LH_APP_PERFTEST; lh_app_names[app]; app++) {
        struct advice advice[3];
        advise_within(app, path, (struct lh_app_limits){.max_qps = 1}, advice);
        assert_between(advice->goodput_bps, 1e9, 512 * 4096 * 8 / 0.010);
        assert_contains(advice->summary, "cannot fill");
    }
}

TEST(a_cap_below_the_lowest_settings_is_said_to_be_out_of_reach)
{
    struct advice advice[3];
    advise_within(LH_APP_LUSTRE, long_path, (struct lh_app_limits){.in_flight_bytes = 2 * MIB}, advice);
    assert_contains(advice->summary, "Lustre cannot keep less than 8 MiB in flight");
    assert_false(lh_known(advice->goodput_bps));
}

TEST(pacing_reaches_the_settings_or_the_remedy_says_what_to_expect_without_it)
{
    struct lh_app_limits limits = {.rate_limit_bps = 80e9, .goodput_bps = 79e9, .unlimited_goodput_bps = 20e9};
    struct advice advice[3];
    advise_within(LH_APP_PERFTEST, long_path, limits, advice);
    assert_contains(advice->text, "--rate_limit=80 ");
    assert_near(advice->goodput_bps, 79e9, 0.001);
    advise_within(LH_APP_VERBS, long_path, limits, advice);
    assert_near(value_or(advice, "gap_ns = ", 0), value_or(advice, "length = ", 0) * 8 / 80, 0.001);
    assert_int_equal(advise_within(LH_APP_NCCL, long_path, limits, advice), 2);
    assert_contains(advice[0].summary, "NCCL cannot pace itself");
    assert_near(advice[0].goodput_bps, 20e9, 0.001);
    assert_contains(advice[1].text, "tc-maxrate \"$TC\":816");
    assert_near(advice[1].goodput_bps, 79e9, 0.001);
}

TEST(each_application_has_its_own_caps)
{
    const struct {
        enum lh_app app;
        uint32_t qps, depth, size_mib;
        bool allowed;
    } cases[] = {
        {LH_APP_LUSTRE, 6, 42, 1, true},       {LH_APP_LUSTRE, 1, 43, 1, false},  {LH_APP_LUSTRE, 7, 42, 1, false},
        {LH_APP_LUSTRE, 1, 8, 2, false},       {LH_APP_NCCL, 64, 4, 32, true},    {LH_APP_NCCL, 1, 8, 1, false},
        {LH_APP_UCX, 9, 1, 1, false},          {LH_APP_NVMEOF, 1, 128, 1, false}, {LH_APP_NFS, 17, 1, 1, false},
        {LH_APP_PERFTEST, 1, 15001, 1, false}, {LH_APP_NONE, 1, 100000, 1, true},
    };
    for (size_t i = 0; i < LH_COUNT_OF(cases); i++) {
        struct lh_workload workload = {
            .qps = cases[i].qps, .depth = cases[i].depth, .size_bytes = (uint64_t)cases[i].size_mib << 20};
        assert_int_equal(lh_app_allows(cases[i].app, &workload), cases[i].allowed);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(advice_keeps_each_programs_rules_and_promises_no_more_than_they_allow),
        cmocka_unit_test(lustre_gets_the_credits_that_the_path_needs_and_no_more),
        cmocka_unit_test(lustre_says_how_far_it_gets),
        cmocka_unit_test(nfs_offers_version_3_only_where_the_session_is_the_limit),
        cmocka_unit_test(every_application_keeps_a_cap_on_what_is_in_flight_and_uses_most_of_it),
        cmocka_unit_test(every_application_keeps_to_the_qps_that_the_user_allows),
        cmocka_unit_test(a_cap_below_the_lowest_settings_is_said_to_be_out_of_reach),
        cmocka_unit_test(pacing_reaches_the_settings_or_the_remedy_says_what_to_expect_without_it),
        cmocka_unit_test(each_application_has_its_own_caps),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
