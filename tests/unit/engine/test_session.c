#include <stdio.h>

#include "check.h"
#include "core/base/numbers.h"
#include "core/engine/latency.h"
#include "engine/rig.h"
#include "support/null_port.h"

/* 512 packets of 1024 bytes each 5 ms. */
#define WINDOWED "sim:rate=40G,rtt=5ms,mtu=1024,window=512"
#define WINDOW_BPS 838.9e6

static struct lh_run_result result;
static struct lh_latency latency;
static struct lh_error err;

static bool run(struct lh_session *session, const struct lh_run_settings *settings,
                const struct lh_run_observer *observer)
{
    lh_run_result_free(&result);
    return lh_session_run(session, settings, observer, &result, &err);
}

static const struct lh_transfer *measure(const char *path, const struct lh_run_settings *settings)
{
    struct lh_session *session = simulated_session(path);
    if (!run(session, settings, NULL))
        fail_msg("%s", err.cause);
    lh_session_close(session);
    return &result.transfers[lh_run_main_end(settings)];
}

TEST(a_session_finds_the_round_trip_and_an_mtu_below_the_ports)
{
    struct lh_session *session = simulated_session("sim:rate=10G,rtt=20ms,mtu=512,port-mtu=4096");
    assert_near(lh_session_facts(session)->rtt_ns, 20e6, 0.001);
    assert_int_equal(lh_session_facts(session)->mtu, 512);
    assert_int_equal(lh_session_facts(session)->port_mtu, 4096);
    lh_session_close(session);
}

TEST(a_slow_link_does_not_pass_for_a_small_mtu)
{
    for (int rate_kbps = 200; rate_kbps <= 1000; rate_kbps += 50) {
        char path[80];
        snprintf(path, sizeof(path), "sim:rate=%dk,port=%dk,rtt=1ms", rate_kbps, rate_kbps % 100 ? 10000 : rate_kbps);
        struct lh_session *session = simulated_session(path);
        assert_int_equal(lh_session_facts(session)->mtu, 4096);
        lh_session_close(session);
    }
}

TEST(loss_does_not_pass_for_a_small_mtu)
{
    for (int seed = 0; seed < 100; seed++) {
        char path[80];
        snprintf(path, sizeof(path), "sim:rate=10G,rtt=20ms,loss=10%%,seed=%d", seed);
        struct lh_session *session = simulated_session(path);
        assert_int_equal(lh_session_facts(session)->mtu, 4096);
        lh_session_close(session);
    }
}

TEST(one_session_runs_writes_and_sends_in_each_direction)
{
    struct lh_session *session = simulated_session(WINDOWED);
    struct lh_run_settings settings = usual_settings();
    settings.duration_ns = 50 * LH_NS_PER_MS;
    for (settings.direction = LH_RUN_FORWARD; settings.direction <= LH_RUN_BOTH; settings.direction++)
        for (settings.workload.op = LH_OP_WRITE; settings.workload.op <= LH_OP_SEND; settings.workload.op += 2) {
            assert_true(run(session, &settings, NULL));
            for (enum lh_end end = 0; end < LH_END_COUNT; end++)
                if (lh_run_posts_at(&settings, end))
                    assert_near(result.transfers[end].goodput_bps, WINDOW_BPS, 0.01);
                else
                    assert_false(lh_known(result.transfers[end].goodput_bps));
        }
    lh_session_close(session);
}

TEST(reads_keep_to_the_read_depth)
{
    struct lh_run_settings settings = {.workload = {LH_OP_READ, 8192, 128, 2, 4}, .duration_ns = LH_NS_PER_S};
    assert_near(measure("sim:rate=10G,rtt=50ms", &settings)->goodput_bps, 2 * 4 * 8192 * 8 / 0.05, 0.01);
}

TEST(many_qps_of_huge_messages_do_not_exceed_the_link)
{
    struct lh_run_settings settings = {.workload = {LH_OP_WRITE, 8 << 20, 4, 24}, .duration_ns = 20 * LH_NS_PER_MS};
    const struct lh_transfer *transfer = measure("sim:rate=40G,rtt=1ms", &settings);
    assert_near(transfer->goodput_bps, 40e9 * 4096 / (4096 + 82), 0.01);
    assert_int_equal(transfer->qp_count, 24);
}

TEST(a_count_is_met_exactly_whatever_the_batches)
{
    struct lh_run_settings settings = {.workload = {LH_OP_SEND, 64, 101, 3}, .iterations = 1003};
    const struct lh_transfer *transfer = measure(WINDOWED, &settings);
    assert_near(transfer->messages, 3009, 0);
    assert_near(transfer->arrived_messages, 3009, 0);
    assert_near(transfer->goodput_bps, 3 * 101 * 64 * 8 / 0.005, 0.01);
}

TEST(a_run_of_one_window_is_not_steady)
{
    struct lh_run_settings settings = usual_settings();
    settings.iterations = 8;
    assert_false(measure(WINDOWED, &settings)->steady);
}

TEST(the_rate_limit_holds)
{
    struct lh_run_settings settings = usual_settings();
    settings.workload.qps = 4;
    settings.rate_limit_bps = 300e6;
    settings.duration_ns = 200 * LH_NS_PER_MS;
    assert_near(measure(WINDOWED, &settings)->goodput_bps, 300e6, 0.01);
    assert_near(result.transfers[LH_END_CLIENT].qp_shares[3], 0.25, 0.05);
}

TEST(uc_counts_what_arrives)
{
    struct lh_run_settings settings = usual_settings();
    settings.uc = true;
    settings.rate_limit_bps = 5e9;
    settings.duration_ns = 50 * LH_NS_PER_MS;
    const struct lh_transfer *transfer = measure(WINDOWED ",loss=2%", &settings);
    assert_near(transfer->goodput_bps, 4.9e9, 0.01);
    assert_near(1 - transfer->arrived_messages / transfer->messages, 0.02, 0.15);
    assert_near(measure(WINDOWED, &settings)->arrived_messages, transfer->messages, 0);
}

TEST(a_stall_at_the_end_counts_against_the_rate)
{
    struct lh_run_settings settings = usual_settings();
    settings.duration_ns = 200 * LH_NS_PER_MS;
    assert_between(measure(WINDOWED ",outage=1s,outage-at=100ms", &settings)->goodput_bps, 0.35 * WINDOW_BPS,
                   0.6 * WINDOW_BPS);
}

TEST(a_dead_path_ends_the_run_with_the_rate_before)
{
    struct lh_session *session = simulated_session(WINDOWED ",outage=1000s,outage-at=200ms");
    struct lh_run_settings settings = usual_settings();
    settings.duration_ns = 100 * LH_NS_PER_S;
    for (settings.ack_timeout = 16; settings.ack_timeout <= 20; settings.ack_timeout += 4) {
        assert_false(run(session, &settings, NULL));
        assert_true(result.unreachable);
        assert_between(result.transfers[LH_END_CLIENT].elapsed_ns, 2e9, 10e9);
        if (settings.ack_timeout == 16)
            assert_near(result.transfers[LH_END_CLIENT].goodput_bps, WINDOW_BPS, 0.01);
    }
    lh_session_close(session);
}

static bool until_a_tenth(void *context, double fraction, const char *status)
{
    (void)context, (void)status;
    return fraction < 0.1;
}

TEST(an_early_end_keeps_what_either_end_measured)
{
    struct lh_session *session = simulated_session(WINDOWED);
    struct lh_run_settings settings = usual_settings();
    settings.direction = LH_RUN_BOTH;
    settings.duration_ns = LH_NS_PER_S;
    assert_true(run(session, &settings, &(struct lh_run_observer){.progress = &(struct lh_progress){until_a_tenth}}));
    assert_true(result.interrupted);
    assert_between(result.transfers[LH_END_SERVER].elapsed_ns, 90e6, 120e6);
    assert_near(lh_run_goodput_bps(&result), 2 * WINDOW_BPS, 0.01);
    lh_session_close(session);
}

TEST(verifying_finds_one_wrong_bit)
{
    for (enum lh_op op = LH_OP_WRITE; op <= LH_OP_SEND; op++)
        for (uint64_t spoiled = 0; spoiled <= 1; spoiled++) {
            struct lh_port *client, *server;
            rig_open("sim:rate=10G,rtt=1ms", &client, &server);
            struct lh_session *session = lh_session_open_pair(client, server, &err);
            rig.spoiled_copy = spoiled ? rig.copies + 300 : 0;
            struct lh_run_settings settings = {.workload = {op, 1000, 8, 2}, .iterations = 400, .verify = true};
            assert_true(run(session, &settings, NULL));
            assert_near(result.transfers[LH_END_CLIENT].checked_messages, 800, 0);
            assert_near(result.transfers[LH_END_CLIENT].corrupt_messages, spoiled, 0);
            lh_session_close(session);
        }
}

TEST(any_call_into_the_transport_may_fail)
{
    struct lh_run_settings settings = {.workload = {LH_OP_SEND, 100, 2, 2}, .direction = LH_RUN_BOTH, .iterations = 3};
    uint64_t call = 0;
    do {
        struct lh_port *client, *server;
        rig_open("sim:rate=10G,rtt=20ms,mtu=256", &client, &server);
        rig.failing_call = ++call;
        struct lh_session *session = lh_session_open_pair(client, server, &err);
        bool done = session && run(session, &settings, NULL) &&
                    lh_session_latency(session, &settings, LH_NS_PER_S, NULL, &latency, &err);
        assert_int_equal(done, rig.calls < call);
        if (!done)
            assert_contains(err.cause, "was made to fail");
        if (!done && session) /* the session outlives the run */
            assert_true(run(session, &settings, NULL));
        lh_session_close(session);
        assert_int_equal(rig.open_groups, 0);
    } while (rig.calls >= call);
    assert_true(call > 100);
}

TEST(threads_share_the_qps_at_both_ends)
{
    struct lh_session *session = lh_session_open_pair(lh_null_open(&err), lh_null_open(&err), &err);
    struct lh_run_settings settings = {
        .workload = {LH_OP_WRITE, 64, 128, 7}, .direction = LH_RUN_BOTH, .iterations = 20000, .threads = 3};
    assert_true(run(session, &settings, NULL));
    for (enum lh_end end = 0; end < LH_END_COUNT; end++) {
        assert_near(result.transfers[end].messages, 140000, 0);
        assert_near(result.transfers[end].qp_shares[6], 1.0 / 7, 1e-9);
    }
    lh_session_close(session);
}

TEST(latency_drops_no_sample_and_lists_the_spike)
{
    struct lh_session *session = simulated_session("sim:rate=10G,rtt=10ms,outage=100ms,outage-at=950ms");
    struct lh_run_settings settings = {.workload = {LH_OP_SEND, 64}, .iterations = 200, .ack_timeout = 16};
    assert_true(lh_session_latency(session, &settings, LH_NS_PER_S, NULL, &latency, &err));
    assert_int_equal(latency.rtt_ns.count, 200);
    assert_near(latency.rtt_ns.min, 10e6, 0.001);
    assert_near(latency.rtt_ns.max, 278.4e6, 0.001);
    assert_int_equal(latency.spike_count, 1);
    assert_between(latency.spikes[0].at_ns, 0.9e9, 1e9);
    lh_session_close(session);
}

TEST(latency_keeps_to_a_rate_limit)
{
    struct lh_session *session = simulated_session("sim:rate=10G,rtt=1ms");
    struct lh_run_settings settings = {.workload.size_bytes = 12500, .duration_ns = LH_NS_PER_S, .rate_limit_bps = 1e6};
    assert_true(lh_session_latency(session, &settings, LH_NS_PER_S, NULL, &latency, &err));
    assert_int_equal(latency.rtt_ns.count, 10);
    assert_near(latency.rtt_ns.max, 1.01e6, 0.01);
    lh_session_close(session);
}

static int free_result(void **state)
{
    (void)state;
    lh_run_result_free(&result);
    return 0;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_session_finds_the_round_trip_and_an_mtu_below_the_ports),
        cmocka_unit_test(a_slow_link_does_not_pass_for_a_small_mtu),
        cmocka_unit_test(loss_does_not_pass_for_a_small_mtu),
        cmocka_unit_test(one_session_runs_writes_and_sends_in_each_direction),
        cmocka_unit_test(reads_keep_to_the_read_depth),
        cmocka_unit_test(many_qps_of_huge_messages_do_not_exceed_the_link),
        cmocka_unit_test(a_count_is_met_exactly_whatever_the_batches),
        cmocka_unit_test(a_run_of_one_window_is_not_steady),
        cmocka_unit_test(the_rate_limit_holds),
        cmocka_unit_test(uc_counts_what_arrives),
        cmocka_unit_test(a_stall_at_the_end_counts_against_the_rate),
        cmocka_unit_test(a_dead_path_ends_the_run_with_the_rate_before),
        cmocka_unit_test(an_early_end_keeps_what_either_end_measured),
        cmocka_unit_test(verifying_finds_one_wrong_bit),
        cmocka_unit_test(any_call_into_the_transport_may_fail),
        cmocka_unit_test(threads_share_the_qps_at_both_ends),
        cmocka_unit_test(latency_drops_no_sample_and_lists_the_spike),
        cmocka_unit_test(latency_keeps_to_a_rate_limit),
    };
    return cmocka_run_group_tests(tests, NULL, free_result);
}
