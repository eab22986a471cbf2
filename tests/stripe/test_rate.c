/* The rates that the stripe reaches on the simulated link. A full link at MTU 1024 carries 1024 of each 1106 bytes. */
#include "check.h"
#include "simulated.h"

#define PAYLOAD_SHARE (1024.0 / 1106)

static struct simulated_result write_100_mb(const char *path, double most_bps, int64_t lateness_ns)
{
    return simulate(&(struct simulated_run){.path = path,
                                            .size_bytes = 100000000,
                                            .depth = 32,
                                            .round_trips = 100,
                                            .one_buffer = true,
                                            .most_bps = most_bps,
                                            .lateness_ns = lateness_ns});
}

TEST(one_qp_fills_the_link)
{
    struct simulated_result result = write_100_mb("sim:rate=40G,rtt=5ms,mtu=1024,window=512", 0, 0);
    assert_between(result.goodput_bps, 0.95 * 40e9 * PAYLOAD_SHARE, 40e9);
    assert_between(result.lanes, 45, 4 * 45); /* 45 windows fill it */
}

TEST(a_window_that_is_smaller_than_was_thought_gets_more_lanes)
{
    struct simulated_result result = write_100_mb("sim:rate=10G,rtt=5ms,mtu=1024,window=64", 0, 0);
    assert_between(result.goodput_bps, 0.95 * 10e9 * PAYLOAD_SHARE, 10e9);
}

TEST(a_shallow_queue_does_not_overflow)
{
    static const struct {
        const char *path;
        double rate_bps;
        int64_t lateness_ns;
    } links[] = {
        {"sim:rate=40G,port=100G,queue=256K,rtt=5ms,mtu=1024,window=512", 40e9, 0},
        {"sim:rate=40G,port=100G,queue=2000000,rtt=5ms,mtu=1024,window=512", 40e9, 100000},
        {"sim:rate=10G,port=100G,queue=500000,rtt=20ms,mtu=1024,window=512", 10e9, 100000},
        {"sim:rate=100M,port=1G,queue=100000,rtt=100ms,mtu=1024,window=512", 100e6, 100000},
    };
    for (size_t i = 0; i < sizeof links / sizeof *links; i++) {
        struct simulated_result result = write_100_mb(links[i].path, 0, links[i].lateness_ns);
        assert_between(result.goodput_bps, 0.95 * links[i].rate_bps * PAYLOAD_SHARE, links[i].rate_bps);
        assert_int_equal(result.losses, 0);
    }
}

TEST(a_thread_that_wakes_late_still_fills_the_link)
{
    struct simulated_result result = write_100_mb("sim:rate=40G,rtt=5ms,mtu=1024,window=512", 0, 500000);
    assert_between(result.goodput_bps, 0.95 * 40e9 * PAYLOAD_SHARE, 40e9);
}

TEST(a_rate_limit_is_kept_to)
{
    assert_between(write_100_mb("sim:rate=40G,rtt=5ms,mtu=1024,window=512", 5e9, 0).goodput_bps, 4.8e9, 5.01e9);
}

TEST(one_buffer_that_is_smaller_than_the_path_still_fills_it)
{
    struct simulated_result result = simulate(&(struct simulated_run){
        .path = "sim:rate=40G,rtt=5ms,mtu=1024,window=512",
        .size_bytes = 1 << 20,
        .depth = 128,
        .round_trips = 60,
        .one_buffer = true,
    });
    assert_between(result.goodput_bps, 0.95 * 40e9 * PAYLOAD_SHARE, 40e9);
}

TEST(a_read_depth_of_one_is_no_limit)
{
    struct simulated_result result = simulate(&(struct simulated_run){
        .path = "sim:rate=1G,rtt=50ms,mtu=1024,window=512",
        .kind = LH_REQUEST_READ,
        .size_bytes = 65536,
        .depth = 512,
        .read_depth = 1,
        .round_trips = 60,
    });
    assert_between(result.goodput_bps, 0.95 * 1e9 * PAYLOAD_SHARE, 1e9);
}

TEST(a_backlog_that_one_qp_can_carry_opens_no_lanes)
{
    struct simulated_result result = simulate(&(struct simulated_run){
        .path = "sim:rate=40G,rtt=5ms,mtu=1024,window=512", .size_bytes = 65536, .depth = 8, .round_trips = 20});
    assert_int_equal(result.lanes, 0);
    assert_near(result.goodput_bps, 8 * 8 * 65536 / 5e-3, 0.03);
}

static double gain_of(struct simulated_run run)
{
    double boosted_bps = simulate(&run).goodput_bps;
    run.plain = true;
    return boosted_bps / simulate(&run).goodput_bps;
}

TEST(a_program_that_no_window_limits_gets_its_own_qp_back)
{
    static const struct simulated_run runs[] = {
        {"sim:rate=40G,rtt=5ms,mtu=1024", .size_bytes = 65536, .depth = 128, .round_trips = 140},
        {"sim:rate=40G,rtt=5ms,mtu=1024", .size_bytes = 65536, .depth = 512, .round_trips = 400, .one_buffer = true},
        {"sim:rate=10G,rtt=1ms,mtu=1024", .size_bytes = 5000000, .depth = 1, .round_trips = 200},
    };
    for (size_t i = 0; i < sizeof runs / sizeof *runs; i++)
        assert_between(gain_of(runs[i]), 0.97, 1.03);
}

/* 128 messages of 64 KiB in two round trips, where the window carries 8 in one. */
TEST(a_program_that_its_window_limits_keeps_its_lanes_after_the_trial)
{
    struct simulated_run run = {"sim:rate=40G,rtt=5ms,mtu=1024,window=512", .size_bytes = 65536, .depth = 128,
                                .round_trips = 200};
    assert_near(gain_of(run), 8, 0.05);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(one_qp_fills_the_link),
        cmocka_unit_test(a_window_that_is_smaller_than_was_thought_gets_more_lanes),
        cmocka_unit_test(a_shallow_queue_does_not_overflow),
        cmocka_unit_test(a_thread_that_wakes_late_still_fills_the_link),
        cmocka_unit_test(a_rate_limit_is_kept_to),
        cmocka_unit_test(one_buffer_that_is_smaller_than_the_path_still_fills_it),
        cmocka_unit_test(a_read_depth_of_one_is_no_limit),
        cmocka_unit_test(a_backlog_that_one_qp_can_carry_opens_no_lanes),
        cmocka_unit_test(a_program_that_no_window_limits_gets_its_own_qp_back),
        cmocka_unit_test(a_program_that_its_window_limits_keeps_its_lanes_after_the_trial),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
