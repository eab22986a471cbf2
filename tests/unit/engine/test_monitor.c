/* When a run ends, with which ACK timeout, and what it says of a failure. */
#include <stdio.h>

#include "check.h"
#include "core/base/numbers.h"
#include "core/wire/timers.h"
#include "engine/rig.h"

/* 16 windows of 2 MiB take 2.7 s at 100 Mb/s, and the buffer holds them all. */
#define DEEP_BUFFER "sim:rate=100M,port=10G,rtt=50ms,window=512,queue=64M"
#define CLEAN "sim:rate=40G,rtt=5ms,mtu=1024,window=512"

static struct lh_run_result result;
static struct lh_error err;

static bool run(const char *path, const struct lh_run_settings *settings)
{
    struct lh_session *session = simulated_session(path);
    lh_run_result_free(&result);
    bool ran = lh_session_run(session, settings, NULL, &result, &err);
    lh_session_close(session);
    return ran;
}

static struct lh_run_settings with_qps(uint32_t qps)
{
    struct lh_run_settings settings = usual_settings();
    settings.workload.qps = qps;
    return settings;
}

TEST(the_chosen_ack_timeout_outlasts_the_queue_that_the_run_builds)
{
    for (enum lh_run_direction direction = LH_RUN_FORWARD; direction <= LH_RUN_REVERSE; direction++)
        for (uint64_t size_bytes = 64 << 10; size_bytes <= 1 << 20; size_bytes *= 16) {
            struct lh_run_settings settings = with_qps(16);
            settings.direction = direction;
            settings.workload.size_bytes = size_bytes;
            assert_true(run(DEEP_BUFFER, &settings));
            enum lh_end poster = lh_run_main_end(&settings);
            assert_near(result.transfers[poster].loaded_rtt_ns, 2.74e9, 0.05);
            assert_near(result.transfers[poster].goodput_bps, 98e6, 0.01);
            assert_between(lh_ack_timeout_ns(result.settings.ack_timeout), 2.74e9, 6 * 2.74e9);
            assert_near(lh_counters_rise(&(struct lh_counters){1, {{"local_ack_timeout_err"}}},
                                         &result.counters[poster], LH_COUNTED_ACK_TIMEOUT),
                        0, 0);
        }
}

TEST(an_ack_timeout_that_the_user_gave_is_kept)
{
    struct lh_run_settings settings = with_qps(16);
    settings.ack_timeout = 17;
    run(DEEP_BUFFER, &settings);
    assert_int_equal(result.settings.ack_timeout, 17);
}

TEST(a_lost_ping_or_an_outage_is_not_taken_for_a_queue)
{
    static const char *const troubles[] = {"loss=5%", "port=10G,queue=256K", "outage=1s,outage-at=500ms"};
    for (size_t i = 0; i < LH_COUNT_OF(troubles); i++)
        for (int seed = 0; seed < 10; seed++) {
            char path[120];
            snprintf(path, sizeof(path), "sim:rate=100M,rtt=20ms,window=128,%s,seed=%d", troubles[i], seed);
            struct lh_run_settings settings = with_qps(2);
            settings.duration_ns = 3 * LH_NS_PER_S;
            run(path, &settings);
            assert_int_equal(result.settings.ack_timeout, 17);
        }
}

/* With one packet in flight no loss leaves a gap, and sooner or later the data and a ping both wait for their timers.
 */
TEST(losses_that_only_the_timer_shows_are_not_taken_for_a_queue)
{
    struct lh_run_settings settings = usual_settings();
    settings.workload =
        (struct lh_workload){.op = LH_OP_READ, .size_bytes = 256, .depth = 1, .qps = 1, .read_depth = 1};
    settings.duration_ns = 60 * LH_NS_PER_S;
    assert_true(run("sim:rate=228M,rtt=1586us,mtu=512,loss=1%", &settings));
    assert_int_equal(result.settings.ack_timeout, 16);
}

TEST(a_clean_run_is_not_drawn_out)
{
    struct lh_run_settings settings = usual_settings();
    assert_true(run(CLEAN, &settings));
    assert_between(result.transfers[LH_END_CLIENT].elapsed_ns, 0, 2.1e9);
    assert_between(result.transfers[LH_END_CLIENT].margin_bps, 0, 0.01 * 838.9e6);
}

TEST(a_lossy_run_comes_near_a_long_one_and_its_margin_says_how_near)
{
    enum { SEEDS = 20 };
    struct lh_run_settings settings = usual_settings();
    settings.duration_ns = 200 * LH_NS_PER_S;
    assert_true(run("sim:rate=1G,rtt=5ms,window=128,loss=0.3%,seed=100", &settings));
    double long_bps = result.transfers[LH_END_CLIENT].goodput_bps;

    settings.duration_ns = 0;
    int within_margin = 0;
    for (int seed = 0; seed < SEEDS; seed++) {
        char path[80];
        snprintf(path, sizeof(path), "sim:rate=1G,rtt=5ms,window=128,loss=0.3%%,seed=%d", seed);
        assert_true(run(path, &settings));
        const struct lh_transfer *transfer = &result.transfers[LH_END_CLIENT];
        assert_near(transfer->goodput_bps, long_bps, 0.12);
        within_margin += fabs(transfer->goodput_bps - long_bps) <= transfer->margin_bps;
    }
    assert_between(within_margin, 0.8 * SEEDS, SEEDS);
}

TEST(a_rate_that_never_settles_ends_at_the_bound_with_a_wide_margin)
{
    struct lh_run_settings settings = usual_settings();
    settings.ack_timeout = 19;
    assert_true(run("sim:rate=100M,rtt=5ms,window=128,loss=2%", &settings));
    const struct lh_transfer *transfer = &result.transfers[LH_END_CLIENT];
    assert_near(transfer->elapsed_ns, 60e9, 0.01);
    assert_between(transfer->margin_bps / transfer->goodput_bps, 0.05, 1);
}

TEST(a_few_messages_amid_loss_give_no_margin)
{
    struct lh_run_settings settings = usual_settings();
    settings.workload.size_bytes = 4 << 20;
    settings.duration_ns = LH_NS_PER_S;
    assert_true(run("sim:rate=100M,rtt=20ms,window=512,loss=1%", &settings));
    const struct lh_transfer *transfer = &result.transfers[LH_END_CLIENT];
    assert_between(transfer->messages, 2, 7);
    assert_true(transfer->steady && !lh_known(transfer->margin_bps));

    assert_true(run("sim:rate=100M,rtt=20ms,window=512", &settings));
    assert_between(transfer->messages, 2, 7);
    assert_between(transfer->margin_bps, 0, 0.05 * transfer->goodput_bps);
}

TEST(a_qp_that_gives_up_on_a_live_path_is_not_unreachable)
{
    struct lh_run_settings settings = with_qps(16);
    settings.ack_timeout = 6; /* eight tries take less than half the round trip */
    assert_false(run("sim:rate=1G,rtt=5ms", &settings));
    assert_true(result.retries_exceeded && !result.unreachable);

    settings.ack_timeout = 0;
    assert_false(run("sim:rate=1G,rtt=5ms,mtu=1024,window=512,port=100G", &settings));
    assert_true(result.retries_exceeded && !result.unreachable && lh_run_goodput_bps(&result) > 0);
    assert_contains(err.cause, "still carried");
}

TEST(a_path_that_dies_is_unreachable_after_data_flowed)
{
    struct lh_run_settings settings = with_qps(4);
    settings.duration_ns = 100 * LH_NS_PER_S;
    assert_false(run(CLEAN ",outage=1000s,outage-at=200ms", &settings));
    assert_true(result.unreachable && !result.retries_exceeded && lh_run_goodput_bps(&result) > 0);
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
        cmocka_unit_test(the_chosen_ack_timeout_outlasts_the_queue_that_the_run_builds),
        cmocka_unit_test(an_ack_timeout_that_the_user_gave_is_kept),
        cmocka_unit_test(a_lost_ping_or_an_outage_is_not_taken_for_a_queue),
        cmocka_unit_test(losses_that_only_the_timer_shows_are_not_taken_for_a_queue),
        cmocka_unit_test(a_clean_run_is_not_drawn_out),
        cmocka_unit_test(a_lossy_run_comes_near_a_long_one_and_its_margin_says_how_near),
        cmocka_unit_test(a_rate_that_never_settles_ends_at_the_bound_with_a_wide_margin),
        cmocka_unit_test(a_few_messages_amid_loss_give_no_margin),
        cmocka_unit_test(a_qp_that_gives_up_on_a_live_path_is_not_unreachable),
        cmocka_unit_test(a_path_that_dies_is_unreachable_after_data_flowed),
    };
    return cmocka_run_group_tests(tests, NULL, free_result);
}
